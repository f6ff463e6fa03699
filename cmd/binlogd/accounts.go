package main

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/binlogd/binlogd/server"
)

func (f *configFile) decodeAccounts(list *yaml.Node) ([]server.Account, error) {
	if list.Kind != yaml.SequenceNode {
		return nil, fmt.Errorf("line %d: accounts is a list, each entry starting with `- name: …`", list.Line)
	}
	accounts := make([]server.Account, len(list.Content))
	for i, entry := range list.Content {
		var err error
		if accounts[i], err = f.decodeAccount(entry); err != nil {
			return nil, err
		}
	}
	return accounts, nil
}

func (f *configFile) decodeAccount(entry *yaml.Node) (account server.Account, err error) {
	secrets := 0
	keys := []string{"name", "password", "password-file", "hashes", "networks"}
	err = eachKey(entry, keys, func(key string, value *yaml.Node) (err error) {
		switch key {
		case "name":
			account.Name, err = scalar(key, value)
		case "networks":
			account.Networks, err = scalars(key, value)
		case "password":
			secrets++
			account.Password, err = scalar(key, value)
		case "password-file":
			secrets++
			account.Password, err = f.passwordFrom(key, value)
		case "hashes":
			secrets++
			account.Hashes, err = scalars(key, value)
		}
		return err
	})
	if err == nil && (account.Name == "" || secrets != 1) {
		err = fmt.Errorf("line %d: an account needs a name and just one of password, password-file and hashes", entry.Line)
	}
	return account, err
}

func (f *configFile) passwordFrom(key string, value *yaml.Node) (string, error) {
	path, err := scalar(key, value)
	if err != nil {
		return "", err
	}
	return readPasswordFile(f.beside(path))
}

// readPasswordFile reads a file that holds one password, however an editor saved it.
func readPasswordFile(path string) (string, error) {
	data, err := readSmallFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return "", fmt.Errorf("reading a password: %w", err)
	}
	lines := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\r' || r == '\n' })
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
	password := strings.Join(lines, "\n")
	switch {
	case password == "":
		return "", fmt.Errorf("%s is empty, and there is no login without a password", path)
	case strings.ContainsAny(password, "\n\x00"):
		return "", fmt.Errorf("%s is not one line of text: it must hold the password and nothing else", path)
	case password != strings.TrimSpace(password):
		return "", fmt.Errorf("%s has white space around the password: remove it or, if it belongs there, use a quoted password in the configuration file", path)
	}
	return password, nil
}
