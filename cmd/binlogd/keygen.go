package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/internal/vfs/pathguard"
)

func newKeygenCommand() *cobra.Command {
	var path string
	var add bool
	cmd := &cobra.Command{
		Use:   "keygen [-o FILE [--add]]",
		Short: "Make a key for encrypting an archive",
		Long: `Make a key for --encryption-key-file. It is an age key, so the age command can
decrypt with it too. Without the key, nothing can be recovered from the archive:
keep a copy away from the archive and its bucket.`,
		Example: `  binlogd keygen -o /etc/binlogd/archive.key
  binlogd keygen -o /etc/binlogd/archive.key --add`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if add && path == "" {
				return errors.New("--add needs the key file as -o")
			}
			return failed(runKeygen(cmd, path, add))
		},
	}
	cmd.Flags().StringVarP(&path, "output", "o", "", "write the key to this new `file` (default: standard output)")
	cmd.Flags().BoolVar(&add, "add", false, "add the key to the file, where it encrypts new data from the next reload on")
	return cmd
}

func runKeygen(cmd *cobra.Command, path string, add bool) error {
	text, id, err := binlogstore.GenerateKey()
	switch {
	case err != nil:
	case path == "":
		_, err = io.WriteString(cmd.OutOrStdout(), text)
		return err
	default:
		err = writeKey(path, text, add)
	}
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and an archive may need its keys; use --add to rotate them, or name another file", path)
	} else if err == nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "Wrote the key %s to %s. Keep a copy elsewhere: the archive cannot be read without it.\n", id, printable.Line(path))
	}
	return err
}

// writeKey appends, so that a key file keeps its owner and is never without its old keys.
func writeKey(path, text string, add bool) error {
	mode := os.O_CREATE | os.O_EXCL
	if add {
		if _, err := config.ReadKeys(path); err != nil {
			return err
		}
		if old, err := os.ReadFile(path); err != nil || bytes.IndexByte(old, 0) >= 0 {
			return fmt.Errorf("%s cannot be added to; save it as UTF-8 first", path)
		}
		mode, text = os.O_APPEND, "\n"+text
	} else if err := pathguard.File(path); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|mode, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Sync(), file.Close(), vfs.Sync(vfs.OS{}, filepath.Dir(path)))
}
