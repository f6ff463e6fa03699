package status

import (
	"slices"
	"strings"
)

// Encryption describes the keys of an archive that has any.
type Encryption struct {
	// Key is the ID of the one that encrypts, and KeysInUse are those that the files need.
	Key       string   `json:"key"`
	KeysInUse []string `json:"keys_in_use"`
	// Unencrypted counts the files and objects that are still in plain text.
	Unencrypted int `json:"unencrypted_files"`
}

func (m *Monitor) describeEncryption() *Encryption {
	if !m.archive.Encrypted() {
		return nil
	}
	e := m.archive.Encryption()
	if e.KeyID == "" || !m.archive.Owned() && len(e.KeyIDs) == 0 { // only its index is encrypted
		return nil
	}
	return &Encryption{Key: e.KeyID, KeysInUse: append([]string{}, e.KeyIDs...), Unencrypted: e.Unencrypted}
}

func (e *Encryption) warning() string {
	if e == nil || e.Unencrypted == 0 {
		return ""
	}
	return "plain text remains in " + count(e.Unencrypted, "file") + "; the binlogd that writes the archive encrypts them in the background"
}

func (e *Encryption) rows() [][]string {
	if e == nil {
		return nil
	}
	older := slices.DeleteFunc(slices.Clone(e.KeysInUse), func(id string) bool { return id == e.Key })
	return [][]string{{"key " + e.Key + onlyIf(len(older) > 0, "; older files need "+strings.Join(older, ", "))}}
}
