package recovery

import (
	"cmp"
	"context"
	"slices"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/internal/kafka"
)

// place is where a row lies in a topic.
type place struct {
	offset           int64
	partition, index int32
}

func (p place) compare(q place) int {
	return cmp.Or(cmp.Compare(p.partition, q.partition), cmp.Compare(p.offset, q.offset), cmp.Compare(p.index, q.index))
}

// finding is a row that is, or may be, rejected or dropped. It is small, since a window can have millions.
type finding struct {
	place
	reason int32 // in verdicts.reasons; 0 for the judge's own
	marks  mark
}

type mark uint8

const (
	accused   mark = 1 << iota // the judge says that it is rejected
	logged                     // it looks like a logged row
	confirmed                  // it is believed to be rejected
	tried                      // a trial has rejected it
	dropped                    // it is the end of a message that StarRocks lost without a count
	stored                     // an earlier attempt has written its letter
)

func (f finding) is(m mark) bool { return f.marks&m != 0 }

// reason is why a row was rejected.
type reason struct {
	code            deadletter.Code
	column, message string
}

// verdicts are the rows found in a window, and the means to get at their messages again.
type verdicts struct {
	topic    *kafka.Topic
	ranges   []kafka.Range
	judge    *judge.Judge
	findings []finding // in order of place

	reasons     []reason
	reasonIndex map[reason]int32
	reasonBytes int

	kept     []*kafka.Record // the messages of all findings, unless tooMany
	tooMany  bool
	keepRoom *int

	matches map[int32]match // by index in findings
}

const unworded = "StarRocks rejected this row in a trial; `srdlq replay` gives its words"

// maxReasonBytes bounds the messages that are held. Past it a row keeps only its code and column.
const maxReasonBytes = 24 << 20

func (v *verdicts) intern(r reason) int32 {
	if v.reasonIndex == nil {
		v.reasons, v.reasonIndex = []reason{{}}, map[reason]int32{}
	}
	if _, ok := v.reasonIndex[r]; !ok && v.reasonBytes > maxReasonBytes {
		r.message = unworded
	}
	i, ok := v.reasonIndex[r]
	if !ok {
		i = int32(len(v.reasons))
		v.reasons, v.reasonIndex[r] = append(v.reasons, r), i
		v.reasonBytes += len(r.message) + 128
	}
	return i
}

// forget drops the findings, before another pass makes them anew.
func (v *verdicts) forget() {
	v.release()
	v.findings, v.tooMany = v.findings[:0], false
}

func (v *verdicts) release() {
	for _, m := range v.kept {
		*v.keepRoom += sizeOf(m)
	}
	v.kept = nil
}

// add records a finding in a message, which may be gone once the caller returns.
func (v *verdicts) add(m *kafka.Record, f finding) {
	v.findings = append(v.findings, f)
	if n := len(v.kept); v.tooMany || n > 0 && v.kept[n-1].Partition == m.Partition && v.kept[n-1].Offset == m.Offset {
		return
	}
	if v.tooMany = sizeOf(m) > *v.keepRoom; v.tooMany {
		v.release()
		return
	}
	*v.keepRoom -= sizeOf(m)
	v.kept = append(v.kept, kafka.Clone(m))
}

func sizeOf(m *kafka.Record) int {
	size := 256 + len(m.Key) + len(m.Value)
	for _, h := range m.Headers {
		size += 48 + len(h.Key) + len(h.Value)
	}
	return size
}

// rows calls each with the rows of a message, and then with whatever is left of it as one more.
func (v *verdicts) rows(ctx context.Context, m *kafka.Record, each func(judge.Row, judge.Fate)) (judge.Result, error) {
	result, err := v.judge.Rows(ctx, m.Value, func(row judge.Row) { each(row, judge.Read) })
	if err != nil {
		return result, obstacle{deadletter.RecoveryRegistryUnreachable, err}
	}
	if result.Fate == judge.Truncated || result.Fate == judge.RunsOn {
		each(judge.Row{
			Index: result.Rows, Text: result.Rest, Whole: result.Rows == 0, Malformed: true, Verdict: judge.Unsure,
			Code: result.Code, Column: result.Column, Message: result.Message,
		}, result.Fate)
	}
	return result, nil
}

// revisit calls each with every finding, in order, with its row and its message.
func (v *verdicts) revisit(ctx context.Context, each func(i int, row judge.Row, m *kafka.Record) error) error {
	next := 0
	visit := func(m *kafka.Record) (failed error) {
		if next < len(v.findings) && v.findings[next].compare(place{m.Offset, m.Partition, 0}) < 0 {
			return obstacle{deadletter.RecoveryBytesDiffer, errBytesDiffer} // compacted away since the first reading
		}
		if next == len(v.findings) || v.findings[next].offset != m.Offset || v.findings[next].partition != m.Partition {
			return nil
		}
		_, err := v.rows(ctx, m, func(row judge.Row, _ judge.Fate) {
			if failed == nil && next < len(v.findings) && v.findings[next].place == (place{m.Offset, m.Partition, int32(row.Index)}) {
				if r := v.findings[next].reason; r != 0 {
					row.Code, row.Column, row.Message = v.reasons[r].code, v.reasons[r].column, v.reasons[r].message
				}
				failed = each(next, row, m)
				next++
			}
		})
		return cmp.Or(failed, err)
	}
	var err error
	if v.tooMany {
		_, err = v.topic.Read(ctx, v.spans(), visit)
	}
	for i := 0; !v.tooMany && err == nil && i < len(v.kept); i++ {
		err = visit(v.kept[i])
	}
	if err == nil && next < len(v.findings) {
		err = obstacle{deadletter.RecoveryBytesDiffer, errBytesDiffer}
	}
	return err
}

// spans returns, for each partition, the offsets from its first finding to its last.
func (v *verdicts) spans() (ranges []kafka.Range) {
	for _, f := range v.findings {
		if n := len(ranges); n == 0 || ranges[n-1].Partition != f.partition {
			ranges = append(ranges, kafka.Range{Partition: f.partition, From: f.offset})
		}
		ranges[len(ranges)-1].To = f.offset + 1
	}
	return ranges
}

func (v *verdicts) count(m mark) (n int64) {
	for _, f := range v.findings {
		if f.is(m) {
			n++
		}
	}
	return n
}

// keep drops the findings that have none of some marks.
func (v *verdicts) keep(m mark) {
	v.findings = slices.DeleteFunc(v.findings, func(f finding) bool { return !f.is(m) })
}
