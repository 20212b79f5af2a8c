package inject

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"
)

// A Block is one step of a prompt, written out for a person to read.
type Block struct {
	// Layer is LayerToolDefinitions, LayerClient for the system text, or LayerMessages.
	Layer Layer
	// Name is a tool's name, "system", or a message's role.
	Name string
	Text string
}

var roleNames = [...]string{user: "user", assistant: "assistant", toolReply: "tool", aside: "system", otherItem: "other"}

// Transcript returns the body as it was read, in the order that providers cache it.
func (r *Request) Transcript() (blocks []Block) {
	for i := range r.tools {
		if t := &r.tools[i]; t.inPrefix() {
			blocks = append(blocks, Block{LayerToolDefinitions, string(t.name), transcribe(t.value.Raw())})
		}
	}
	if text := r.SystemText(); text != "" {
		blocks = append(blocks, Block{LayerClient, "system", text})
	}
	for i := range r.messages {
		m := &r.messages[i]
		blocks = append(blocks, Block{LayerMessages, roleNames[m.role], transcribe(m.value.Raw())})
	}
	return blocks
}

const (
	// Deeper values stay JSON, which also bounds the passes over a nested body.
	transcriptDepth = 5
	// A longer value with no space in it is an image, a signature or the like.
	longestWord = 300
)

var (
	textKeys   = []string{"", "content", "text", "output"}
	jsonKeys   = []string{"input", "args", "parameters", "input_schema", "arguments"}
	silentKeys = []string{"role", "cache_control", "prompt_cache_breakpoint"}
	plainTypes = []string{"text", "input_text", "output_text", "message", "function"}
)

// transcribe writes an item's texts as they are, and its other values as "key: value" lines.
func transcribe(item []byte) string {
	return strings.Join(appendLines(nil, "", gjson.ParseBytes(item), 0), "\n")
}

func appendLines(lines []string, key string, v gjson.Result, depth int) []string {
	switch {
	case v.Type == gjson.Null, slices.Contains(silentKeys, key), key == "type" && slices.Contains(plainTypes, v.Str):
		return lines
	case v.Type == gjson.String && slices.Contains(textKeys, key):
		return append(lines, v.Str)
	case v.Type == gjson.JSON && depth < transcriptDepth && !slices.Contains(jsonKeys, key):
		for name, member := range v.ForEach {
			if v.IsArray() {
				name.Str = key
			}
			lines = appendLines(lines, name.Str, member, depth+1)
		}
		return lines
	}
	text := v.String()
	if v.Type == gjson.JSON {
		text = v.Get("@ugly").Raw
	} else if len(text) > longestWord && !strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || r > '~' }) {
		text = fmt.Sprintf("%.40s… (%d bytes, hash %08x)", text, len(text), uint32(xxh3.HashString(text)))
	}
	return append(lines, key+": "+text)
}
