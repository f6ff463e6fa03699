package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/binlogd/binlogd/internal/vfs/pathguard"
)

// checkOutput refuses to write a script into an archive, including through a shell's ">>".
func checkOutput(stdout io.Writer, path string) error {
	if path != "" && path != "-" {
		return pathguard.File(path)
	}
	if isSameFile(stdout, "/dev/stdout") {
		return pathguard.File("/dev/stdout")
	}
	return nil
}

// writeOutput writes a temporary file and renames it when complete, so it leaves no partial file and never
// changes one that has other hard links. It follows symbolic links, and writes directly to a device or a pipe.
func writeOutput(stdout io.Writer, path string, write func(io.Writer) error) error {
	const private = 0o600
	if path == "" || path == "-" || isSameFile(stdout, path) {
		return write(stdout)
	}
	if _, err := os.Stat(path); err == nil && !isRegular(path) {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	}
	target, err := pathguard.Resolve(path)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	file, err := renameio.NewPendingFile(target,
		renameio.WithTempDir(filepath.Dir(target)), renameio.WithPermissions(private))
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	defer func() { _ = file.Cleanup() }() // at worst a temporary file is left behind
	if err := write(file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

func areSameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, secondErr := os.Stat(b)
	return err == nil && secondErr == nil && os.SameFile(first, second)
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// isSameFile reports whether path leads to the open file out, as /dev/stdout does.
func isSameFile(out io.Writer, path string) bool {
	file, isFile := out.(*os.File)
	if !isFile {
		return false
	}
	opened, errOpened := file.Stat()
	named, errNamed := os.Stat(path)
	return errOpened == nil && errNamed == nil && os.SameFile(opened, named)
}
