package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/preface/preface/config"
)

// planAgent adds what Claude Code and Codex need. Both keep a base URL in
// their own settings, which beats the environment.
func (p *Plan) planAgent() error {
	name := filepath.Base(p.argv[0])
	switch strings.TrimSuffix(name, filepath.Ext(name)) {
	case "claude":
		return p.planClaude()
	case "codex":
		return p.planCodex()
	}
	return nil
}

// agentHome returns the folder that variable names, or else ~/folder.
func (p *Plan) agentHome(variable, folder string) string {
	return cmp.Or(p.getenv(variable), filepath.Join(cmp.Or(p.getenv("HOME"), p.getenv("USERPROFILE")), folder))
}

func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		data, err = config.Text(data)
	}
	return string(data), err
}

func (p *Plan) planClaude() error {
	args, given := cutFlag(p.argv[1:], "--settings")
	settings := cmp.Or(strings.TrimSpace(given), "{}")
	inFile := !strings.HasPrefix(settings, "{")
	if inFile {
		var err error
		if settings, err = readText(given); err != nil {
			return fmt.Errorf("claude's --settings: %w", err)
		}
	}
	if !gjson.Valid(settings) || !gjson.Parse(settings).IsObject() {
		return errors.New("claude's --settings is not a JSON object")
	}

	layers := []string{settings} // the strongest first
	for _, path := range []string{
		filepath.Join(".claude", "settings.local.json"),
		filepath.Join(".claude", "settings.json"),
		filepath.Join(p.agentHome("CLAUDE_CONFIG_DIR", ".claude"), "settings.json"),
	} {
		text, _ := readText(path) // most do not exist
		layers = append(layers, text)
	}
	lookup := func(name string) string {
		for _, layer := range layers {
			if value := gjson.Get(layer, "env."+name); value.Exists() {
				return value.String()
			}
		}
		return p.getenv(name)
	}

	base := lookup("ANTHROPIC_BASE_URL")
	path, err := p.route(anthropic, "ANTHROPIC_BASE_URL in Claude Code's settings", base)
	if err != nil {
		return err
	}
	// Any base URL turns tool search off, so ours should not be the one that does.
	if base == "" && lookup("ENABLE_TOOL_SEARCH") == "" {
		p.env["ENABLE_TOOL_SEARCH"] = "true"
	}
	// A key would replace a subscription's login, so one is made up only if no
	// request needs that login; and as a token, which Claude Code does not ask about.
	delete(p.env, "ANTHROPIC_API_KEY")
	if lookup("ANTHROPIC_API_KEY")+lookup("ANTHROPIC_AUTH_TOKEN") == "" && p.holdsKey(anthropic, true) {
		p.env["ANTHROPIC_AUTH_TOKEN"] = p.placeholder()
	}

	p.agentArgs = func(proxyURL string) ([]string, error) {
		value, err := sjson.Set(settings, "env.ANTHROPIC_BASE_URL", proxyURL+path)
		if err == nil && inFile { // it may hold keys, and other users can read a command line
			value, err = p.writeTemp(value)
		}
		return append([]string{"--settings", value}, args...), err
	}
	return nil
}

// cutFlag removes a flag that takes a value from args, and returns its last value.
func cutFlag(args []string, flag string) (rest []string, value string) {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--":
			return append(rest, args[i:]...), value
		case arg == flag && i+1 < len(args):
			i++
			value = args[i]
		case strings.HasPrefix(arg, flag+"="):
			value = arg[len(flag)+1:]
		default:
			rest = append(rest, arg)
		}
	}
	return rest, value
}

func (p *Plan) writeTemp(text string) (string, error) {
	f, err := os.CreateTemp("", "preface-settings-*.json")
	if err != nil {
		return "", err
	}
	p.tempFile = f.Name()
	_, err = f.WriteString(text)
	return f.Name(), errors.Join(err, f.Close())
}

var codexBaseURL = regexp.MustCompile(`(?m)^\s*"?openai_base_url"?\s*=\s*["']([^"']*)`)

func (p *Plan) planCodex() error {
	path := p.paths["OPENAI_BASE_URL"]
	file := filepath.Join(p.agentHome("CODEX_HOME", ".codex"), "config.toml")
	text, _ := readText(file) // it need not exist
	if m := codexBaseURL.FindStringSubmatch(text); m != nil {
		var err error
		if path, err = p.route(openAI, "openai_base_url in "+file, m[1]); err != nil {
			return err
		}
	}
	if p.getenv("CODEX_API_KEY") == "" && p.holdsKey(openAI, true) {
		p.env["CODEX_API_KEY"] = p.placeholder()
	}
	p.agentArgs = func(proxyURL string) ([]string, error) {
		return slices.Concat([]string{"-c", "openai_base_url=" + strconv.Quote(proxyURL+path)}, p.argv[1:]), nil
	}
	return nil
}
