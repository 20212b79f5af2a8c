package conformance

import (
	"strings"
	"testing"
)

func withTools(choice string) chat {
	c := hello()
	c.tools, c.choice = []string{"drop_table", "get_order", "send_mail", "get_secret"}, choice
	return c
}

func TestAllowAndDenyRemoveDefinitions(t *testing.T) {
	for yaml, want := range map[string]string{
		"":                                "drop_table get_order send_mail get_secret",
		"tools: {deny: 'drop_*'}":         "get_order send_mail get_secret",
		"tools: {deny: ['*_secret', s*]}": "drop_table get_order",
		"tools: {allow: 'get_*'}":         "get_order get_secret",
		"tools: {allow: 'get_*', deny: get_secret}": "get_order",
	} {
		start(t, yaml).onEveryAPI(t, func(t *testing.T, s session) {
			for _, choice := range []string{"", anyTool, "get_order"} {
				v := s.send(withTools(choice))
				equal(t, yaml, v.tools, strings.Fields(want))
				equal(t, "has a choice", v.choice != nil, choice != "" && s.hasChoice)
			}
		})
	}
}

func TestToolListGoesWithItsLastTool(t *testing.T) {
	start(t, "tools: {allow: other}").onEveryAPI(t, func(t *testing.T, s session) {
		c := withTools("")
		c.turns = append(c.turns, result("get_order", "7"))
		v := s.send(c)
		equal(t, "tools", v.toolList, nil)
		equal(t, "earlier results", v.returned(), []string{marked("7")})
	})
}

func TestForcingARemovedToolIsRefused(t *testing.T) {
	for yaml, choice := range map[string]string{"tools: {deny: 'drop_*'}": "drop_table", "tools: {allow: 'get_*'}": "send_mail", "tools: {deny: '*'}": anyTool} {
		start(t, yaml).onEveryAPI(t, func(_ *testing.T, s session) {
			if s.hasChoice {
				s.refused(s.try(withTools(choice)), 400, "tools.deny")
			}
		})
	}
}
