package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// A tab is a page in headless Chromium. Anything in its console fails the test:
// an exception, a violation of the Content-Security-Policy, or a call that failed.
type tab struct {
	t   *testing.T
	ctx context.Context
	// expected are parts of the console's lines that the test means to cause.
	expected []string
}

func browse(t *testing.T, url string, expected ...string) *tab {
	t.Helper()
	path, err := exec.LookPath("chromium")
	need(t, "chromium", err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, quit := chromedp.NewExecAllocator(deadline(t), options...)
	ctx, closeTab := chromedp.NewContext(ctx)

	b := &tab{t, ctx, expected}
	var mu sync.Mutex
	var console []string
	t.Cleanup(func() {
		closeTab()
		quit()
		mu.Lock()
		defer mu.Unlock()
		for _, line := range console {
			if !slices.ContainsFunc(b.expected, func(part string) bool { return strings.Contains(line, part) }) {
				t.Errorf("the console has %s", line)
			}
		}
	})
	check(t, chromedp.Listen(ctx, func(event any) {
		switch event.(type) {
		case *log.EventEntryAdded, *runtime.EventExceptionThrown, *runtime.EventConsoleAPICalled:
			if line, _ := json.Marshal(event); !strings.Contains(string(line), `"level":"verbose"`) {
				mu.Lock()
				defer mu.Unlock()
				console = append(console, string(line))
			}
		}
	}))
	b.do(chromedp.Navigate(url))
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, steps...))
}

func script(format string, args ...any) string {
	for i, arg := range args {
		args[i], _ = json.Marshal(arg)
	}
	return fmt.Sprintf(format, args...)
}

// evaluate runs JavaScript, in which each %s stands for an argument.
func evaluate[T any](b *tab, format string, args ...any) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script(format, args...), chromedp.EvalAwaitPromise))
	check(b.t, err)
	return value
}

// until waits for a JavaScript condition.
func (b *tab) until(format string, args ...any) {
	b.t.Helper()
	for limit := time.Now().Add(patience / 4); !evaluate[bool](b, "Boolean("+format+")", slices.Clone(args)...); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(limit) {
			b.t.Fatalf("never true: %s\nthe page says:\n%s", script(format, args...), b.text("body"))
		}
	}
}

// sees waits for an element that matches selector and holds text.
func (b *tab) sees(selector, text string) {
	b.t.Helper()
	b.until("[...document.querySelectorAll(%s)].some(n => n.textContent.includes(%s))", selector, text)
}

func (b *tab) lacks(selector, text string) {
	b.t.Helper()
	b.until("![...document.querySelectorAll(%s)].some(n => n.textContent.includes(%s))", selector, text)
}

func (b *tab) text(selector string) string {
	b.t.Helper()
	return evaluate[string](b, "document.querySelector(%s).innerText", selector)
}

// click uses the mouse, so the element must be in sight and on top.
func (b *tab) click(selector string) {
	b.t.Helper()
	b.until("document.querySelector(%s)?.checkVisibility()", selector)
	at := evaluate[[2]float64](b, `(n => {
		n.scrollIntoView({block: 'center'});
		const box = n.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(document.querySelector(%s))`, selector)
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

// set pastes a value into a control, and leaves the focus there.
func (b *tab) set(selector, value string) {
	b.t.Helper()
	b.until("document.querySelector(%s)", selector)
	evaluate[bool](b, `(n => {
		n.focus();
		n.value = %s;
		return ['input', 'change'].every(type => n.dispatchEvent(new Event(type, {bubbles: true})));
	})(document.querySelector(%s))`, value, selector)
}

func (b *tab) press(key string, modifiers ...chromedp.Modifier) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(key, chromedp.KeyModifiers(modifiers...)))
}

func (b *tab) look(scheme string, width, height int64) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	check(b.t, err)
	b.do(chromedp.EmulateViewport(width, height))
}

// fits checks that the page does not scroll sideways, on a desk or on a phone.
// If PREFACE_SCREENSHOTS names a folder, it saves a picture of each there.
func (b *tab) fits(name string) {
	b.t.Helper()
	for _, screen := range []struct {
		name, scheme string
		width        int64
	}{{"narrow", "light", 360}, {"dark", "dark", 1280}, {"light", "light", 1280}} {
		b.look(screen.scheme, screen.width, 760)
		if width := evaluate[int64](b, "document.documentElement.scrollWidth"); width > screen.width {
			b.t.Errorf("%s is %d pixels wide in a window of %d", name, width, screen.width)
		}
		if folder := os.Getenv("PREFACE_SCREENSHOTS"); folder != "" {
			evaluate[bool](b, "!scrollTo(0, 0)")
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			check(b.t, err)
			check(b.t, os.WriteFile(filepath.Join(folder, name+"-"+screen.name+".png"), picture, 0o644))
		}
	}
}
