package integration

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/checkout"
	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// documentedCommands returns the lines of a page's shell blocks.
func documentedCommands(t *testing.T, page string) (lines []string) {
	t.Helper()
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)\n```").FindAllStringSubmatch(fileText(t, checkout.Path(page)), -1) {
		lines = append(lines, strings.Split(block[1], "\n")...)
	}
	return lines
}

func TestTheTourRunsAsWritten(t *testing.T) {
	binlogdOnly(t)
	harness.Parallel(t)
	dir := t.TempDir()
	local := []string{"/tmp/", dir + "/"}
	for _, port := range []string{":3307", ":3308", ":3309", ":9307", ":9308", ":9309"} {
		local = append(local, port, fmt.Sprint(":", harness.FreePort(t)))
	}
	var printed []string
	for _, line := range documentedCommands(t, "docs/tour.md") {
		binlogd := harness.BinlogdCommand(t)
		cmd := exec.Command("sh", "-c", "exec env "+strings.NewReplacer(local...).Replace(line))
		cmd.Dir, cmd.Env = checkout.Path(), []string{"PATH=/usr/bin:/bin:" + filepath.Dir(binlogd.Path), "XDG_CACHE_HOME=" + dir + "/cache"}
		if !strings.Contains(line, "binlogd serve") {
			printed = append(printed, harness.MustRun(t, cmd))
			continue
		}
		server := &harness.Binlogd{Process: harness.Background(t, cmd)}
		harness.Eventually(t, func() error {
			if status := httpGet(t, server, "/status.json"); !strings.Contains(status, "02fc00000001:1-90:batch:1-2") {
				return errors.New("it has not caught up: " + status)
			}
			return nil
		})
	}
	requireMentions(t, printed[0], "Björn")
	if !strings.Contains(printed[1], "id=2") || strings.Contains(printed[1], "Björn") {
		t.Errorf("the masked history is %s", printed[1])
	}
	requireMentions(t, printed[2], ":89", "32 deleted")
	requireMentions(t, fileText(t, dir+"/tour-undo.sql"), "bulk")
}
