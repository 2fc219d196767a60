package sqlparse

import "github.com/srdlq/srdlq/test/simcluster/schema"

func (p *parser) create() Statement {
	if p.accept("OR", "REPLACE") {
		p.expect("VIEW")
		return p.view(&CreateView{OrReplace: true})
	}
	switch p.expectAny("DATABASE", "SCHEMA", "TABLE", "VIEW", "USER", "ROUTINE") {
	case "TABLE":
		return p.createTable()
	case "VIEW":
		return p.view(&CreateView{})
	case "USER":
		return p.createUser(false)
	case "ROUTINE":
		p.expect("LOAD")
		return p.createRoutineLoad()
	default:
		return &CreateDatabase{IfNotExists: p.accept("IF", "NOT", "EXISTS"), Name: p.dbName(), Properties: p.properties()}
	}
}

func (p *parser) alter() Statement {
	switch p.expectAny("TABLE", "VIEW", "USER", "ROUTINE") {
	case "TABLE":
		s := &AlterTable{Table: p.name()}
		for _, clauses := range list(p, p.alterClauses) {
			s.Clauses = append(s.Clauses, clauses...)
		}
		return s
	case "VIEW":
		return p.view(&CreateView{Alter: true})
	case "USER":
		return p.createUser(true)
	default:
		p.expect("LOAD", "FOR")
		return p.alterRoutineLoad()
	}
}

func (p *parser) drop() Statement {
	what := p.expectAny("DATABASE", "SCHEMA", "TABLE", "VIEW", "USER")
	ifExists := p.accept("IF", "EXISTS")
	switch what {
	case "TABLE":
		return &DropTable{IfExists: ifExists, Table: p.name(), Force: p.accept("FORCE")}
	case "VIEW":
		return &DropTable{IfExists: ifExists, Table: p.name(), View: true}
	case "USER":
		return &DropUser{IfExists: ifExists, User: p.user()}
	default:
		s := &DropDatabase{IfExists: ifExists, Name: p.dbName()}
		p.accept("FORCE")
		return s
	}
}

func (p *parser) view(s *CreateView) *CreateView {
	s.IfNotExists = !s.Alter && p.accept("IF", "NOT", "EXISTS")
	s.View = p.name()
	if p.at("(") {
		s.Columns = bracketed(p, func() string {
			name := p.ident()
			p.comment()
			return name
		})
	}
	if !s.Alter {
		s.Comment = p.comment()
	}
	p.expect("AS")
	start := p.tok.start
	s.Query = p.query()
	s.QueryText = p.src[start:p.prevEnd]
	return s
}

func (p *parser) createTable() *CreateTable {
	s := &CreateTable{IfNotExists: p.accept("IF", "NOT", "EXISTS"), Table: p.name()}
	if p.at("LIKE") || p.at("AS") {
		p.unsupported("CREATE TABLE " + p.tok.key)
	}
	s.Columns = bracketed(p, p.columnDef)
	if p.accept("ENGINE") {
		p.expect("=")
		s.Engine = p.ident()
	}
	if kind := p.acceptAny("DUPLICATE", "PRIMARY", "UNIQUE", "AGGREGATE"); kind != "" {
		p.expect("KEY")
		s.KeyKind, s.Keys = KeyKind(kind), bracketed(p, p.ident)
	}
	s.Comment = p.comment()
	if p.accept("PARTITION", "BY") {
		s.Partitioning = p.partitioning()
	}
	s.Distribution = p.distribution()
	if p.accept("ORDER", "BY") {
		s.OrderBy = bracketed(p, p.ident)
	}
	s.Properties = p.properties()
	return s
}

func (p *parser) distribution() *Distribution {
	if !p.accept("DISTRIBUTED", "BY") {
		return nil
	}
	d := &Distribution{}
	if p.expectAny("HASH", "RANDOM") == "HASH" {
		d.Columns = bracketed(p, p.ident)
	}
	if p.accept("BUCKETS") {
		d.Buckets = p.integer()
	}
	return d
}

func (p *parser) columnDef() ColumnDef {
	if p.at("INDEX") && p.peek().kind == tokWord {
		p.unsupported("indexes")
	}
	c := ColumnDef{Name: p.ident(), Type: p.dataType(), Key: p.accept("KEY")}
	c.Aggregate = p.acceptAny("SUM", "MAX", "MIN", "REPLACE", "REPLACE_IF_NOT_NULL")
	c.Null = p.accept("NULL")
	c.NotNull = !c.Null && p.accept("NOT", "NULL")
	switch {
	case p.accept("DEFAULT"):
		c.Default = p.columnDefault()
	case p.accept("AUTO_INCREMENT"):
		c.AutoIncrement = true
	case p.accept("AS"):
		c.Generated = p.expr()
	}
	c.Comment = p.comment()
	return c
}

// columnDefault reads a default, which is quoted even when it is a number.
func (p *parser) columnDefault() Expr {
	if p.tok.kind == tokString {
		return p.literal()
	}
	switch p.expectAny("NULL", "CURRENT_TIMESTAMP", "(") {
	case "NULL":
		return &Literal{Kind: NullLiteral}
	case "CURRENT_TIMESTAMP":
		return &Call{Name: "current_timestamp"}
	default:
		call := p.call(p.ident())
		if len(call.Args) > 0 {
			p.unexpected()
		}
		p.expect(")")
		return call
	}
}

// stringLength is the length of STRING.
const stringLength = 65533

// dataType reads a type. The length of CHAR or VARCHAR is -1 when none is given.
func (p *parser) dataType() schema.Type {
	defer p.nest()()
	word := p.tok.key
	for kind := schema.Boolean; kind <= schema.Array; kind++ {
		if kind != schema.Decimal && p.accept(kind.String()) {
			return p.typeParameters(kind)
		}
	}
	switch {
	case p.accept("INTEGER"):
		return p.typeParameters(schema.Int)
	case p.acceptAny("SIGNED", "UNSIGNED") != "":
		p.acceptAny("INT", "INTEGER")
		return schema.Type{Kind: schema.BigInt}
	case p.acceptAny("STRING", "TEXT") != "":
		return schema.Type{Kind: schema.Varchar, Length: stringLength}
	case p.acceptAny("DECIMAL", "DECIMAL32", "DECIMAL64", "DECIMAL128", "NUMERIC", "NUMBER") != "":
		return p.typeParameters(schema.Decimal)
	case p.acceptAny("TIME", "BITMAP", "HLL", "PERCENTILE", "VARBINARY", "BINARY", "MAP", "STRUCT", "DECIMALV2") != "":
		p.unsupported("the type " + word)
	}
	p.unexpected()
	return schema.Type{}
}

func (p *parser) typeParameters(kind schema.Kind) schema.Type {
	t := schema.Type{Kind: kind}
	switch {
	case kind == schema.Array:
		p.expect("<")
		t.Elem = new(p.dataType())
		p.expect(">")
	case kind == schema.Decimal:
		t.Precision = 10
		if p.accept("(") {
			if t.Precision = p.integer(); p.accept(",") {
				t.Scale = p.integer()
			}
			p.expect(")")
		}
	case kind.IsString():
		t.Length = p.lengthOr(-1)
	case kind.IsInteger():
		p.lengthOr(0) // a display width, which means nothing
	}
	return t
}

func (p *parser) lengthOr(unset int) int {
	if !p.accept("(") {
		return unset
	}
	n := p.integer()
	p.expect(")")
	return n
}

func (p *parser) partitioning() *Partitioning {
	part := &Partitioning{Kind: ExpressionPartitions}
	if kind := p.acceptAny("RANGE", "LIST"); kind != "" {
		part.Kind = PartitionKind(kind)
	}
	if p.at("(") {
		part.Columns = bracketed(p, p.ident)
	} else if name := p.ident(); p.at("(") || p.version < schema.V35 {
		part.Func = p.call(name)
	} else {
		part.Columns = []string{name}
	}
	if part.Kind != RangePartitions && !p.at("(") {
		return part
	}
	if part.Kind == ExpressionPartitions && part.Func == nil {
		part.Kind = ListPartitions
	}
	if !p.accept("(", ")") {
		part.Partitions = bracketed(p, p.partitionDef)
	}
	return part
}

func (p *parser) partitionDef() PartitionDef {
	if p.expectAny("PARTITION", "START") == "START" {
		return p.partitionBatch()
	}
	d := PartitionDef{IfNotExists: p.accept("IF", "NOT", "EXISTS"), Name: p.ident()}
	p.expect("VALUES")
	switch p.expectAny("LESS", "[", "IN") {
	case "LESS":
		if p.expect("THAN"); p.accept("MAXVALUE") {
			d.Upper = []Bound{{Max: true}}
		} else {
			d.Upper = bracketed(p, p.bound)
		}
	case "[":
		d.Lower = bracketed(p, p.bound)
		p.expect(",")
		d.Upper = bracketed(p, p.bound)
		p.expect(")")
	default:
		d.In = bracketed(p, func() []string {
			if p.at("(") {
				return bracketed(p, p.str)
			}
			return []string{p.str()}
		})
	}
	return d
}

func (p *parser) partitionBatch() PartitionDef {
	d := PartitionDef{Lower: bracketed(p, p.bound)}
	p.expect("END")
	d.Upper = bracketed(p, p.bound)
	p.expect("EVERY", "(")
	interval := p.accept("INTERVAL")
	if d.Every = p.integer(); d.Every == 0 {
		p.fail("The interval of a batch of partitions must be positive")
	}
	if interval {
		d.EveryUnit = p.unit()
	}
	p.expect(")")
	return d
}

func (p *parser) bound() Bound {
	if p.accept("MAXVALUE") {
		return Bound{Max: true}
	}
	return Bound{Text: p.str()}
}

// alterClauses reads one clause, which ADD COLUMN (a, b) turns into several.
func (p *parser) alterClauses() []AlterClause {
	var c AlterClause
	switch {
	case p.at("ADD", "COLUMN", "("):
		p.expect("ADD", "COLUMN")
		return bracketed(p, func() AlterClause { return AlterClause{Action: AddColumn, Column: p.columnDef()} })
	case p.accept("ADD", "COLUMN"):
		c = p.placedColumn(AddColumn)
	case p.accept("MODIFY", "COLUMN"):
		c = p.placedColumn(ModifyColumn)
	case p.accept("DROP", "COLUMN"):
		c = AlterClause{Action: DropColumn, Name: p.ident()}
	case p.accept("DROP", "PARTITION"):
		c = AlterClause{Action: DropPartition, IfExists: p.accept("IF", "EXISTS"), Name: p.ident()}
		p.accept("FORCE")
	case p.accept("ADD"):
		p.accept("PARTITIONS")
		c = AlterClause{Action: AddPartition, Partition: p.partitionDef()}
		p.distribution()
	case p.accept("SET"):
		c = AlterClause{Action: SetProperties, Properties: bracketed(p, p.property)}
	case p.accept("RENAME"):
		c = AlterClause{Action: RenameTable, Name: p.ident()}
	default:
		p.unexpected()
	}
	return []AlterClause{c}
}

func (p *parser) placedColumn(action AlterAction) AlterClause {
	c := AlterClause{Action: action, Column: p.columnDef(), First: p.accept("FIRST")}
	if !c.First && p.accept("AFTER") {
		c.After = p.ident()
	}
	return c
}
