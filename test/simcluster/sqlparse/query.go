package sqlparse

func (p *parser) query() *Query { return p.queryAfter(p.with()) }

func (p *parser) with() []CTE {
	if !p.accept("WITH") {
		return nil
	}
	return list(p, func() CTE {
		cte := CTE{Name: p.ident()}
		if p.at("(") {
			cte.Columns = bracketed(p, p.ident)
		}
		p.expect("AS")
		cte.Query = p.subquery()
		return cte
	})
}

func (p *parser) queryAfter(with []CTE) *Query {
	q := &Query{With: with, Body: p.intersection()}
	for {
		op := p.acceptAny("UNION", "EXCEPT", "MINUS")
		if op == "" {
			break
		}
		if op == "MINUS" {
			op = "EXCEPT"
		}
		if p.acceptAny("ALL", "DISTINCT") == "ALL" {
			op += " ALL"
		}
		q.Body = &Union{Op: op, Left: q.Body, Right: p.intersection()}
	}
	q.OrderBy, q.Limit = p.orderBy(), p.limit()
	return q
}

func (p *parser) intersection() QueryBody {
	body := p.queryPrimary()
	for p.accept("INTERSECT") {
		p.accept("DISTINCT")
		body = &Union{Op: "INTERSECT", Left: body, Right: p.queryPrimary()}
	}
	return body
}

func (p *parser) queryPrimary() QueryBody {
	if p.at("(") {
		return p.subquery()
	}
	p.expect("SELECT")
	s := &Select{Hints: p.hints(), Distinct: p.acceptAny("DISTINCT", "ALL") == "DISTINCT"}
	s.Items = list(p, p.selectItem)
	if p.accept("FROM") && !p.accept("DUAL") {
		s.From = p.relations()
	}
	s.Where = p.exprAfter("WHERE")
	if p.accept("GROUP", "BY") {
		s.GroupBy = p.exprs()
	}
	s.Having = p.exprAfter("HAVING")
	return s
}

func (p *parser) subquery() *Query {
	defer p.nest()()
	p.expect("(")
	q := p.query()
	p.expect(")")
	return q
}

func (p *parser) atSubquery() bool { return p.at("(", "SELECT") || p.at("(", "WITH") }

func (p *parser) selectItem() SelectItem {
	if p.accept("*") {
		return SelectItem{}
	}
	if qualifier := p.starQualifier(); qualifier != nil {
		return SelectItem{StarOf: qualifier}
	}
	item := SelectItem{Expr: p.expr()}
	if p.accept("AS") || p.tok.kind == tokString || p.atAlias() {
		item.Alias = p.identOrString()
	}
	return item
}

func (p *parser) atAlias() bool { return p.atIdent() && !p.at("MINUS") }

// starQualifier reads t.* if that comes next.
func (p *parser) starQualifier() (qualifier []string) {
	saved := *p
	for p.atIdent() && p.peek().key == "." {
		qualifier = append(qualifier, p.ident())
		if p.accept(".", "*") {
			return qualifier
		}
		p.advance()
	}
	*p = saved
	return nil
}

func (p *parser) orderBy() []OrderItem {
	if !p.accept("ORDER", "BY") {
		return nil
	}
	return list(p, func() OrderItem {
		item := OrderItem{Expr: p.expr(), Desc: p.acceptAny("ASC", "DESC") == "DESC"}
		item.NullsFirst = !item.Desc
		if p.accept("NULLS") {
			item.NullsFirst = p.expectAny("FIRST", "LAST") == "FIRST"
		}
		return item
	})
}

func (p *parser) limit() *Limit {
	if !p.accept("LIMIT") {
		return nil
	}
	l := &Limit{Count: int64(p.integer())}
	if p.accept("OFFSET") {
		l.Offset = int64(p.integer())
	} else if p.accept(",") {
		l.Offset, l.Count = l.Count, int64(p.integer())
	}
	return l
}

func (p *parser) relations() Relation {
	r := p.joins()
	for p.accept(",") {
		r = &Join{Kind: "CROSS", Left: r, Right: p.joins()}
	}
	return r
}

func (p *parser) joins() Relation {
	r := p.relationPrimary()
	for kind := p.joinKind(); kind != ""; kind = p.joinKind() {
		if p.accept("[") { // a hint such as [BROADCAST]
			list(p, p.ident)
			p.expect("]")
		}
		join := &Join{Kind: kind, Left: r, Right: p.relationPrimary()}
		switch {
		case p.accept("ON"):
			join.On = p.expr()
		case p.accept("USING"):
			join.Using = bracketed(p, p.ident)
		case kind != "INNER" && kind != "CROSS":
			p.unexpected("ON", "USING")
		}
		r = join
	}
	return r
}

func (p *parser) joinKind() string {
	if p.accept("JOIN") {
		return "INNER"
	}
	kind := p.acceptAny("INNER", "CROSS", "LEFT", "RIGHT", "FULL")
	switch {
	case kind == "":
		return ""
	case (kind == "LEFT" || kind == "RIGHT") && (p.at("SEMI") || p.at("ANTI")):
		kind += " " + p.advance().key
	case kind != "INNER" && kind != "CROSS":
		p.accept("OUTER")
	}
	p.expect("JOIN")
	return kind
}

func (p *parser) relationPrimary() Relation {
	defer p.nest()()
	switch {
	case p.at("(", "VALUES"):
		return p.derived(p.valuesQuery())
	case p.atSubquery(), p.at("(", "(", "SELECT"):
		return p.derived(p.subquery())
	case p.accept("("):
		r := p.relations()
		p.expect(")")
		return r
	default:
		return &TableRef{Name: p.name(), Alias: p.tableAlias()}
	}
}

func (p *parser) derived(q *Query) *Derived {
	d := &Derived{Query: q, Alias: p.tableAlias()}
	if d.Alias != "" && p.at("(") {
		d.Columns = bracketed(p, p.ident)
	}
	return d
}

// valuesQuery reads (VALUES (a), (b)) as the union that it stands for.
func (p *parser) valuesQuery() *Query {
	p.expect("(", "VALUES")
	var body QueryBody
	for _, row := range list(p, func() []Expr { return bracketed(p, p.expr) }) {
		s := &Select{}
		for _, e := range row {
			s.Items = append(s.Items, SelectItem{Expr: e})
		}
		if body == nil {
			body = s
		} else {
			body = &Union{Op: "UNION ALL", Left: body, Right: s}
		}
	}
	p.expect(")")
	return &Query{Body: body}
}

func (p *parser) tableAlias() string {
	if p.accept("AS") || p.atAlias() {
		return p.ident()
	}
	return ""
}
