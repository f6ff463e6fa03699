package config

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Secret is a password that comes from a variable or a file. It has no flag of its own, because any user
// can read a command line.
type Secret struct {
	name, file string
	// isOwn is whether the file is one archive's, and so overrides the variable.
	isOwn bool
	// unterminated is set by Read if the password came from a file with no line break after it.
	unterminated bool
}

// Bind declares the flag NAME-file.
func (s *Secret) Bind(flags *pflag.FlagSet, name, usage string) {
	s.name = name
	pathFlag(flags, &s.file, name+"-file", usage)
}

// Read returns the password, or "" if none is given.
func (s *Secret) Read(commandLine *pflag.FlagSet) (password string, err error) {
	flag := s.name + "-file"
	if err := checkVariable(s.name); err != nil && s.file == "" {
		return "", err
	}
	password = os.Getenv(variableFor(s.name))
	switch {
	case s.file == "":
	case password == "" || s.isOwn || commandLine.Changed(flag):
		password, s.unterminated, err = readPasswordFile(s.file)
	case os.Getenv(variableFor(flag)) != "":
		return "", fmt.Errorf("both %s and %s are set: unset one", variableFor(s.name), variableFor(flag))
	}
	return password, err
}

// readPasswordFile reads a file that holds one password, with any line endings and byte order mark. It also
// reports whether the file ends right after the password, as it would if it were truncated.
func readPasswordFile(path string) (password string, unterminated bool, err error) {
	return readSecretFile(path, "password")
}

// readSecretFile is readPasswordFile for any kind of secret.
func readSecretFile(path, kind string) (password string, unterminated bool, err error) {
	data, err := readSmallFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return "", false, fmt.Errorf("reading a %s: %w", kind, err)
	}
	lines := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\r' || r == '\n' })
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
	password = strings.Join(lines, "\n")
	switch {
	case password == "":
		return "", false, fmt.Errorf("%s is empty: it must hold a %s", path, kind)
	case strings.ContainsAny(password, "\n\x00"):
		return "", false, fmt.Errorf("%s is not one line of text: it must hold the %s and nothing else", path, kind)
	case password != strings.TrimSpace(password) && kind != "password":
		return strings.TrimSpace(password), false, nil
	case password != strings.TrimSpace(password):
		return "", false, fmt.Errorf("%s has white space around the password: "+
			"remove it or, if it is part of the password, use a quoted password in the configuration file", path)
	}
	return password, strings.HasSuffix(string(data), password), nil
}
