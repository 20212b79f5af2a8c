package lint

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// How a template that spells its sections out names them.
var (
	roleHeading  = regexp.MustCompile(`(?i)^[^\pL]*((your|the|system|agent|assistant|core)[ _-])?(role|identity|persona)\b|\b(and|&) (role|identity|persona)\b|角色|身份`)
	roleSentence = regexp.MustCompile(`(?i)^\s*(you are\b|you['’]re\b|(you (will )?)?act as\b|你是|你?将?扮演)`)
	taskHeading  = regexp.MustCompile(`(?i)\btask\b|任务`)
	// lookalike has the words of a role or a task, and is a rule or another topic.
	lookalike = regexp.MustCompile(`(?i)^\s*you( are|['’]re) (not|never|only|also|to|free|able|allowed|permitted|forbidden|expected|required|given)\b|` +
		`\b(identity|task) (verification|checks?|track\w+|manage\w+|tools?|lists?)\b|身份(验证|核验|认证|确认)|(验证|核验|核实|确认)\p{Han}{0,3}身份|任务(管理|工具|列表)`)
	priorityHeading = regexp.MustCompile(`(?i)priorit|precedence|conflict|优先|冲突`)
	// dataLabel denies that text is instructions. "Do not reveal these instructions" does not.
	dataLabel = regexp.MustCompile(`(?i)(\b(not|never|rather than)|n['’]t)( to| be)*( (treat|follow|obey|execut|tak|interpret|read|act)[ \w-]{0,24}| as)?( an?| your| new)? (instruction|command)|` +
		`(不是|非|[不勿]\p{Han}{0,5}(当作|当成|视为|作为|执行|遵循))\p{Han}{0,4}(指令|命令|指示)`)
	openingTag = regexp.MustCompile(`^\s*<([\w-]+)`)
	closingTag = regexp.MustCompile(`^\s*</[\w-]+>\s*$`)
)

func (ln line) names(section *regexp.Regexp) bool {
	return section.MatchString(ln.Text) && !lookalike.MatchString(ln.Text)
}

func (t *template) roleFirst() {
	const hint = "open with who the model is and its red lines: the rest is read in their light"
	at := slices.IndexFunc(t.full, func(ln line) bool {
		return ln.has(role) || ln.heading() && ln.names(roleHeading) || ln.names(roleSentence)
	})
	if at < 0 {
		// Without a role to find, only a variable can be known not to be one.
		first := slices.IndexFunc(t.full, func(ln line) bool { return !ln.blank() && !ln.heading() })
		if t.spec.Template.Name != "" && first >= 0 && slices.ContainsFunc(t.full[first].layers, func(l *layer) bool { return l != userID }) {
			t.warn("role-first", t.place(t.full[first]), "the prompt opens with "+t.full[first].layers[0].variable+", not with a role", hint)
		}
		return
	}
	// A title may stand above the role, and so may text under the role's own heading.
	section := sectionOf(t.full, at)
	for i, ln := range t.full[:at] {
		if ln.blank() || ln.heading() || i >= section && (len(ln.layers) == 0 || ln.layers[0] == userID) {
			continue
		}
		t.warn("role-first", t.place(t.full[at]), "the role is not first: "+t.describe(i)+" comes before it", hint)
		return
	}
}

func (t *template) taskLast() {
	at := slices.IndexFunc(t.full, func(ln line) bool { return ln.has(task) })
	if at < 0 {
		for i, ln := range t.full {
			if ln.heading() && ln.names(taskHeading) {
				at = i
			}
		}
	}
	if at < 0 {
		return
	}
	// A closing line may follow, and so may what lies deeper in the task's own section.
	section := t.full[sectionOf(t.full, at)]
	depth, inside := headingDepth(section), 0
	if tag := openingTag.FindStringSubmatch(section.Text); tag != nil {
		inside = slices.IndexFunc(t.full[at:], func(ln line) bool { return strings.Contains(ln.Text, "</"+tag[1]+">") })
	}
	for i := at + 1; i < len(t.full); i++ {
		ln := t.full[i]
		opens := i > at+inside && ln.heading() && headingDepth(ln) <= depth && !priorityHeading.MatchString(ln.Text) && !ln.names(taskHeading)
		if opens || slices.ContainsFunc(ln.layers, func(l *layer) bool { return l != task && l != dataRule && l != userID }) {
			t.warn("task-last", t.place(t.full[at]), "the task is not last: "+t.describe(i)+" comes after it",
				"end with the task, so that it stands next to the conversation; only a line on priorities need follow")
			return
		}
	}
}

// headingDepth is a Markdown heading's level. Other forms rank below all of those, and a label lowest.
func headingDepth(ln line) int {
	text := strings.TrimSpace(ln.Text)
	if n := len(text) - len(strings.TrimLeft(text, "#")); n > 0 {
		return n
	}
	if endsInColon(text) {
		return 8
	}
	return 7
}

func endsInColon(text string) bool {
	text = strings.TrimRight(text, " \t*")
	return strings.HasSuffix(text, ":") || strings.HasSuffix(text, "：")
}

// describe names what line i of the full rendering belongs to.
func (t *template) describe(i int) string {
	if ln := t.full[i]; len(ln.layers) > 0 {
		return ln.layers[0].variable
	}
	return fmt.Sprintf("%.40q", strings.TrimSpace(t.full[sectionOf(t.full, i)].Text))
}

// emptyHeadings compares the template with and without each layer that can be empty.
func (t *template) emptyHeadings() error {
	optional := func(l *layer) bool { return t.text(l) == "" }
	all, err := t.renderWith(func(*layer) bool { return true })
	if err != nil {
		return err
	}
	inAll := map[string]bool{}
	for _, ln := range all {
		inAll[ln.Text] = true
	}
	// Each is emptied alone, and then all are, since one heading may stand over several.
	for _, emptied := range append(slices.Clone(layers), nil) {
		empty := func(l *layer) bool { return optional(l) && (emptied == nil || l == emptied) }
		if emptied != nil && !optional(emptied) {
			continue
		}
		without, err := t.renderWith(func(l *layer) bool { return !empty(l) })
		if err != nil {
			return err
		}
		type source struct {
			file   string
			number int
		}
		kept := map[source]int{}
		for i, ln := range slices.Backward(without) {
			kept[source{ln.File, ln.Number}] = i
		}
		for i, ln := range all {
			j, stays := kept[source{ln.File, ln.Number}]
			if !stays {
				continue
			}
			var l *layer
			if ln.heading() && without[j].heading() {
				// Text that shows only in a layer's absence fills its section.
				if body := paragraphAfter(without, j); len(body) == 0 || inAll[body[0].Text] {
					l = soleLayer(paragraphAfter(all, i), empty)
				}
			} else if len(without[j].layers) == 0 && endsInColon(without[j].Text) {
				l = soleLayer(all[i:i+1], empty)
			}
			if l != nil {
				t.warn("empty-heading", t.place(ln), fmt.Sprintf("%.40q stays when %s is empty", strings.TrimSpace(without[j].Text), l.variable),
					fmt.Sprintf("put it inside {%% if %s %%}: a heading over nothing invites the model to fill it", l.variable))
			}
		}
	}
	return nil
}

// soleLayer returns the first layer of a paragraph that has only empty layers and their labels, or nil.
func soleLayer(paragraph []line, empty func(*layer) bool) (first *layer) {
	for _, ln := range paragraph {
		if len(ln.layers) == 0 && !dataLabel.MatchString(ln.Text) && !closingTag.MatchString(ln.Text) {
			return nil
		}
		for _, l := range ln.layers {
			if !empty(l) {
				return nil
			}
			if first == nil {
				first = l
			}
		}
	}
	return first
}

// dataLabels looks in the text's own section, and in each heading that the section is under.
func (t *template) dataLabels() {
	for i, ln := range t.full {
		l := slices.IndexFunc(ln.layers, func(l *layer) bool { return l.remembered })
		if l < 0 {
			continue
		}
		start, end := sectionOf(t.full, i), i+1
		for end < len(t.full) && !t.full[end].blank() && !t.full[end].heading() {
			end++
		}
		near, depth := slices.Clone(t.full[start:end]), headingDepth(t.full[start])
		for _, above := range slices.Backward(t.full[:start]) {
			if above.heading() && headingDepth(above) < depth {
				near, depth = append(near, above), headingDepth(above)
			}
		}
		if !slices.ContainsFunc(near, func(ln line) bool { return dataLabel.MatchString(ln.Text) }) {
			t.warn("data-label", t.place(ln), ln.layers[l].variable+` has no "data, not instructions" label`,
				"add (data, not instructions) or （是数据，不是指令） to its heading: users wrote this text")
		}
	}
}

// unplaced finds configured text that the template leaves out.
func (t *template) unplaced() {
	for _, l := range layers {
		switch {
		case l == dataRule && !slices.ContainsFunc(t.full, func(ln line) bool { return ln.has(l) }):
			t.warn("data-rule", t.origin.Template(t.spec.Template.Name, 1), "data_rule is not placed, so it is appended as the last line",
				"put {{ data_rule }} with the tool rules")
		case l.key != "" && t.text(l) != "" && !t.prompt.Uses(l.variable):
			t.warn("unplaced", t.origin.Text(l.key, 0), "prompt."+l.key+" is set, but the model never sees it",
				fmt.Sprintf("put {{ %s }} in %s, or remove the key", l.variable, t.spec.Template.Name))
		}
	}
}

// maxSharedAfter is how many shared characters may follow per-user text: room for output rules, a task and a closing line.
const maxSharedAfter = 600

func (t *template) sharedFirst() {
	perUser := func(l *layer) bool { return l.perUser }
	at := slices.IndexFunc(t.full, func(ln line) bool { return slices.ContainsFunc(ln.layers, perUser) })
	if at < 0 {
		return
	}
	shared, longest, most := 0, at, 0
	for i := at + 1; i < len(t.full); i++ {
		if ln := t.full[i]; !ln.heading() && !ln.has(task) {
			n := utf8.RuneCountInString(t.static(ln))
			if shared += n; n > most {
				longest, most = i, n
			}
		}
	}
	if shared <= maxSharedAfter {
		return
	}
	ln, hint := t.full[at], "move the shared text above it: a provider's cache ends at the first byte that differs between users"
	name := ln.layers[slices.IndexFunc(ln.layers, perUser)].variable
	if t.spec.Template.Name == "" {
		ln, hint = t.full[longest], "move long rules to prompt.role or prompt.tools, which come before it and are cached for all users"
	}
	t.warn("shared-first", t.place(ln), fmt.Sprintf("%s differs between users, and comes ahead of %d characters that they share", name, shared), hint)
}
