package encryption

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"filippo.io/age"
)

// Keys are those of a key file. The last one encrypts, and all decrypt. A nil Keys has none, and
// leaves what is written as it is. It is safe for concurrent use.
type Keys struct {
	list atomic.Pointer[[]key]

	// fileKeys saves a key agreement each time that a file is opened. They are by header.
	mu       sync.Mutex
	fileKeys map[string][]byte
}

// maxFileKeys bounds that cache at a few megabytes.
const maxFileKeys = 8192

type key struct {
	id       string
	identity *age.X25519Identity
}

// newKey derives an ID that does not give the public key away, with which anyone could write a valid file.
func newKey(identity *age.X25519Identity) key {
	sum := sha256.Sum256([]byte(identity.Recipient().String()))
	return key{fmt.Sprintf("%x", sum[:8]), identity}
}

// GenerateKey returns a new key as the lines of a key file, and its ID.
func GenerateKey() (text, id string, _ error) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return "", "", err
	}
	id = newKey(identity).id
	return fmt.Sprintf("# binlogd key %s, created %s\n%s\n", id, time.Now().UTC().Format(time.RFC3339), identity), id, nil
}

// ParseKeys reads a key file, as GenerateKey or age-keygen writes it. Its errors never quote the text.
func ParseKeys(text string) (*Keys, error) {
	var list []key
	for i, line := range strings.Split(strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		identity, err := age.ParseX25519Identity(strings.ToUpper(line))
		if err != nil {
			return nil, fmt.Errorf("line %d is not a whole key of the form AGE-SECRET-KEY-1…, as binlogd keygen writes", i+1)
		}
		list = append(list, newKey(identity))
	}
	if list == nil {
		return nil, errors.New("it holds no key; make one with binlogd keygen")
	}
	k := new(Keys)
	k.list.Store(&list)
	return k, nil
}

// Clone returns keys that Replace can change without changing k.
func (k *Keys) Clone() *Keys {
	if k == nil {
		return nil
	}
	clone := new(Keys)
	clone.Replace(k)
	return clone
}

// Replace gives k the keys of other. Neither may be nil.
func (k *Keys) Replace(other *Keys) { k.list.Store(other.list.Load()) }

func (k *Keys) all() []key {
	if k == nil {
		return nil
	}
	return *k.list.Load()
}

func (k *Keys) current() key {
	list := k.all()
	return list[len(list)-1]
}

// ID returns that of the key which encrypts, or "".
func (k *Keys) ID() string {
	if k == nil {
		return ""
	}
	return k.current().id
}

// Require returns a KeyError unless k has the key with an ID, or the ID is empty.
func (k *Keys) Require(id string) error {
	if id == "" {
		return nil
	}
	_, err := k.find(id)
	return err
}

func (k *Keys) find(id string) (key, error) {
	list := k.all()
	switch i := slices.IndexFunc(list, func(other key) bool { return other.id == id }); {
	case i >= 0:
		return list[i], nil
	case k == nil:
		return key{}, KeyError{"it is encrypted; give --encryption-key-file with the key " + id}
	}
	return key{}, KeyError{fmt.Sprintf("it is encrypted with the key %s, which --encryption-key-file lacks; add that key to the file", id)}
}

// unlock returns an identity for the one file with this header.
func (k *Keys) unlock(h header) (age.Identity, error) {
	owner, err := k.find(h.keyID)
	if err != nil {
		return nil, err
	}
	k.mu.Lock()
	fileKey := k.fileKeys[string(h.bytes)]
	k.mu.Unlock()
	if fileKey == nil {
		if fileKey, err = age.DecryptHeader(h.bytes[:len(h.bytes)-ageNonceSize], owner.identity); err != nil {
			return nil, DamagedError{}
		}
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.fileKeys == nil || len(k.fileKeys) >= maxFileKeys {
			k.fileKeys = map[string][]byte{}
		}
		k.fileKeys[string(h.bytes)] = fileKey
	}
	return age.NewInjectedFileKeyIdentity(fileKey), nil
}
