package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// absentAfter returns the files that are known to follow the newest and are not beside it.
// They leave no gap, and a copy of a live server's closed files always lacks one.
func absentAfter(newest binlogstore.FileInfo) (names []string) {
	dir := filepath.Dir(newest.Path)
	base, number := splitFileName(newest.Name)
	for _, name := range listedIn(filepath.Join(dir, base+".index")) {
		if b, n := splitFileName(name); b == base && n > number && name != newest.RotatesTo {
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

// splitFileName returns 0 for a name without a number.
func splitFileName(name string) (base string, number uint64) {
	suffix := filepath.Ext(name)
	number, _ = strconv.ParseUint(strings.TrimPrefix(suffix, "."), 10, 64)
	return strings.TrimSuffix(name, suffix), number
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
		path := strings.TrimSpace(lines.Text())
		names = append(names, path[strings.LastIndexAny(path, `/\`)+1:])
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
