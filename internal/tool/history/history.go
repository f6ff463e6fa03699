// Package history prints what happened to some rows of a table.
//
// It follows each row that matches at some time through every change to its key, and follows the
// rows that it refers to as well, since a cascade from those is not in the log. Whatever it finds out
// too late, such as a row's earlier key, takes another pass. With a row index, each pass reads few blocks.
package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/internal/vfs/tempfile"
	"github.com/binlogd/binlogd/internal/where"
	"github.com/dustin/go-humanize"
)

// maxRows limits the rows that are followed at one time.
const maxRows = 100_000

// Options say which rows to follow, and how to print them.
type Options struct {
	Tables sqlparse.TablePatterns
	Where  where.Conditions
	// Threads, unless nil, leaves out the changes of other connections.
	Threads []uint32
	JSON    bool
	Zone    *time.Location
	// Progress may be nil.
	Progress binlogstore.ProgressFunc
}

// A Result says what the output does not.
type Result struct {
	// Found is whether anything was printed.
	Found bool
	// Notes say where changes may have happened that the log does not show.
	Notes []string
}

// A search is what one pass leaves for the next.
type search struct {
	Options
	archive *binlogstore.Archive
	reader  *rowchange.Reader
	bounds  *point.Bounds

	// wanted has the hashes of the keys of the rows to follow, and of the parents to follow.
	wanted map[uint64]bool
	// wantedChildren has the parents whose children are followed.
	wantedChildren map[uint64]bool
	// probes have the same for the row index, by a table's number.
	probes map[int][]probe
	// matched has the rows that meet the conditions at some time.
	matched map[birth]bool
	// names has one for each selected table that has been seen.
	names map[table.Name]bool
	// selected says of each name that has been tried whether --table matches it.
	selected map[table.Name]bool
}

// Print writes the changes in a range to the rows that match. With a stop, it ends with those rows as
// they then were. It prints what it has found before it returns an error for what it could not read.
func Print(ctx context.Context, out io.Writer, archive *binlogstore.Archive, history *schema.History, bounds *point.Bounds, options Options) (Result, error) {
	reader, err := rowchange.NewReader(ctx, archive, history)
	if err != nil {
		return Result{}, err
	}
	reader.Progress = options.Progress
	s := &search{
		Options: options, archive: archive, reader: reader, bounds: bounds, wanted: map[uint64]bool{}, wantedChildren: map[uint64]bool{},
		probes: map[int][]probe{}, matched: map[birth]bool{}, names: map[table.Name]bool{}, selected: map[table.Name]bool{},
	}
	for _, name := range history.Names() {
		if s.Tables.Match(name.Database, name.Name) {
			s.names[name] = true
		}
	}
	var output tempfile.File
	defer output.Reset()
	for {
		output.Reset()
		p := newPass(s, &output)
		err := p.run(ctx)
		if ctx.Err() == nil && !errors.Is(err, errTooMany) && reader.Again() {
			continue
		}
		_, errWrite := io.Copy(out, io.NewSectionReader(&output, 0, output.Size()))
		return Result{Found: output.Size() > 0, Notes: p.notes}, cmp.Or(errWrite, err)
	}
}

var errTooMany = fmt.Errorf("more than %s rows match; give --where a key, or use `binlogd events --rows --where`", humanize.Comma(maxRows))
