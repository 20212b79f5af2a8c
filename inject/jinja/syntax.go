package jinja

import (
	"errors"
	"slices"
	"strconv"

	"github.com/nikolalohinski/gonja/v2/config"
	"github.com/nikolalohinski/gonja/v2/nodes"
	"github.com/nikolalohinski/gonja/v2/parser"
	"github.com/nikolalohinski/gonja/v2/tokens"
)

var gonjaConfig = config.New()

// words are the tokens of a tag. Keywords are names, and Col is the depth in brackets.
type words []*tokens.Token

func isName(t *tokens.Token) bool   { return t.Type == tokens.Name }
func isString(t *tokens.Token) bool { return t.Type == tokens.String }
func isAtom(t *tokens.Token) bool   { return isName(t) || isString(t) || t.Type == tokens.Integer }
func opens(t *tokens.Token) bool    { return t.Val == "(" || t.Val == "[" || t.Val == "{" }
func closes(t *tokens.Token) bool   { return t.Val == ")" || t.Val == "]" || t.Val == "}" }

func (t *tag) literal(word *tokens.Token) string {
	i, _ := strconv.Atoi(word.Val) // the scanner wrote it
	return t.literals[i]
}

func lex(line string) words {
	stream := tokens.LexAll("{{ "+line+" }}", gonjaConfig)
	stream.Next()
	var w words
	for depth := 0; stream.Current().Type != tokens.VariableEnd || depth > 0; {
		if stream.End() {
			fail("syntax error: unbalanced brackets, a stray ! or a malformed number")
		}
		t := stream.Next()
		switch t.Type {
		case tokens.And, tokens.Or, tokens.Not, tokens.In, tokens.Is:
			t.Type = tokens.Name
		case tokens.Float:
			refuse("use an integer, or quote the number", "decimal numbers are not supported")
		}
		if closes(t) {
			depth--
		}
		t.Col = depth
		if opens(t) {
			depth++
		}
		if w = append(w, t); len(w) > maxNodes {
			fail("the template has more than %d tags and tokens", maxNodes)
		}
	}
	return w
}

// find returns the index of the first val outside brackets, or -1.
func (w words) find(val string) int {
	return slices.IndexFunc(w, func(t *tokens.Token) bool { return t.Col == 0 && t.Val == val })
}

// take consumes vals if they come next.
func (w *words) take(vals ...string) bool {
	same := func(t *tokens.Token, val string) bool { return t.Val == val }
	if len(*w) < len(vals) || !slices.EqualFunc((*w)[:len(vals)], vals, same) {
		return false
	}
	*w = (*w)[len(vals):]
	return true
}

func (w *words) expect(val string) {
	if !w.take(val) {
		fail("syntax error: expected %q", val)
	}
}

func (w *words) name() string {
	if len(*w) == 0 || !isName((*w)[0]) {
		fail("syntax error: expected a name")
	}
	name := (*w)[0].Val
	*w = (*w)[1:]
	return name
}

// names consumes a, b or (a, b).
func (w *words) names() []string {
	bracketed := w.take("(")
	names := []string{w.name()}
	for w.take(",") {
		names = append(names, w.name())
	}
	if bracketed {
		w.expect(")")
	}
	return names
}

func (w words) end() {
	if len(w) > 0 {
		unexpected(w[0])
	}
}

func unexpected(t *tokens.Token) {
	if isString(t) {
		refuse("join strings with ~", "syntax error: unexpected string")
	}
	refuse(seeDocs, "syntax error: unexpected %q", t.Val)
}

// parse returns the syntax tree of one expression.
func parse(w words) nodes.Node {
	if len(w) == 0 {
		fail("syntax error: expected an expression")
	}
	p := parser.NewParser("", tokens.NewStream([]*tokens.Token(respell(w))), gonjaConfig, nil, nil)
	tree, err := p.ParseExpression()
	if syntax := new(parser.SyntaxError); errors.As(err, &syntax) && syntax.Raw != "" && p.End() {
		refuse(seeDocs, "syntax error near %q", syntax.Raw)
	}
	if !p.End() {
		unexpected(p.Current())
	}
	if err != nil {
		fail("syntax error: the expression is incomplete")
	}
	return tree
}

// keywords gives each keyword the type of a token that gonja parses at Jinja2's precedence
// for it. gonja's own rules bind tests and "in" too loosely, and allow one inline if per tag.
var keywords = map[string]tokens.Type{
	"and": tokens.And, "or": tokens.Or, "not": tokens.Not,
	"if": tokens.Or, "else": tokens.Or, "in": tokens.Equals, "not in": tokens.Equals,
}

// Tests are respelled as filters with these prefixes.
const (
	testPrefix    = "is "
	negatedPrefix = "is not "
)

// respell rewrites w so that gonja's parser builds the tree that Jinja2's would.
func respell(w words) words {
	var out words
	emit := func(t tokens.Token) {
		if n := len(out); n > 0 {
			prev := out[n-1]
			adjacent := (isAtom(prev) || closes(prev)) && (isAtom(&t) || t.Val == "{" || t.Type == tokens.Not)
			keyword := n > 1 && isName(prev) && (out[n-2].Val == "(" || out[n-2].Val == ",")
			if adjacent || t.Val == "=" && !keyword || t.Val == "," && opens(prev) {
				unexpected(&t)
			}
		}
		out = append(out, &t)
	}
	for len(w) > 0 {
		t := *w[0]
		w = w[1:]
		switch n := len(out); {
		case t.Val == "," && len(w) > 0 && closes(w[0]) && !singleTuple(out, t.Col):
			continue // gonja takes a trailing comma only in lists and tuples
		case !isName(&t) || n > 0 && out[n-1].Val == ".":
		case t.Val == "is":
			t.Val = testPrefix
			if w.take("not") {
				t.Val = negatedPrefix
			}
			t.Val += w.name()
			emit(tokens.Token{Type: tokens.Pipe, Val: "is"})
			if len(w) > 0 && isAtom(w[0]) && w[0].Val != "and" && w[0].Val != "or" && w[0].Val != "else" {
				if keywords[w[0].Val] != 0 || w[0].Val == "is" {
					refuse("put brackets around the test", "Jinja2 would read %q as the test's argument", w[0].Val)
				}
				emit(t)
				emit(tokens.Token{Type: tokens.LeftParenthesis, Val: "(", Col: t.Col})
				emit(*w[0])
				t, w = tokens.Token{Type: tokens.RightParenthesis, Val: ")"}, w[1:]
			}
		case t.Val == "nil":
			refuse("write none", `unknown variable "nil"`)
		case keywords[t.Val] != 0:
			if t.Val == "not" && w.take("in") {
				t.Val = "not in"
			}
			t.Type = keywords[t.Val]
		}
		emit(t)
	}
	return out
}

// singleTuple reports whether w ends inside a tuple's first item, at depth.
func singleTuple(w words, depth int) bool {
	for i, t := range slices.Backward(w) {
		switch {
		case t.Val == "," && t.Col == depth:
			return false
		case opens(t) && t.Col == depth-1:
			return t.Val == "(" && (i == 0 || !isAtom(w[i-1]) && !closes(w[i-1]))
		}
	}
	return false
}
