package simcluster

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/server"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

const (
	utf8Collation   = 33
	binaryCollation = 63
)

// client is one MySQL connection. It is the library's handler of both the login and the commands.
type client struct {
	server.DefaultAuthenticationProvider
	cluster   *Cluster
	fe        *frontend
	conn      net.Conn
	firstDB   string // named in the handshake
	known     bool   // the user exists
	session   *warehouse.Session
	loseReply bool
}

// clientKey finds the client in the context of its statement.
type clientKey struct{}

func (c *Cluster) serveMySQL(fe *frontend) {
	for {
		conn, err := fe.sql.Accept()
		if err != nil {
			return
		}
		c.workers.Go((&client{cluster: c, fe: fe, conn: conn}).serve)
	}
}

func (cl *client) serve() {
	defer cl.conn.Close()
	version := cmp.Or(when(cl.cluster.since(schema.V35), "8.0.33"), "5.1.0")
	conn, err := server.NewServerWithAuth(version, utf8Collation, mysql.AUTH_NATIVE_PASSWORD, nil, cl.cluster.opts.TLS, cl).
		NewCustomizedConn(cl.conn, cl, cl)
	for err == nil && !conn.Closed() {
		err = conn.HandleCommand()
	}
}

// GetCredential finds every user, since StarRocks refuses an unknown one as it does a wrong password.
func (cl *client) GetCredential(user string) (server.Credential, bool, error) {
	var account warehouse.Account
	account, cl.known = cl.cluster.wh.Account(user)
	plugin := cmp.Or(when(account.LDAP, mysql.AUTH_CLEAR_PASSWORD), mysql.AUTH_NATIVE_PASSWORD)
	return server.Credential{Passwords: []string{account.Password}, AuthPluginName: plugin}, true, nil
}

func (cl *client) Authenticate(conn *server.Conn, plugin string, proof []byte) (err error) {
	account, _ := cl.cluster.wh.Account(conn.GetUser())
	switch {
	case plugin == mysql.AUTH_CLEAR_PASSWORD:
		err = cl.cluster.wh.Authenticate(conn.GetUser(), strings.TrimSuffix(string(proof), "\x00"))
	case account.Password == "" && len(proof) > 1: // go-mysql panics on comparing a proof with no password
		err = server.ErrAccessDenied
	default:
		err = cl.DefaultAuthenticationProvider.Authenticate(conn, plugin, proof)
	}
	if err != nil || !cl.known {
		return mysql.NewError(mysql.ER_ACCESS_DENIED_ERROR,
			"Access denied for user '"+conn.GetUser()+"' (using password: "+cmp.Or(when(len(proof) > 1, "YES"), "NO")+")")
	}
	return nil
}

func (cl *client) OnAuthSuccess(conn *server.Conn) error {
	conn.SetStatus(mysql.SERVER_STATUS_AUTOCOMMIT)
	cl.session = cl.cluster.wh.Session(conn.GetUser())
	if cl.firstDB == "" {
		return nil
	}
	return cl.UseDB(cl.firstDB)
}

func (cl *client) OnAuthFailure(*server.Conn, error) {}

// UseDB is first called during the handshake, before the user has been authenticated.
func (cl *client) UseDB(db string) error {
	if db = strings.Clone(db); cl.session == nil {
		cl.firstDB = db
		return nil
	}
	return wireError(cl.session.Use(db))
}

func (cl *client) HandleQuery(received string) (*mysql.Result, error) {
	c, sql := cl.cluster, string([]rune(received)) // as in Java, invalid UTF-8 becomes U+FFFD
	if err := c.logStatement(sql); err != nil {
		return nil, wireError(refuse("the simulator cannot write its SQL log: %s", err))
	}
	event := Event{Node: "fe" + itoa(cl.fe.index), User: cl.session.User(), SQL: sql}
	if c.notify(event); !cl.fe.sql.pass() {
		return nil, net.ErrClosed
	}
	result, err := c.execute(context.WithValue(c.ctx, clientKey{}, cl), cl.session, sql)
	event.Done = true
	if c.notify(event); cl.loseReply {
		cl.conn.Close()
	}
	if err != nil {
		return nil, wireError(err)
	}
	return wireResult(result), nil
}

// HandleStmtPrepare also refuses the queries that 3.3 and later would prepare: Go's driver cannot read their results.
func (cl *client) HandleStmtPrepare(string) (params, columns int, prepared any, err error) {
	if !cl.cluster.since(schema.V33) {
		return 0, 0, nil, unsupported("COM_STMT_PREPARE")
	}
	return 0, 0, nil, mysql.NewError(mysql.ER_UNSUPPORTED_PS, "This command is not supported in the prepared statement protocol yet")
}

func (cl *client) HandleStmtExecute(any, string, []any) (*mysql.Result, error) {
	return nil, unsupported("COM_STMT_EXECUTE")
}

func (cl *client) HandleStmtClose(any) error { return nil }

// HandleFieldList serves a terminal client's completion of names, which can do without.
func (cl *client) HandleFieldList(string, string) ([]*mysql.Field, error) { return nil, nil }

func (cl *client) HandleOtherCommand(command byte, _ []byte) error { return unsupported(itoa(command)) }

func unsupported(command string) error {
	return mysql.NewError(mysql.ER_UNKNOWN_COM_ERROR, "Unsupported command("+command+")")
}

func wireError(err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*warehouse.Error](err); ok {
		return &mysql.MyError{Code: e.Code, State: cmp.Or(e.State, "HY000"), Message: e.Message}
	}
	return wireError(refuse("%s", err))
}

// wireResult encodes the rows itself, since the library's builder turns an empty string into NULL.
func wireResult(r *warehouse.Result) *mysql.Result {
	if r.Columns == nil {
		return &mysql.Result{AffectedRows: uint64(r.Affected), Warnings: uint16(min(r.Warnings, 65535)), StatusMessage: r.Info}
	}
	return mysql.NewResult(&mysql.Resultset{
		Fields: mapSlice(r.Columns, wireField),
		RowDatas: mapSlice(r.Rows, func(row []schema.Value) (data mysql.RowData) {
			for _, v := range row {
				if v.Valid {
					data = append(mysql.AppendLengthEncodedInteger(data, uint64(len(v.Text))), v.Text...)
				} else {
					data = append(data, 0xfb)
				}
			}
			return data
		}),
	})
}

var wireTypes = map[schema.Kind]byte{
	schema.Boolean: mysql.MYSQL_TYPE_TINY, schema.TinyInt: mysql.MYSQL_TYPE_TINY, schema.SmallInt: mysql.MYSQL_TYPE_SHORT,
	schema.Int: mysql.MYSQL_TYPE_LONG, schema.BigInt: mysql.MYSQL_TYPE_LONGLONG, schema.Float: mysql.MYSQL_TYPE_FLOAT,
	schema.Double: mysql.MYSQL_TYPE_DOUBLE, schema.Decimal: mysql.MYSQL_TYPE_NEWDECIMAL, schema.Date: mysql.MYSQL_TYPE_DATE,
	schema.DateTime: mysql.MYSQL_TYPE_DATETIME,
}

func wireField(c schema.Column) *mysql.Field {
	f := &mysql.Field{Name: []byte(c.Name), Type: mysql.MYSQL_TYPE_STRING, Charset: utf8Collation, ColumnLength: 255}
	if t, ok := wireTypes[c.Type.Kind]; ok {
		f.Type, f.Charset, f.Decimal = t, binaryCollation, uint8(c.Type.Scale)
	} else if c.Type.Kind == schema.Varchar {
		f.Type = mysql.MYSQL_TYPE_VAR_STRING
	}
	return f
}
