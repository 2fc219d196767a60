package staging

import (
	"strings"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
)

// A verdict is one of these, or a code, a colon and a column.
const (
	verdictPass     = "pass"
	verdictFiltered = "filtered"
)

// shownChars is how much of a value a message quotes. The payload has all of it.
const shownChars = 200

func (c check) verdict() string {
	if c.code == "" {
		return verdictFiltered
	}
	return string(c.code) + ":" + c.column
}

func splitVerdict(verdict string) (deadletter.Code, string) {
	code, column, _ := strings.Cut(verdict, ":")
	return deadletter.Code(code), column
}

func (c check) reason() raw {
	if len(c.shows) == 0 {
		return starrocks.SQL("?", c.text)
	}
	var parts []raw
	for _, f := range c.shows[:min(len(c.shows), 8)] {
		lead := ", "
		if parts == nil {
			lead = c.text + ": "
		}
		parts = append(parts, starrocks.SQL(`?, coalesce(concat('"', substring(?, 1, ?), '"'), 'NULL')`, lead+f.name+" = ", f.text, shownChars))
	}
	return starrocks.SQL("concat(?)", parts)
}

// lines puts each piece on a line of its own.
func lines(pieces []raw, separator string) raw {
	return "\n  " + starrocks.Join(pieces, separator+"\n  ") + "\n"
}

// rows returns a relation of staged rows with their values. The source has srdlq_id, srdlq_staged_at and the layout.
func (p *program) rows(source raw) raw {
	from := starrocks.SQL("(?) AS staged", source)
	for i, layer := range p.layers {
		from = starrocks.SQL("(SELECT *,?FROM ?) AS layer?", lines(layer, ","), from, i+1)
	}
	return from
}

// judged returns a query for the rows of source with srdlq_verdict and srdlq_reason.
// The reason of a row that passes lists the contracts that it is warned of.
func (p *program) judged(source raw, columns []raw) raw {
	// The first line only keeps each CASE valid when a target takes anything.
	faults, verdicts, reasons := []raw{"WHEN false THEN 0"}, []raw{starrocks.SQL("WHEN 0 THEN ?", verdictPass)}, []raw{"WHEN 0 THEN ''"}
	if p.warnings != nil {
		reasons[0] = starrocks.SQL(`WHEN 0 THEN concat_ws('\n', ?)`, p.warnings)
	}
	if p.checks != nil {
		faults = nil
	}
	for i, c := range p.checks {
		faults = append(faults, starrocks.SQL("WHEN ? THEN ?", c.fails, i+1))
		verdicts = append(verdicts, starrocks.SQL("WHEN ? THEN ?", i+1, c.verdict()))
		reasons = append(reasons, starrocks.SQL("WHEN ? THEN ?", i+1, c.reason()))
	}
	return starrocks.SQL("?,\nCASE srdlq_fault?END AS srdlq_verdict,\nCASE srdlq_fault?END AS srdlq_reason\n"+
		"FROM (SELECT *, CASE?ELSE 0 END AS srdlq_fault\nFROM ?) AS checked",
		columns, lines(verdicts, ""), lines(reasons, ""), lines(faults, ""), p.rows(source))
}

// fingerprint is the same for programs that judge alike.
func (p *program) fingerprint() string {
	return deadletter.NewID(string(p.judged("", p.layout.names())), p.job.TimeZone)
}

func (p *program) stage() raw  { return starrocks.Name(p.job.Job.Database, p.job.Job.Name) }
func (p *program) target() raw { return starrocks.Name(p.job.Job.Database, p.job.Target) }

func (p *program) staged() []raw {
	return append([]raw{"srdlq_id", "srdlq_staged_at"}, p.layout.names()...)
}

func (p *program) source(where raw) raw {
	return starrocks.SQL("SELECT ? FROM ? WHERE ?", p.staged(), p.stage(), where)
}

func inBatch(batch string) raw { return starrocks.SQL("srdlq_batch = ?", batch) }

// oldest selects rows that no batch has, or one of some strays: a claim that arrives after StarRocks has forgotten its
// label marks rows for a batch that is long over.
func (p *program) oldest(n int, strays []string) raw {
	free := raw("srdlq_batch IS NULL")
	if len(strays) > 0 {
		free += starrocks.SQL(" OR srdlq_batch IN (?)", strays)
	}
	return starrocks.SQL("srdlq_id IN (SELECT srdlq_id FROM ? WHERE ? ORDER BY srdlq_staged_at, srdlq_id LIMIT ?)", p.stage(), free, n)
}

// claim writes some rows back with their batch and verdict, so that every later statement agrees on both.
// It is an INSERT because an UPDATE takes no label, and so could take effect twice.
func (p *program) claim(hint raw, at step, where raw) raw {
	marks := starrocks.SQL("? AS srdlq_batch, ? AS srdlq_claim, ? AS srdlq_checks", at.Batch, at.ClaimLabel, p.fingerprint())
	return starrocks.SQL("INSERT ? INTO ? WITH LABEL ?\n(?, srdlq_batch, srdlq_claim, srdlq_checks, srdlq_verdict, srdlq_reason)\nSELECT ?",
		hint, p.stage(), starrocks.Name(at.ClaimLabel), p.staged(), p.judged(p.source(where), append(p.staged(), marks)))
}

func passing(batch string) raw {
	return starrocks.SQL("? AND srdlq_verdict = ?", inBatch(batch), verdictPass)
}

func (p *program) load(hint raw, label string, source raw) raw {
	var columns, values []raw
	for _, v := range p.values {
		if v.Generated == "" {
			columns, values = append(columns, starrocks.Name(v.Name)), append(values, v.alias)
		}
	}
	from := p.rows(source)
	if p.keys != nil {
		from = p.newest(source, ">=")
	}
	return starrocks.SQL("INSERT ? INTO ? WITH LABEL ?\n(?)\nSELECT ?\nFROM ?", hint, p.target(), starrocks.Name(label), columns, values, from)
}

// newest returns FROM and WHERE for the newest row of each key, if it compares so with what the target holds.
func (p *program) newest(source, comparison raw) raw {
	var values, keys, sameKey []raw
	for _, v := range p.values {
		values = append(values, v.alias)
	}
	for _, key := range p.keys {
		equals := raw("=")
		if key.Nullable {
			equals = "<=>"
		}
		keys, sameKey = append(keys, key.alias), append(sameKey, starrocks.SQL("ranked.? ? held.?", key.alias, equals, starrocks.Name(key.Name)))
	}
	held := "held." + starrocks.Name(p.order.Name)
	return starrocks.SQL("(SELECT ?,\n  row_number() OVER (PARTITION BY ? ORDER BY ? DESC, srdlq_staged_at DESC, srdlq_id DESC) AS srdlq_rank\n"+
		"FROM ?) AS ranked\nLEFT JOIN ? AS held ON ?\nWHERE srdlq_rank = 1 AND (? IS NULL OR ranked.? ? ?)",
		values, keys, p.order.alias, p.rows(source), p.target(), starrocks.Join(sameKey, " AND "), held, p.order.alias, comparison, held)
}

// behind counts the keys for which a batch is newer than the target.
func (p *program) behind(hint raw, batch string) raw {
	return starrocks.SQL("SELECT ? count(*) AS n\nFROM ?", hint, p.newest(p.source(passing(batch)), ">"))
}
