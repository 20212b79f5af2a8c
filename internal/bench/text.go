package main

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/preface/preface/internal/plainjson"
)

var words = strings.Fields(`the the the of of and and to to a a in is it that for on with as was be this have from
	or by not but what all were when we can an your which their if will each about how up out then them these so
	some would into has more two like time could first been its now find long down day did get made may part order
	invoice customer shipment refund account payment address warehouse delivery request response server timeout
	retry cache index query schema column migration branch commit release build failure warning config value
	function returns missing expected updated pending cancelled confirmed available because before after between
	should please check report summary details number amount status policy window record change follow-up
	don't it's we'll 2027 14:30 $129.00 #4471`)

var foreignWords = strings.Fields(`café Zürich naïve São — “quoted” → ✓ €42 订单已发货 请稍候 東京 Привет 🙂`)

var codeLines = []string{
	"func %[1]s(ctx context.Context, %[2]s []byte) error {",
	"\tif len(%[1]s) < %[3]d && %[2]s != nil {",
	"\t\treturn fmt.Errorf(\"%[1]s %%q: %%w\", %[2]s, err)",
	"\t}",
	"\t%[1]s := strings.Split(%[2]s, \"\\n\")",
	"\t// The %[1]s must be read before the %[2]s, or it is counted twice.",
	"    def %[1]s(self, %[2]s: int = %[3]d) -> dict[str, str]:",
	"        self.%[1]s = options.get('%[2]s', %[3]d)",
	"        raise ValueError(f\"unknown %[1]s: {%[2]s!r}\")",
	"  <li class=\"%[1]s\"><a href=\"/%[2]s/%[3]d\">%[2]s</a></li>",
	"src/%[1]s/%[2]s.ts:%[3]d: const %[1]s = await load(%[2]s);",
	"",
}

var names = strings.Fields(`order invoice customer shipment refund account payment address ticket product file branch`)

// An author writes seeded text of the kinds that chat requests carry.
type author struct{ *rand.Rand }

func (a author) pick(from []string) string { return from[a.IntN(len(from))] }

func (a author) word() string {
	if a.IntN(60) == 0 {
		return a.pick(foreignWords)
	}
	return a.pick(words)
}

// prose returns about size bytes of sentences, in paragraphs.
func (a author) prose(size int) string {
	var b strings.Builder
	b.WriteString("The")
	for b.Len() < size-4 {
		switch n := a.IntN(100); {
		case n < 2:
			b.WriteString(".\n\nThe ")
		case n < 8:
			b.WriteString(". A ")
		case n < 14:
			b.WriteString(", ")
		default:
			b.WriteByte(' ')
		}
		b.WriteString(a.word())
	}
	return b.String() + "."
}

func (a author) codeLine() string {
	line := a.pick(codeLines)
	if strings.Contains(line, "%[") {
		line = fmt.Sprintf(line, a.pick(names), a.pick(names), a.IntN(500))
	}
	return line + "\n"
}

func (a author) jsonRow() string {
	return fmt.Sprintf(`{"id": %d, "kind": %q, "total": %.2f, "paid": %t, "updated": "2027-01-%02dT09:%02d:00Z", "note": %s}, `,
		a.IntN(1e8), a.pick(names), a.Float64()*900, a.IntN(2) == 0, 1+a.IntN(28), a.IntN(60), plainjson.Quote(a.prose(40+a.IntN(120))))
}

// result returns a stamped tool result, of prose, code or JSON with equal
// odds, that takes about size bytes once it is quoted.
func (a author) result(size int) string {
	head, piece, tail := "Page "+stamp+"\n\n", func() string { return a.prose(200) + "\n" }, ""
	switch a.IntN(3) {
	case 0:
		head, piece = "// revision "+stamp+"\n", a.codeLine
	case 1:
		head, piece, tail = `{"request": "`+stamp+`", "rows": [`, a.jsonRow, "null]}"
	}
	var b strings.Builder
	b.WriteString(head)
	for size > 0 {
		p := piece()
		b.WriteString(p)
		size -= len(plainjson.Quote(p)) - len(`""`)
	}
	return b.String() + tail
}
