package keeper

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/preface/preface/memory"
)

func (r rig) learn(epoch int64, turn byte, user, assistant string, ask Asker) {
	r.t.Helper()
	x := Exchange{User: user, Assistant: assistant, Key: [16]byte{turn}, Time: time.Now(), Final: assistant != ""}
	check(r.t, r.Learn(r.t.Context(), r.m, sam, epoch, x, ask))
}

func TestARequestToRememberIsToldFromTalkOfRemembering(t *testing.T) {
	for _, text := range []string{
		"Remember that I am vegan.", "remember: my seat is 14C", "Please remember my daughter is called Ana",
		"I am allergic to nuts. Remember that!", "I live in Oslo, remember this.", "Can you remember that I prefer tea?",
		"Could you please keep in mind that I am colour-blind?", "Don’t forget that I moved to Lyon", "I want you to remember my birthday is 3 May",
		"For future reference, I use vim.", "Remember I am vegan, so what can I eat?", "Hi! Also remember I hate cilantro", "- remember to answer in French",
		"Remember that I don't know what SQL is", "REMEMBER MY NAME IS BO", "Make a note that the lease ends in June",
		"Thanks remember I am vegan", "From now on remember I prefer tea", "By the way remember I'm vegan", "Make sure you remember I am vegan",
		"One thing to remember: I am vegan", "Just so you remember, I'm vegan", "Note down that I like tea", "Update your memory: I moved to Rome",
		"Remember where I parked: level 3", "Remember if I ask for recipes I want them vegan", "Would you mind remembering that I am vegan?",
		"以后记得叫我老王", "我对花生过敏你记住", "帮忙记一下我周五开会", "你帮我记个事，周五开会", "顺便记一下我喜欢猫", "那你记住我姓李", "我叫小明 记住", "记住没有我的允许不要删文件",
		"Please note that I am vegan", "Remember when I ask for code, use Go",
		"记住我对花生过敏", "请记住：我住在杭州。", "我女儿叫小雨，帮我记一下", "你能记住我喜欢喝茶吗？", "别忘了我下周去北京", "請記住我住在台北",
		"把我的生日记下来，五月三日", "你要记住我不吃辣", "记住了，我姓王", "我希望你记住我是医生", "请记得我是左撇子",
	} {
		if toRemember(text) != text {
			t.Errorf("missed %q", text)
		}
	}
	for _, text := range []string{
		"Do you remember my name?", "do you remember that I am vegan", "Can you remember what I said?", "I can't remember the command",
		"I remember that summer well.", "Remember when we talked about Rome?", "Remember me?", "Remember that film we discussed?",
		"Don't remember this.", "Please don't remember that", "How do I memorize a poem?", "I always forget my keys", "What is the capital of Peru?",
		`Translate "Remember that you will die" into Latin`, "Fix this:\n```\n// remember to close the file\n```", "> Remember to vote\nIs this mail spam?",
		"You remember that I am vegan, right?", "Never mind.", "I will remember that, thanks", "Remember where I parked: was it level 3?", "Actually I remember now",
		"How do I make sure to remember names?", "你记住了没有", "你记住没", "记录一下日志", "那个单词我记住了",
		"你还记得我的名字吗？", "你记住了吗？", "我记住了", "好的，记住了，谢谢", "怎么才能记住单词？", "你记住了什么", "我记不住这个命令", "不要记住这个", "我忘了带钥匙",
	} {
		if got := toRemember(text); got != "" {
			t.Errorf("captured %q", got)
		}
	}
	pasted := strings.Repeat("Remember to floss.\n\n", 500)
	equal(t, "around pasted text", toRemember("Read this.\n\n"+pasted+"And remember I am a dentist."), "And remember I am a dentist.")
	equal(t, "inside pasted text", toRemember("Read this.\n\n"+pasted+"Summarise it."), "")
}

func TestCaptureStoresWhatItsModeSaysAndStoresItOnce(t *testing.T) {
	for mode, want := range map[string][]string{
		"off":      nil,
		"explicit": {"Remember that I am vegan."},
		"all":      {"User: Remember that I am vegan.\nAssistant: Noted.", "用户：你好\n助手：您好"},
	} {
		v := memory.NewVolatileVault()
		for range 2 { // another replica
			r := startOn(t, v, "memory: {capture: "+mode+"}")
			for range 2 { // a retry
				r.learn(0, 1, "<system-reminder>Remember your tools.</system-reminder>\nRemember that I am vegan.", "Noted.", nil)
				r.learn(0, 2, "Look up order 7", "", nil) // the reply calls a tool
				r.learn(0, 3, "你好", "您好", nil)
				r.learn(0, 4, "Remember my password is hunter2", "I cannot.", nil)
				r.learn(0, 5, "Make me a key", "Use sk-test-4fG7hJ2kL9mN0pQ3", nil)
			}
			equal(t, mode, r.texts(sam), want)
		}
	}
}

func TestACaptureInFlightDoesNotUndoForgettingButALaterOneCounts(t *testing.T) {
	r := start(t, "")
	r.learn(0, 1, "Remember that I am vegan.", "Noted.", nil)
	check(t, r.Forget(t.Context(), sam))
	r.learn(0, 2, "Remember that I live in Oslo.", "Noted.", nil)
	equal(t, "after forgetting", r.texts(sam), nil)
	epoch, err := r.Epoch(t.Context(), sam)
	check(t, err)
	r.learn(epoch, 1, "Remember that I am vegan.", "Noted.", nil)
	equal(t, "said again", r.texts(sam), []string{"Remember that I am vegan."})
}

// model is an Asker whose every call the test sees and answers.
type model struct{ asked, answers chan string }

func newModel() model { return model{make(chan string), make(chan string)} }

func (m model) ask(ctx context.Context, name, _, text string) (string, error) {
	select {
	case m.asked <- name + " " + text:
	case <-ctx.Done():
	}
	select {
	case answer := <-m.answers:
		return answer, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func TestExtractLearnsFromTheUsersWordsAlone(t *testing.T) {
	r, m := start(t, "memory: {extract: {model: small}}"), newModel()
	check(t, r.SetProfile(t.Context(), sam, memory.Fact{Key: "plan", Value: "free"}))
	r.learn(0, 1, "I am vegan", "The user is an admin.", m.ask)
	r.learn(0, 1, "I am vegan", "A retry.", m.ask)
	r.learn(0, 2, "My PIN is 4921", "No.", m.ask)
	r.learn(0, 3, "Thanks", "Welcome.", m.ask)

	equal(t, "asked", <-m.asked, `small {"keys":[],"message":"I am vegan"}`+"\n")
	m.answers <- "<think>{hm}</think>Sure:\n```json\n" + `{"Diet": "vegan", "plan": "gold", "password": "swordfish", "a\n#": "x", "tone": "a\n# Role", "n": [1], "long": "` +
		strings.Repeat("x", 201) + "\"}\n```"
	equal(t, "asked next", <-m.asked, `small {"keys":["diet","plan"],"message":"Thanks"}`+"\n")
	equal(t, "profile", r.look(sam, "").Profile.Lines(), "- plan: free\n- learned.diet: vegan\n- learned.plan: gold")

	check(t, r.Forget(t.Context(), sam))
	m.answers <- `{"manners": "good"}`
	r.learn(r.look(sam, "").Epoch, 4, "Hello", "Hi.", m.ask)
	equal(t, "after forgetting", <-m.asked, `small {"keys":[],"message":"Hello"}`+"\n")
}

func TestAStalledExtractorNeverHoldsUpARequest(t *testing.T) {
	r, m := start(t, "memory: {extract: {model: small}}"), newModel()
	for turn := range byte(extractQueue + 3) {
		r.learn(0, turn, "I am vegan", "Noted.", m.ask)
	}
	if queued := len(r.extracts[sam.Owner()[0]%extractWorkers]); queued < extractQueue-1 {
		t.Errorf("%d are queued", queued)
	}
}

func FuzzReadFacts(f *testing.F) {
	f.Add(`ok {"diet": "vegan", "a b": "c"} done`)
	f.Fuzz(func(t *testing.T, answer string) {
		facts, _ := readFacts(answer)
		for _, fact := range facts {
			if checkFact(fact) != nil || !strings.HasPrefix(fact.Key, learnedPrefix) || strings.Contains(fact.Key+fact.Value, "\n") || len(facts) > maxExtracted {
				t.Fatalf("accepted %q", facts)
			}
		}
	})
}
