package main

import (
	"errors"
	"fmt"
	"math"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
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

func sizeValue(target *int) pflag.Value {
	return &parsedValue[int]{target: target, kind: "size", parse: func(text string) (int, error) {
		n, err := humanize.ParseBytes(text)
		// The library drops commas, which would make 1,5MB fifteen.
		if err != nil || n < 1 || n > math.MaxInt32 || strings.Contains(text, ",") {
			return 0, errors.New("want a size under 2GiB, such as 512KiB or 1.5MB")
		}
		return int(n), nil
	}}
}

// rateValue takes bytes a second, with or without "/s", and 0 for no limit.
func rateValue(target *int64) pflag.Value {
	return &parsedValue[int64]{target: target, kind: "rate", parse: func(text string) (int64, error) {
		n, err := humanize.ParseBytes(strings.TrimSuffix(strings.ToLower(text), "/s"))
		// The library reads 100Mb as bytes too, which is eight times what a link's owner means.
		if err != nil || n != 0 && n < humanize.KByte || n > humanize.TByte || strings.Contains(text, ",") || bitRate.MatchString(text) {
			return 0, errors.New("want bytes (not bits) a second, from 1kB to 1TB, such as 50MB; or 0 for no limit")
		}
		return int64(n), nil
	}}
}

var bitRate = regexp.MustCompile(`[KMGT]i?b`)

// httpValue takes HOST:PORT, a port on loopback, or "off" for the empty address.
// What target holds is the default.
func httpValue(target *string) pflag.Value {
	return &parsedValue[string]{target: target, kind: "address", text: *target, parse: func(text string) (string, error) {
		if strings.EqualFold(text, "off") {
			return "", nil
		}
		address, err := parseAddress(strings.TrimSuffix(strings.TrimPrefix(text, "http://"), "/"))
		if err != nil {
			return "", errors.New("want HOST:PORT, a port, or off")
		}
		return address, nil
	}}
}

// listenValue takes HOST:PORT or a port on loopback. What target holds is the default.
func listenValue(target *string) pflag.Value {
	return &parsedValue[string]{target: target, kind: "address", text: *target, parse: parseAddress}
}

func parseAddress(address string) (string, error) {
	if !strings.Contains(address, ":") {
		address = "127.0.0.1:" + address
	}
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || strings.ContainsAny(address, "/@?# ") {
		return "", errors.New("want HOST:PORT, such as 0.0.0.0:3307, or a port")
	}
	return address, nil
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

func durationValue(target *time.Duration) pflag.Value {
	return &parsedValue[time.Duration]{target: target, kind: "duration", parse: func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(strings.ToLower(text))
		if err != nil || d <= 0 {
			return 0, errors.New("want a duration with its unit, such as 30s or 1h30m")
		}
		return d, nil
	}}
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

// setFlag gives a flag a value that comes from a variable or the configuration file.
func setFlag(flag *pflag.Flag, text string) error {
	if flag.Value.Type() != "bool" {
		return flag.Value.Set(text)
	}
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "on", "yes", "1":
		return flag.Value.Set("true")
	case "false", "off", "no", "0":
		return flag.Value.Set("false")
	}
	return errors.New("want true or false")
}
