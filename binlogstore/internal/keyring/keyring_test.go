package keyring

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/vfs"
)

// Files that real servers have written are read in integration/encryption_keyring_test.go.

const hexKey = "00112233445566778899aabbccddeeff"

func TestKeyFilesAsPeopleSaveThem(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeff# keys\r\n\r\n1;" + strings.ToUpper(hexKey) + "\r\n":              "",
		`{"version":"1.0","elements":[{"data_id":"1","data":"` + hexKey + `"}]}`: "",
		`{"path": "/var/lib/mysql-keyring/keys"}`:                                "data file",
		"Salted__12345678":      "openssl enc -d",
		"1;" + hexKey[:31]:      "line 1",
		pluginMagic + "2.0\x80": "cut short",
		"":                      "no key",
	} {
		k, err := Parse([]byte(text))
		if want == "" && (err != nil || len(k.keys["1"]) != 16) || want != "" && (err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), hexKey[:8])) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}

func FuzzKeyring(f *testing.F) {
	f.Add([]byte("1;"+hexKey), append([]byte("\xfdbin\x01\x01\x011\x02"), make([]byte, 600)...))
	f.Add([]byte(pluginMagic+"2.0EOF"), []byte("\xfebin"))
	f.Fuzz(func(t *testing.T, keys, stored []byte) {
		start := stored[:min(len(stored), StartSize)]
		k, err := Parse(keys)
		if err != nil || !IsEncrypted(start) {
			return
		}
		if plain, err := k.Open(bytes.NewReader(stored), start); err == nil {
			if got, _ := io.ReadAll(vfs.Reader(plain, 0)); int64(len(got)) > PlainSize(start, int64(len(stored))) {
				t.Errorf("read %d bytes from %d", len(got), len(stored))
			}
		}
	})
}
