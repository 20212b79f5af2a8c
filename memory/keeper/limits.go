package keeper

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/preface/preface/memory"
)

// The limits on what is stored. Sizes are in bytes.
const (
	MaxName     = 1 << 10  // a user, a tenant, a profile key, or an episode's id, conversation or speaker
	MaxValue    = 8 << 10  // a profile value
	MaxText     = 64 << 10 // an episode's text
	MaxFacts    = 500      // in one profile
	MaxEpisodes = 250_000  // of one user
)

// An InputError refuses what a caller gave, and nothing of it has been stored.
// Its message quotes none of the input.
type InputError struct {
	Message  string
	TooLarge bool // a limit was passed
}

func (e *InputError) Error() string { return e.Message }

func invalid(format string, args ...any) error {
	return &InputError{Message: fmt.Sprintf(format, args...)}
}

func tooLarge(format string, args ...any) error {
	return &InputError{Message: fmt.Sprintf(format, args...), TooLarge: true}
}

// field is one text of an input.
type field struct {
	name, text string
	limit      int
	required   bool
}

func checkFields(fields ...field) error {
	for _, f := range fields {
		switch {
		case len(f.text) > f.limit:
			return tooLarge("%s has %d bytes, and the limit is %d", f.name, len(f.text), f.limit)
		case f.required && strings.TrimSpace(f.text) == "":
			return invalid("%s is missing or empty", f.name)
		case !utf8.ValidString(f.text):
			return invalid("%s is not UTF-8 text", f.name)
		}
	}
	return nil
}

func checkUser(u memory.User) error {
	return checkFields(field{"the user", u.ID, MaxName, true}, field{"the tenant", u.Tenant, MaxName, false})
}

func checkFact(f memory.Fact) error {
	return checkFields(field{"the key", f.Key, MaxName, true}, field{"the value", f.Value, MaxValue, true})
}

// Check returns an [*InputError] if some part of x could not be stored.
func (x Export) Check() error {
	if len(x.Profile) > MaxFacts {
		return errTooManyFacts
	}
	for _, f := range x.Profile.Profile() {
		if err := checkFact(f); err != nil {
			return fmt.Errorf("profile: %w", err)
		}
	}
	if err := checkFields(field{"the user", x.User, MaxName, false}, field{"the tenant", x.Tenant, MaxName, false}); err != nil {
		return err
	}
	if err := checkLedger(x.Ledger); err != nil {
		return err
	}
	return checkEpisodes(x.Episodes)
}

// checkLedger tries an export's conversations on a ledger that is thrown away.
func checkLedger(data json.RawMessage) error {
	if len(data) > 0 && memory.NewLedger(memory.NewVolatile()).Import(context.Background(), memory.User{}, data) != nil {
		return invalid("ledger is not as an export has it; leave it out to import the rest")
	}
	return nil
}

var errTooManyFacts = tooLarge("a profile holds at most %d keys", MaxFacts)

func checkEpisodes(episodes []memory.Episode) error {
	for i, e := range episodes {
		if err := checkEpisode(e); err != nil && len(episodes) == 1 {
			return err
		} else if err != nil {
			return fmt.Errorf("episodes[%d]: %w", i, err)
		}
	}
	return nil
}

func checkEpisode(e memory.Episode) error {
	if year := e.Time.UTC().Year(); year < 1 || year > 9999 {
		return invalid("time is outside the years 1 to 9999")
	}
	return checkFields(
		field{"text", e.Text, MaxText, true},
		field{"id", e.ID, MaxName, false},
		field{"conversation", e.Conversation, MaxName, false},
		field{"speaker", e.Speaker, MaxName, false},
	)
}
