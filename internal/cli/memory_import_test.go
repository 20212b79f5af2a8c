package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/keeper"
)

func TestAnImportSendsALargeLedgerInParts(t *testing.T) {
	var entries atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var part struct {
			User   string
			Ledger []json.RawMessage
		}
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 2*batchBytes)).Decode(&part); err != nil || part.User != "sam" {
			t.Errorf("a part of %d bytes names %q: %v", r.ContentLength, part.User, err)
		}
		entries.Add(int64(len(part.Ledger)))
		w.WriteHeader(http.StatusNoContent)
	}))
	defer server.Close()

	entry := `"` + strings.Repeat("x", batchBytes/4) + `"`
	x := keeper.Export{User: "sam", Ledger: json.RawMessage("[" + strings.Repeat(entry+",", 8) + entry + "]")}
	if err := sendImport(newAdminClient(server.URL, time.Minute), memory.User{ID: "sam"}, x, &progress{}); err != nil || entries.Load() != 9 {
		t.Errorf("%d of 9 entries arrived: %v", entries.Load(), err)
	}
}
