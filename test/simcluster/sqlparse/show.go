package sqlparse

func (p *parser) show() Statement {
	if all := p.accept("ALL"); all || p.at("ROUTINE") || p.at("STREAM") {
		return p.showLoads(all)
	}
	if p.accept("CREATE") {
		return p.showCreate()
	}
	if scope := p.acceptAny("GLOBAL", "SESSION", "LOCAL"); scope != "" || p.at("VARIABLES") {
		p.expect("VARIABLES")
		return &ShowVariables{Global: scope == "GLOBAL", Filter: p.likeOrWhere()}
	}
	if full := p.accept("FULL"); full || p.at("TABLES") || p.at("COLUMNS") || p.at("FIELDS") {
		return p.showSchema(full)
	}
	switch what := p.expectAny("DATABASES", "SCHEMAS", "GRANTS", "PARTITIONS", "ALTER", "WARNINGS", "ERRORS", "LOAD",
		"PROC", "TRANSACTION", "BACKENDS", "FRONTENDS", "COMPUTE"); what {
	case "DATABASES", "SCHEMAS":
		return &ShowDatabases{Filter: p.likeOrWhere()}
	case "GRANTS":
		if !p.accept("FOR") {
			return &ShowGrants{}
		}
		p.accept("USER")
		return &ShowGrants{User: new(p.user())}
	case "PARTITIONS":
		p.expect("FROM")
		return &ShowPartitions{Table: p.name(), Filter: p.whereOrderLimit()}
	case "ALTER":
		p.expect("TABLE", "COLUMN")
		return &ShowAlterColumn{DB: p.dbAfter("FROM", "IN"), Filter: p.whereOrderLimit()}
	case "WARNINGS", "ERRORS":
		return &ShowWarnings{}
	case "LOAD":
		return &ShowLoad{All: p.accept("ALL"), DB: p.dbAfter("FROM"), Filter: p.whereOrderLimit()}
	case "PROC":
		return &ShowProc{Path: p.str()}
	case "TRANSACTION":
		return &ShowTransaction{DB: p.dbAfter("FROM", "IN"), Filter: Filter{Where: p.exprAfter("WHERE")}}
	case "COMPUTE":
		p.expect("NODES")
		return &ShowNodes{Kind: "COMPUTE NODES"}
	default:
		return &ShowNodes{Kind: what}
	}
}

func (p *parser) showLoads(all bool) Statement {
	routine := p.expectAny("ROUTINE", "STREAM") == "ROUTINE"
	p.expect("LOAD")
	if routine && !all && p.accept("TASK") {
		db := p.dbAfter("FROM")
		p.expect("WHERE")
		return &ShowRoutineLoadTask{DB: db, Filter: Filter{Where: p.expr()}}
	}
	var name Name
	if p.accept("FOR") {
		name = p.name()
	}
	if db := p.dbAfter("FROM"); name.DB == "" {
		name.DB = db
	}
	if routine {
		return &ShowRoutineLoad{All: all, Job: name, Filter: p.whereOrderLimit()}
	}
	return &ShowStreamLoad{All: all, Label: name, Filter: p.whereOrderLimit()}
}

func (p *parser) showCreate() Statement {
	what := p.expectAny("TABLE", "VIEW", "ROUTINE")
	if what == "ROUTINE" {
		p.expect("LOAD")
		return &ShowCreateRoutineLoad{Job: p.name()}
	}
	return &ShowCreateTable{View: what == "VIEW", Table: p.name()}
}

func (p *parser) showSchema(full bool) Statement {
	if p.expectAny("TABLES", "COLUMNS", "FIELDS") == "TABLES" {
		return &ShowTables{Full: full, DB: p.dbAfter("FROM", "IN"), Filter: p.likeOrWhere()}
	}
	p.expectAny("FROM", "IN")
	table := p.name()
	if db := p.dbAfter("FROM", "IN"); db != "" {
		table.DB = db
	}
	return &ShowColumns{Full: full, Table: table, Filter: p.likeOrWhere()}
}

func (p *parser) admin() Statement {
	verb := p.expectAny("SET", "SHOW")
	p.expect("FRONTEND", "CONFIG")
	if verb == "SHOW" {
		return &AdminShowConfig{Filter: Filter{Like: p.stringAfter("LIKE")}}
	}
	p.expect("(")
	s := &AdminSetConfig{Property: p.property()}
	p.expect(")")
	return s
}

func (p *parser) dbAfter(keywords ...string) string {
	if p.acceptAny(keywords...) == "" {
		return ""
	}
	return p.dbName()
}

func (p *parser) stringAfter(keywords ...string) *string {
	if !p.accept(keywords...) {
		return nil
	}
	return new(p.str())
}

func (p *parser) likeOrWhere() Filter {
	if like := p.stringAfter("LIKE"); like != nil {
		return Filter{Like: like}
	}
	return Filter{Where: p.exprAfter("WHERE")}
}

func (p *parser) whereOrderLimit() Filter {
	return Filter{Where: p.exprAfter("WHERE"), OrderBy: p.orderBy(), Limit: p.limit()}
}
