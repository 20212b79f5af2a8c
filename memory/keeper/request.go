package keeper

import (
	"regexp"
	"slices"
	"strings"
)

// ownWords removes the blocks that coding agents add to their user's message.
func ownWords(message string) string {
	for _, tag := range []string{"system-reminder", "environment_details", "environment_context"} {
		var kept strings.Builder
		for {
			before, rest, opened := strings.Cut(message, "<"+tag+">")
			if !opened {
				break
			}
			kept.WriteString(before)
			_, message, _ = strings.Cut(rest, "</"+tag+">")
		}
		if kept.Len() > 0 {
			message = kept.String() + message
		}
	}
	return strings.TrimSpace(message)
}

// toRemember returns message if it asks for something to be remembered, and
// otherwise "". A long one is mostly pasted material, so only its first and
// last paragraphs count, and only those that ask are returned.
func toRemember(message string) string {
	parts := []string{message}
	if clip(message, maxCaptured) != message {
		message = strings.ReplaceAll(message, "\r\n", "\n")
		first, rest, _ := strings.Cut(message, "\n\n")
		last := strings.TrimSpace(rest[strings.LastIndex(rest, "\n\n")+1:])
		parts = []string{clip(first, 2*maxCaptured), clip(last, 2*maxCaptured)}
	}
	return strings.Join(slices.DeleteFunc(parts, func(p string) bool { return !asksToRemember(p) }), "\n")
}

// cued spares most messages the expressions below: every request has one of its words.
var cued = holds("remember", "forget", "mind", "memor", "note", "jot", "future", "记", "記", "忘")

const (
	englishVerb = `(?:remember|memori[sz]e|(?:keep|bear) (?:(?:this|that|it) )?in mind|(?:make a|keep a|take(?: a)?) note|(?:note|jot) (?:(?:this|that|it) )?down|update your memory|(?:save|add|commit|store) (?:(?:this|that|it) )?(?:to|in) (?:your )?memory)\b`
	chineseVerb = `(?:[记記](?:住|一下|下|好|牢|着|著|[个件]事|录一?下我)|牢[记記]|(?:别|別|不要|不许)忘)`
)

var (
	quoted    = regexp.MustCompile("(?ms)^ *```.*?(?:^ *```|\\z)|^ *>[^\n]*|\"[^\"\n]*\"|“[^”\n]*”|「[^」\n]*」")
	sentences = regexp.MustCompile(`[^.!?。！？\n]+[.!?。！？]*`)
	clauses   = regexp.MustCompile(`[,;:，；：(（—–]| - `)

	// An order opens its clause, or follows a word that only an order would.
	order = regexp.MustCompile(`^\PL*(?:(?:and|also|but|so|just|now|oh|ok|okay|hey|hi|btw|always|do|kindly|please|you (?:should|must|need to|have to)|` +
		`alright|actually|thanks|anyway|by the way|from now on|next time|going forward|in (?:the )?future|(?:make|be) sure (?:you|to)|just so you|(?:(?:one|another|one more) thing|something) to) +)*` +
		`(?:` + englishVerb + `|(?:don'?t|do not|never) forget\b|for (?:future reference|the future$)|note for (?:later|the future))` +
		`|\b(?:please|pls|plz|(?:want|need|like) you to)(?: also| always| just)? (?:` + englishVerb + `|(?:don'?t|do not) forget\b)` +
		`|\b(?:and|so|but) remember (?:that|this|it)\b|\bplease note that (?:i|my)\b` +
		`|(?:^[^\pL\pN]*|[请請]|麻烦|希望你|让你|需要你)(?:[你您请請要也先再都还還就]|另外|还有|顺便|帮忙|那么?|好的|现在|以后|对了|一定|务必|千万|必须|[帮幫给給替]我|[把将].{1,30}?)*` + chineseVerb +
		`|(?:[请請]|[你定]要)你?[记記]得|^\s*(?:[记記]得(?:以后|今后|下次)|(?:以后|今后|下次)[记記]得)|[ 你][记記]住\PL*$`)
	// A polite request is a question that is an order too.
	polite = regexp.MustCompile(`\b(?:can|could|will|would) you(?: please| also| just)* ` + englishVerb + `|\bwould you mind remembering\b` +
		`|(?:^\PL*|[你您])(?:能不能|能否|可不可以|可以|能)(?:[帮幫给給替]我|[把将].{1,30}?)*` + chineseVerb)
	// These ask what is remembered, reminisce, or only acknowledge.
	recollection = regexp.MustCompile(`\bremember(?: (?:when|what|where|who|why|how (?:we|you)|if|whether|anything|that time|the time)\b| me\W*$)` +
		`|[记記](?:住|下|好)了?(?:什么|什麼|多少|哪|[没沒]有?[啊呀呢]?\PL*$)|[记記](?:住|下|好)了[吗嗎么]`)
	// These start as a recollection does, but are about the future, or go on to give the answer.
	standing        = regexp.MustCompile(`^\PL*(?:please )?remember (?:what i (?:tell|say)|(?:when|if) i (?:ask|say)|the time of .* is)\b`)
	answered        = regexp.MustCompile(`^\PL*(?:please )?remember (?:what|where|who) (?:i|my)\b[^:?]*: [^?]+$`)
	acknowledgement = regexp.MustCompile(`^\PL*(?:(?:好的?|嗯+|明白了?|知道了|谢谢你?)\PL*)*[记記](?:住|下)了\PL*(?:谢谢你?\PL*)?$`)
	question        = regexp.MustCompile(`[?？]|[吗嗎][\s。]*$`)

	plainSpelling = strings.NewReplacer("’", "'", "\u00a0", " ", "\t", " ")
)

// asksToRemember tells "remember that I am vegan" from "do you remember me?",
// in English and Chinese. Quoted text and code are not the user's request.
func asksToRemember(text string) bool {
	text = strings.ToLower(text)
	if !cued(text) || acknowledgement.MatchString(text) {
		return false
	}
	for _, sentence := range sentences.FindAllString(quoted.ReplaceAllString(plainSpelling.Replace(text), "_"), -1) {
		if !cued(sentence) {
			continue
		}
		if answered.MatchString(sentence) {
			return true
		}
		for _, clause := range clauses.Split(sentence, -1) {
			// In "remember I am vegan, so what can I eat?" only the last clause asks.
			asks := question.MatchString(clause)
			wanted := polite.MatchString(clause) || !asks && order.MatchString(clause)
			if wanted && !recollection.MatchString(clause) || !question.MatchString(sentence) && standing.MatchString(clause) {
				return true
			}
		}
	}
	return false
}
