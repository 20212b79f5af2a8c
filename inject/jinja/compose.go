package jinja

import (
	"slices"
	"strings"
)

// layout is a chain of files that extend one another.
type layout struct {
	blocks map[string][]*tag // each block's versions, the most derived first
	scope  *scope            // the top level of the last file so far, which is all that blocks see
}

type fileUse int

const (
	asTemplate fileUse = iota
	asParent
	asModule
)

// file compiles a file under parent, and returns its scope too.
// A file is compiled afresh wherever it is used, because its names depend on the place.
func (c *compiler) file(name string, parent *scope, use fileUse) (action, *scope) {
	if slices.Contains(c.open, name) {
		fail("files refer to each other in a cycle: %s -> %s", strings.Join(c.open, " -> "), name)
	}
	tags, outer := c.load(name), c.place
	if c.expanded += len(c.texts[name]); c.expanded > maxExpanded {
		fail("the template is larger than %d MiB with its includes written out", maxExpanded>>20)
	}
	c.open = append(c.open, name)
	if use != asParent {
		c.layout = &layout{blocks: map[string][]*tag{}}
	}
	c.overrides, c.detached = nil, false
	c.captured = c.captured || use == asModule
	c.addBlocks(tags, map[string]bool{})
	var top *scope
	body := c.scoped(parent, func() action {
		top = c.scope
		top.top, top.module, c.layout.scope = true, use == asModule, top
		var body action
		if i := slices.IndexFunc(tags, func(t *tag) bool { return t.name == "extends" }); i >= 0 && use != asModule {
			body = c.extend(tags[:i], tags[i], tags[i+1:])
		} else {
			body = c.body(tags)
		}
		for _, m := range top.macros {
			c.compileMacro(m)
		}
		return body
	})
	c.place, c.open = outer, c.open[:len(c.open)-1]
	return body, top
}

func (c *compiler) addBlocks(tags []*tag, seen map[string]bool) {
	from := c.at
	for _, t := range tags {
		c.at = t.at
		c.charge(1)
		if t.name == "block" {
			args := t.args
			name := args.name()
			args.end()
			if seen[name] {
				fail("block %q is defined twice", name)
			}
			seen[name] = true
			c.layout.blocks[name] = append(c.layout.blocks[name], t)
		}
		c.addBlocks(t.body, seen)
		c.addBlocks(t.branches, seen)
	}
	c.at = from
}

// extend compiles a file that extends another: its definitions, and then the other file.
func (c *compiler) extend(before []*tag, extends *tag, after []*tag) action {
	definitions := slices.Clone(before)
	var blocks []*tag
	for _, t := range after {
		switch t.name {
		case textTag:
		case "block":
			blocks = append(blocks, t)
		case "set", "macro", "import", "from", "extends":
			definitions = append(definitions, t)
		default:
			c.at = t.at
			refuse("move it into a block", "after extends, only block, set, macro and import tags can stand outside a block")
		}
	}
	own := c.body(definitions)
	c.at = extends.at
	name, rest := extends.target()
	rest.end()
	parent, _ := c.file(name, c.scope, asParent)
	for _, t := range blocks {
		if versions := c.layout.blocks[t.args[0].Val]; !t.placed && versions[len(versions)-1] == t {
			c.at = t.at
			refuse("check its name against the blocks of "+name, "block %q is never shown", t.args[0].Val)
		}
	}
	return func(r *run) {
		own(r)
		parent(r)
	}
}

func (c *compiler) blockTag(t *tag) action {
	if c.detached {
		fail("a block cannot be inside a macro, set or filter")
	}
	versions := c.layout.blocks[t.args[0].Val]
	for _, v := range versions {
		v.placed = true
	}
	return c.block(versions)
}

func (c *compiler) block(versions []*tag) action {
	outer := c.place
	c.overrides = versions[1:]
	body := c.scoped(c.layout.scope, func() action {
		c.scope.block = true
		return c.body(versions[0].body)
	})
	c.place = outer
	return body
}

func (c *compiler) super() term {
	if len(c.overrides) == 0 {
		fail("super() needs a block that overrides another")
	}
	outer := c.place
	c.captured, c.detached = true, false
	body := c.block(c.overrides)
	c.place = outer
	return func(r *run) Value { return r.capture(body) }
}

// context reads the end of an include or import, and returns the scope that the file sees.
func (c *compiler) context(rest words, shared bool) *scope {
	shared = rest.take("with", "context") || !rest.take("without", "context") && shared
	rest.end()
	if shared {
		return c.scope
	}
	return nil
}

func (c *compiler) includeTag(t *tag) action {
	name, rest := t.target()
	parent := c.context(rest, true)
	if parent == nil && c.detached { // Jinja2 would send its text past the enclosing tag
		fail("an include without context cannot be inside a macro, set or filter")
	}
	body, _ := c.file(name, parent, asTemplate)
	return body
}

func (c *compiler) importTag(t *tag) action {
	if c.scope.conditional > 0 {
		refuse("move it above the if", "an import cannot be inside an if")
	}
	name, rest := t.target()
	var aliases [][2]string // member and local name; the member "" is the whole file
	if t.name == "import" {
		rest.expect("as")
		aliases = append(aliases, [2]string{"", rest.name()})
	} else {
		rest.expect("import")
		for more := true; more; more = rest.take(",") {
			member := rest.name()
			local := member
			if rest.take("as") {
				local = rest.name()
			}
			aliases = append(aliases, [2]string{member, local})
		}
	}
	body, top := c.file(name, c.context(rest, false), asModule)
	module := &binding{name: name, role: moduleRole, members: map[string]*binding{}}
	for member, b := range top.names {
		if !b.imported && !strings.HasPrefix(member, "_") {
			module.members[member] = b
		}
	}
	var copies []reset
	for _, alias := range aliases {
		b := *module
		if alias[0] != "" {
			b = *module.member(alias[0])
		}
		if b.role == valueRole {
			copies = append(copies, reset{c.assignable(alias[1]), b.slot})
			c.scope.names[alias[1]].imported = true
			continue
		}
		b.name, b.imported = alias[1], true
		c.declare(&b)
	}
	return func(r *run) {
		r.capture(body)
		r.step(len(copies))
		for _, x := range copies {
			r.slots[x.slot] = r.slots[x.from]
		}
	}
}
