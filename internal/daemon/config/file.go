package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

// A configFile is a decoded YAML file. Values are kept as they were typed, because YAML's own typing would
// turn the password 0123 into the number 83.
type configFile struct {
	path     string
	settings map[string]setting // by flag name
	accounts []fileAccount
	outline  *Outline // nil without a file
	// withoutSecrets leaves the accounts' password files unread.
	withoutSecrets bool
}

type setting struct {
	text string
	line int
}

func (f configFile) values() map[string]any {
	values := map[string]any{}
	for name, s := range f.settings {
		values[name] = s.text
	}
	return values
}

// readConfigFile reads a file whose keys are "accounts" and the names of flags.
func readConfigFile(path string, flags *pflag.FlagSet, withoutSecrets bool) (configFile, error) {
	file := configFile{path: path, settings: map[string]setting{}, withoutSecrets: withoutSecrets}
	if path == "" {
		return file, nil
	}
	data, err := readSmallFile(path)
	if err != nil {
		return file, fmt.Errorf("reading the configuration: %w", err)
	}
	if err := file.decode(data, flags); err != nil {
		return file, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

func readSmallFile(path string) ([]byte, error) {
	const limit = 4 << 20
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s is larger than 4 MiB: is it the right file?", path)
	}
	return data, err
}

func (f *configFile) decode(data []byte, flags *pflag.FlagSet) error {
	root, err := parseYAML(data)
	if err != nil {
		return err
	}
	// A file that is being rewritten must not be mistaken for one without accounts or a stop point.
	if root == nil {
		return errors.New("the file is empty or has only comments, so it may be cut off; for no settings, write {}")
	}
	f.outline = outlineLines(f.path, data, root)
	if err := f.decodeKeys(root, flags); err != nil {
		return err
	}
	f.outline.Keys = outlineKeys(root, "")
	return nil
}

func (f *configFile) decodeKeys(root *yaml.Node, flags *pflag.FlagSet) error {
	keys := []string{"accounts"}
	flags.VisitAll(func(flag *pflag.Flag) { keys = append(keys, flag.Name) })
	return eachKey(root, keys, func(key string, value *yaml.Node) (err error) {
		if key == "accounts" {
			f.accounts, err = f.decodeAccounts(value)
			if err == nil && len(f.accounts) == 0 {
				// The default account would be used instead, without any of their limits.
				return fmt.Errorf("line %d: accounts is an empty list: fill it or remove the key", value.Line)
			}
			return err
		}
		text, err := f.textFor(flags.Lookup(key), value)
		f.settings[key] = setting{text, value.Line}
		return err
	})
}

// textFor returns a value in the form that the flag's parser takes.
func (f *configFile) textFor(flag *pflag.Flag, value *yaml.Node) (string, error) {
	if _, isList := flag.Value.(*ListValue); isList {
		items, err := scalars(flag.Name, value)
		return (*ListValue)(&items).String(), err
	}
	text, err := scalar(flag.Name, value)
	if _, isPath := flag.Annotations[pathAnnotation]; isPath {
		text = f.resolvePath(text)
	}
	return text, err
}

// resolvePath makes a path in the file relative to the file's own directory.
func (f *configFile) resolvePath(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(f.path), path)
}
