package sqlparse

import "strings"

func (p *parser) createRoutineLoad() *CreateRoutineLoad {
	s := &CreateRoutineLoad{Job: p.name()}
	p.expect("ON")
	s.Table = p.name().Name
	s.LoadClauses = p.loadClauses()
	s.Properties = p.properties()
	p.expect("FROM")
	s.Source = strings.ToUpper(p.ident())
	if p.at("(") {
		s.SourceProperties = bracketed(p, p.property)
	}
	return s
}

func (p *parser) alterRoutineLoad() *AlterRoutineLoad {
	s := &AlterRoutineLoad{Job: p.name(), LoadClauses: p.loadClauses(), Properties: p.properties()}
	if p.accept("FROM") {
		s.Source = strings.ToUpper(p.ident())
		s.SourceProperties = bracketed(p, p.property)
	}
	return s
}

func (p *parser) loadClauses() LoadClauses {
	var c LoadClauses
	if !p.loadClause(&c) {
		return c
	}
	for p.accept(",") {
		if !p.loadClause(&c) {
			p.unexpected("COLUMNS", "ROWS", "WHERE", "PARTITION")
		}
	}
	return c
}

func (p *parser) loadClause(c *LoadClauses) bool {
	switch {
	case p.at("COLUMNS", "TERMINATED"):
		c.ColumnSeparator = p.stringAfter("COLUMNS", "TERMINATED", "BY")
	case p.at("ROWS"):
		p.expect("ROWS", "TERMINATED", "BY")
		c.RowDelimiter = new(p.str())
	case p.accept("COLUMNS"):
		c.Columns = bracketed(p, p.importColumn)
	case p.accept("WHERE"):
		c.Where = p.expr()
	case p.at("TEMPORARY"), p.at("PARTITION"), p.at("PARTITIONS"):
		c.TemporaryPartitions = p.accept("TEMPORARY")
		p.expectAny("PARTITION", "PARTITIONS")
		if p.at("(") {
			c.Partitions = bracketed(p, p.identOrString)
		} else {
			c.Partitions = []string{p.identOrString()}
		}
	default:
		return false
	}
	return true
}

func (p *parser) importColumn() ImportColumn {
	return ImportColumn{Name: p.ident(), Expr: p.exprAfter("=")}
}
