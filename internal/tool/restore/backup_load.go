package restore

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/dumpfile"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/transform"
)

// readDump calls visit for each statement that the target is to get. It copies the file's bytes to progress.
func (r *Restore) readDump(ctx context.Context, progress io.Writer, visit func(dumpfile.Statement, *dumpfile.Session) error) error {
	file, err := os.Open(r.opts.Backup.path)
	if err != nil {
		return err
	}
	defer file.Close()
	in := io.TeeReader(file, progress)
	if r.transform != nil {
		whole := in
		filtered, out := io.Pipe()
		var filtering sync.WaitGroup
		filtering.Go(func() { out.CloseWithError(r.transform.FilterDump(ctx, whole, out, transform.DumpOptions{})) })
		defer filtering.Wait()
		defer filtered.Close()
		in = filtered
	}
	if _, err = dumpfile.Read(ctx, in, visit); err != nil {
		err = fmt.Errorf("--backup %s: %w", r.opts.Backup.path, err)
	}
	return err
}

// load sends the dump on a session of its own, whose settings it changes. The target does not log it.
func (r *Restore) load(ctx context.Context) error {
	session, err := connect(ctx, r.target.url, r.target.password)
	if err != nil {
		return err
	}
	defer session.close()
	defer context.AfterFunc(ctx, session.abort)()
	if err := session.exec("SET sql_log_bin=0"); err != nil {
		return err
	}
	if r.created.Name != "" {
		if err := session.exec(r.created.SQL(session.version)); err != nil {
			return err
		}
	}
	selected := false
	err = r.readDump(ctx, r.progress, func(next dumpfile.Statement, dump *dumpfile.Session) error {
		p := sqlparse.NewParser(next.Text, sqlparse.Session{MariaDB: true})
		switch {
		case p.Token.Kind == sqlparse.EOF, p.Token.Is("CHANGE", "START", "STOP", "RESET") && !p.Peek().Is("TRANSACTION"), setsGTIDs(p, next.Text):
			return nil // the restore sets up replication itself
		case !selected && r.opts.Backup.uncreated != "":
			if selected = true; dump.Database != "" { // unless it is excluded
				if err := session.exec("USE " + sqlparse.QuoteName(dump.Database)); err != nil {
					return err
				}
			}
		}
		return session.exec(string(next.Text))
	})
	if err == nil && r.loadsAccounts() { // or the log's GRANT statements would not find them
		err = session.exec("FLUSH LOCAL PRIVILEGES")
	}
	return cmp.Or(ctx.Err(), err)
}

func setsGTIDs(p sqlparse.Parser, text []byte) bool {
	if !p.Token.Is("SET") {
		return false
	}
	_, found := dumpfile.GTIDsIn(string(text))
	return found
}

// A progress shows the load of a dump and the range as one stage.
type progress struct {
	report      binlogstore.ProgressFunc
	loaded, log int64
	dump        int64
	finished    bool
}

const restoring = "restoring"

// Write counts bytes of the dump.
func (p *progress) Write(data []byte) (int, error) {
	p.loaded += int64(len(data))
	p.show(0)
	return len(data), nil
}

// reach is the ProgressFunc for the range.
func (p *progress) reach(_ string, done, total int64) {
	p.show(int64(float64(p.log) * float64(done) / float64(max(total, 1))))
}

func (p *progress) show(applied int64) {
	if total := p.dump + p.log; p.report != nil {
		p.report(restoring, min(p.loaded+applied, total-1), total)
	}
}

func (p *progress) finish() {
	if total := p.dump + p.log; p.report != nil && !p.finished {
		p.finished = true
		p.report(restoring, total, total)
	}
}
