package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/srdlq/srdlq/internal/display"
)

// tour plays the samples and shows what the agent made of them. Unless once is set, it then runs until ctx ends.
func tour(ctx context.Context, samples []sample, once bool, out, log io.Writer) (err error) {
	s, err := openScene(ctx, samples, log)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(s.close(), err) }()

	s.introduce(out)
	if err := s.playOpening(ctx); err != nil {
		return err
	}
	var tallies []tally
	verdict := s.await(ctx, func() (err error) {
		if tallies, err = s.tallies(); err != nil {
			return err
		}
		return checkAll(tallies)
	})
	if tallies == nil || ctx.Err() != nil || errors.Is(verdict, errAgentEnded) {
		return verdict
	}
	for i, e := range exhibits() {
		heading(out, i+1, e.caption)
		if err := s.show(ctx, out, e.args); err != nil {
			return err
		}
	}
	heading(out, len(exhibits())+1, "What the demo sent, beside what SQL finds in the tables:")
	printTallies(out, tallies)
	if verdict != nil {
		return verdict
	}
	fmt.Fprintln(out, "\nEvery message is accounted for.")
	if once {
		fmt.Fprintln(out, "Without --once the demo keeps running, and you can query it yourself.")
		return nil
	}
	if err := s.invite(out); err != nil {
		return err
	}
	return s.playOn(ctx)
}

func (s *scene) introduce(out io.Writer) {
	fmt.Fprintf(out, "A simulated StarRocks %s is loading from Kafka, and the real srdlq is watching it.\n", s.cluster.Version())
	fmt.Fprint(out, "Each of its Routine Load jobs gets some bad messages among the good ones:\n\n")
	width := 0
	for _, job := range s.samples {
		width = max(width, len(job.fullName()))
	}
	for _, job := range s.samples {
		fmt.Fprintf(out, "  %-*s  %s\n", width, job.fullName(), job.story)
	}
}

func heading(out io.Writer, number int, caption string) {
	fmt.Fprintf(out, "\n== %d. %s\n\n", number, caption)
}

// show prints a command as a user would type it, and then all that it prints.
func (s *scene) show(ctx context.Context, out io.Writer, args []string) error {
	words := []string{"srdlq"}
	for _, arg := range args {
		words = append(words, display.ShellWord(arg))
	}
	line := strings.Join(words, " ")
	fmt.Fprintln(out, "$", line)
	if code := s.srdlq(ctx, out, out, args...); code != 0 {
		return cmp.Or(ctx.Err(), fmt.Errorf("`%s` exited with %d", line, code))
	}
	return nil
}

// invite says how to connect.
func (s *scene) invite(out io.Writer) error {
	first := s.samples[0]
	letters, err := s.cluster.Query(fmt.Sprintf("SELECT min(id) AS id FROM dlq.dead_letters WHERE job_name = '%s'", first.name))
	if err != nil {
		return err
	}
	heading(out, len(exhibits())+2, "Your turn. Messages keep coming; in another terminal, in this directory, try:")
	fmt.Fprintf(out, "  export SRDLQ_CONFIG=%s\n", display.ShellWord(s.configFile()))
	for _, command := range suggestions(fmt.Sprintf("%.12s", letters[0]["id"])) {
		fmt.Fprintf(out, "  go run ./cmd/srdlq %s\n", command)
	}
	fmt.Fprintf(out, "\nOpen the web page, whose actions take the password %s:\n\n  http://%s/?period=1h\n", s.webPassword, s.webAddr)
	fmt.Fprintf(out, `
Query the letters with any MySQL client:

  %s -e 'SELECT job_name, error_code, error_column, letters FROM dlq.letter_groups'

Send a bad message of your own:

  echo '{"id":"mine","customer":"me","amount":1}' | kcat -b %s -P -t %s

Ctrl-C stops the demo and removes its files.
`, mariadbCommand(s.cluster), s.cluster.KafkaAddr(), first.name)
	return nil
}
