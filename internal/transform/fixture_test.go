package transform

import (
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/ddl"
	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/protocol/binlog"
)

const testKey = "0123456789abcdef"

const testSchema = `CREATE DATABASE shop CHARACTER SET utf8mb4; USE shop;
CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(100) UNIQUE, code CHAR(3), phone VARCHAR(20), city VARCHAR(30));
CREATE TABLE cards (id INT PRIMARY KEY, number VARCHAR(40));
CREATE TABLE orders (id INT PRIMARY KEY, total INT);
`

func testTransform(t testing.TB) *Transform {
	t.Helper()
	transform, err := New(Rules{
		Exclude: []string{"shop.cards"}, RenameDB: []string{"shop=staging"}, MaskKey: []byte(testKey),
		Mask: []string{"shop.users.id=hash", "shop.users.email=email", "shop.users.code=hash", "shop.users.phone=null"},
	})
	binlogtest.Check(t, err)
	return transform
}

// rewritten returns what a reader gets of a logged statement on testSchema, or "" for nothing.
func rewritten(transform *Transform, text string) (string, error) {
	version, history := binlog.ParseServerVersion("8.4.2"), schema.NewHistory(nil, schema.Options{})
	at := binlog.Position{File: "binlog.000001", Offset: 4}
	for definition := range strings.SplitSeq(testSchema, ";") {
		history.Apply([]byte(definition), &ddl.Session{Version: version, Database: "shop"}, at)
		at.Offset += 2
	}
	s := &statement{
		scope: scope{Transform: transform, history: history, at: at, version: version},
		text:  []byte(text), session: sqlparse.Session{Database: "shop"}, masker: newMasker(transform.key),
	}
	s.effect = sqlparse.Analyze(s.text, s.session)
	if err := s.rewrite(); err != nil || s.dropped {
		return "", err
	}
	return string(s.appendEdited(nil)), nil
}
