package dumpfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// maxMetadataBytes is far above the size of a GTID set, and of mydumper's list of a million tables.
const maxMetadataBytes = 256 << 20

// metadataFiles are those in which backup tools record their coordinates, in the order in which they are looked for.
var metadataFiles = []struct {
	name  string
	parse func(string) (Origin, error)
}{
	{"mariadb_backup_binlog_info", parseBinlogInfo}, {"xtrabackup_binlog_info", parseBinlogInfo},
	{"@.json", parseShellMetadata}, {"metadata", parseMydumperMetadata},
}

// ReadMetadata returns the coordinates of a backup that XtraBackup, mariadb-backup, MySQL Shell or mydumper
// has made, given its directory or its metadata file. It reports false for a file of another name.
func ReadMetadata(path string) (_ Origin, isMetadata bool, _ error) {
	info, err := os.Stat(path)
	if err != nil {
		return Origin{}, false, err
	}
	var names []string
	for _, known := range metadataFiles {
		file := path
		if names = append(names, known.name); info.IsDir() {
			file = filepath.Join(path, known.name)
		}
		if found, err := os.Stat(file); err != nil || filepath.Base(file) != known.name {
			continue
		} else if found.Size() > maxMetadataBytes {
			return Origin{}, true, fmt.Errorf("%s is too large to be a backup's metadata", file)
		}
		content, err := os.ReadFile(file)
		if err != nil {
			return Origin{}, true, err
		}
		origin, err := known.parse(strings.ReplaceAll(strings.TrimPrefix(string(content), "\ufeff"), "\r", ""))
		if err == nil && origin.GTIDs.IsEmpty() && origin.Position.File == "" {
			err = errors.New("it has neither GTIDs nor a binlog position; give the start as --after or --from")
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", known.name, err)
		}
		return origin, true, err
	}
	if info.IsDir() {
		return Origin{}, true, fmt.Errorf("the directory has none of %s; give a dump file, or the directory of a complete backup", strings.Join(names, ", "))
	}
	return Origin{}, false, nil
}

func originOf(file, offset, gtids string) (o Origin, err error) {
	if file != "" {
		o.Position.File = binlog.FileNameFromPath(file)
		if o.Position.Offset, err = strconv.ParseInt(offset, 10, 64); err != nil || o.Position.Offset < binlog.FirstOffset {
			return o, fmt.Errorf("%.40q is not a position in %.100q; the file may be truncated", offset, file)
		}
	}
	o.GTIDs, err = gtid.ParseSet(gtids)
	return o, err
}

// parseBinlogInfo reads a file, a position and perhaps GTIDs, which may take several lines.
func parseBinlogInfo(text string) (Origin, error) {
	fields := append(strings.Fields(text), "", "")
	return originOf(fields[0], fields[1], strings.Join(fields[2:], ""))
}

func parseShellMetadata(text string) (Origin, error) {
	var m struct {
		BinlogFile, GTIDExecuted string
		BinlogPosition           json.Number
		Consistent               *bool
		GTIDExecutedInconsistent bool
	}
	if err := json.Unmarshal([]byte(text), &m); err != nil {
		return Origin{}, err
	} else if m.GTIDExecutedInconsistent || m.Consistent != nil && !*m.Consistent {
		return Origin{}, errors.New("the dump is not consistent, so no position matches its rows; use another backup")
	}
	return originOf(m.BinlogFile, m.BinlogPosition.String(), m.GTIDExecuted)
}

var (
	// mydumperSection is that of the dumped server itself, and not of a server from which it replicates.
	mydumperSection = regexp.MustCompile(`(?ms)^(?:SHOW MASTER STATUS:|\[master\]|\[source\])\s*$(.*?)(?:^\[|^SHOW |\z)`)
	mydumperFile    = regexp.MustCompile(`(?im)^[#\s]*(?:Log:|File\s*=|SOURCE_LOG_FILE\s*=)[ \t]*"?([^"\s]*)`)
	mydumperOffset  = regexp.MustCompile(`(?im)^[#\s]*(?:Pos:|Position\s*=|SOURCE_LOG_POS\s*=)[ \t]*(\d*)`)
	mydumperGTIDs   = regexp.MustCompile(`(?im)^[#\s]*(?:GTID:|Executed_Gtid_Set\s*=)[ \t]*"?((?:[\w:-]+,\s*)*[\w:-]*)`)
)

func parseMydumperMetadata(text string) (Origin, error) {
	group := func(pattern *regexp.Regexp, text string) string {
		return append(pattern.FindStringSubmatch(text), "", "")[1]
	}
	section := group(mydumperSection, text)
	return originOf(group(mydumperFile, section), group(mydumperOffset, section), group(mydumperGTIDs, section))
}
