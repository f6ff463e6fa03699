package config

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

// A Fleet holds the settings of a serve command whose configuration file lists archives.
type Fleet struct {
	// Serve has those that belong to the process.
	Serve
	Archives []Config
}

// maxArchives is far more than one machine's disk can sync for.
const maxArchives = 4096

// processKeys cannot differ between the archives of one process.
var processKeys = []string{"http", "http-password-file", "http-tls-cert", "http-tls-key", "log-level", "log-format", "json", "cache-size"}

// archiveName admits what is safe in a URL, a label and a command line.
var archiveName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// A fileArchive is an entry of archives. Its configFile has only its own keys.
type fileArchive struct {
	configFile
	name, dir string
}

func (f *configFile) decodeArchives(list *yaml.Node, flags *pflag.FlagSet) error {
	if list.Kind != yaml.SequenceNode || len(list.Content) == 0 || len(list.Content) > maxArchives {
		return fmt.Errorf("line %d: archives is a list of 1 to %d entries, each starting with `- name: …`", list.Line, maxArchives)
	}
	for _, entry := range list.Content {
		a, err := f.decodeArchive(unalias(entry), flags)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(f.archives, func(other fileArchive) bool { return strings.EqualFold(other.name, a.name) }) {
			return fmt.Errorf("line %d: there is another archive named %s", entry.Line, a.name)
		}
		f.archives = append(f.archives, a)
	}
	return nil
}

func (f *configFile) decodeArchive(entry *yaml.Node, flags *pflag.FlagSet) (a fileArchive, err error) {
	a.configFile = configFile{path: f.path, settings: map[string]setting{}, outline: f.outline, withoutSecrets: f.withoutSecrets}
	err = eachKey(entry, append(keysOf(flags), "name", "dir"), func(key string, value *yaml.Node) (err error) {
		switch {
		case slices.Contains(processKeys, key):
			err = fmt.Errorf("line %d: %s is for the whole process; move it to the top level", value.Line, key)
		case key == "name":
			a.name, err = scalar(key, value)
		case key == "dir":
			if a.dir, err = scalar(key, value); !binlogstore.IsURL(a.dir) {
				a.dir = f.resolvePath(a.dir)
			}
		default:
			err = a.decodeKey(key, value, flags)
		}
		return err
	})
	if err == nil && (!archiveName.MatchString(a.name) || a.dir == "") {
		err = fmt.Errorf("line %d: an archive needs a dir, and a name of up to 64 letters, digits, dots, dashes and underscores", entry.Line)
	}
	return a, err
}

// of returns the file as one of its archives sees it: with the top-level keys as defaults.
func (f configFile) of(a fileArchive) configFile {
	f.archives, f.settings, f.ofArchive = nil, maps.Clone(f.settings), a.name != ""
	for key, s := range a.settings {
		s.isOwn = true
		f.settings[key] = s
	}
	if a.accounts != nil {
		f.accounts = a.accounts
	}
	return f
}

// named returns the archive that has a name or a directory.
func (f configFile) named(name string) (fileArchive, error) {
	var names []string
	for _, a := range f.archives {
		if names = append(names, a.name); strings.EqualFold(a.name, name) || samePath(a.dir, name) {
			return a, nil
		}
	}
	return fileArchive{}, fmt.Errorf("%s has no archive %.100q; its archives are %.1000s", f.path, name, strings.Join(names, ", "))
}

// LoadFleet is Load for a serve command without DIR.
func LoadFleet(commandLine *pflag.FlagSet) (fleet Fleet, err error) {
	file, err := readFileOf(commandLine, false)
	if err != nil {
		return fleet, err
	}
	if file.archives == nil {
		return fleet, errors.New("serve takes one argument, the directory of binlogs, unless its --config file lists archives")
	}
	for _, a := range file.archives {
		loaded, err := loadArchive(a.dir, commandLine, file.of(a))
		if err != nil {
			return fleet, fmt.Errorf("archive %s: %w", a.name, err)
		}
		loaded.Name = a.name
		fleet.Serve, fleet.Archives = loaded, append(fleet.Archives, loaded.Config)
	}
	fleet.Source, fleet.Server.Accounts = nil, nil // those are the last archive's
	return fleet, checkDistinct(fleet.Archives)
}

// checkDistinct refuses two archives that would use the same thing.
func checkDistinct(archives []Config) error {
	owners := map[[2]string]string{}
	everywhere := map[string]bool{} // the ports that some archive takes on all addresses
	for _, a := range archives {
		if host, port, _ := net.SplitHostPort(a.Server.Listen); host == "" || net.ParseIP(host).IsUnspecified() {
			everywhere[port] = true
		}
	}
	for _, a := range archives {
		used := [][2]string{{"bucket", a.Archive.Bucket}}
		if a.Archive.StateDir == "" || a.Writes() {
			used = append(used, [2]string{"dir", canonicalPath(a.Dir) + " " + a.Archive.BaseName})
		}
		if a.Archive.StateDir == "" && a.Writes() {
			used = append(used, [2]string{"state-dir", binlogstore.StateDirOf(canonicalPath(a.Dir))})
		} else {
			used = append(used, [2]string{"state-dir", canonicalPath(a.Archive.StateDir)})
		}
		if _, port, _ := net.SplitHostPort(a.Server.Listen); everywhere[port] && port != "0" {
			used = append(used, [2]string{"listen", ":" + port})
		} else if port != "0" {
			used = append(used, [2]string{"listen", strings.Replace(a.Server.Listen, "localhost:", "127.0.0.1:", 1)})
		}
		for _, use := range used {
			if other, taken := owners[use]; taken && use[1] != "" {
				return fmt.Errorf("the archives %s and %s have the same %s, %s; give each its own", other, a.Name, use[0], strings.TrimSpace(use[1]))
			}
			owners[use] = a.Name
		}
	}
	return nil
}

func canonicalPath(path string) string {
	if path == "" || binlogstore.IsURL(path) {
		return path
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return path
	}
	if target, err := filepath.EvalSymlinks(absolute); err == nil {
		return target
	}
	return absolute
}

func samePath(a, b string) bool { return canonicalPath(a) == canonicalPath(b) }

// BindConfig declares --config for a command that reads an archive.
func BindConfig(flags *pflag.FlagSet) {
	flags.String("config", "", "take the keys and the state directory from this `file` of serve; DIR may then be an archive's name")
}

// ApplyConfig gives such a command's flags the values from that file, and returns the directory for which DIR stands.
func ApplyConfig(commandLine *pflag.FlagSet, dir string) (string, error) {
	if !commandLine.Changed("config") {
		return dir, nil
	}
	file, err := readFileOf(commandLine, true)
	if err == nil && file.archives != nil {
		var a fileArchive
		owner := binlogstore.ArchiveOfOrphans(dir)
		a, err = file.named(owner)
		if file = file.of(a); owner == dir {
			dir = a.dir
		}
	}
	for _, key := range []string{"encryption-key-file", "keyring", "state-dir", "base-name"} {
		if s, found := file.settings[key]; found && err == nil && commandLine.Lookup(key) != nil && !commandLine.Changed(key) && file.decides(commandLine, key) {
			err = commandLine.Set(key, s.text)
		}
	}
	return dir, err
}
