package alert

import (
	"fmt"
	"slices"
	"strings"
)

// Slack takes 50 blocks in a message, and 3,000 characters in a block.
const (
	slackAlerts     = 40
	slackBlockRunes = 3000
	// slackDetailed is the most alerts of which a message gives every step. Beyond it each has its first command.
	slackDetailed = 3
)

type slackMessage struct {
	Text   string       `json:"text"` // for notifications
	Mrkdwn bool         `json:"mrkdwn"`
	Blocks []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

type slackText struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Emoji bool   `json:"emoji"`
}

var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// slackSection holds plain text, in which no name can format, link or mention.
func slackSection(lines ...string) slackBlock {
	text := []rune(slackEscaper.Replace(strings.Join(lines, "\n")))
	if len(text) > slackBlockRunes {
		text = append(text[:slackBlockRunes-1], '…')
	}
	return slackBlock{Type: "section", Text: slackText{Type: "plain_text", Text: string(text)}}
}

// forSlack tells people only what is new to them, unless it is time for a reminder.
func (s *sender) forSlack(m message) slackMessage {
	shown := slices.DeleteFunc(slices.Clone(m.items), func(it item) bool { return !it.news && !m.reminder })
	slices.SortStableFunc(shown, func(a, b item) int { return strings.Compare(string(a.State), string(b.State)) })
	headline := s.headline(shown)
	blocks := []slackBlock{slackSection(headline)}
	for _, it := range shown[:min(len(shown), slackAlerts)] {
		if len(shown) > slackDetailed {
			it.Next = it.Next[:min(len(it.Next), 1)]
		}
		if it.State == Resolved {
			blocks = append(blocks, slackSection("Resolved: "+it.Summary))
		} else {
			blocks = append(blocks, slackSection(it.Lines()...))
		}
	}
	if more := len(m.items) - min(len(shown), slackAlerts); more > 0 {
		blocks = append(blocks, slackSection(fmt.Sprintf("Not shown: %s. See all that fire with: srdlq check", count(int64(more), "other alert"))))
	}
	return slackMessage{Text: slackEscaper.Replace(headline), Blocks: blocks}
}

// headline counts the alerts of each rule, as in "[srdlq prod critical] A job is paused (14)".
func (s *sender) headline(items []item) string {
	var parts []string
	for i, start := 0, 0; i < len(items); i++ {
		if it := items[i]; i+1 == len(items) || items[i+1].Rule != it.Rule || items[i+1].State != it.State {
			part := ruleNamed(it.Rule).title
			if i > start {
				part += fmt.Sprintf(" (%d)", i+1-start)
			}
			if it.State == Resolved {
				part = "Resolved: " + part
			}
			parts, start = append(parts, part), i+1
		}
	}
	source := []string{"srdlq"}
	for _, name := range sortedKeys(s.config.Labels) {
		source = append(source, s.config.Labels[name])
	}
	return fmt.Sprintf("[%s %s] %s", strings.Join(source, " "), items[0].Severity, strings.Join(parts, "; "))
}
