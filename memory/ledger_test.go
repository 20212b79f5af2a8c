package memory

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/preface/preface/inject"
	"github.com/preface/preface/inject/reply"
)

var update = flag.Bool("update-ledger", false, "rewrite testdata/ledger.golden")

// loggedStore notes every record that is put.
type loggedStore struct {
	Store
	log strings.Builder
}

func (s *loggedStore) Put(ctx context.Context, r Record) error {
	fmt.Fprintf(&s.log, "key   %x %x\nowner %x\ndata  %q\n", r.Key[:16], r.Key[16:], r.Owner, r.Data)
	return s.Store.Put(ctx, r)
}

// fixedPolicy has a prompt whose version does not change with the built-in wording.
func fixedPolicy(t *testing.T) *inject.Policy {
	p, err := inject.Restore("0123456789ab", []byte(`{"Template":{"Name":"t","Files":{"t":"Rules. {{ client_system }}"}},"Language":"en","Mark":"off","Vars":{"plan":"free"}}`))
	if err != nil {
		t.Fatal(err)
	}
	return &inject.Policy{Prompt: p}
}

// exchange takes one request through the ledger, and returns what the provider would get.
func exchange(l *Ledger, p *inject.Policy, c Caller, v inject.Values, path, body string, answer reply.Choice) (sent string, err error) {
	ctx := context.Background()
	req, err := inject.Read(inject.Classify(path), []byte(body), inject.Limits{Body: 1 << 20, Depth: 64})
	if err != nil {
		return "", err
	}
	defer req.Release()
	visit := new(Visit)
	findErr := l.Find(ctx, visit, &c, req, p.Prompt, time.Now())
	res, err := req.Rewrite(p, &v, &visit.History)
	if err != nil {
		return "", err
	}
	visit.Judge(req, &res)
	return string(res.Body), errors.Join(findErr, visit.Record(ctx, res.Turn, "reply_1", res.Turn.AppendAfter(nil, &answer)))
}

// A change here makes every running conversation miss after an upgrade.
func TestKeysAndEntriesKeepTheirStoredForm(t *testing.T) {
	const chat = `{"messages":[{"role":"system","content":"Current date: 2031-05-06"},
		{"role":"user","name":"ann","content":[{"type":"text","text":"caf\u00e9"},{"type":"image_url","image_url":{"url":"data:,x"}}]},
		{"role":"assistant","content":"Looking.","tool_calls":[{"id":"c1","function":{"name":"look","arguments":"{}"}}]},
		{"role":"tool","tool_call_id":"c1","content":"found"}]}`
	requests := [][2]string{
		{"/v1/chat/completions", chat},
		{"/api/chat", chat},
		{"/v1/responses", `{"input":"hi"}`},
		{"/v1/responses", `{"conversation":"conv_1","input":[{"type":"function_call_output","call_id":"c1","output":"found"},{"role":"user","content":"hi"}]}`},
		{"/v1/messages", `{"thread":{"type":"create"},"messages":[{"role":"user","content":"hi"},
			{"role":"assistant","content":[{"type":"tool_use","id":"c1","name":"look","input":{}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","content":"found","is_error":false}]}]}`},
		{"/v1beta/models/m:generateContent", `{"contents":[{"parts":[{"text":"hi"}]},{"role":"model","parts":[{"functionCall":{"name":"look"}}]},
			{"role":"user","parts":[{"functionResponse":{"name":"look","response":{"count":1}}}]}]}`},
	}
	s := &loggedStore{Store: NewVolatile()}
	l, policy := NewLedger(s), fixedPolicy(t)
	values := inject.Values{Task: "task", Extra: "extra", Summary: "summary", Vars: map[string]string{"plan": "gold"}}
	play := func(c Caller, path, body string) {
		answer := reply.Choice{Text: []byte("Hello."), Calls: []reply.Call{{ID: "c2", Name: "look"}}}
		if path == "/v1/responses" {
			answer.Items = []string{"msg_1"}
		}
		fmt.Fprintf(&s.log, "\n# %s, user %q, conversation %q\n", path, c.User, c.Conversation)
		if _, err := exchange(l, policy, c, values, path, body, answer); err != nil {
			t.Fatal(err)
		}
	}
	anonymous := Caller{Tenant: "acme", Route: "default", Credential: []byte("key")}
	for _, r := range requests {
		play(anonymous, r[0], r[1])
	}
	values = inject.Values{}
	for _, ids := range [][2]string{{"", ""}, {"ann", "one"}, {"", "one"}} {
		c := anonymous
		c.User, c.Conversation = ids[0], ids[1]
		play(c, requests[0][0], chat)
	}

	const golden = "testdata/ledger.golden"
	if *update {
		if err := os.WriteFile(golden, []byte(s.log.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(golden)
	if got := s.log.String(); err != nil || got != strings.ReplaceAll(string(want), "\r\n", "\n") {
		t.Errorf("the stored form is not that of %s (%v):\n%s", golden, err, got)
	}
}

var fullEntry = entry{
	Entry: inject.Entry{
		Pin: &inject.Pin{
			Version: "v", Task: "a", Told: "b", Profile: "c", Episodes: "d", Summary: "e",
			Digest: "f", ProfileKeys: "g", EpisodeKeys: "h", Cut: 1, Opened: 2, Erasures: 3,
			Vars: map[string]string{"y": "2", "x": "1"}, Parts: true, Drop: true,
		},
		Notes: []inject.Note{
			{Anchor: 0x0102030405060708, Part: true, Hold: inject.Kept, Pieces: []inject.Piece{
				{Source: inject.MovedData}, {Source: inject.NewProfile, Keys: "k"}, {Source: inject.Recalled},
				{Source: inject.Clock}, {Source: inject.MovedFact}, {Source: inject.NewTask},
				{Source: inject.ConfigExtra}, {Source: inject.MovedExtra}, {Source: inject.RequestExtra, Text: "z"},
			}},
			{Hold: inject.Cached, Pieces: []inject.Piece{}},
		},
	},
	stored: true, chain: inject.Chain{15: 0xff}, erased: 4, epoch: 5, seen: inject.Seen{Profile: 6, Episodes: "s"},
}

func TestAnEntryOfFormatOneStaysReadable(t *testing.T) {
	data, err := hex.DecodeString("011e" + "000000000000000000000000000000ff" + "0405060173" +
		"09" + "017601610162016301640165" + "016601670168" + "010203" + "020178013101790132" +
		"02" + "0807060504030201" + "0103" + "09" + "000000" + "0100016b" + "020000030000040000050000060000070000" + "08017a00" +
		"0000000000000000" + "0002" + "00")
	if err != nil {
		t.Fatal(err)
	}
	got, err := decodeEntry(Record{Data: data})
	if got.data = nil; err != nil || !reflect.DeepEqual(got, fullEntry) {
		t.Errorf("decoded %+v, %v", got, err)
	}
	if encoded := fullEntry.encode(); !bytes.Equal(encoded, data) {
		t.Errorf("encoded as %x", encoded)
	}
	damaged := [][]byte{append(slices.Clone(data), 0), append([]byte{entryFormat + 1}, data[1:]...)}
	for n := range data {
		damaged = append(damaged, data[:n])
	}
	for _, data := range damaged {
		if e, err := decodeEntry(Record{Data: data}); !errors.Is(err, errUnreadable) || !e.Empty() {
			t.Errorf("%x gave %+v, %v", data, e, err)
		}
	}
}

func FuzzDecodeEntry(f *testing.F) {
	f.Add(fullEntry.encode())
	f.Add((&entry{ambiguous: true}).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := decodeEntry(Record{Data: data})
		if err != nil {
			if !e.Empty() {
				t.Fatalf("a damaged entry gave %+v", e)
			}
			return
		}
		again, err := decodeEntry(Record{Data: e.encode()})
		if e.data, again.data = nil, nil; err != nil || !reflect.DeepEqual(e, again) {
			t.Fatalf("%+v came back as %+v, %v", e, again, err)
		}
	})
}

const (
	chatPath = "/v1/chat/completions"
	opening  = `{"messages":[{"role":"user","content":"hi"}]}`
	second   = `{"messages":[{"role":"user","content":"hi"},{"role":"assistant","content":"Hello."},{"role":"user","content":"more"}]}`
)

var hello = reply.Choice{Text: []byte("Hello.")}

// garbledStore damages all that it reads.
type garbledStore struct{ Store }

func (s garbledStore) Get(ctx context.Context, keys []Key) ([]Record, error) {
	records, err := s.Store.Get(ctx, keys)
	for i := range records {
		records[i].Data = records[i].Data[1:]
	}
	return records, err
}

func (garbledStore) Snapshot(context.Context) ([]byte, error) { return []byte("not a snapshot"), nil }

func TestADamagedEntryIsAMissAndIsReported(t *testing.T) {
	l, policy := NewLedger(garbledStore{NewVolatile()}), fixedPolicy(t)
	if _, err := exchange(l, policy, Caller{}, inject.Values{}, chatPath, opening, hello); err != nil {
		t.Fatal(err)
	}
	sent, err := exchange(l, policy, Caller{}, inject.Values{}, chatPath, second, hello)
	if !errors.Is(err, errUnreadable) || !strings.Contains(sent, "Rules.") {
		t.Errorf("sent %s with %v", sent, err)
	}
}

func TestStrangersWhoOpenAtTheSameMomentGetNothingOfEachOther(t *testing.T) {
	l, policy := NewLedger(NewVolatile()), fixedPolicy(t)
	policy.Keep = "always"
	for round := range 50 {
		var callers sync.WaitGroup
		for i := range 8 {
			callers.Go(func() {
				c, own := Caller{Credential: []byte{byte(round)}}, fmt.Sprint("secret-", i)
				_, openErr := exchange(l, policy, c, inject.Values{Extra: own}, chatPath, opening, hello)
				sent, err := exchange(l, policy, c, inject.Values{}, chatPath, second, reply.Choice{Text: []byte(own)})
				if err = errors.Join(openErr, err); err != nil || strings.Count(sent, "secret-") != strings.Count(sent, own) {
					t.Errorf("caller %d sent %s, %v", i, sent, err)
				}
			})
		}
		callers.Wait()
	}
}

func TestThreadsAreForgottenOldestFirst(t *testing.T) {
	var all threads
	key := func(i int) []Key { return []Key{{byte(i), byte(i >> 8)}} }
	trace := &inject.Trace{Messages: make([]inject.TracedMessage, 1000)}
	n := 3 * generationBytes / trace.Size()
	for i := range n {
		all.advance(threadState{}, trace, time.Time{}, key(i))
	}
	if all.find(key(0)) != nil || all.find(key(n-n/4)) == nil || len(all.recent)+len(all.old) > 2*n/3 {
		t.Errorf("%d and %d of %d threads are kept", len(all.recent), len(all.old), n)
	}
}
