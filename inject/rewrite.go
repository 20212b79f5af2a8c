package inject

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/preface/preface/inject/scan"
)

// Result is a rewritten request.
type Result struct {
	Body []byte
	// Units are valid until the Request is released.
	Units []Unit
	// Beta, if set, must be added to the anthropic-beta header.
	Beta string
	// HideUsage is set if preface asked for a usage chunk that the client did not.
	HideUsage bool
	Sizes     Sizes
	// Marked counts the tool results in markers.
	Marked int
	// Trace and Turn are nil for a request that no model reads.
	Trace *Trace
	Turn  *Turn

	// pinCause says why the pin changed, if it did.
	pinCause Cause
	drop     dropControl
}

// rewriter holds one Rewrite's inputs and decisions.
type rewriter struct {
	r       *Request
	policy  *Policy
	values  *Values
	history *History

	prompt   *Prompt
	pin      *Pin
	pinCause Cause
	marker   marker
	entry    Entry
	// turn is the message that takes this turn's note, or -1; loopBound is set if signed reasoning follows it.
	turn      int
	loopBound bool
	// homeless is a note with no message to end.
	homeless string
	// held is set if the provider already holds the prompt.
	held bool
	// pinnedEpisodes is set if this turn's episodes are in the system prompt.
	pinnedEpisodes bool
}

// Untouched returns the body with only its "preface" object taken out. Call it instead of Rewrite.
func (r *Request) Untouched() []byte {
	controls := r.root.Get("preface")
	if !controls.Exists() {
		return r.body
	}
	r.edits, r.added = r.edits[:0], r.added[:0]
	r.remove(controls)
	return r.splice()
}

// Rewrite returns the request as the provider should get it. Call it once,
// after Replies. Refusals are *Error; any other error is a template's.
func (r *Request) Rewrite(p *Policy, v *Values, h *History) (Result, error) {
	if r.noPrompt {
		return Result{Body: r.Untouched()}, nil
	}
	for name := range v.Vars {
		if !p.declares(name) {
			return Result{}, UnknownVar(name)
		}
	}
	if r.Turn == nil {
		r.Turn = new(Turn)
	}
	w := rewriter{r: r, policy: p, values: v, history: h, pin: &r.Turn.pin, turn: -1}
	if err := w.choosePin(); err != nil {
		return Result{}, err
	}
	w.marker = marker{controlTokens: !p.Hosted, datamark: w.prompt.spec.Datamark}
	r.voice = voice{w.prompt.words, w.marker}

	r.dropBefore(w.pin.Cut)
	r.remove(r.root.Get("preface"))
	if err := r.filterTools(p); err != nil {
		return Result{}, err
	}
	client := r.readClient(w.prompt, w.marker)
	if err := w.planNotes(); err != nil {
		return Result{}, err
	}
	if err := w.placePrompt(client); err != nil {
		return Result{}, err
	}
	w.planBreakpoints()
	res := Result{Marked: r.markResults(w.prompt, w.marker, v.Agent), HideUsage: p.StreamUsage && r.askForUsage(), pinCause: w.pinCause}
	for i := range r.messages {
		r.attach(&r.messages[i])
	}
	res.Body = r.splice()
	if res.drop = r.dropControl(); w.pin.Drop {
		res.allowDrop()
	}
	w.measure(&res)
	res.Turn = w.finish()
	return res, nil
}

// idleRollout is how long a conversation must rest before it takes a new
// prompt version. The provider's cache of it has expired by then.
const idleRollout = time.Hour

// choosePin decides which prompt version and values the conversation has.
func (w *rewriter) choosePin() error {
	r, h, v := w.r, w.history, w.values
	w.prompt = w.policy.Prompt
	if h.Pin == nil {
		*w.pin = Pin{
			Version: w.prompt.version, Task: v.Task, Told: v.Task, Summary: v.Summary, Vars: v.Vars,
			Parts: r.system.parts && r.system.clientParts() > 0, Split: w.addsBreakpoints(),
			Opened: v.Opened, Erasures: h.Erasures,
		}
		w.pinMemory()
	} else {
		w.repin()
		w.settleSummary()
		if w.pin.Erasures = h.Erasures; h.Erasures > h.Pin.Erasures {
			w.pinCause = CauseForgotten
		}
	}
	w.held = h.Stored && w.pinCause == ""
	if r.state.fixed && !w.held {
		return errThreadNotFound
	}
	return nil
}

func (w *rewriter) repin() {
	h, v, pin := w.history, w.values, w.pin
	*pin = *h.Pin
	if h.Borrowed {
		// The notes that told of later tasks are not in this history.
		pin.Told, pin.Opened = pin.Task, v.Opened
	}
	pin.Opened = cmp.Or(pin.Opened, v.Opened)
	if pin.Summary != v.Summary || !maps.Equal(pin.Vars, v.Vars) {
		pin.Summary, pin.Vars, w.pinCause = v.Summary, v.Vars, CauseRequestValues
	}
	if v.MemoryOff && (pin.Profile != "" || pin.Episodes != "" || pin.Digest != "") {
		pin.Profile, pin.ProfileKeys, pin.Episodes, pin.EpisodeKeys = "", "", "", ""
		pin.Digest, pin.Cut, w.pinCause = "", 0, CauseRequestValues
	}
	switch rollout := w.policy.Rollout; {
	case pin.Version == w.prompt.version:
	case h.Prompt == nil && !h.Stored:
		pin.Version, w.pinCause = w.prompt.version, CauseLedgerMiss
	case rollout == "immediate" || rollout != "new" && (h.Idle >= idleRollout || h.RolledOut) && !h.Continued && !w.r.holdsReasoning():
		pin.Version, w.pinCause = w.prompt.version, CausePromptVersion
	case h.Prompt != nil:
		w.prompt = h.Prompt
	}
}

// placePrompt renders the system prompt and puts it, and a task that belongs in the user turn, in place.
func (w *rewriter) placePrompt(client value) (err error) {
	r := w.r
	r.values = w.prompt.appendValues(r.values, w.pin, w.values.User, w.marker)
	r.values[varClient] = client
	opening := slices.IndexFunc(r.messages, func(m message) bool { return m.role == user })

	var head []string
	if task := r.values[varTask].text; w.prompt.spec.TaskInUser && (opening >= 0 || w.history.Continued) {
		if r.values[varTask] = (value{}); len(task) > 0 && !w.history.Continued {
			head = append(head, w.prompt.words.task+" "+string(task))
			r.headTask = len(head[0])
		}
	}
	if w.held {
		r.segments = append(r.segments, segment{&r.values[varClient], LayerClient, true})
	} else if r.segments, err = w.prompt.appendSegments(r.segments, r.values, &r.scratch); err != nil {
		return err
	}
	if w.homeless != "" {
		note := newValue("\n\n"+w.homeless, true)
		r.segments = append(r.segments, segment{value: &note, layer: LayerNote})
	}

	switch {
	case r.system.inUser && opening < 0:
		return badRequest("invalid_request", "with cachedContent, the prompt goes in the first user turn, but this request has none")
	case r.system.inUser:
		head = slices.Insert(head, 0, r.System())
	case !w.held || r.system.target.Exists():
		r.writeSystem(w.prompt, w.pin, w.addsBreakpoints())
	}
	if len(head) > 0 {
		m := &r.messages[opening]
		if w.history.Pin == nil {
			w.pin.HeadPart = m.hasParts()
		}
		m.head, m.headPart = strings.Join(head, "\n\n"), w.pin.HeadPart
	}
	return nil
}

// askForUsage makes a stream end with its usage, and reports whether the client had not asked.
func (r *Request) askForUsage() bool {
	options := r.root.Get("stream_options")
	switch include := options.Get("include_usage"); {
	case !r.streamOptions || !r.Stream || include.IsTrue():
		return false
	case options.Kind() == scan.Object:
		r.setMember(options, include, "include_usage", "true")
	default:
		r.setMember(r.root, options, "stream_options", `{"include_usage":true}`)
	}
	return true
}

// finish returns what the ledger should record if a reply comes.
func (w *rewriter) finish() *Turn {
	r, h, t := w.r, w.history, w.r.Turn
	t.Entry, t.Current, t.Prompt, t.reply = w.entry, w.pin, w.prompt, openReply{before: r.chain}
	t.Kept, t.Named, t.Continues = r.state.kept && !r.state.named, r.state.named, r.Continues
	t.Stored = w.held || r.system.stored || r.API == Anthropic
	if (t.Kept || t.Named) && w.values.User != "" {
		t.Seen = w.seen()
	}
	if h.Borrowed || !w.pin.Equal(h.Pin) {
		t.Pin = w.pin
	}
	if r.endsInReply {
		// The reply will extend the last one, so that one's entry will not be found again.
		t.reply = r.lastReply
		t.reply.text = slices.Clone(t.reply.text)
		if len(h.Entries) > 0 {
			last := h.Entries[len(h.Entries)-1]
			if t.Notes = slices.Concat(last.Notes, t.Notes); last.Pin != nil {
				t.Pin = w.pin
			}
		}
	}
	return t
}
