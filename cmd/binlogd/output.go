package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"syscall"
	"time"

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

// stopGrace is how long an interrupted command has to end by itself.
const stopGrace = 2 * time.Second

// untilPipeCloses runs a command whose reader, such as head, may leave early. Dying of
// the signal would lose the index of the newest file.
//
// A pipe may also stall, as with less, and no context ends a call that waits on one. So
// an interrupted command is soon left behind, for the process's exit to end.
func untilPipeCloses(ctx context.Context, run func() error) (err error) {
	signal.Ignore(syscall.SIGPIPE)
	done := make(chan error, 1)
	go func() { done <- run() }()
	select {
	case err = <-done:
	case <-ctx.Done():
		select {
		case err = <-done:
		case <-time.After(stopGrace):
			err = failed(ctx.Err())
		}
	}
	if !errors.Is(err, syscall.EPIPE) {
		return err
	}
	return nil
}
