package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/preface/preface/config"
	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/keeper"
	"github.com/preface/preface/memory/stores"
	"github.com/preface/preface/proxy"
)

// proxyFlags are the flags that serve and run share.
type proxyFlags struct {
	promptFlags
	Upstream string `placeholder:"URL" help:"The provider's base URL, or echo for the built-in model [$PREFACE_UPSTREAM]."`
	Data     string `placeholder:"DIR" help:"Folder for the ledger and memory (default: your state directory) [$PREFACE_DATA]."`
	Postgres string `placeholder:"URL" help:"Keep memory and the ledger in PostgreSQL, for many replicas [$PREFACE_POSTGRES]."`
	Redis    string `placeholder:"URL" help:"Keep the ledger in Redis [$PREFACE_REDIS]."`
}

func (p proxyFlags) flags() config.Flags {
	f := p.promptFlags.flags()
	f.Upstream, f.Data, f.Postgres, f.Redis = p.Upstream, p.Data, p.Postgres, p.Redis
	return f
}

type serveCmd struct {
	proxyFlags
	Listen string `placeholder:"ADDR" help:"Address for clients (default: 127.0.0.1:8484) [$PREFACE_LISTEN]."`
	Admin  string `placeholder:"ADDR" help:"Address for metrics and probes (default: 127.0.0.1:8485) [$PREFACE_ADMIN]."`

	InspectText bool `env:"PREFACE_INSPECT_TEXT" help:"Let the inspector on the admin port keep and show the text of recent requests."`
}

func (s *serveCmd) Run(c *console) error {
	// Before anything is announced, or an early signal would kill the process.
	stop, reload := make(chan os.Signal, 2), make(chan os.Signal, 1)
	signal.Notify(stop, os.Interrupt, syscall.SIGTERM)
	signal.Notify(reload, syscall.SIGHUP)
	defer signal.Stop(stop)
	defer signal.Stop(reload)

	f := s.flags()
	f.Listen, f.Admin = s.Listen, s.Admin
	load := func() (*config.Config, error) { return config.Load(f, os.Getenv) }
	cfg, err := load()
	if err != nil {
		return err
	}
	log := newLogger(c.stderr, cfg.Log)
	svc, err := startService(proxy.Options{Config: cfg, Logger: log, Version: c.version, InspectText: s.InspectText}, reload, load)
	if err != nil {
		return err
	}
	log.Info("listening", "proxy", svc.Addr().String(), "admin", svc.AdminAddr().String(), "data", cfg.Data, "version", c.version)
	received := <-stop
	log.Info("draining; a second signal stops at once", "signal", received.String())
	if err := svc.stop(stop); err != nil {
		return err
	}
	log.Info("stopped")
	return nil
}

// service is a running proxy with its stores and its watch on the config.
type service struct {
	*proxy.Server
	ledger *memory.Ledger
	keeper *keeper.Keeper
	// unwatch ends the watch and returns the config in force.
	unwatch func() *config.Config
}

// startService opens the stores and starts the proxy that o describes.
func startService(o proxy.Options, reload <-chan os.Signal, load func() (*config.Config, error)) (*service, error) {
	cfg, log := o.Config, o.Logger
	store, vault, err := stores.Open(context.Background(), stores.Options{
		Dir: cfg.Data, Postgres: string(cfg.Postgres), Redis: string(cfg.Redis),
		Expire: cfg.Ledger.Expire, MaxSize: cfg.Ledger.MaxSize,
		OnError: func(err error) { log.Error("a store failed", "error", err) },
	})
	const dataHint = "\n  hint: pass --data with a folder that preface may write to"
	switch {
	case errors.Is(err, stores.ErrNoFolder):
		return nil, errors.New("there is no home folder to keep the ledger in" + dataHint)
	case err != nil && cfg.Postgres == "" && cfg.Redis == "":
		return nil, fmt.Errorf("cannot keep the ledger: %w%s", err, dataHint)
	case err != nil:
		return nil, fmt.Errorf("cannot open the stores: %w", err)
	}
	o.Ledger = memory.NewLedger(store)
	o.Ledger.Follow(vault)
	if o.Keeper, err = keeper.New(vault, o.Ledger, cfg, log); err != nil {
		return nil, errors.Join(err, vault.Close(), o.Ledger.Close())
	}
	server, err := proxy.Start(o)
	if err != nil {
		return nil, errors.Join(err, o.Keeper.Close(), o.Ledger.Close())
	}

	warn := func() {
		for _, w := range cfg.Warnings {
			log.Warn("setting not in effect", "detail", w)
		}
	}
	warn()
	ctx, cancel := context.WithCancel(context.Background())
	last := make(chan *config.Config)
	go func() {
		config.Watch(ctx, cfg, reload, load, func(next *config.Config, err error) {
			server.Reload(next, err)
			if err == nil {
				cfg = next
				o.Keeper.Reload(next)
				warn()
			}
		})
		last <- cfg
	}()
	return &service{server, o.Ledger, o.Keeper, func() *config.Config { cancel(); return <-last }}, nil
}

// stop waits for open requests until the drain time is up or hurry receives.
// The stores close last, because requests write to them.
func (s *service) stop(hurry <-chan os.Signal) error {
	ctx, cancel := context.WithTimeout(context.Background(), s.unwatch().Drain)
	defer cancel()
	go func() {
		select {
		case <-hurry:
			cancel()
		case <-ctx.Done():
		}
	}()
	err := s.Shutdown(ctx)
	if ctx.Err() != nil {
		err = nil // cutting requests was asked for, and the proxy has logged it
	}
	if closeErr := s.keeper.Close(); closeErr != nil {
		err = errors.Join(err, fmt.Errorf("close memory: %w", closeErr))
	}
	if closeErr := s.ledger.Close(); closeErr != nil {
		err = errors.Join(err, fmt.Errorf("close the ledger: %w", closeErr))
	}
	return err
}
