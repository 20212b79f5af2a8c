package lint

import (
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tiktoken-go/tokenizer/codec"
	"golang.org/x/text/width"

	"github.com/preface/preface/config"
	"github.com/preface/preface/inject"
)

const (
	screenRows, screenColumns = 50, 100
	maxCharacters             = 2000
)

// tokenizer builds its vocabulary on first use, so commands that count nothing pay nothing.
var tokenizer = sync.OnceValue(codec.NewO200kBase)

// Tokens counts text's tokens in OpenAI's o200k_base encoding.
func Tokens(text string) int {
	n, _ := tokenizer().Count(text) // it fails only in modes, or after a timeout, that are not set
	return n
}

// Size is how large a system prompt is, alone and with sample memory.
type Size struct {
	// Static and Full count tokens by layer. inject.LayerTotal is their sum.
	Static, Full [inject.NumLayers]int
	Characters   int // with sample memory

	rows, staticCharacters int
}

// samples are a small, ordinary memory in each language.
var samples = map[string]inject.Values{
	"en": {
		Profile:  "- name: Sam\n- language: English\n- tone: brief",
		Episodes: "- Prefers delivery to the office. (2026-03-02)\n- Returned a kettle that leaked. (2026-04-11)\n- Asked about gift cards. (2026-05-20)",
		Summary:  "Sam asked where order 7 is, and was told that it is being packed.",
	},
	"zh": {
		Profile:  "- 称呼: 小林\n- 语言: 中文\n- 语气: 简洁",
		Episodes: "- 希望把包裹寄到公司。 (2026-03-02)\n- 退过一个漏水的水壶。 (2026-04-11)\n- 问过礼品卡的用法。 (2026-05-20)",
		Summary:  "小林询问 7 号订单的进度，已告知正在打包。",
	},
}

func measure(p *inject.Prompt, m config.Memory) (s Size, err error) {
	static, err := count(p, inject.Values{}, &s.Static)
	if err != nil {
		return s, err
	}
	sample := samples[p.Spec().Language]
	sample.User, sample.MemoryOff = "user-1", m.Budget == 0
	if m.Recall == 0 {
		sample.Episodes = ""
	}
	full, err := count(p, sample, &s.Full)
	s.Characters, s.staticCharacters, s.rows = utf8.RuneCountInString(full), utf8.RuneCountInString(static), rows(static)
	return s, err
}

// count rewrites an empty request and returns its system prompt. The prompt is
// tokenized whole, and each token counts for the layer in which it starts.
func count(p *inject.Prompt, v inject.Values, tokens *[inject.NumLayers]int) (string, error) {
	req, err := inject.Read(inject.Classify("/v1/chat/completions"), []byte(`{"messages":[{"role":"user","content":""}]}`), inject.Limits{Body: 1 << 10, Depth: 8})
	if err != nil {
		return "", err
	}
	defer req.Release()
	if _, err := req.Rewrite(&inject.Policy{Prompt: p}, &v, &inject.History{}); err != nil {
		return "", err
	}
	text, segments := req.System(), req.Segments()
	_, pieces, err := tokenizer().Encode(text)
	offset := 0 // into segments[0]
	for _, piece := range pieces {
		for offset >= len(segments[0].Text) {
			offset, segments = offset-len(segments[0].Text), segments[1:]
		}
		tokens[segments[0].Layer]++
		offset += len(piece)
	}
	tokens[inject.LayerTotal] = len(pieces)
	return text, err
}

// Columns is how wide a line is on a terminal.
func Columns(line string) (n int) {
	for _, c := range line {
		if kind := width.LookupRune(c).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			n++
		}
		n++
	}
	return n
}

// rows is how many rows of a terminal text takes.
func rows(text string) (n int) {
	for line := range strings.Lines(text) {
		n += max(1, (Columns(strings.TrimSuffix(line, "\n"))+screenColumns-1)/screenColumns)
	}
	return n
}

// What a cache charges, as a multiple of the price of input, to store a prefix and to read it.
const cacheWrite, cacheRead = 1.25, 0.1

// Cost is what a prompt adds to a conversation, in tokens at the full price of input.
func Cost(tokens, turns int) (uncached, cached float64) {
	return float64(tokens * turns), float64(tokens) * (cacheWrite + cacheRead*float64(turns-1))
}
