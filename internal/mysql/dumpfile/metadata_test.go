package dumpfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/protocol/binlog"
)

const (
	firstServer  = "3e11fa47-71ca-11e1-9e33-c80aa9429562:1-100"
	secondServer = "4f22fb58-71ca-11e1-9e33-c80aa9429563:1-5"
	bothServers  = "binlog.000042:157 " + firstServer + "," + secondServer
)

var metadataCases = []struct{ file, content, want string }{
	{"xtrabackup_binlog_info", "binlog.000042\t157\t" + firstServer + ",\n" + secondServer + "\n", bothServers},
	{"xtrabackup_binlog_info", "./binlog.000042\t157\n", "binlog.000042:157 "},
	{"mariadb_backup_binlog_info", "binlog.000042\t157\t0-1-7\n", "binlog.000042:157 0-1-7"},
	{"@.json", `{"binlogFile": "binlog.000042", "binlogPosition": 157, "consistent": true, "gtidExecuted": "` + firstServer + `,\n` + secondServer + `"}`, bothServers},
	{"metadata", "Started dump at: 2026-03-10 15:53:25\nSHOW MASTER STATUS:\n\tLog: binlog.000042\n\tPos: 157\n\tGTID:" + firstServer + ",\n" + secondServer +
		"\n\nSHOW SLAVE STATUS:\n\tHost: db0\n\tLog: other.000001\n\tPos: 4\n\nFinished dump at: 2026-03-10 15:53:25\n", bothServers},
	{"metadata", "SHOW MASTER STATUS:\n\tLog: binlog.000042\n\tPos: 157\n\tGTID:(null)\n\nFinished dump at: 2026-03-10 15:53:25\n", "binlog.000042:157 "},
	{"metadata", "# Started dump\n[master]\nFile = binlog.000042\nPosition = 157\nExecuted_Gtid_Set = \n\n[`shop`.`t`]\nrows = 1\n", "binlog.000042:157 "},
	{"metadata", "[source]\nexecuted_gtid_set = \"" + firstServer + "," + secondServer + "\"\n#SOURCE_LOG_FILE = \"binlog.000042\"\n#SOURCE_LOG_POS = 157\n", bothServers},

	{"@.json", `{"binlogFile": "binlog.000042", "binlogPosition": 157, "consistent": false}`, "not consistent"},
	{"metadata", "[source]\n# Channel_Name = ''\n[replication]\nSOURCE_LOG_FILE = \"other.000001\"\nSOURCE_LOG_POS = 4\n", "neither GTIDs nor"},
	{"xtrabackup_binlog_info", "binlog.000042", "may be truncated"},
	{"backup-my.cnf", "", "has none of"},
}

func TestMetadataOfBackupTools(t *testing.T) {
	for _, c := range metadataCases {
		for _, content := range []string{c.content, "\ufeff" + strings.ReplaceAll(c.content, "\n", "\r\n")} {
			dir := t.TempDir()
			binlogtest.Check(t, os.WriteFile(filepath.Join(dir, c.file), []byte(content), 0o600))
			origin, _, err := ReadMetadata(dir)
			if got := fmt.Sprint(origin.Position, " ", origin.GTIDs); err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s with %q gives %s and %v, want %s", c.file, content, got, err, c.want)
			}
		}
	}
}

func FuzzMetadata(f *testing.F) {
	for _, c := range metadataCases {
		f.Add(c.content)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, known := range metadataFiles {
			if origin, err := known.parse(text); err == nil && origin.Position.File != "" && origin.Position.Offset < binlog.FirstOffset {
				t.Errorf("%q gives %s", text, origin.Position)
			}
		}
	})
}
