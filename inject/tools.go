package inject

import (
	"slices"

	"github.com/preface/preface/inject/scan"
)

// A tool is one definition.
type tool struct {
	value                  scan.Value
	name, namespace, alias []byte
	list                   int
	// late is set if the definition is not at the head of the prompt.
	late bool
	// mention is set if it only refers to a definition.
	mention bool
	// function is set for Gemini's functions, as against its built-in tools.
	function bool
	removed  bool
}

// A toolList holds tools or other lists. Providers refuse an empty one, and
// settings for tools that are not there, so all of these go with its last tool.
type toolList struct {
	values [2]scan.Value
	parent int
	left   int
}

const noList = -1

// toolChoice is what the request says about which tool to call.
type toolChoice struct {
	forced   [][]byte
	required bool
	// list is the parent of every list that an OpenAI choice may pick from.
	list int
	// allowed narrows the choice. Once it is empty, none replaces value.
	allowed []tool
	value   scan.Value
	none    string
	// functionsOnly is set if the choice is among functions, and value goes with the last one.
	functionsOnly bool
}

func (r *Request) addToolList(parent int, values ...scan.Value) int {
	list := toolList{parent: parent}
	copy(list.values[:], values)
	if parent != noList {
		r.toolLists[parent].left++
	}
	r.toolLists = append(r.toolLists, list)
	return len(r.toolLists) - 1
}

func (r *Request) addTool(t tool) {
	r.tools = append(r.tools, t)
	r.toolLists[t.list].left++
}

// maxName is longer than any provider lets a tool's name be.
const maxName = 512

// overlong reports whether the names are too long to match. One name may be
// shared by every tool or result of a request, and matching each would take quadratic time.
func (t *tool) overlong() bool { return len(t.name)+len(t.namespace) > maxName }

// matches tries each name that the tool goes by.
func (t *tool) matches(g Globs) bool {
	if g.Empty() {
		return false
	}
	return g.Match(string(t.name)) || t.alias != nil && g.Match(string(t.alias)) ||
		t.namespace != nil && (g.Match(string(t.namespace)) || g.Match(string(t.namespace)+"."+string(t.name)))
}

func (p *Policy) forbids(t *tool) bool {
	return t.overlong() || t.matches(p.Deny) || !p.Allow.Empty() && !t.matches(p.Allow)
}

// filterTools removes the definitions that p forbids.
func (r *Request) filterTools(p *Policy) error {
	if p.Allow.Empty() && p.Deny.Empty() {
		return nil
	}
	kept, dropped := map[string]bool{}, map[string]bool{}
	for i := range r.tools {
		t := &r.tools[i]
		if t.removed = p.forbids(t); t.removed {
			r.removeTool(t)
			dropped[string(t.name)] = true
		} else if !t.mention && (t.function || !r.choice.functionsOnly) {
			kept[string(t.name)] = true
		}
	}
	r.passOnToolMarker()
	// A choice names a tool without its namespace, so its definition settles it, if there is one.
	gone := func(name []byte) bool {
		return !kept[string(name)] && (dropped[string(name)] || p.forbids(&tool{name: name}))
	}
	if slices.ContainsFunc(r.choice.forced, gone) {
		return errToolRemoved
	}
	left, removed := len(kept), len(dropped)
	if len(r.choice.allowed) > 0 {
		left = len(r.choice.allowed)
		for _, t := range r.choice.allowed {
			if gone(t.name) {
				r.remove(t.value)
				left, removed = left-1, removed+1
			}
		}
	}
	switch {
	case left > 0 || removed == 0:
	case r.choice.required:
		return errToolRemoved
	case len(r.choice.allowed) > 0 && len(kept) > 0:
		// With none of its allowed tools left, the model may call no other.
		r.replace(r.choice.value, r.choice.none)
	default:
		r.remove(r.choice.value)
	}
	return nil
}

var errToolRemoved = badRequest("tool_not_allowed", "the tool choice forces a tool that tools.allow or tools.deny removes")

// passOnToolMarker hands the client's cache marker from a removed tool to the one before it.
func (r *Request) passOnToolMarker() {
	var heir scan.Value
	for i := range r.tools {
		switch t, marker := &r.tools[i], r.tools[i].value.Get("cache_control"); {
		case t.late:
		case !t.removed && !marker.Exists() && t.value.Kind() == scan.Object:
			heir = t.value
		case !t.removed:
			heir = scan.Value{}
		case marker.IsSet() && heir.Exists():
			r.setMember(heir, scan.Value{}, "cache_control", string(marker.Raw()))
			heir = scan.Value{}
		}
	}
}

func (r *Request) removeTool(t *tool) {
	r.remove(t.value)
	for i := t.list; i != noList; i = r.toolLists[i].parent {
		list := &r.toolLists[i]
		if list.left--; list.left > 0 {
			return
		}
		for _, v := range list.values {
			r.remove(v)
		}
	}
}
