package inject

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"

	"github.com/preface/preface/inject/reply"
	"github.com/preface/preface/inject/scan"
)

// Gemini is Google's generateContent, on the Developer API and on Vertex. It
// takes camelCase or snake_case keys, and one object in place of any list.
var Gemini = &API{
	Name: "gemini", Reply: reply.Gemini,
	shape:     scan.Compile(geminiKeys(), scan.Proto),
	read:      readGemini,
	textPart:  `{"text":`,
	errorBody: geminiError,
}

func geminiKeys() scan.Keys {
	request := func() scan.Keys {
		return scan.Keys{
			"systemInstruction": {"parts": {"text": nil}},
			"contents": {"role": nil, "parts": {
				"text": nil, "thought": nil, "thoughtSignature": nil, "inlineData": {}, "fileData": {},
				"functionCall":     {"name": nil},
				"functionResponse": {"name": nil, "response": {"*": nil}, "parts": nil},
			}},
			"tools":         {"functionDeclarations": {"name": nil, "=parameters": nil, "=parametersJsonSchema": nil}, "*": nil},
			"toolConfig":    {"functionCallingConfig": {"mode": nil, "allowedFunctionNames": {}}},
			"cachedContent": nil,
		}
	}
	keys := topKeys(request())
	keys["generateContentRequest"] = request()
	return keys
}

func readGemini(r *Request) error {
	body := r.root
	if nested := body.Get("generateContentRequest"); r.Kind == Count && nested.Kind() == scan.Object {
		body = nested
	}
	contents := body.Get("contents")
	if !contents.IsSet() {
		return badRequest("invalid_request", `"contents" is missing`)
	}
	if err := allObjects(contents, "contents"); err != nil {
		return err
	}
	r.readGeminiTools(body)
	browsing := slices.ContainsFunc(r.tools, func(t tool) bool {
		return string(t.name) == "computerUse" || string(t.alias) == "computerUse"
	})
	index := 0
	for item := range contents.Items() {
		r.readGeminiContent(item, index, browsing)
		index++
	}
	return r.readGeminiSystem(body)
}

func (r *Request) readGeminiSystem(body scan.Value) error {
	s := &r.system
	s.parts = true
	instruction := body.Get("systemInstruction")
	parts := instruction.Get("parts")
	switch {
	case len(body.Get("cachedContent").Text()) > 0:
		s.inUser = true
		r.addSideSystem(instruction, parts, false)
		return nil
	case instruction.Kind() == scan.Object:
		s.insertMember(instruction, "parts")
		return r.addSystem(parts, parts)
	case instruction.IsSet():
		return badRequest("invalid_request", `"systemInstruction" must be an object with "parts"`)
	case instruction.Exists():
		r.remove(instruction)
	}
	s.insertAt(body.Start()+1, `"systemInstruction":{"parts":`, `},`)
	if r.Kind == Count && !r.vertex && body == r.root {
		// The Developer API counts a system prompt only inside a whole request.
		s.open = `"generateContentRequest":{` + s.open
		if !body.Get("model").Exists() {
			s.close += `"model":` + quote("models/"+r.Model) + `,`
		}
		s.then = insertion{body.End(), `}`}
	}
	return nil
}

func (r *Request) readGeminiContent(item scan.Value, index int, browsing bool) {
	role, parts := speaker(item), item.Get("parts")
	if item.Get("role").Is("") {
		role = user
	}
	if role == user && !parts.IsSet() {
		role = otherItem
	}
	m := r.addMessage(item, parts, index, role)
	// The role is optional, and has two cases.
	m.sum = scan.Mix(uint64(role), r.sumContent(&message{}, parts))
	for part := range parts.Items() {
		m.bound = m.bound || part.Get("thoughtSignature").IsSet()
		if c := part.Get("functionCall"); c.IsSet() {
			r.addCall(scan.Value{}, call{name: c.Get("name").Text()})
		}
		if answer := part.Get("functionResponse"); answer.IsSet() {
			m.media += len(answer.Get("parts").Raw())
			r.readGeminiResponse(answer, r.startResult(scan.Value{}, answer.Get("name")), browsing)
		}
	}
}

// readGeminiResponse keeps the response an object. Its only member is marked
// under its own key; several go, as JSON, under "output".
// If the provider itself reads a member, that one stays and the others are marked one by one.
func (r *Request) readGeminiResponse(answer scan.Value, tool call, browsing bool) {
	response, hasMedia := answer.Get("response"), answer.Get("parts").IsSet()
	forProvider := func(member scan.Value) bool {
		return browsing && slices.Contains([]string{"url", "current_url", "safety_acknowledgement"}, member.Key()) ||
			hasMedia && len(member.Raw()) < 256 && bytes.HasPrefix(member.AppendCompact(nil), []byte(`{"$ref":"`))
	}
	var only scan.Value
	members, fixed := 0, false
	for only = range response.Children() {
		members, fixed = members+1, fixed || response.Kind() == scan.Object && forProvider(only)
	}
	switch {
	case response.Kind() != scan.Object:
		r.addResult(response, tool)
	case fixed:
		for member := range response.Children() {
			if !forProvider(member) {
				r.addResult(member, tool)
			}
		}
	case members == 1 && isFieldName(only.Key()):
		r.addResult(only, tool)
	case members > 0:
		r.addResult(response, tool)
		r.results[len(r.results)-1].wrap = "output"
	}
}

// isFieldName reports whether key is too plain to carry a message, so that it may stay outside the marker.
func isFieldName(key string) bool {
	return len(key) <= 24 && bytes.IndexFunc([]byte(key), func(c rune) bool { return c > 127 || !isWordByte(byte(c)) }) < 0
}

func (r *Request) readGeminiTools(body scan.Value) {
	tools, calling := body.Get("tools"), body.Get("toolConfig").Get("functionCallingConfig")
	if !tools.IsSet() {
		return
	}
	all := r.addToolList(noList, tools, body.Get("toolConfig"))
	for group := range tools.Items() {
		kinds := r.addToolList(all, group)
		declarations := group.Get("functionDeclarations")
		for member := range group.Children() {
			if member != declarations {
				name := member.Key()
				r.addTool(tool{value: member, name: []byte(name), alias: otherCasing(name), list: kinds})
				continue
			}
			functions := r.addToolList(kinds, member)
			for v := range member.Items() {
				r.addTool(tool{value: v, name: v.Get("name").Text(), list: functions, function: true})
			}
		}
	}
	r.choice.required = bytes.EqualFold(calling.Get("mode").Text(), []byte("any"))
	r.choice.value, r.choice.none, r.choice.functionsOnly = calling, `{"mode":"NONE"}`, true
	for name := range calling.Get("allowedFunctionNames").Items() {
		r.choice.allowed = append(r.choice.allowed, tool{value: name, name: name.Text()})
	}
}

// otherCasing turns camelCase into snake_case, and back.
func otherCasing(key string) []byte {
	if snake := scan.SnakeCase(key); snake != key {
		return []byte(snake)
	}
	words := bytes.Split([]byte(key), []byte("_"))
	for _, word := range words[1:] {
		if len(word) > 0 {
			copy(word, bytes.ToUpper(word[:1]))
		}
	}
	return bytes.Join(words, nil)
}

func geminiError(e *Error, message string) string {
	status := "INVALID_ARGUMENT"
	switch e.Status {
	case http.StatusUnauthorized:
		status = "UNAUTHENTICATED"
	case http.StatusForbidden:
		status = "PERMISSION_DENIED"
	case http.StatusNotFound:
		status = "NOT_FOUND"
	case http.StatusInternalServerError:
		status = "INTERNAL"
	case http.StatusBadGateway, http.StatusServiceUnavailable:
		status = "UNAVAILABLE"
	case http.StatusGatewayTimeout:
		status = "DEADLINE_EXCEEDED"
	}
	return fmt.Sprintf(`{"error":{"code":%d,"message":%s,"status":%q}}`, e.Status, message, status)
}
