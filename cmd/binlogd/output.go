package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/internal/printable"
)

func bindJSON(flags *pflag.FlagSet, asJSON *bool) {
	flags.BoolVar(asJSON, "json", false, "print results as JSON, one object a line")
}

// printResult writes one result, as a line of JSON or as text for a person.
func printResult(out io.Writer, asJSON bool, result fmt.Stringer) error {
	if asJSON {
		return printJSON(out, result)
	}
	_, err := fmt.Fprintln(out, printable.Text(result.String()))
	return err
}

func printJSON(out io.Writer, result any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// untilPipeCloses runs a command whose reader, such as head, may leave early. Dying of
// the signal would lose the index of the newest file.
func untilPipeCloses(run func() error) error {
	signal.Ignore(syscall.SIGPIPE)
	if err := run(); !errors.Is(err, syscall.EPIPE) {
		return err
	}
	return nil
}
