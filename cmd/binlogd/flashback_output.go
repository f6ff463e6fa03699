package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/binlogd/binlogd/protocol/binlog"
)

// writeOutput gives a file its name only once it is whole. A device, a pipe or a link is
// written through, since a new file would take its place.
func writeOutput(stdout io.Writer, path string, write func(io.Writer) error) error {
	const private = 0o600
	if path == "" || path == "-" {
		return write(stdout)
	}
	if _, err := os.Lstat(path); err == nil && !isRegular(path) {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, private)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(private))
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	defer func() { _ = file.Cleanup() }() // at worst a hidden file stays
	if err := write(file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

func isRegular(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}

func holdsBinlog(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var magic [len(binlog.Magic)]byte
	_, err = io.ReadFull(file, magic[:])
	return err == nil && string(magic[:]) == binlog.Magic
}
