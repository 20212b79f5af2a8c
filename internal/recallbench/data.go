package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/preface/preface/memory"
)

// A history is one user's episodes, and questions about them.
type history struct {
	episodes  []memory.Episode
	questions []question
}

type question struct {
	text     string
	evidence []string // episode ids
}

func readJSON[T any](path string) (v T, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return v, err
	}
	if err := json.Unmarshal(data, &v); err != nil {
		return v, fmt.Errorf("read %s: %w", path, err)
	}
	return v, nil
}

// turnID finds the ids in an evidence entry, some of which hold several.
var turnID = regexp.MustCompile(`D\d+:\d+`)

// readLoCoMo makes an episode of each turn, with its image's caption, and keeps
// the questions that have evidence in categories 1 to 4 (5 is unanswerable).
func readLoCoMo(data string) ([]history, error) {
	samples, err := readJSON[[]struct {
		Conversation map[string]json.RawMessage
		QA           []struct {
			Question string
			Evidence []string
			Category int
		}
	}](filepath.Join(data, "memory", "locomo.json"))
	if err != nil {
		return nil, err
	}
	histories := make([]history, len(samples))
	for i, sample := range samples {
		h := &histories[i]
		for n := 1; ; n++ {
			session := fmt.Sprint("session_", n)
			if sample.Conversation[session] == nil {
				break
			}
			episodes, err := readSession(session, sample.Conversation[session], sample.Conversation[session+"_date_time"])
			if err != nil {
				return nil, fmt.Errorf("LoCoMo sample %d, %s: %w", i, session, err)
			}
			h.episodes = append(h.episodes, episodes...)
		}
		for _, qa := range sample.QA {
			evidence := turnID.FindAllString(strings.Join(qa.Evidence, " "), -1)
			if slices.Sort(evidence); qa.Category <= 4 && len(evidence) > 0 {
				h.questions = append(h.questions, question{qa.Question, slices.Compact(evidence)})
			}
		}
	}
	return histories, nil
}

func readSession(name string, body, date json.RawMessage) ([]memory.Episode, error) {
	when, err := time.Parse(`"3:04 pm on 2 January, 2006"`, string(date))
	if err != nil {
		return nil, err
	}
	var turns []struct {
		Speaker, Text string
		ID            string `json:"dia_id"`
		Caption       string `json:"blip_caption"`
	}
	if err := json.Unmarshal(body, &turns); err != nil {
		return nil, err
	}
	episodes := make([]memory.Episode, len(turns))
	for i, t := range turns {
		episodes[i] = memory.Episode{ID: t.ID, Text: t.Text, Time: when, Conversation: name, Speaker: t.Speaker}
		if t.Caption != "" {
			episodes[i].Text += captionMark + t.Caption + "]"
		}
	}
	return episodes, nil
}

const captionMark = " [image: "

//go:embed evidence_cn.txt
var chineseEvidence string

// readMemoryBank makes an episode of each exchange, and keeps the labelled questions.
func readMemoryBank(data string) ([]history, error) {
	users, err := readJSON[map[string]struct {
		History map[string][]struct{ Query, Response string }
	}](filepath.Join(data, "memory", "memory_bank_cn.json"))
	if err != nil {
		return nil, err
	}
	lines, err := os.ReadFile(filepath.Join(data, "memory", "probing_questions_cn.jsonl"))
	if err != nil {
		return nil, err
	}
	var histories []history
	for probes := json.NewDecoder(bytes.NewReader(lines)); probes.More(); {
		var asked map[string][]string
		if err := probes.Decode(&asked); err != nil {
			return nil, fmt.Errorf("MemoryBank's questions: %w", err)
		}
		for name, questions := range asked {
			var h history
			for day, date := range slices.Sorted(maps.Keys(users[name].History)) {
				when, err := time.Parse(time.DateOnly, date)
				if err != nil {
					return nil, fmt.Errorf("MemoryBank's history: %w", err)
				}
				for i, x := range users[name].History[date] {
					h.episodes = append(h.episodes, memory.Episode{ID: fmt.Sprint(day, ":", i), Text: x.Query + "\n" + x.Response, Time: when, Conversation: date})
				}
			}
			for i, text := range questions {
				if _, rest, ok := strings.Cut(chineseEvidence, fmt.Sprintf("\n%d %d ", len(histories), i)); ok {
					line, _, _ := strings.Cut(rest, "\n")
					h.questions = append(h.questions, question{text, strings.Fields(line)})
				}
			}
			histories = append(histories, h)
		}
	}
	return slices.DeleteFunc(histories, func(h history) bool { return len(h.questions) == 0 }), nil
}

// A shape is what a loader tells the API about each turn.
type shape struct {
	name                                         string
	time, conversation, speaker, label, captions bool
}

var shapes = []shape{
	{"No `conversation`", true, false, true, false, true},
	{"No `time`", false, true, true, false, true},
	{"No `speaker`", true, true, false, false, true},
	{"No `speaker`, but text as `Name: …`", true, true, false, true, true},
	{"No image captions", true, true, true, false, false},
	{"Only `Name: …` and `time`", true, false, false, true, true},
	{"Only `Name: …`", false, false, false, true, true},
	{"Only `Name: …`, no captions", false, false, false, true, false},
	{"Only the text", false, false, false, false, true},
}

func (s shape) apply(histories []history) []history {
	histories = slices.Clone(histories)
	for i := range histories {
		histories[i].episodes = slices.Clone(histories[i].episodes)
		for j := range histories[i].episodes {
			e := &histories[i].episodes[j]
			if !s.captions {
				e.Text, _, _ = strings.Cut(e.Text, captionMark)
			}
			if s.label {
				e.Text = e.Speaker + ": " + e.Text
			}
			if !s.time {
				e.Time = time.Time{}
			}
			if !s.conversation {
				e.Conversation = ""
			}
			if !s.speaker {
				e.Speaker = ""
			}
		}
	}
	return histories
}
