package events

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
)

// mostlyRows returns a file with runs of row changes that fill several batches.
func mostlyRows(random *rand.Rand, server binlogtest.Server) []byte {
	b := binlogtest.NewBuilder(binlogtest.Options{Server: server})
	for n := range uint64(3000) {
		id := binlogtest.MySQLGTID(1, "", 1+n)
		if server == binlogtest.MariaDB {
			id = binlogtest.MariaDBGTID(0, binlogtest.ServerID, 1+n)
		}
		switch table := fmt.Sprint("t", random.IntN(2+int(n)/300)); random.IntN(2000) {
		case 0:
			b.Statements(id, "INSERT INTO "+table+" VALUES (1)")
		case 1:
			b.Rows(id, table, 600<<10, 600<<10)
		default:
			b.Rows(id, table, binlogtest.MinRowEvent+random.IntN(2000))
		}
	}
	return b.Files()[0].Data
}

// A smallWorker is full after so many events.
type smallWorker struct {
	*worker
	room int
}

func (w *smallWorker) Visit(e *decode.Event) error {
	if w.room--; w.room < 0 {
		return decode.ErrWorkerFull
	}
	return w.worker.Visit(e)
}

func TestAWorkersOutputIsBounded(t *testing.T) {
	data := mostlyRows(rand.New(rand.NewPCG(1, 0)), binlogtest.MySQL)
	w := newPrinter(nil, Options{Rows: true, Zone: time.UTC}).newWorker(t.Context())
	for e, err := range decode.Reader(t.Context(), "binlog.000001", bytes.NewReader(data)).All() {
		binlogtest.Check(t, err)
		if before := len(w.own.buffer); errors.Is(w.Visit(e), decode.ErrWorkerFull) && before < maxWorkerOutput {
			return
		}
	}
	t.Errorf("the worker has kept %d bytes", len(w.own.buffer))
}

func TestWorkersPrintWhatOnePrinterDoes(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		data := mostlyRows(random, []binlogtest.Server{binlogtest.MySQL, binlogtest.MariaDB}[seed%2])
		switch seed % 3 {
		case 1:
			data = data[:len(data)/2+random.IntN(len(data)/2)]
		case 2:
			data[len(data)/2+random.IntN(len(data)/2)] ^= 1
		}
		opts := Options{Rows: true, JSON: seed%4 == 3, Zone: time.UTC}
		var got, want bytes.Buffer
		main := newPrinter(&got, opts)
		gotErr := main.finish(decode.Reader(t.Context(), "binlog.000001", bytes.NewReader(data)).VisitAll(
			func(e *decode.Event) error { return main.take(t.Context(), e) },
			func() decode.Worker { return &smallWorker{main.newWorker(t.Context()), random.IntN(3000)} }))

		p := newPrinter(&want, opts)
		var wantErr error
		for e, err := range decode.Reader(t.Context(), "binlog.000001", bytes.NewReader(data)).All() {
			if wantErr = err; err == nil {
				binlogtest.Check(t, p.take(t.Context(), e))
			}
		}
		if wantErr = p.finish(wantErr); fmt.Sprint(gotErr) != fmt.Sprint(wantErr) || !bytes.Equal(got.Bytes(), want.Bytes()) {
			t.Errorf("seed %d: got %d bytes and %v, want %d and %v", seed, got.Len(), gotErr, want.Len(), wantErr)
		}
	}
}
