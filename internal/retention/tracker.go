package retention

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/protocol/binlog"
)

const (
	replicasName = "replicas.json"
	// maxRemembered limits the entries, since some clients use a new server id for each connection.
	maxRemembered = 10_000
	// inFlight is how many sent bytes may still be in socket buffers, and so may be requested again.
	inFlight = 16 << 20
)

// A replica is one entry of replicas.json; docs/formats.md describes it.
type replica struct {
	Holder
	// SentFile is the file that the stream had reached, which may be later than the one it needs.
	SentFile string `json:"sent_file"`
	// since orders a replica's connections, since an old one may end after a new one began.
	since time.Time
}

type identity struct {
	account, uuid string
	serverID      uint32
}

// identity identifies a MySQL replica by its UUID, which stays the same when its server id changes.
func (r replica) identity() identity {
	if r.ServerUUID != "" {
		return identity{account: r.Account, uuid: r.ServerUUID}
	}
	return identity{account: r.Account, serverID: r.ServerID}
}

// A client is what stays the same for go-mysql and the tools built on it, which make up a UUID for each connection.
type client struct {
	account, host string
	serverID      uint32
}

func (r replica) client() client { return client{r.Account, r.Host, r.ServerID} }

// holdsSameFiles reports whether two entries hold the same files for the same replica.
func (r replica) holdsSameFiles(other replica) bool {
	return r.identity() == other.identity() && r.Needs == other.Needs && r.SentFile == other.SentFile &&
		r.Connected == other.Connected
}

// isPurged reports whether the replica's position is purged. It then cannot resume, so it holds no files.
func (r replica) isPurged(files []binlogstore.FileSummary) bool {
	return len(files) > 0 && isOlder(r.SentFile, files[0].Name)
}

// A tracker records each replica's position, across disconnections and restarts.
type tracker struct {
	archive *binlogstore.Archive

	mu    sync.Mutex
	known map[identity]replica
	// changed is whether the stored list is out of date, apart from the times of connected replicas.
	changed bool
}

func newTracker(archive *binlogstore.Archive) *tracker {
	return &tracker{archive: archive, known: map[identity]replica{}}
}

func (t *tracker) path() string { return filepath.Join(t.archive.StateDir(), replicasName) }

type storedReplicas struct {
	Replicas []replica `json:"replicas"`
}

// readReplicas treats a missing file as an empty list.
func readReplicas(path string) ([]replica, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the remembered replicas: %w", err)
	}
	var stored storedReplicas
	if json.Unmarshal(data, &stored) != nil {
		return nil, fmt.Errorf(
			"%s is corrupt: restore it, or delete it to forget the replicas that are not connected", path)
	}
	return stored.Replicas, nil
}

// load reads the stored list. Replicas that were connected when binlogd stopped count as last seen now.
func (t *tracker) load(now time.Time) error {
	replicas, err := readReplicas(t.path())
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range replicas {
		if r.Connected {
			r.Connected, r.LastSeen, t.changed = false, now.UTC(), true
		}
		t.known[r.identity()] = r
	}
	return nil
}

// list returns the known replicas, the one that needs the oldest file first.
func (t *tracker) list() []replica {
	t.mu.Lock()
	replicas := slices.AppendSeq([]replica{}, maps.Values(t.known))
	t.mu.Unlock()
	slices.SortFunc(replicas, func(a, b replica) int { return compareHolders(a.Holder, b.Holder) })
	return replicas
}

// save stores the list if it has changed. Only one goroutine may call it.
func (t *tracker) save() error {
	t.mu.Lock()
	changed := t.changed
	t.changed = false
	t.mu.Unlock()
	if !changed {
		return nil
	}
	if err := vfs.WriteJSON(t.path(), storedReplicas{t.list()}, 0o640); err != nil {
		t.mu.Lock()
		t.changed = true
		t.mu.Unlock()
		return fmt.Errorf("cannot write %s: %w", t.path(), withoutPath(err))
	}
	return nil
}

// withoutPath drops the name of a temporary file, which would make each failure look new.
func withoutPath(err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		return inner.Err
	}
	return err
}

// streamEnded records a replica's last position. It ignores a stream that never found its start.
func (t *tracker) streamEnded(stream Stream, now time.Time) {
	if stream.ServerID == 0 || stream.Sent.File == "" {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	r := newReplica(stream, t.archive.FileSummaries(), now)
	r.Connected = false
	t.put(r)
}

func (t *tracker) put(r replica) {
	old, known := t.known[r.identity()]
	if old.since.After(r.since) {
		return
	}
	t.changed = t.changed || !known || !r.holdsSameFiles(old)
	t.known[r.identity()] = r
}

// update records the current streams and forgets expired replicas. It returns the holders, sorted by the file
// they need. A reader without a server id, such as mysqlbinlog, holds files only while it is connected.
func (t *tracker) update(streams func() []Stream, now time.Time, remember time.Duration) (holders []Holder) {
	t.mu.Lock()
	defer t.mu.Unlock()
	files, connected := t.archive.FileSummaries(), map[identity]bool{}
	for _, stream := range streams() {
		if stream.Sent.File == "" {
			continue
		}
		r := newReplica(stream, files, now)
		holders = append(holders, r.Holder)
		if r.ServerID != 0 {
			connected[r.identity()] = true
			t.put(r)
		}
	}
	var disconnected []replica
	newest := t.newestConnections()
	for id, r := range t.known {
		switch {
		case connected[id]:
		case r.isPurged(files) || now.Sub(r.LastSeen) >= remember || newest[r.client()].After(r.since):
			t.forget(r)
		default:
			r.Connected = false
			disconnected = append(disconnected, r)
		}
	}
	slices.SortFunc(disconnected, func(a, b replica) int { return b.LastSeen.Compare(a.LastSeen) })
	for i, r := range disconnected {
		if i < maxRemembered {
			holders = append(holders, r.Holder)
		} else {
			t.forget(r)
		}
	}
	slices.SortFunc(holders, compareHolders)
	return holders
}

// newestConnections returns when each client last connected.
func (t *tracker) newestConnections() map[client]time.Time {
	newest := map[client]time.Time{}
	for _, r := range t.known {
		if r.since.After(newest[r.client()]) {
			newest[r.client()] = r.since
		}
	}
	return newest
}

func (t *tracker) forget(r replica) {
	delete(t.known, r.identity())
	t.changed = true
}

func newReplica(s Stream, files []binlogstore.FileSummary, now time.Time) replica {
	return replica{SentFile: s.Sent.File, since: s.Since, Holder: Holder{
		Account: s.Account, Host: s.Host, ServerID: s.ServerID, ServerUUID: s.ServerUUID,
		Needs: neededFile(s, files), Connected: true, LastSeen: now.UTC(),
	}}
}

// neededFile returns the oldest file that a reader may ask for when it reconnects. A reader that is behind may
// have full network buffers, and so may not have received the last inFlight bytes.
func neededFile(s Stream, files []binlogstore.FileSummary) string {
	i, found := slices.BinarySearchFunc(files, s.Sent.File, func(f binlogstore.FileSummary, name string) int {
		return binlog.CompareFileNames(f.Name, name)
	})
	if !found || i == len(files)-1 && s.Sent.Offset >= files[i].StoredBytes {
		return s.Sent.File
	}
	unconfirmed := min(inFlight, s.SentBytes) - s.Sent.Offset
	for unconfirmed > 0 && i > 0 && isOlder(s.Start.File, files[i].Name) {
		i--
		unconfirmed -= files[i].StoredBytes
	}
	return files[i].Name
}
