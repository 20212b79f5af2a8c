// Package proxy is the server: it takes requests, has package rewrite edit the
// chat ones, sends them upstream and relays the replies.
//
// One goroutine serves a connection from start to end. A request goes through
// request.go, which decides what it is; body.go and head.go, which make what
// is sent; and relay.go, which brings the reply back. Every failure becomes a
// reply in failure.go.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/preface/preface/config"
	"github.com/preface/preface/internal/inspector"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/keeper"
	"github.com/preface/preface/proxy/metrics"
	"github.com/preface/preface/proxy/rewrite"
)

// maxHeader is the largest request header block accepted.
const maxHeader = 64 << 10

// Options configure Start.
type Options struct {
	Config  *config.Config
	Ledger  *memory.Ledger
	Keeper  *keeper.Keeper // nil: users have no memory
	Logger  *slog.Logger   // nil logs nothing
	Version string         // for preface_build_info
	NoAdmin bool           // leaves the admin port closed
	// InspectText lets the inspector keep the text of recent requests.
	InspectText bool

	waits clientWaits // zero means defaultWaits
}

// Server is a running proxy. Its methods are safe for concurrent use.
type Server struct {
	log       *slog.Logger
	metrics   *metrics.Metrics
	rewriter  *rewrite.Rewriter
	inspector *inspector.Inspector // nil without an admin port
	waits     clientWaits
	http      *fasthttp.Server
	admin     *http.Server

	listener, adminListener net.Listener
	loopback, adminLoopback bool

	reloading sync.Mutex
	table     atomic.Pointer[table]
	chats     atomic.Int64
	draining  atomic.Bool

	storeComplaint, summaryComplaint complaint

	mu      sync.Mutex
	clients map[*client]struct{}
	running sync.WaitGroup // the accept loop and each client
}

// Start listens on the configured addresses and serves in the background.
func Start(o Options) (_ *Server, err error) {
	s := &Server{
		log:      cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
		rewriter: rewrite.New(o.Ledger),
		waits:    cmp.Or(o.waits, defaultWaits),
		clients:  map[*client]struct{}{},
	}
	s.rewriter.Keeper, s.rewriter.Summarised = o.Keeper, s.summarised
	s.metrics = metrics.New(o.Version, s.inFlight, s.storeUp)
	defer func() {
		for _, l := range []net.Listener{s.listener, s.adminListener} {
			if err != nil && l != nil {
				l.Close()
			}
		}
	}()
	if s.listener, err = net.Listen("tcp", o.Config.Listen); err != nil {
		return nil, fmt.Errorf("open the proxy port: %w", err)
	}
	s.loopback = config.Loopback(s.listener.Addr().String())
	if !o.NoAdmin {
		if s.adminListener, err = net.Listen("tcp", o.Config.Admin); err != nil {
			return nil, fmt.Errorf("open the admin port: %w", err)
		}
		s.adminLoopback = config.Loopback(s.adminListener.Addr().String())
	}
	if err = s.swap(o.Config); err != nil {
		return nil, err
	}

	s.http = s.newHTTP()
	if !o.NoAdmin {
		s.inspector = inspector.New(inspector.Options{
			Config:   func() *config.Config { return s.table.Load().cfg },
			Rewriter: s.rewriter, Keeper: o.Keeper, Metrics: s.metrics.Gatherer(), Text: o.InspectText,
		})
		o.Ledger.AfterErase(s.inspector.Forget)
		s.admin = s.newAdmin()
		go s.admin.Serve(s.adminListener) //nolint:errcheck // it ends when Shutdown closes it
	}
	s.running.Go(s.accept)
	return s, nil
}

func (s *Server) newHTTP() *fasthttp.Server {
	return &fasthttp.Server{
		Handler:        func(ctx *fasthttp.RequestCtx) { begin(ctx).serve() },
		ErrorHandler:   func(ctx *fasthttp.RequestCtx, err error) { begin(ctx).malformed(err) },
		ExpectHandler:  func(ctx *fasthttp.RequestCtx) int { return begin(ctx).expect() },
		HeaderReceived: s.headerReceived,
		ConnState:      func(c net.Conn, state fasthttp.ConnState) { c.(*client).changed(state) },
		Logger:         slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug), // its messages quote requests

		// Bodies are read by the handler, into buffers of their own size. With
		// streaming on, this limit is only how much fasthttp copies beforehand.
		StreamRequestBody:  true,
		MaxRequestBodySize: 1,
		ReadBufferSize:     maxHeader,
		// Besides freeing buffers, this sends each reply as soon as it is
		// written, rather than behind a pipelined request that may take minutes.
		ReduceMemoryUsage: true,

		DisablePreParseMultipartForm: true,
		SecureErrorLogMessage:        true,
		NoDefaultServerHeader:        true,
		NoDefaultContentType:         true,
		NoDefaultDate:                true,
	}
}

// accept takes the place of fasthttp's own loop, whose shutdown can neither
// cut a stream nor wait for a tunnel.
func (s *Server) accept() {
	for {
		conn, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.log.Warn("cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond) // most likely out of file descriptors
			continue
		}
		go s.newClient(conn).serve()
	}
}

// Addr is where the proxy listens.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// AdminAddr is where the admin port listens, or nil with NoAdmin.
func (s *Server) AdminAddr() net.Addr {
	if s.adminListener == nil {
		return nil
	}
	return s.adminListener.Addr()
}

// Requests counts the chat requests seen so far.
func (s *Server) Requests() int64 { return s.chats.Load() }

// Shutdown fails /readyz, stops listening, and waits for open requests and
// tunnels. If ctx ends first, it cuts them and returns ctx's error. It does
// not close the ledger, but nothing uses that once it has returned.
func (s *Server) Shutdown(ctx context.Context) (err error) {
	s.draining.Store(true)
	s.listener.Close()
	s.each(func(c *client) { c.closeIf(idle) })

	drained := make(chan struct{})
	go func() {
		s.running.Wait()
		close(drained)
	}()
	// A new connection's first request is probably on its way, so it gets a moment.
	sweep := time.NewTicker(250 * time.Millisecond)
	defer sweep.Stop()
	for ended := ctx.Done(); drained != nil; {
		select {
		case <-drained:
			drained = nil
		case <-sweep.C:
			s.each(func(c *client) { c.closeIf(fresh) })
			if ended == nil && ctx.Err() != nil {
				s.each((*client).cut) // one may have been accepted as the rest were cut
			}
		case <-ended:
			if open := s.inFlight(); open > 0 {
				s.log.Warn("the drain ran out of time", "cut", int(open))
				err = ctx.Err()
			}
			ended = nil
			s.each((*client).cut)
		}
	}

	s.rewriter.Close()
	s.reloading.Lock()
	s.table.Load().closePools(nil)
	s.reloading.Unlock()
	if s.admin != nil {
		s.admin.Close()
		s.adminListener.Close() // in case Serve has yet to start
	}
	return err
}

func (s *Server) each(f func(*client)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.clients {
		f(c)
	}
}

func (s *Server) inFlight() (n float64) {
	s.each(func(c *client) {
		if c.phase.Load() == busy {
			n++
		}
	})
	return n
}
