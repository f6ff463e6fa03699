package main

import (
	"fmt"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/binlogd/binlogd/server"
)

var accountKeys = append([]string{"name", "password", "password-file", "hashes", "networks", "admin", "max-rate"}, replayKeys...)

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
	var replay replaySettings
	flags := newFlagSet(replay.bind)
	flags.BoolVar(&account.Admin, "admin", false, "")
	flags.Var(rateValue(&account.MaxRate), "max-rate", "")
	err = eachKey(entry, accountKeys, func(key string, value *yaml.Node) (err error) {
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
		default:
			err = f.setFrom(flags.Lookup(key), value)
		}
		return err
	})
	if err != nil {
		return account, err
	}
	if account.Name == "" || secrets != 1 {
		return account, fmt.Errorf("line %d: an account needs a name and just one of password, password-file and hashes", entry.Line)
	}
	if account.Replay, err = replay.policy(func(string) bool { return true }); err != nil {
		return account, fmt.Errorf("line %d: account %q: %w", entry.Line, account.Name, err)
	}
	return account, nil
}

// setFrom passes an account's key through the parser of the flag with that name.
func (f *configFile) setFrom(flag *pflag.Flag, value *yaml.Node) error {
	text, err := f.textFor(flag, value)
	if err != nil {
		return err
	}
	if err := setFlag(flag, text); err != nil {
		return fmt.Errorf("line %d: %s: %q: %w", value.Line, flag.Name, text, err)
	}
	return nil
}

func (f *configFile) passwordFrom(key string, value *yaml.Node) (string, error) {
	path, err := scalar(key, value)
	if err != nil {
		return "", err
	}
	return readPasswordFile(f.beside(path))
}
