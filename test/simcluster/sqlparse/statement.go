package sqlparse

import (
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func (p *parser) statement() Statement {
	if p.at("WITH") || p.at("SELECT") || p.at("(") {
		return p.queryOrChange()
	}
	switch verb := p.expectAny("SELECT", "INSERT", "UPDATE", "DELETE", "TRUNCATE", "CREATE", "ALTER", "DROP", "SHOW",
		"DESC", "DESCRIBE", "USE", "SET", "BEGIN", "START", "COMMIT", "ROLLBACK", "GRANT", "REVOKE",
		"PAUSE", "RESUME", "STOP", "ADMIN", "SYNC"); verb {
	case "INSERT":
		return p.insert()
	case "UPDATE":
		return p.update(nil)
	case "DELETE":
		return p.delete(nil)
	case "TRUNCATE":
		p.expect("TABLE")
		return &Truncate{Table: p.name()}
	case "CREATE":
		return p.create()
	case "ALTER":
		return p.alter()
	case "DROP":
		return p.drop()
	case "SHOW":
		return p.show()
	case "DESC", "DESCRIBE":
		return &ShowColumns{Table: p.name(), Describe: true}
	case "USE":
		return &Use{DB: p.dbName()}
	case "SET":
		return &Set{Items: list(p, p.setItem)}
	case "START":
		p.expect("TRANSACTION")
		return &Transaction{Verb: "BEGIN"}
	case "BEGIN", "COMMIT", "ROLLBACK":
		p.accept("WORK")
		return &Transaction{Verb: verb}
	case "GRANT", "REVOKE":
		return p.grant(verb == "REVOKE")
	case "SYNC":
		return &Sync{}
	case "ADMIN":
		return p.admin()
	default:
		p.expect("ROUTINE", "LOAD", "FOR")
		return &ControlRoutineLoad{Verb: verb, Job: p.name()}
	}
}

func (p *parser) queryOrChange() Statement {
	with := p.with()
	switch {
	case p.accept("UPDATE"):
		return p.update(with)
	case p.accept("DELETE"):
		return p.delete(with)
	}
	return p.queryAfter(with)
}

func (p *parser) insert() *Insert {
	s := &Insert{Hints: p.hints()}
	if p.expectAny("INTO", "OVERWRITE") == "OVERWRITE" {
		p.unsupported("INSERT OVERWRITE")
	}
	s.Table = p.name()
	s.Label = p.label()
	if p.at("(") && !p.atSubquery() {
		s.Columns = bracketed(p, p.ident)
	}
	if p.version > schema.V31 && s.Label == "" {
		s.Label = p.label()
	}
	if p.version >= schema.V35 {
		s.Properties = p.properties()
	}
	if !p.accept("VALUES") {
		s.Query = p.query()
		return s
	}
	s.Rows = list(p, func() []Expr { return bracketed(p, p.exprOrDefault) })
	if len(s.Rows) > childrenLimit {
		p.fail("The inserted rows are %d exceeded the maximum limit %d, please consider modify 'expr_children_limit' in FE conf",
			len(s.Rows), childrenLimit)
	}
	return s
}

func (p *parser) label() string {
	if !p.accept("WITH", "LABEL") {
		return ""
	}
	return p.ident()
}

func (p *parser) exprOrDefault() Expr {
	if p.accept("DEFAULT") {
		return nil
	}
	return p.expr()
}

func (p *parser) update(with []CTE) *Update {
	s := &Update{With: with, Hints: p.hints(), Table: p.name()}
	p.expect("SET")
	s.Set = list(p, func() Assignment {
		column := p.ident()
		p.expect("=")
		return Assignment{Column: column, Value: p.exprOrDefault()}
	})
	if p.accept("FROM") {
		s.From = p.relations()
	}
	s.Where = p.exprAfter("WHERE")
	return s
}

func (p *parser) delete(with []CTE) *Delete {
	s := &Delete{With: with, Hints: p.hints()}
	p.expect("FROM")
	s.Table = p.name()
	if p.accept("USING") {
		s.Using = p.relations()
	}
	s.Where = p.exprAfter("WHERE")
	return s
}

func (p *parser) setItem() SetItem {
	if p.accept("NAMES") {
		item := SetItem{Name: "names"}
		if !p.accept("DEFAULT") {
			item.Value = &Literal{Kind: StringLiteral, Text: p.identOrString()}
		}
		if p.accept("COLLATE") {
			p.identOrString()
		}
		return item
	}
	var item SetItem
	if p.at("@") {
		v := p.variable()
		item = SetItem{Name: v.Name, Global: v.Global}
	} else {
		item.Global = p.acceptAny("GLOBAL", "SESSION", "LOCAL") == "GLOBAL"
		item.Name = strings.ToLower(p.ident())
	}
	p.expect("=")
	if word := p.acceptAny("ON", "ALL"); word != "" {
		item.Value = &Literal{Kind: StringLiteral, Text: word}
		return item
	}
	item.Value = p.exprOrDefault()
	if word, ok := item.Value.(*ColumnRef); ok {
		item.Value = &Literal{Kind: StringLiteral, Text: word.Name}
	}
	return item
}

func (p *parser) user() User {
	u := User{Name: p.identOrString(), Host: "%"}
	if p.accept("@") {
		u.Host = p.identOrString()
	}
	return u
}

func (p *parser) createUser(alter bool) *CreateUser {
	s := &CreateUser{Alter: alter, IfNotExists: !alter && p.accept("IF", "NOT", "EXISTS"), User: p.user()}
	if !p.accept("IDENTIFIED") {
		return s
	}
	if p.accept("WITH") {
		s.Plugin = strings.ToLower(p.identOrString())
		if p.accept("AS") {
			s.AuthString = p.str()
		} else if p.accept("BY") {
			s.Password = p.str()
		}
		return s
	}
	p.expect("BY")
	s.Password = p.str()
	return s
}

func (p *parser) grant(revoke bool) *Grant {
	s := &Grant{Revoke: revoke}
	if p.atPrivilege() {
		s.Privileges = list(p, p.privilege)
		p.expect("ON")
		s.ObjectType, s.Objects = p.grantObjects()
	} else {
		s.Roles = list(p, p.identOrString)
	}
	if revoke {
		p.expect("FROM")
	} else {
		p.expect("TO")
	}
	if p.accept("ROLE") {
		s.ToRole = p.identOrString()
	} else {
		p.accept("USER")
		s.User = p.user()
	}
	p.accept("WITH", "GRANT", "OPTION")
	return s
}

func (p *parser) atPrivilege() bool {
	switch p.tok.key {
	case "ALL", "ALTER", "APPLY", "BLACKLIST", "CREATE", "DELETE", "DROP", "EXPORT", "FILE", "IMPERSONATE", "INSERT",
		"GRANT", "NODE", "OPERATE", "PLUGIN", "REPOSITORY", "REFRESH", "SELECT", "UPDATE", "USAGE":
		return true
	}
	return false
}

func (p *parser) privilege() string {
	if !p.atPrivilege() {
		p.unexpected()
	}
	switch word := p.advance().key; {
	case word == "ALL":
		p.accept("PRIVILEGES")
		return word
	case word != "CREATE":
		return word
	case p.accept("MATERIALIZED", "VIEW"):
		return "CREATE MATERIALIZED VIEW"
	default:
		return "CREATE " + p.expectAny("DATABASE", "TABLE", "VIEW", "FUNCTION", "RESOURCE")
	}
}

func (p *parser) grantObjects() (objectType string, objects []Name) {
	if p.accept("SYSTEM") {
		return "SYSTEM", []Name{{}}
	}
	if p.accept("ALL") {
		objectType = strings.TrimSuffix(p.expectAny("TABLES", "VIEWS", "DATABASES", "CATALOGS"), "S")
		all := Name{Name: "*"}
		if p.accept("IN", "ALL", "DATABASES") {
			all.DB = "*"
		} else if p.accept("IN", "DATABASE") {
			all.DB = p.identOrString()
		}
		return objectType, []Name{all}
	}
	if objectType = p.acceptAny("TABLE", "VIEW", "DATABASE", "CATALOG"); objectType == "" {
		objectType = "TABLE"
	}
	part := func() string {
		if p.accept("*") {
			return "*"
		}
		return p.identOrString()
	}
	return objectType, list(p, func() Name {
		n := Name{Name: part()}
		if p.accept(".") {
			n = Name{DB: n.Name, Name: part()}
		}
		return n
	})
}
