package config

import (
	"fmt"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/binlogd/binlogd/server"
)

// AccountKeys are the keys of an account in the configuration file.
var AccountKeys = []string{
	"name", "password", "password-file", "hashes", "networks", "admin", "max-rate", "cdc",
	"stop-before", "stop-after", "skip", "on-conflict", "delay", "speed",
	"include", "exclude", "rename-db", "mask", "mask-key-file", "row-metadata", "dependencies",
}

// A fileAccount is an account from the configuration file.
type fileAccount struct {
	server.Account
	// unterminated is whether the password is from a file that may be truncated.
	unterminated bool
	// transform and onConflict are still to be combined with the settings for all accounts.
	transform  transformSettings
	onConflict string
}

func (f *configFile) decodeAccounts(list *yaml.Node) ([]fileAccount, error) {
	if list.Kind != yaml.SequenceNode {
		return nil, fmt.Errorf("line %d: accounts is a list, each entry starting with `- name: …`", list.Line)
	}
	accounts := make([]fileAccount, len(list.Content))
	for i, entry := range list.Content {
		var err error
		if accounts[i], err = f.decodeAccount(entry); err != nil {
			return nil, err
		}
	}
	return accounts, nil
}

func (f *configFile) decodeAccount(entry *yaml.Node) (account fileAccount, err error) {
	secrets := 0
	var replay replaySettings
	flags := newFlagSet(replay.bind)
	account.transform.bind(flags)
	flags.BoolVar(&account.Admin, "admin", false, "")
	flags.BoolVar(&account.CDC, "cdc", false, "")
	flags.Var(rateValue(&account.MaxRate), "max-rate", "")
	err = eachKey(entry, AccountKeys, func(key string, value *yaml.Node) (err error) {
		switch key {
		case "name":
			account.Name, err = scalar(key, value)
		case "networks":
			account.Networks, err = scalars(key, value)
		case "password":
			secrets++
			account.Password, err = scalar(key, value)
			account.unterminated = !f.outline.Terminated && !f.outline.provesComplete()
		case "password-file":
			secrets++
			account.Password, account.unterminated, err = f.passwordFrom(key, value)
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
		return account, fmt.Errorf(
			"line %d: an account needs a name and exactly one of password, password-file and hashes", entry.Line)
	}
	account.onConflict = replay.onConflict
	if account.Replay, err = replay.policy(func(string) bool { return true }); err != nil {
		return account, fmt.Errorf("line %d: account %q: %w", entry.Line, account.Name, err)
	}
	return account, nil
}

// setFrom parses the value of an account's key with the flag of the same name.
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

func (f *configFile) passwordFrom(key string, value *yaml.Node) (password string, unterminated bool, err error) {
	path, err := scalar(key, value)
	if err != nil {
		return "", false, err
	}
	if f.withoutSecrets {
		return "", false, nil
	}
	return readPasswordFile(f.resolvePath(path))
}
