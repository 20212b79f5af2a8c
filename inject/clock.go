package inject

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// clockLabels start a line that tells the time. A longer label comes before its own prefix.
var clockLabels = [...]string{
	"current date and time", "current date & time", "current date/time", "current datetime", "current date",
	"current time", "current timestamp", "today's date", "today’s date", "today",
	"当前日期和时间", "当前日期时间", "当前日期", "当前时间", "现在的时间", "现在时间", "现在", "今天的日期", "今天日期", "今天",
}

const maxClockLine = 120

// isClock reports whether a trimmed line is a label and a date or time, and nothing else.
func isClock(line []byte) bool {
	if len(line) > maxClockLine {
		return false
	}
	line = bytes.TrimLeft(line, "-* ")
	line, _ = cutFold(line, "the ")
	for _, label := range clockLabels {
		if rest, ok := cutFold(line, label); ok && isDateOrTime(string(rest)) {
			return true
		}
	}
	return false
}

// cutFold is bytes.CutPrefix in any case.
func cutFold(s []byte, prefix string) ([]byte, bool) {
	if len(s) >= len(prefix) && s[0]|0x20 == prefix[0]|0x20 && bytes.EqualFold(s[:len(prefix)], []byte(prefix)) {
		return s[len(prefix):], true
	}
	return s, false
}

const chineseClockCharacters = "是为年日号时分秒星期周礼拜一二三四五六天上中下午早晚凌晨北京国标准间"

// isDateOrTime reports whether s is made only of digits, punctuation and the words of dates.
func isDateOrTime(s string) bool {
	digits, unit := 0, false // with a unit, such as a month or "pm", one digit is enough
	s = withoutZoneName(s)
	for s != "" {
		c, size := utf8.DecodeRuneInString(s)
		switch {
		case c >= '0' && c <= '9':
			digits++
		case c < utf8.RuneSelf && unicode.IsLetter(c):
			size = wordLength(s)
			word := s[:size]
			if isName(word, months) || strings.EqualFold(word, "am") || strings.EqualFold(word, "pm") {
				unit = true
			} else if !isName(word, weekdays) && !isClockWord(word) {
				return false
			}
		case c == '月' || c == '点':
			unit = true
		case !unicode.IsSpace(c) && !strings.ContainsRune(":：-/.,，。+()（）*"+chineseClockCharacters, c):
			return false
		}
		s = s[size:]
	}
	return digits >= 3 || unit && digits > 0
}

// withoutZoneName drops the zone that JavaScript puts after a date, as in "(India Standard Time)".
func withoutZoneName(s string) string {
	if open := strings.LastIndexByte(s, '('); open >= 0 && strings.HasSuffix(strings.TrimSuffix(s, "."), " Time)") {
		return s[:open]
	}
	return s
}

// wordLength takes a zone such as America/New_York as one word.
func wordLength(s string) int {
	end := strings.IndexFunc(s, func(c rune) bool { return c >= utf8.RuneSelf || !unicode.IsLetter(c) && c != '_' && c != '/' })
	if end < 0 {
		end = len(s)
	}
	return len(strings.TrimRight(s[:end], "/"))
}

var (
	months   = strings.Fields("january february march april may june july august september october november december")
	weekdays = strings.Fields("monday tuesday wednesday thursday friday saturday sunday")
	zones    = strings.Fields("Africa/ America/ Antarctica/ Asia/ Atlantic/ Australia/ Etc/ Europe/ Indian/ Pacific/ US/")
)

// isName takes a name whole or cut to three letters or more.
func isName(word string, names []string) bool {
	for _, name := range names {
		if len(word) >= 3 && len(word) <= len(name) && strings.EqualFold(word, name[:len(word)]) {
			return true
		}
	}
	return false
}

func isClockWord(word string) bool {
	// A zone's abbreviation, or the T and Z of ISO 8601.
	if last := word[len(word)-1]; len(word) <= 5 && word == strings.ToUpper(word) && (last == 'T' || word == "UTC" || word == "Z") {
		return true
	}
	for _, zone := range zones {
		if strings.HasPrefix(word, zone) {
			return true
		}
	}
	switch strings.ToLower(word) {
	case "is", "at", "of", "the", "st", "nd", "rd", "th", "a", "p", "m", "utc", "gmt", "msk", "local", "time", "standard",
		"daylight", "summer", "coordinated", "universal", "pacific", "mountain", "central", "eastern", "european", "china":
		return true
	}
	return false
}
