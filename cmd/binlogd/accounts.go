package main

import (
	"fmt"

	"go.yaml.in/yaml/v3"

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
	keys := []string{"name", "password", "password-file", "hashes", "networks", "max-rate"}
	err = eachKey(entry, keys, func(key string, value *yaml.Node) (err error) {
		switch key {
		case "name":
			account.Name, err = scalar(key, value)
		case "networks":
			account.Networks, err = scalars(key, value)
		case "max-rate":
			account.MaxRate, err = rateFrom(key, value)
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

func rateFrom(key string, value *yaml.Node) (rate int64, err error) {
	text, err := scalar(key, value)
	if err != nil {
		return 0, err
	}
	if err := rateValue(&rate).Set(text); err != nil {
		return 0, fmt.Errorf("line %d: %s: %q: %w", value.Line, key, text, err)
	}
	return rate, nil
}

func (f *configFile) passwordFrom(key string, value *yaml.Node) (string, error) {
	path, err := scalar(key, value)
	if err != nil {
		return "", err
	}
	return readPasswordFile(f.beside(path))
}
