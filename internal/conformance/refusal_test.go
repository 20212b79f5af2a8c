package conformance

import (
	"strings"
	"testing"
)

func TestUnreadableBodiesAreRefusedInTheAPIsOwnShape(t *testing.T) {
	start(t, "limits: {body: 4KiB, depth: 20}").onEveryAPI(t, func(t *testing.T, s session) {
		c := chat{turns: []turn{user("Hi"), result("f", "7")}}
		good := string(s.body(c))
		with := func(member string) string { return "{" + member + "," + good[1:] }
		nested := func(depth int) string {
			return with(`"x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1))
		}
		sized := func(size int) string { return good + strings.Repeat(" ", size-len(good)) }
		for body, cause := range map[string]string{
			"":                   "ends early",
			good[:len(good)-1]:   "ends early",
			good + good:          "text follows",
			"[" + good + "]":     "must be a JSON object",
			with(`"x":NaN`):      "expected a JSON value",
			with(`"x":[1,]`):     "expected a JSON value",
			with(`"x":"\q"`):     "invalid escape",
			with("\"x\":\"\n\""): "control character",
			nested(21):           "limits.depth",

			with(`"` + s.history + `":[]`): "duplicate key",
			with(`"` + escapeIf(true, rune(s.history[0]), "%04x") + s.history[1:] + `":[]`): "duplicate key",
			with(`"` + strings.ToUpper(s.history) + `":[]`):                                 s.history,
			strings.Replace(good, `"role":`, `"role":"tool","role":`, 1):                    "duplicate key",
			`{"` + s.history + `":7}`:                                                       s.history,
			`{"` + s.history + `":["Hi"]}`:                                                  "must be an object",

			with(`"preface":"x"`):                     "must be an object",
			with(`"preface":{"taks":"x"}`):            "has no key",
			with(`"preface":{"task":["x"]}`):          "must be a string",
			with(`"preface":{"vars":"x"}`):            "must be an object",
			with(`"preface":{"memory":"maybe"}`):      `"on" or "off"`,
			with(`"preface":{"user":"a","user":"b"}`): "duplicate key",
		} {
			s.refused(s.post(t, s.target(c), []byte(body)), 400, cause)
		}
		s.refused(s.post(t, s.target(c), []byte(sized(4097))), 413, "limits.body")

		for _, body := range []string{sized(4096), nested(20), "\ufeff" + good, "\r\n\t " + good, with(`"preface":null`)} {
			equal(t, "prompt", s.view(s.post(t, s.target(c), []byte(body))).prompt(), defaultPrompt(""))
		}
	})
}

func TestChatLikePathsThatCannotBeRewrittenAreRefused(t *testing.T) {
	r := start(t, "")
	for path, shape := range map[string]int{
		"/v1/messages/batches": 2, "/model/claude/invoke": 2, "/model/a%2Fb/converse-stream": 2,
		"/v1beta/interactions": 3, "/v1beta/models/m:batchGenerateContent": 3, "/v2/chat": 0,
	} {
		session{r, apis[shape], t}.refused(r.post(t, path, []byte("{}")), 400, "bypass")
	}
}
