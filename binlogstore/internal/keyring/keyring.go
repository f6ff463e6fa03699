// Package keyring decrypts the binlogs that MySQL and MariaDB encrypt themselves, with the keys in a server's key file.
package keyring

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Keyring has a server's keys, by their IDs. It never changes.
type Keyring struct{ keys map[string][]byte }

// Parse reads the file of MySQL's keyring_file plugin or component_keyring_file, or of MariaDB's
// file_key_management. Its errors never quote the content.
func Parse(content []byte) (_ *Keyring, err error) {
	k := &Keyring{keys: map[string][]byte{}}
	switch text := bytes.TrimSpace(bytes.TrimPrefix(content, []byte("\ufeff"))); {
	case bytes.HasPrefix(content, []byte(pluginMagic)):
		err = k.parsePlugin(content)
	case bytes.HasPrefix(text, []byte("{")):
		err = k.parseComponent(text)
	case bytes.HasPrefix(content, []byte("Salted__")):
		err = errors.New("it is encrypted itself; give --keyring <(openssl enc -d -aes-256-cbc -md sha1 -pass file:FILEKEY -in FILE)")
	default:
		err = k.parseMariaDB(string(text))
	}
	if err == nil && len(k.keys) == 0 {
		err = errors.New("it holds no key")
	}
	return k, err
}

const (
	pluginMagic = "Keyring file version:"
	// pluginMask is what the plugin XORs its keys with.
	pluginMask = "*305=Ljt0*!@$Hnm(*-9-w;:"
)

// parsePlugin reads entries that start with five sizes: their own, and those of an ID, a type, a user and a key.
func (k *Keyring) parsePlugin(content []byte) error {
	const versionSize, sizesSize = len("2.0"), 5 * 8
	errCorrupt := errors.New("the keyring file is corrupt or cut short")
	rest := content[min(len(pluginMagic)+versionSize, len(content)):]
	for !bytes.HasPrefix(rest, []byte("EOF")) {
		var sizes [5]uint64
		if _, err := binary.Decode(rest, binary.LittleEndian, &sizes); err != nil || sizes[0] < sizesSize || sizes[0] > uint64(len(rest)) {
			return errCorrupt
		}
		entry, fields := rest[sizesSize:sizes[0]], [4][]byte{}
		for i, size := range sizes[1:] {
			if size > uint64(len(entry)) {
				return errCorrupt
			}
			fields[i], entry = bytes.Clone(entry[:size]), entry[size:]
		}
		for i := range fields[3] {
			fields[3][i] ^= pluginMask[i%len(pluginMask)]
		}
		k.keys[string(fields[0])], rest = fields[3], rest[sizes[0]:]
	}
	return nil
}

func (k *Keyring) parseComponent(text []byte) (err error) {
	var file struct {
		Elements []struct {
			ID   string `json:"data_id"`
			Data string `json:"data"`
		} `json:"elements"`
	}
	if json.Unmarshal(text, &file) != nil || file.Elements == nil {
		return errors.New(`it is not the data file of component_keyring_file, which its configuration names as "path"`)
	}
	for _, e := range file.Elements {
		if k.keys[e.ID], err = hex.DecodeString(e.Data); err != nil {
			return errors.New("the keyring file is corrupt")
		}
	}
	return nil
}

var mariaDBKey = regexp.MustCompile(`^0*(\d+);((?:[[:xdigit:]]{16}){2,4})\b`)

func (k *Keyring) parseMariaDB(text string) error {
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		match := mariaDBKey.FindStringSubmatch(line)
		if match == nil {
			return fmt.Errorf("it is not a keyring of MySQL, and line %d is not of MariaDB's form ID;HEXKEY", i+1)
		}
		k.keys[match[1]], _ = hex.DecodeString(match[2]) // the pattern has checked it
	}
	return nil
}

// StartSize is how much of a binlog's start shows whether and how it is encrypted.
const StartSize = mysqlHeaderSize

func isMySQL(start []byte) bool { return bytes.HasPrefix(start, []byte(binlog.EncryptedMagic)) }

// IsEncrypted reports whether a file with this start is a binlog that its server has encrypted.
func IsEncrypted(start []byte) bool {
	_, _, isMariaDB := mariaDBHead(start)
	return isMySQL(start) || isMariaDB
}

// PlainSize returns the size of such a file's content.
func PlainSize(start []byte, stored int64) int64 {
	if isMySQL(start) {
		return max(stored-mysqlHeaderSize, 0)
	}
	return stored
}

// Open returns such a file's content, as a replica of its server gets it.
func (k *Keyring) Open(stored io.ReaderAt, start []byte) (io.ReaderAt, error) {
	if isMySQL(start) {
		return k.openMySQL(stored, start)
	}
	return k.openMariaDB(stored, start)
}

func (k *Keyring) find(id string) ([]byte, error) {
	if key := k.keys[id]; key != nil {
		return key, nil
	}
	return nil, fmt.Errorf("it is encrypted with the key %.200q, which --keyring lacks; give the key file that its server had then", id)
}

func errWrongKey(id string) error {
	return fmt.Errorf("the key %.200q of --keyring does not decrypt it; give the key file that its server had then", id)
}
