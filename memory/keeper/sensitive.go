package keeper

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Sensitive reports whether text seems to hold a key, a password, or a card or
// identity number. It goes by labels, in English and Chinese, and by shapes,
// and errs towards yes. A password with neither cannot be told from a word.
func Sensitive(text string) bool { return len(secrets(strings.Map(plain, text))) > 0 }

// Redact replaces what makes text sensitive with "[redacted]".
func Redact(text string) string {
	spans := secrets(strings.Map(plain, text))
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b []int) int { return a[0] - b[0] })
	var out strings.Builder
	at, hiddenTo := 0, -1 // both in the plain text
	for _, r := range text {
		for ; len(spans) > 0 && spans[0][0] <= at; spans = spans[1:] {
			if at > hiddenTo {
				out.WriteString("[redacted]")
			}
			hiddenTo = max(hiddenTo, spans[0][1])
		}
		if at >= hiddenTo {
			out.WriteRune(r)
		}
		at += max(utf8.RuneLen(plain(r)), 0)
	}
	return out.String()
}

// plain undoes what input methods and pasting do to a character.
func plain(r rune) rune {
	switch {
	case r < utf8.RuneSelf:
		return r
	case r >= '！' && r <= '～':
		return r - '！' + '!'
	case r == '’':
		return '\''
	case unicode.IsSpace(r):
		return ' '
	case unicode.Is(unicode.Pd, r):
		return '-'
	case unicode.Is(unicode.Cf, r):
		return -1
	}
	return r
}

// A detector finds one kind of secret.
type detector struct {
	// possible is given the text in lower case, and spares most texts the expression.
	possible func(lower string) bool
	pattern  *regexp.Regexp
	confirm  func(match string) bool // nil confirms all
}

const (
	passwordLabel = `(?:(?:\b|_)(?:pass? ?(?:word|code|phrase)s?|passwd|pwd|pw|pin (?:code|number)|(?:api|access|secret|private|ssh|license|licence|encryption|recovery)[ _-]?key|` +
		`(?:api|access|auth|bearer|refresh|session|bot)[ _-]?token|client[ _-]?secret|(?:seed|recovery) (?:phrase|words))|[a-z]password|_(?:secret|token|pass))\b`
	// weakLabel also has harmless meanings, so it counts only before a value that is no word.
	weakLabel   = `(?:\b|_)(?:key|token|secret|pass|login|cred(?:s|entials?)|wi-?fi)\b`
	numberLabel = `\b(?:pin|cvv2?|cvc|otp|ssn|social security|passport|iban|(?:national|tax|state|citizen|resident) id|national insurance|driver'?s? licen[cs]e|driving licence|` +
		`my (?:id|sin|social is)|nhs|aadhaar|medicare|` +
		`(?:id|identity|card|account|routing|insurance|tax|licen[cs]e) (?:card|number|no)|(?:credit|debit|bank) (?:card|account)|(?:security|verification|access|door|gate|garage|entry|lock|unlock|safe|alarm|backup|recovery|2fa) code|(?:safe|lock) combination)\b` +
		`|身份[证證]|[护護]照|社保|[驾駕](?:照|驶证|駛證)|[证證]件[号號]|[银銀]行(?:卡|账[号户])|信用卡|卡[号號]|[验驗][证證][码碼]|(?:安全|[门門]禁|解[锁鎖])[码碼]|通行[证證]`
	chineseLabel = `(?:密[码碼]|口令|[密秘私][钥鑰]|令牌|助[记記][词詞])`
	// oddWord is a run of ASCII with a digit or a symbol inside.
	oddWord = `(?:[!-~]*[0-9@#$%^&*_+][!-~]{3,}|[!-~]{3,}[0-9@#$%^&*_+][!-~]*)`
	// near stays within a sentence.
	near = `[^.!?。\n]`
)

func holds(cues ...string) func(string) bool {
	return func(s string) bool {
		return slices.ContainsFunc(cues, func(cue string) bool { return strings.Contains(s, cue) })
	}
}

func holdsDigits(least int) func(string) bool {
	return func(s string) bool {
		n := 0
		return strings.ContainsFunc(s, func(r rune) bool {
			if r >= '0' && r <= '9' {
				n++
			}
			return n == least
		})
	}
}

// holdsRun looks for ASCII with no space in it.
func holdsRun(least int) func(string) bool {
	return func(s string) bool {
		n := 0
		return strings.ContainsFunc(s, func(r rune) bool {
			if n++; r <= ' ' || r > '~' {
				n = 0
			}
			return n == least
		})
	}
}

var (
	passwordCues = holds("pass", "pasword", "pw", " pin", "pin ", "key", "token", "secret", "phrase", " words", "login", "cred", "wifi", "wi-fi")
	chineseCues  = holds("密", "口令", "钥", "鑰", "令牌", "助记", "助記")
)

var detectors = []detector{
	// A label with its value, on either side.
	{passwordCues, regexp.MustCompile(`(?i)` + passwordLabel + `(?:["']?\s*(?:[:=]|->|- )|'s\b|` + near + `{0,40}?(?:\b(?:is|was|are|will be)\b:?|[:=]|是|为)| to\b)\s*[^\s][^\n]{0,200}?(?:[.!?,;](?:\s|$)|。|\n|$)`), statesValue},
	{passwordCues, regexp.MustCompile(`(?i)` + passwordLabel + `(?:` + near + `{0,40}?\s|\s*[:=]\s*)` + oddWord), nil},
	{passwordCues, regexp.MustCompile(`(?i)\S+ (?:is|as|for) (?:my|our|the) (?:\S+ ){0,2}(?:pass ?(?:word|code|phrase)|pin|api key)(?:\s*(?:[.!,;\n]|$)| (?:for|to|on|at)\b)`), namesValue},
	{passwordCues, regexp.MustCompile(`(?i)\b(?:(?:remember|save|store) (?:my|our|the|this) (?:\S+ ){0,2}pass ?(?:word|code|phrase)[ ,]|my (?:pass|secret|login) is )[^.!?\n]+`), statesValue},
	{passwordCues, regexp.MustCompile(`(?i)` + weakLabel + `["']?\s*(?:[:=]|is\b|是|为)\s*` + oddWord), nil},
	{passwordCues, regexp.MustCompile(`(?i)` + weakLabel + near + `{0,30}?(?:[\w-]{5,}\d|[a-z]\d[\w-]{4,}|\d[a-z]+\d[\w-]{3,})[!-~]*`), endsInMixedWord},
	{chineseCues, regexp.MustCompile(chineseLabel + `(?:(?:[^。\n,]{0,8}?(?:[是为為:=]|[改设設换換]成)| )\s*[^\s。,][^。,\n]*|[^。\n]{0,12}?\s*[!-+\--~]{4,})|[!-~]{4,}\s*(?:就?是|作为)[^。\n,]{0,10}` + chineseLabel), statesValue},
	{holdsDigits(3), regexp.MustCompile(`(?i)(?:` + numberLabel + `)[^!?。\n]{0,30}?[a-z]{0,4}\d(?:[ -]?[a-z]{0,4}\d){2,}(?: ?[a-z]\b)?`), nil},

	// Shapes that need no label.
	{holds("private key"), regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*-----|$)`), nil},
	{holds("://"), regexp.MustCompile(`://[^\s/:@]*:[^\s/@]+@`), nil},
	{holds("bearer ", "basic "), regexp.MustCompile(`(?i)\b(?:bearer|authorization: *basic) +[\w.~+/=-]{12,}`), isNoWord},
	{holdsRun(15), regexp.MustCompile(`\b(?:(?:[spr]k|gh[pousr]|github_pat|glpat|xox[a-z]|hf|gsk|xai|npm|pypi|whsec)[-_][\w-]{12,}|(?:AKIA|ASIA|LTAI|AIza)[\w-]{12,}|eyJ[\w-]{8,}\.[\w.-]{8,})`), isNoWord},
	{holdsRun(32), regexp.MustCompile(`[A-Za-z0-9+_=-]{32,}`), looksRandom},
	{holdsDigits(9), regexp.MustCompile(`\b\d{3}[- ]\d{2}[- ]\d{4}\b`), nil},                                            // a US social security number
	{holdsDigits(17), regexp.MustCompile(`\b\d{6}[ -]?(?:19|20)\d\d[01]\d[0-3]\d[ -]?\d{3}[\dXx]\b`), nil},              // a Chinese resident's number
	{holdsDigits(9), regexp.MustCompile(`\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}) ?\d{4} ?\d{3}[A-Z0-9 ]{0,19}[A-Z0-9]\b`), nil}, // an IBAN
	{holdsDigits(13), regexp.MustCompile(`\d(?:[ .-]?\d){12,}`), holdsCard},
}

// secrets returns the spans of the secrets in a plain text.
func secrets(text string) (spans [][]int) {
	text = withoutDates(text)
	lower := strings.ToLower(text)
	for _, d := range detectors {
		if !d.possible(lower) {
			continue
		}
		for _, span := range d.pattern.FindAllStringIndex(text, -1) {
			if d.confirm == nil || d.confirm(text[span[0]:span[1]]) {
				spans = append(spans, span)
			}
		}
	}
	return spans
}

// aboutPasswords matches talk of a password that does not give it.
var aboutPasswords = regexp.MustCompile(`(?i)^(?:(?:remember|save|store) \w+ )?\S*(?:pass ?word|密[码碼])s? ?(?:manager|reset|policy|field|hashing|管理|学)[^\d:=]*$|[是为為](?:什么|什麼|多少|啥)[^\d]*$`)

func statesValue(match string) bool {
	labels := strings.Count(strings.ToLower(match), "pass") + strings.Count(match, "密")
	return labels > 1 || !aboutPasswords.MatchString(match)
}

var asksForIt = regexp.MustCompile(`(?i)^(?:what|where|which|how)\b`)

func namesValue(match string) bool { return !asksForIt.MatchString(match) }

var (
	yearCues = holds("19", "20")
	dates    = regexp.MustCompile(`(?i)\b(?:in|on|by|until|since|before) (?:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* )?(?:19|20)\d\d(?:-\d\d-\d\d)?\b|\b(?:19|20)\d\d年`)
)

// withoutDates blanks the digits of dates, byte for byte. When a passport
// expires is no secret, and must not stand in for the number that follows it.
func withoutDates(text string) string {
	if !yearCues(text) {
		return text
	}
	return dates.ReplaceAllStringFunc(text, func(date string) string {
		return strings.Map(func(r rune) rune {
			if r >= '0' && r <= '9' {
				return 'x'
			}
			return r
		}, date)
	})
}

func endsInMixedWord(match string) bool {
	return strings.ContainsFunc(match[strings.LastIndexByte(match, ' ')+1:], unicode.IsLetter)
}

func isNoWord(match string) bool {
	return strings.ContainsFunc(match[4:], func(r rune) bool { return unicode.IsDigit(r) || unicode.IsUpper(r) }) || len(match) > 24
}

// looksRandom tells a generated key from a long name or a hash in hex: it keeps
// changing between capitals, small letters and digits.
func looksRandom(match string) bool {
	var seen [3]bool
	changes, last := 0, -1
	for _, r := range match {
		class := slices.IndexFunc([]func(rune) bool{unicode.IsUpper, unicode.IsLower, unicode.IsDigit}, func(is func(rune) bool) bool { return is(r) })
		if class >= 0 && class != last {
			seen[class], last = true, class
			changes++
		}
	}
	return seen == [3]bool{true, true, true} && changes*5 >= len(match)*2
}

// holdsCard reports whether some of the groups of digits in match, side by
// side, are a card number. An expiry date often follows one.
func holdsCard(match string) bool {
	groups := strings.FieldsFunc(match, func(r rune) bool { return !unicode.IsDigit(r) })
	for i := range groups {
		digits := ""
		for _, group := range groups[i:] {
			if digits += group; len(digits) > 19 {
				break
			}
			// Cards start with 2 to 6, and a time in milliseconds with 1.
			if len(digits) >= 13 && digits[0] >= '2' && digits[0] <= '6' && luhn(digits) {
				return true
			}
		}
	}
	return false
}

func luhn(digits string) bool {
	sum := 0
	for i := range len(digits) {
		d := int(digits[len(digits)-1-i] - '0')
		if i%2 == 1 {
			d = d*2%10 + d/5
		}
		sum += d
	}
	return sum%10 == 0
}
