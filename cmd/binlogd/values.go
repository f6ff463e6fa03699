package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// A parsedValue is a flag's value with a parser of our own. It prints as it was
// typed, so it can be parsed again without loss.
type parsedValue[T any] struct {
	target     *T
	kind, text string
	parse      func(string) (T, error)
}

func (v *parsedValue[T]) Type() string   { return v.kind }
func (v *parsedValue[T]) String() string { return v.text }

func (v *parsedValue[T]) Set(text string) (err error) {
	v.text = text
	*v.target, err = v.parse(strings.TrimSpace(text))
	return err
}

// countValue takes decimal numbers only: pflag would read 010 as 8.
func countValue[T int | uint32](target *T, limit T) pflag.Value {
	return &parsedValue[T]{target: target, kind: "number", parse: func(text string) (T, error) {
		n, err := strconv.ParseUint(text, 10, 64)
		if err != nil || n < 1 || n > uint64(limit) {
			return 0, fmt.Errorf("want a whole number from 1 to %d", limit)
		}
		return T(n), nil
	}}
}

// A listValue is a flag that may be given many times. As one text, as in a variable,
// it has an item on each line.
type listValue []string

func (*listValue) Type() string     { return "list" }
func (v *listValue) String() string { return strings.Join(*v, "\n") }

func (v *listValue) Set(text string) error {
	*v = append(*v, strings.Split(strings.TrimSpace(text), "\n")...)
	return nil
}

// choiceValue takes one of the choices, in any letter case. What target holds is the default.
func choiceValue(target *string, choices ...string) pflag.Value {
	return &parsedValue[string]{target: target, kind: "word", text: *target, parse: func(text string) (string, error) {
		i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, text) })
		if i < 0 {
			return "", fmt.Errorf("want one of %s", strings.Join(choices, ", "))
		}
		return choices[i], nil
	}}
}

// pathFlag adds a flag that names a file or a folder. The mark lets a configuration
// file name things beside itself.
func pathFlag(flags *pflag.FlagSet, target *string, name, usage string) {
	flags.StringVar(target, name, "", usage)
	flags.Lookup(name).Annotations = map[string][]string{pathMark: nil}
}

const pathMark = "binlogd_path"

// onceValue is a flag that leaves target nil unless it is given. It refuses a second
// value, which would silently take the place of the first.
func onceValue[T any](target **T, kind string, parse func(string) (T, error)) pflag.Value {
	given := false
	return &parsedValue[*T]{target: target, kind: kind, parse: func(text string) (*T, error) {
		if given {
			return nil, errors.New("give this flag only once")
		}
		given = true
		value, err := parse(text)
		return &value, err
	}}
}

func isOff(text string) bool { return text == "0" || strings.EqualFold(text, "off") }
