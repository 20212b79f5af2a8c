package jinja

import (
	"strconv"
	"strings"
	"time"
)

func (v Value) clock() time.Time {
	if v.kind == kindDate {
		return v.time
	}
	return v.want(kindTime).time
}

func dateOf(t time.Time) Value {
	year, month, day := t.Date()
	return Value{kind: kindDate, compound: &compound{time: time.Date(year, month, day, 0, 0, 0, 0, time.UTC)}}
}

// weekday counts from Monday, as Python does.
func weekday(t time.Time) int { return (int(t.Weekday()) + 6) % 7 }

func clockField(v Value, name string) Value {
	t := v.time
	n, ok := map[string]int{"year": t.Year(), "month": int(t.Month()), "day": t.Day()}[name]
	if !ok && v.kind == kindTime {
		n, ok = map[string]int{"hour": t.Hour(), "minute": t.Minute(), "second": t.Second()}[name]
	}
	if !ok {
		refuse("a date has year, month and day, and a time also hour, minute and second", "%s has no such field", v.kind)
	}
	return count(n)
}

// layouts holds the strftime directives that Go can format, as they are in the C locale.
var layouts = map[string]string{
	"Y": "2006", "y": "06", "m": "01", "d": "02", "e": "_2", "j": "002",
	"H": "15", "I": "03", "M": "04", "S": "05", "p": "PM", "z": "-0700", "Z": "MST",
	"A": "Monday", "a": "Mon", "B": "January", "b": "Jan",
	"F": time.DateOnly, "T": time.TimeOnly, "R": "15:04", "D": "01/02/06",
	"x": "01/02/06", "X": time.TimeOnly, "c": time.ANSIC,
	"-m": "1", "-d": "2", "-I": "3", "-M": "4", "-S": "5",
}

func checkFormat(format string) { strftime(time.Time{}, format, true) }

func strftime(t time.Time, format string, zoned bool) string {
	var b strings.Builder
	for {
		text, rest, found := strings.Cut(format, "%")
		b.WriteString(text)
		if !found {
			return b.String()
		}
		n := 1
		if strings.HasPrefix(rest, "-") {
			n = 2
		}
		switch directive := rest[:min(n, len(rest))]; {
		case directive == "%":
			b.WriteByte('%')
		case directive == "-H":
			b.WriteString(strconv.Itoa(t.Hour()))
		case directive == "w":
			b.WriteString(strconv.Itoa(int(t.Weekday())))
		case directive == "u":
			b.WriteString(strconv.Itoa(weekday(t) + 1))
		case layouts[directive] == "":
			refuse(seeDocs, "the format has an unsupported %% directive")
		case zoned || directive != "z" && directive != "Z":
			b.WriteString(t.Format(layouts[directive]))
		}
		format = rest[n:]
	}
}
