package config

import (
	"cmp"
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
	archives []fileArchive
	outline  *Outline // nil without a file
	// ofArchive is whether this is the view that one of the archives has.
	ofArchive bool
	// withoutSecrets leaves the accounts' password files unread.
	withoutSecrets bool
}

type setting struct {
	text string
	line int
	// isOwn is whether it is one archive's, and so overrides the flags and variables, which are for all.
	isOwn bool
}

// decides reports whether the file's value of a key, if it has one, is the one in force.
func (f configFile) decides(commandLine *pflag.FlagSet, key string) bool {
	return f.settings[key].isOwn || !commandLine.Changed(key) && os.Getenv(variableFor(key)) == ""
}

// readFileOf reads the file of --config, if there is one.
func readFileOf(commandLine *pflag.FlagSet, withoutSecrets bool) (configFile, error) {
	if err := checkVariable("config"); err != nil && !commandLine.Changed("config") {
		return configFile{}, err
	}
	path := cmp.Or(commandLine.Lookup("config").Value.String(), os.Getenv(variableFor("config")))
	return readConfigFile(path, newFlagSet(new(serveSettings).bind), withoutSecrets)
}

func (f configFile) values() map[string]any {
	values := map[string]any{}
	for name, s := range f.settings {
		values[name] = s.text
	}
	return values
}

// readConfigFile reads a file whose keys are "accounts", "archives" and the names of flags.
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
	f.outline.Keys = outlineKeys(root, OutlineKey{})
	return nil
}

func keysOf(flags *pflag.FlagSet) []string {
	keys := []string{"accounts"}
	flags.VisitAll(func(flag *pflag.Flag) { keys = append(keys, flag.Name) })
	return keys
}

func (f *configFile) decodeKeys(root *yaml.Node, flags *pflag.FlagSet) error {
	return eachKey(root, append(keysOf(flags), "archives"), func(key string, value *yaml.Node) error {
		if key == "archives" {
			return f.decodeArchives(value, flags)
		}
		return f.decodeKey(key, value, flags)
	})
}

func (f *configFile) decodeKey(key string, value *yaml.Node, flags *pflag.FlagSet) (err error) {
	if key == "accounts" {
		f.accounts, err = f.decodeAccounts(value)
		if err == nil && len(f.accounts) == 0 {
			// The default account would be used instead, without any of their limits.
			return fmt.Errorf("line %d: accounts is an empty list: fill it or remove the key", value.Line)
		}
		return err
	}
	text, err := f.textFor(flags.Lookup(key), value)
	f.settings[key] = setting{text: text, line: value.Line}
	return err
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
