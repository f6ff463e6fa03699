package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// A parsedValue is a flag value with a custom parser. It prints as it was typed, so that it can be parsed
// again without loss.
type parsedValue[T any] struct {
	target     *T
	kind, text string
	parse      func(string) (T, error)
}

// ParsedValue returns a flag value that stores the result of parse in target. kind is its type in --help.
func ParsedValue[T any](target *T, kind string, parse func(string) (T, error)) pflag.Value {
	return &parsedValue[T]{target: target, kind: kind, parse: parse}
}

func (v *parsedValue[T]) Type() string   { return v.kind }
func (v *parsedValue[T]) String() string { return v.text }

func (v *parsedValue[T]) Set(text string) (err error) {
	v.text = text
	*v.target, err = v.parse(strings.TrimSpace(text))
	return err
}

// CountValue accepts a decimal number from 1 to limit. pflag's own type would read 010 as 8.
func CountValue[T int | uint16 | uint32](target *T, limit T) pflag.Value {
	return ParsedValue(target, "number", func(text string) (T, error) {
		n, err := strconv.ParseUint(text, 10, 64)
		if err != nil || n < 1 || n > uint64(limit) {
			return 0, fmt.Errorf("want a whole number from 1 to %d", limit)
		}
		return T(n), nil
	})
}

// A ListValue is a flag that may be repeated. As a single text, such as a variable, it has one item per line.
type ListValue []string

// Type implements [pflag.Value].
func (*ListValue) Type() string { return "list" }

func (v *ListValue) String() string { return strings.Join(*v, "\n") }

// Set appends the items in text.
func (v *ListValue) Set(text string) error {
	*v = append(*v, strings.Split(strings.TrimSpace(text), "\n")...)
	return nil
}

// ChoiceValue accepts one of the choices, in any letter case. The initial value of target is the default.
func ChoiceValue(target *string, choices ...string) pflag.Value {
	return &parsedValue[string]{target: target, kind: "word", text: *target, parse: func(text string) (string, error) {
		i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, text) })
		if i < 0 {
			return "", fmt.Errorf("want one of %s", strings.Join(choices, ", "))
		}
		return choices[i], nil
	}}
}

// pathFlag declares a flag that names a file or a directory. In the configuration file, such a path is
// relative to that file.
func pathFlag(flags *pflag.FlagSet, target *string, name, usage string) {
	flags.StringVar(target, name, "", usage)
	flags.Lookup(name).Annotations = map[string][]string{pathAnnotation: nil}
}

const pathAnnotation = "binlogd_path"

// OnceValue leaves target nil unless the flag is given. It refuses a second value, which would silently
// replace the first.
func OnceValue[T any](target **T, kind string, parse func(string) (T, error)) pflag.Value {
	given := false
	return ParsedValue(target, kind, func(text string) (*T, error) {
		if given {
			return nil, errors.New("give this flag only once")
		}
		given = true
		value, err := parse(text)
		return &value, err
	})
}

func isOff(text string) bool { return text == "0" || strings.EqualFold(text, "off") }
