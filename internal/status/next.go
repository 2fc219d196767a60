package status

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/resume"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Step is something to know or do, and the SQL or shell commands that do it.
type Step struct {
	Text     string   `json:"text"`
	Commands []string `json:"commands,omitempty"`
}

func step(text string, commands ...string) Step { return Step{text, commands} }

func nextSteps(j Job, live starrocks.Job) []Step {
	a := adviser{j, live}
	steps := a.forHealth()
	if j.LastDay != nil && j.LastDay.Missing > 0 {
		steps = append(steps, step("Some rejected rows of the last day have no letter. See why:", a.srdlq("coverage")+" --since 24h"))
	}
	return steps
}

// mayAlter are the healths whose next steps can hold an ALTER.
var mayAlter = []store.Health{store.Stalled, store.PausedByBadMessage, store.PausedByFilterRatio, store.PausedByErrorNumber, store.PausedByOffset}

type adviser struct {
	Job
	live starrocks.Job
}

func (a adviser) forHealth() []Step {
	byHand, safeResume := a.sql("RESUME"), a.srdlq("resume")+" --execute"
	unstick := step("Get past it without losing the good messages before it. See the plan, then add --execute:", a.srdlq("unstick"))
	switch a.Health {
	case store.Stalled:
		if a.Fault == "" && len(a.Blocking) == 0 {
			return []Step{step("No message is known to be at fault. Check Kafka and the BEs, and what the tasks say:",
				string(starrocks.SQL("SHOW ROUTINE LOAD TASK FROM ? WHERE JobName = ?;", starrocks.Name(a.Database), a.Name)))}
		}
		return []Step{a.inspect("One message aborts every task that reads it, whatever max_error_number says."), unstick}
	case store.PausedByBadMessage:
		return []Step{a.inspect("One message aborts its task, and will again on resuming."), unstick}
	case store.PausedByFilterRatio:
		return slices.Concat([]Step{
			a.inspect("A batch exceeded max_filter_ratio and was rolled back. Nothing is lost, but resuming reads the same rows again."),
			step("If you can change the table so that they fit, do that, then:", byHand),
		}, a.alter("Or let the job reject them and go on:", property("max_filter_ratio", "1")))
	case store.PausedByErrorNumber:
		return slices.Concat([]Step{
			step("More rows were rejected than max_error_number allows. The job has moved past them. See them:", a.srdlq("list")+" --status open"),
			step("Once their cause is mended, see which would load:", a.srdlq("replay")),
			step("It is safe to resume:", safeResume),
		}, a.alter("Or, so that it does not pause again, raise the limit first:",
			property("max_error_number", fmt.Sprint(max(1_000_000, 10*a.live.Settings.MaxErrorNumber)))))
	case store.PausedByOffset:
		return append([]Step{step("The job's offset is not in the topic: retention has deleted unread messages, or the topic was recreated.")},
			a.alter("Move the partition that the reason names to its oldest message:", offsets("<partition>", "OFFSET_BEGINNING"))...)
	case store.PausedByOutage:
		if !resume.IsOutage(a.live.Reason) {
			return []Step{step("StarRocks paused it, for a reason that is lost or unfamiliar, so `srdlq resume` leaves it alone. Once the cause is mended:", byHand)}
		}
		return []Step{step("Kafka or a node failed; no row is at fault. Once that is mended:", safeResume)}
	case store.PausedUnknown:
		return []Step{step("An FE restart lost the reason. Ask whether someone paused it on purpose; if not:", byHand)}
	case store.PausedByPerson:
		return []Step{step("Someone paused it. When they are done:", byHand)}
	case store.Cancelled:
		return []Step{step("StarRocks ended this job, and it cannot be resumed. Create it again, from the offsets after those under Progress in:",
			a.sql("SHOW ALL"))}
	}
	return []Step{}
}

func (a adviser) sql(verb string) string {
	return fmt.Sprintf("%s ROUTINE LOAD FOR %s;", verb, starrocks.Name(a.Database, a.Name))
}

func (a adviser) srdlq(command string) string {
	return "srdlq " + command + " --job " + display.ShellWord(a.FullName())
}

func (a adviser) inspect(text string) Step {
	switch len(a.Blocking) {
	case 0:
		return step(text)
	case 1:
		return step(text+" See it:", fmt.Sprintf("srdlq show %.12s", a.Blocking[0].ID))
	}
	return step(text+" See what was logged:", a.srdlq("list")+" --status blocking")
}

// SkipByHand says how to move a job past the first of its blocking letters with SQL alone, and what that loses. It names
// an offset only if a letter gives it, and the job has yet to pass it.
func SkipByHand(j Job, live starrocks.Job) []Step {
	a := adviser{j, live}
	for _, b := range a.Blocking {
		if b.Partition == nil || b.Offset == nil {
			continue
		}
		next, placed := a.live.Offsets[*b.Partition]
		if !placed || next > *b.Offset {
			continue
		}
		text := fmt.Sprintf("To skip it, at offset %d of partition %d:", *b.Offset, *b.Partition)
		if next < *b.Offset {
			text = fmt.Sprintf("Skipping it, at offset %d of partition %d, also drops the good messages at offsets %d to %d. Copy those from Kafka first, then:",
				*b.Offset, *b.Partition, next, *b.Offset-1)
		}
		return a.alter(text, offsets(fmt.Sprint(*b.Partition), strconv.FormatInt(*b.Offset+1, 10)))
	}
	return a.alter("Its offset is not known: look in Kafka, from where the partition stands. "+
		"Skipping it also drops the good messages before it, so copy those first, then:", offsets("<partition>", "<its offset + 1>"))
}

// change is one change to a job, as a clause of ALTER and as words for someone who must create the job again.
type change struct{ clause, words string }

func property(name, value string) change {
	pair := fmt.Sprintf("%q = %q", name, value)
	return change{"PROPERTIES (" + pair + ")", "set " + pair}
}

// offsets has words of its own, since its clause in a CREATE would leave the job with that partition alone.
func offsets(partition, offset string) change {
	return change{
		fmt.Sprintf(`FROM KAFKA ("kafka_partitions" = %q, "kafka_offsets" = %q)`, partition, offset),
		fmt.Sprintf("start partition %s at %s", partition, offset),
	}
}

// alter offers no ALTER that could damage the job.
func (a adviser) alter(text string, c change) []Step {
	if len(clauses.AlterRisks(a.live)) > 0 {
		return []Step{
			step(text + " STOP the job, which cannot be undone, and CREATE it again from its original statement."),
			step(`In it, list every partition under "kafka_partitions", with "kafka_offsets" one past its Progress after the STOP, in:`, a.sql("SHOW ALL")),
			step("The one change to make: " + c.words + ". A job that lists its partitions reads none that the topic gains later."),
			step("Do not ALTER it: that could damage its COLUMNS, WHERE or separators at a later FE restart."),
		}
	}
	commands := []string{fmt.Sprintf("ALTER ROUTINE LOAD FOR %s %s;", starrocks.Name(a.Database, a.Name), c.clause), a.sql("RESUME")}
	if a.State != starrocks.Paused {
		commands = slices.Insert(commands, 0, a.sql("PAUSE"))
	}
	return []Step{step(text, commands...)}
}

func describeHidden(ref starrocks.JobRef, user string) Job {
	grant := starrocks.SQL("GRANT SELECT ON TABLE ? TO USER ?;", starrocks.Name(ref.Database, ref.Table), user)
	return Job{
		ID: ref.ID, Database: ref.Database, Name: ref.Name, Table: ref.Table, Health: Hidden, Stuck: []Stuck{}, Blocking: []store.Blocker{},
		Next: []Step{step("This user has no grant on the job's table, so it can neither see the job nor collect its rows:", string(grant))},
	}
}
