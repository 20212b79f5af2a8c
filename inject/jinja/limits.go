package jinja

// Limits on loading.
const (
	maxSource   = 1 << 20  // bytes, over all files
	maxExpanded = 16 << 20 // bytes, counting a file each time it is included
	maxTags     = 10_000   // over all files
	maxFiles    = 100
	maxNodes    = 100_000 // tags and tokens, counting a file each time it is included
	maxDepth    = 200     // nesting of tags, terms, includes and macro calls; also of values
)

// Limits on one render.
const (
	maxSteps  = 1_000_000 // tags run, terms evaluated and items visited
	maxBytes  = 64 << 20  // the output, and any value that a template builds
	maxItems  = 100_000   // in a list that a template builds
	maxWork   = 256 << 20 // bytes read and written by all operations
	itemBytes = 40        // what an item weighs besides its content
)

func checkBytes(n int) {
	if n > maxBytes {
		fail("the output or a value is larger than %d MiB", maxBytes>>20)
	}
}

func checkItems(n int) {
	if n > maxItems {
		fail("a list has more than %d items", maxItems)
	}
}

// run is the state of one render.
type run struct {
	at    position
	slots []Value // every variable has a fixed one, which is enough because nothing recurses
	out   []byte
	steps int
	work  int
}

func (r *run) step(n int) {
	if r.steps += n; r.steps > maxSteps {
		fail("rendering takes more than %d steps", maxSteps)
	}
}

func (r *run) spend(bytes int) {
	if r.work += bytes; r.work > maxWork {
		fail("rendering handles more than %d MiB of data", maxWork>>20)
	}
}

// read charges for a pass over v, and returns it.
func (r *run) read(v Value) Value {
	r.spend(v.size())
	return v
}

// built checks and charges for a new value, and returns it.
func (r *run) built(v Value) Value {
	checkBytes(v.size())
	if v.compound != nil {
		checkItems(len(v.items))
		if v.depth > maxDepth {
			fail("a value is nested more than %d deep", maxDepth)
		}
	}
	return r.read(v)
}

// each returns v's elements, charging a step for each.
func (r *run) each(v Value) []Value {
	items := v.elements()
	r.step(len(items))
	return items
}

func (r *run) write(s string) {
	checkBytes(len(r.out) + len(s))
	r.spend(len(s))
	r.out = append(r.out, s...)
}

// capture returns what body writes, instead of leaving it in the output.
func (r *run) capture(body action) Value {
	at, start := r.at, len(r.out)
	body(r)
	s := string(r.out[start:])
	r.at, r.out = at, r.out[:start]
	return String(s)
}
