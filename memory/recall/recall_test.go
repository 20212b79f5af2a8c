package recall_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/recall"
)

var now = time.Date(2025, time.June, 20, 12, 0, 0, 0, time.UTC)

var facts = []memory.Episode{
	{ID: "peanuts", Text: "I'm allergic to peanuts"},
	{ID: "lisbon", Text: "I live in Lisbon."},
	{ID: "acme", Text: "Remember that I work at Acme as a nurse, thanks"},
	{ID: "dog", Text: "My dog's name is Biscuit"},
	{ID: "cafe", Text: "I like a good espresso at Café Nicola every morning"},
	{ID: "bike", Text: "Bought 2 bicycles for the kids"},
	{ID: "order", Text: "Order AB-77310 arrived broken"},
	{ID: "tennis", Text: "I play tennis"},
	{ID: "花生", Text: "请记住，我对花生过敏"},
	{ID: "成都", Text: "我住在成都，谢谢"},
	{ID: "猫", Text: "我养了一只猫"},
	{ID: "钢琴", Text: "你好，我很喜欢弹钢琴"},
}

func index(episodes ...memory.Episode) *recall.Index {
	x := recall.NewIndex()
	x.Add(episodes...)
	return x
}

func ids(x *recall.Index, q recall.Query) string {
	if q.K == 0 {
		q.K = 10
	}
	q.Now = now
	var found []string
	for _, h := range x.Search(q) {
		found = append(found, h.ID)
	}
	return strings.Join(found, " ")
}

// dressed returns the facts as each kind of caller might store them.
func dressed() map[string]*recall.Index {
	all := map[string]*recall.Index{}
	for name, dress := range map[string]func(*memory.Episode){
		"bare":             func(*memory.Episode) {},
		"one time":         func(e *memory.Episode) { e.Time = now },
		"one conversation": func(e *memory.Episode) { e.Conversation = "c" },
		"one speaker":      func(e *memory.Episode) { e.Conversation, e.Speaker = "c", "user" },
		"labelled":         func(e *memory.Episode) { e.Text = "User: " + e.Text },
	} {
		episodes := slices.Clone(facts)
		for i := range episodes {
			dress(&episodes[i])
		}
		all[name] = index(episodes...)
	}
	return all
}

func TestAQuestionAboutTheUserAsAWholeRecallsTheLatest(t *testing.T) {
	x := index(facts...)
	skip := func(id string) bool { return id == "猫" }
	for text, want := range map[string]string{
		"What do you remember about me?": "钢琴 成都", "what did I ask you to remember": "钢琴 成都", "Who am I?": "钢琴 成都",
		"你记得我什么？": "钢琴 成都", "我让你记住了什么": "钢琴 成都", "我是谁": "钢琴 成都",
		"What do you know about me and tennis?": "tennis", "What do you know about Peru?": "", "Remember that!": "", "知道了": "",
	} {
		if got := ids(x, recall.Query{Text: text, K: 2, Skip: skip}); got != want {
			t.Errorf("%q recalled %q, want %q", text, got, want)
		}
	}
}

func TestANameIsFoundHoweverChineseAsksForIt(t *testing.T) {
	for _, told := range []string{"记住我叫小明", "我的名字是小明"} {
		x := index(append(slices.Clone(facts), memory.Episode{ID: "name", Text: told})...)
		for _, asked := range []string{"我叫什么名字？", "我叫什么", "你知道我的名字吗"} {
			if got := ids(x, recall.Query{Text: asked}); got != "name" {
				t.Errorf("after %q, %q recalled %q", told, asked, got)
			}
		}
	}
}

func TestAFactIsRecalledAloneAndWithoutItsNeighbours(t *testing.T) {
	for name, x := range dressed() {
		for text, want := range map[string]string{
			"Suggest a quick snack recipe with peanut butter for a long train ride": "peanuts",
			"Do I have any allergies?":     "peanuts",
			"ＰＥＡＮＵＴＳ":                      "peanuts",
			"Where do I live?":             "lisbon",
			"Which city do I live in?":     "lisbon",
			"Draft an email about my work": "acme",
			"work":                         "acme",
			"What’s my dog’s name?":        "dog",
			"Which sport do I play?":       "tennis",
			"what do I like":               "cafe",
			"is the cafe open":             "cafe",
			"What did I buy my children?":  "bike",
			"any news on 77310?":           "order",
			"这个菜里有花生吗？":                    "花生",
			"我对什么过敏":                       "花生",
			"成都明天天气怎么样":                    "成都",
			"我住在哪个城市？":                     "成都",
			"我的猫生病了":                       "猫",
			"推荐一首钢琴曲":                      "钢琴",
			"我喜欢什么？":                       "钢琴",
			"hi! 我想去Lisbon旅游":              "lisbon",
		} {
			if got := ids(x, recall.Query{Text: text}); got != want {
				t.Errorf("%s: %q recalls %q, want %q", name, text, got, want)
			}
		}
	}
	for _, e := range facts {
		if got := ids(index(e), recall.Query{Text: e.Text}); got != e.ID {
			t.Errorf("the only episode, %q, recalls %q", e.Text, got)
		}
	}
}

var (
	smallTalk = []string{"", " ?", "👍", "hi", "Hello there!", "thanks", "Thank you so much", "continue", "Please go on", "ok, keep going",
		"Good morning", "sounds good", "try again", "How are you?", "Tell me more", "2", "你好", "谢谢你", "继续", "好的，明白了", "早上好"}
	unrelated = []string{"Thanks, that works!", "I like it", "What is the capital of France?", "How does photosynthesis work?",
		"Where do penguins live?", "What's a good name for a variable?", "I'd like to sort a list in Python", "What is 2+2?",
		"How do I add a user in Linux?", "How do I play an MKV file?", "In what order do the planets come?", "What happened on 4 July 1776?", "What's the weather today?",
		"法国的首都是哪里？", "帮我写一个排序算法", "学生喜欢什么游戏", "生成一份报告"}
)

func TestSmallTalkAndUnrelatedQuestionsRecallNothing(t *testing.T) {
	all := dressed()
	all["dialogue"] = index(dialogue(true, true)...)
	for name, x := range all {
		for _, text := range slices.Concat(smallTalk, unrelated) {
			if got := ids(x, recall.Query{Text: text}); got != "" {
				t.Errorf("%s: %q recalls %q", name, text, got)
			}
		}
	}
}

func dialogue(conversation, speakerField bool) []memory.Episode {
	var episodes []memory.Episode
	for i, text := range []string{
		"Hi Ben! Good morning, how are you?", "Hello Ada, thanks, I am good.",
		"Which instrument are you learning?", "The cello, and my fingers ache.",
		"I swim on Sundays.", "I swim too, in the lake.",
		"Tulips are coming up.", "Mine were eaten by deer.", "Fence them in.", "Too expensive.",
	} {
		e := memory.Episode{ID: fmt.Sprint(i), Text: text, Time: now, Speaker: []string{"Ada", "Ben"}[i%2]}
		if conversation {
			e.Conversation = "c"
		}
		if !speakerField {
			e.Text, e.Speaker = e.Speaker+": "+e.Text, ""
		}
		episodes = append(episodes, e)
	}
	return episodes
}

func TestADialogueGivesAnswersAndSpeakersHoweverItIsLoaded(t *testing.T) {
	for _, conversation := range []bool{true, false} {
		for _, speakerField := range []bool{true, false} {
			x := index(dialogue(conversation, speakerField)...)
			for text, want := range map[string]string{
				"What instrument is Ben learning?": "3",
				"Does Ada swim?":                   "4",
				"Does Ben swim?":                   "5",
				"Has Ben studied astrophysics?":    "",
			} {
				if got := ids(x, recall.Query{Text: text, K: 1}); got != want {
					t.Errorf("conversation %v, speaker %v: %q recalls %q, want %q", conversation, speakerField, text, got, want)
				}
			}
		}
	}
}

func TestInterleavedConversationsKeepTheirOwnNeighbours(t *testing.T) {
	x := index(
		memory.Episode{ID: "ask", Conversation: "a", Speaker: "Ada", Text: "Which instrument?"},
		memory.Episode{ID: "other", Conversation: "b", Speaker: "Cy", Text: "Lunch is ready"},
		memory.Episode{ID: "answer", Conversation: "a", Speaker: "Ben", Text: "The cello"},
	)
	if got := ids(x, recall.Query{Text: "instrument"}); !strings.Contains(got, "answer") || strings.Contains(got, "other") {
		t.Errorf("recalled %q, want the answer and not the other conversation", got)
	}
}

func TestADateInTheMessagePicksItsEpisode(t *testing.T) {
	var episodes []memory.Episode
	for _, date := range []string{"2023-11-02", "2024-03-05", "2024-05-03", "2025-06-12", "2025-06-19", "2025-06-20"} {
		at, _ := time.Parse(time.DateOnly, date)
		episodes = append(episodes, memory.Episode{ID: date, Text: "Cooked dinner 做饭", Time: at.Add(9 * time.Hour)})
	}
	x := index(episodes...)
	for text, want := range map[string]string{
		"dinner on 3 May, 2024": "2024-05-03", "dinner on May 3rd": "2024-05-03", "dinner on the 5th of March": "2024-03-05",
		"dinner 2024-03-05": "2024-03-05", "dinner in Nov": "2023-11-02", "dinner in 2023": "2023-11-02",
		"dinner, March 2024": "2024-03-05", "5月3号做饭": "2024-05-03", "2024年3月5日做饭": "2024-03-05", "在5月3日聊了什么": "2024-05-03",
		"What did we talk about yesterday?": "2025-06-19", "昨天做饭": "2025-06-19", "dinner on 30 April 2024": "2024-05-03",
		"May I have dinner?": "2025-06-20", // no date, so the latest
	} {
		if got := ids(x, recall.Query{Text: text, K: 1}); got != want {
			t.Errorf("%q recalls %q, want %q", text, got, want)
		}
	}
}

func TestVectorsAddOnlyWhatStandsClearOfTheBackground(t *testing.T) {
	x := index(facts...)
	near := func(similarities ...float64) (matches []memory.Match) {
		for i, s := range similarities {
			matches = append(matches, memory.Match{ID: facts[i].ID, Similarity: s})
		}
		return matches
	}
	const text = "Which foods must I avoid?"
	for _, c := range []struct {
		name, text string
		near       []memory.Match
		want       string
	}{
		{"a model whose unrelated is low", text, near(0.45, 0.15, 0.08), "peanuts"},
		{"the same, with nothing related", text, near(0.2, 0.15, 0.02), ""},
		{"a model whose unrelated is high", text, near(0.87, 0.76, 0.74), "peanuts"},
		{"the same, with nothing related", text, near(0.78, 0.76, 0.74), ""},
		{"a long tail does not lower the bar", text, near(0.81, 0.8, 0.79, 0.78, 0.77, 0.77, 0.76, 0.76, 0.75, 0.6), ""},
		{"one close episode", text, near(0.8), "peanuts"},
		{"one far episode", text, near(0.3), ""},
		{"words and vectors both count", "Is Lisbon safe?", near(0.9, 0.2, 0.1), "lisbon peanuts"},
		{"vectors reorder what words found", "peanuts and bicycles", near(0.2, 0.1), "peanuts bike"},
		{"an episode since deleted", text, []memory.Match{{ID: "gone", Similarity: 1}}, ""},
	} {
		if got := ids(x, recall.Query{Text: c.text, Near: c.near}); got != c.want {
			t.Errorf("%s: recalled %q, want %q", c.name, got, c.want)
		}
	}
	for _, text := range smallTalk {
		if got := ids(x, recall.Query{Text: text, Near: near(1, 0.1)}); got != "" {
			t.Errorf("%q recalls %q", text, got)
		}
	}
	if got := ids(x, recall.Query{Text: text, Near: near(1, 0.1), Skip: func(id string) bool { return id == "peanuts" }}); got != "" {
		t.Errorf("with the nearest skipped, recalled %q", got)
	}
}

func TestAHugeTextIsReadAtBothEnds(t *testing.T) {
	padding := strings.Repeat("lorem 文字 ", 1<<20)
	x := index(memory.Episode{ID: "big", Text: "walrus " + padding + " zeppelin"}, facts[0])
	for text, want := range map[string]string{"walrus": "big", "zeppelin": "big", strings.Repeat("x", 1<<24) + " peanuts": "peanuts"} {
		if got := ids(x, recall.Query{Text: text}); got != want {
			t.Errorf("%.20q recalls %q, want %q", text, got, want)
		}
	}
	if extra := x.Size() - len(padding); extra < 0 || extra > 1<<16 {
		t.Errorf("the index takes %d bytes beside the text", extra)
	}
}

// However episodes are batched and replaced, and however many search at once,
// the result is that of a fresh index, and K and Skip only trim it.
func TestResultsDependOnlyOnTheEpisodes(t *testing.T) {
	text := rapid.Custom(func(t *rapid.T) string {
		words := strings.Fields("Ada: Ben: Ada cello lake swim swam work my ? . yesterday June 2025 花生 猫 photo photography")
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(words), 0, 6).Draw(t, "words"), " ")
	})
	episode := rapid.Custom(func(t *rapid.T) memory.Episode {
		return memory.Episode{
			ID: fmt.Sprint(rapid.IntRange(0, 60).Draw(t, "id")), Text: text.Draw(t, "text"),
			Time:         now.Add(-time.Duration(rapid.IntRange(0, 2).Draw(t, "age")) * 24 * time.Hour),
			Conversation: rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "conversation"),
			Speaker:      rapid.SampledFrom([]string{"", "Ada", "Ben"}).Draw(t, "speaker"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		x := recall.NewIndex()
		var live []memory.Episode
		for _, batch := range rapid.SliceOf(rapid.SliceOf(episode)).Draw(t, "batches") {
			x.Add(batch...)
			for _, e := range batch {
				if !slices.Contains(live, e) {
					live = append(slices.DeleteFunc(live, func(old memory.Episode) bool { return old.ID == e.ID }), e)
				}
			}
		}
		if x.Len() != len(live) {
			t.Fatalf("Len is %d, want %d", x.Len(), len(live))
		}
		q := recall.Query{Text: text.Draw(t, "query"), K: 1 << 62, Now: now}
		want := index(live...).Search(q)
		q.K, q.Skip = rapid.IntRange(1, 5).Draw(t, "k"), func(id string) bool { return strings.HasSuffix(id, "1") }
		want = slices.DeleteFunc(want, func(h recall.Hit) bool { return q.Skip(h.ID) })
		want = append([]recall.Hit(nil), want[:min(q.K, len(want))]...)
		var got [3][]recall.Hit
		var wg sync.WaitGroup
		for i := range got {
			wg.Go(func() { got[i] = x.Search(q) })
		}
		wg.Wait()
		for _, hits := range got {
			if !reflect.DeepEqual(hits, want) {
				t.Fatalf("got %v, want %v", hits, want)
			}
		}
	})
}

func FuzzSearch(f *testing.F) {
	f.Add("[10:02] Ada: won't you come on 3 May?", "Ada", "2024年5月3日下雨 it's ''s \xff")
	f.Fuzz(func(t *testing.T, text, speaker, query string) {
		x := index(append(dialogue(false, true), memory.Episode{ID: "x", Text: text, Speaker: speaker, Time: now})...)
		hits := x.Search(recall.Query{Text: query, K: 3, Now: now})
		for i, h := range hits {
			if i >= 3 || !(h.Score > 0 && h.Score < 1e9) || i > 0 && h.Score > hits[i-1].Score {
				t.Fatalf("hits are not the best 3 in order: %v", hits)
			}
		}
	})
}

func TestOneWordInCommonIsChanceInALongChatButNotInAFact(t *testing.T) {
	chat := append(history(300), dialogue(true, true)...)
	const text = "Normalise the Postgres data lake"
	if got := ids(index(chat...), recall.Query{Text: text}); got != "" {
		t.Errorf("a long chat recalls %q", got)
	}
	if got := ids(index(append(chat, memory.Episode{ID: "fact", Text: "Our lake is on S3"})...), recall.Query{Text: text}); got != "fact" {
		t.Errorf("recalled %q, want the fact", got)
	}
}
