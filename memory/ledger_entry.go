package memory

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"time"
	"unsafe"

	"github.com/preface/preface/inject"
)

// An entry is the Data of a Record.
type entry struct {
	inject.Entry
	// ambiguous marks a key that two callers' different entries came under.
	ambiguous bool
	// chain and stored are for an entry under a provider's id: where the
	// conversation's content stood, and whether the provider holds the prompt.
	chain  inject.Chain
	stored bool
	seen   inject.Seen
	// summary marks an entry that holds only a summary, which has yet to be applied.
	summary bool
	// erased counts the times that something was erased from it.
	erased int
	// epoch is 1 + the user's epoch when a turn began that went on into a tool loop, or 0.
	epoch int64

	// data and used are those of the Record that it was read from.
	data []byte
	used time.Time
}

// entryFormat is an entry's first byte. Every format that has been released must stay readable.
//
// Format 1 is a byte of flags, then the chain, the user's state and the pin if the
// flags say so, then the notes. Counts and the lengths of strings are unsigned varints. A
// request decodes an entry for each of its turns, which is too often for JSON.
const entryFormat = 1

var errUnreadable = errors.New("a ledger entry is damaged, or from a newer release")

func flags(bits ...bool) (b byte) {
	for i, set := range bits {
		if set {
			b |= 1 << i
		}
	}
	return b
}

func appendStrings(b []byte, texts ...string) []byte {
	for _, s := range texts {
		b = append(binary.AppendUvarint(b, uint64(len(s))), s...)
	}
	return b
}

func appendNumbers(b []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return b
}

func (e *entry) encode() []byte {
	hasChain := e.chain != inject.Chain{}
	hasState := e.erased != 0 || e.epoch != 0 || e.seen != inject.Seen{}
	b := append(make([]byte, 0, 32), entryFormat, flags(e.ambiguous, e.stored, hasChain, e.Pin != nil, hasState, e.summary))
	if hasChain {
		b = append(b, e.chain[:]...)
	}
	if hasState {
		b = appendStrings(appendNumbers(b, uint64(e.erased), uint64(e.epoch), e.seen.Profile), string(e.seen.Episodes))
	}
	if p := e.Pin; p != nil {
		b = append(b, flags(p.Parts, p.Split, p.HeadPart, p.Drop))
		b = appendStrings(b, p.Version, p.Task, p.Told, p.Profile, p.Episodes, p.Summary, p.Digest, string(p.ProfileKeys), string(p.EpisodeKeys))
		b = appendNumbers(b, p.Cut, uint64(p.Opened), uint64(p.Erasures), uint64(len(p.Vars)))
		if len(p.Vars) > 0 {
			for _, name := range slices.Sorted(maps.Keys(p.Vars)) {
				b = appendStrings(b, name, p.Vars[name])
			}
		}
	}
	b = binary.AppendUvarint(b, uint64(len(e.Notes)))
	for _, n := range e.Notes {
		b = append(binary.LittleEndian.AppendUint64(b, n.Anchor), flags(n.Part), byte(n.Hold))
		b = binary.AppendUvarint(b, uint64(len(n.Pieces)))
		for _, p := range n.Pieces {
			b = appendStrings(append(b, byte(p.Source)), p.Text, string(p.Keys))
		}
	}
	return b
}

// decoder reads data. After a fault it yields zeros.
type decoder struct {
	data  []byte
	text  string // data, which never changes, for strings to be cut from
	at    int
	fault bool
}

func (d *decoder) take(n int) []byte {
	if d.fault = d.fault || n > len(d.data)-d.at; d.fault {
		return make([]byte, n)
	}
	d.at += n
	return d.data[d.at-n : d.at]
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.data[d.at:])
	if d.fault = d.fault || size <= 0; d.fault {
		return 0
	}
	d.at += size
	return n
}

// count reads a number of things that each take a byte or more.
func (d *decoder) count() int {
	n := d.number()
	if d.fault = d.fault || n > uint64(len(d.data)-d.at); d.fault {
		return 0
	}
	return int(n)
}

func (d *decoder) strings(into ...*string) {
	for _, s := range into {
		n := d.count()
		*s, d.at = d.text[d.at:d.at+n], d.at+n
	}
}

func (d *decoder) flags(into ...*bool) {
	b := d.take(1)[0]
	for i, flag := range into {
		*flag = b&(1<<i) != 0
	}
}

func decodeEntry(r Record) (entry, error) {
	e := entry{data: r.Data, used: r.Used}
	d := decoder{data: r.Data, text: unsafe.String(unsafe.SliceData(r.Data), len(r.Data))}
	d.fault = d.take(1)[0] != entryFormat
	var hasChain, hasPin, hasState bool
	d.flags(&e.ambiguous, &e.stored, &hasChain, &hasPin, &hasState, &e.summary)
	if hasChain {
		e.chain = inject.Chain(d.take(len(e.chain)))
	}
	if hasState {
		e.erased, e.epoch, e.seen.Profile = int(d.number()), int64(d.number()), d.number()
		d.strings((*string)(&e.seen.Episodes))
	}
	if hasPin {
		p := new(inject.Pin)
		d.flags(&p.Parts, &p.Split, &p.HeadPart, &p.Drop)
		d.strings(&p.Version, &p.Task, &p.Told, &p.Profile, &p.Episodes, &p.Summary, &p.Digest, (*string)(&p.ProfileKeys), (*string)(&p.EpisodeKeys))
		p.Cut, p.Opened, p.Erasures = d.number(), int64(d.number()), int(d.number())
		if n := d.count(); n > 0 {
			for p.Vars = map[string]string{}; n > 0; n-- {
				var name, text string
				d.strings(&name, &text)
				p.Vars[name] = text
			}
		}
		e.Pin = p
	}
	e.Notes = make([]inject.Note, d.count())
	for i := range e.Notes {
		n := &e.Notes[i]
		n.Anchor = binary.LittleEndian.Uint64(d.take(8))
		d.flags(&n.Part)
		n.Hold = inject.Hold(d.take(1)[0])
		n.Pieces = make([]inject.Piece, d.count())
		for j := range n.Pieces {
			n.Pieces[j].Source = inject.Source(d.take(1)[0])
			d.strings(&n.Pieces[j].Text, (*string)(&n.Pieces[j].Keys))
		}
	}
	if d.fault || d.at != len(d.data) {
		return entry{data: r.Data}, errUnreadable
	}
	return e, nil
}
