package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/filename"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// absentAfter returns the files that are known to follow the newest and are not beside it.
// They leave no gap, and a copy of a live server's closed files always lacks one.
func absentAfter(newest binlogstore.FileInfo) (names []string) {
	dir := filepath.Dir(newest.Path)
	base, _, _ := filename.Split(newest.Name)
	for _, name := range listedIn(filepath.Join(dir, base+".index")) {
		if filename.Follows(name, newest.Name) && name != newest.RotatesTo {
			names = append(names, name)
		}
	}
	if newest.RotatesTo != "" {
		names = slices.Insert(names, 0, newest.RotatesTo)
	}
	// A live server may have begun them since, and a file that was named alone has its folder.
	return slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc([]string{"", ".gz", ".zst"}, func(suffix string) bool {
			info, err := os.Stat(filepath.Join(dir, filepath.Base(name)+suffix))
			return err == nil && info.Size() > binlog.FirstOffset
		})
	})
}

// listedIn returns the names in a server's index file, as far as that can be read.
func listedIn(index string) (names []string) {
	if info, err := os.Stat(index); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(index)
	if err != nil {
		return nil
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		names = append(names, filename.FromPath(strings.TrimSpace(lines.Text())))
	}
	return names
}

func absenceWarning(absent []string) string {
	files := absent[0]
	if len(absent) > 1 {
		files += " to " + absent[len(absent)-1]
	}
	return fmt.Sprintf("WARNING: history goes on in %s, which the archive lacks; "+
		"that is normal for a copy of a live server's closed files, but to recover anything later, get the rest from the server or a backup", files)
}
