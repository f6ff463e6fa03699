package node

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"github.com/google/uuid"
)

// identity is what replicas remember of a node, and so must outlive the process.
type identity struct {
	ServerID   uint32 `json:"server_id"`
	ServerUUID string `json:"server_uuid"`
	// Password serves only an account that was configured without one.
	Password string `json:"password"`
}

// loadIdentity reads the identity kept in a state folder, making it the first time.
func loadIdentity(stateDir string) (identity, error) {
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return identity{}, err
	}
	// Two nodes may start on one folder at once. Without the lock, the loser would
	// hand out a password that a restart forgets.
	lock := flock.New(filepath.Join(stateDir, "identity.lock"))
	if err := lock.Lock(); err != nil {
		return identity{}, err
	}
	defer lock.Close()

	path := filepath.Join(stateDir, "identity.json")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return createIdentity(path)
	}
	if err != nil {
		return identity{}, err
	}
	var id identity
	if json.Unmarshal(data, &id) != nil || id.ServerID == 0 || uuid.Validate(id.ServerUUID) != nil || id.Password == "" {
		return identity{}, fmt.Errorf("%s is damaged: restore it, or delete it to get a new server id, UUID and generated password", path)
	}
	return id, nil
}

func createIdentity(path string) (identity, error) {
	// People number their servers from 1, and some clients keep ids in 31 bits.
	const lowestID = 1 << 30
	id := identity{
		ServerID:   lowestID + mathrand.Uint32N(math.MaxInt32-lowestID),
		ServerUUID: uuid.NewString(),
		Password:   rand.Text(), // 26 characters; a MySQL replica takes 32 at most
	}
	data, err := json.MarshalIndent(id, "", "  ")
	if err != nil {
		return identity{}, err
	}
	return id, renameio.WriteFile(path, append(data, '\n'), 0o600)
}
