package config

import (
	"fmt"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/binlogd/binlogd/binlogstore"
)

// BindKeys declares the flags for encrypted binlogs.
func (a *Archive) BindKeys(flags *pflag.FlagSet) {
	pathFlag(flags, &a.keyFile, "encryption-key-file", "`file` with the keys that encrypt the archive; binlogd keygen makes one")
	pathFlag(flags, &a.keyringFile, "keyring", "MySQL's keyring `file` or MariaDB's key file, to read binlogs that the server has encrypted")
}

// BindPlaintext declares --allow-plaintext.
func (a *Archive) BindPlaintext(flags *pflag.FlagSet) {
	flags.BoolVar(&a.Options.AllowPlaintext, "allow-plaintext", false, "archive without encryption although the source encrypts its binlogs")
}

// LoadKeys reads the files that those flags name into the options.
func (a *Archive) LoadKeys() (err error) {
	if a.keyFile != "" {
		if a.Options.Keys, err = ReadKeys(a.keyFile); err != nil {
			return fmt.Errorf("--encryption-key-file: %w", err)
		}
	}
	if a.keyringFile == "" {
		return nil
	}
	content, err := readSmallFile(a.keyringFile)
	if err == nil {
		a.Options.Keyring, err = binlogstore.ParseKeyring(content)
	}
	if err != nil {
		return fmt.Errorf("--keyring %s: %w", a.keyringFile, err)
	}
	return nil
}

// ReadKeys reads a key file, with any line endings and byte order mark.
func ReadKeys(path string) (*binlogstore.Keys, error) {
	data, err := readSmallFile(path)
	if err != nil {
		return nil, err
	}
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // what is not text is no key either
	keys, err := binlogstore.ParseKeys(string(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return keys, nil
}
