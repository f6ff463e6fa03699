package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/harness"
)

func monitoringFile(name string) string {
	return filepath.Join(harness.Checkout(), "packaging", "monitoring", name)
}

func promtool(t *testing.T, args ...string) {
	t.Helper()
	harness.MustRun(t, exec.CommandContext(t.Context(), harness.Tool(t, "promtool", "promtool"), args...))
}

func TestAlertsFire(t *testing.T) {
	t.Parallel()
	promtool(t, "check", "rules", monitoringFile("alerts.yaml"))
	promtool(t, "test", "rules", monitoringFile("alerts_test.yaml"))
}

func TestDashboardQueriesParse(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(monitoringFile("dashboard.json"))
	harness.Check(t, err)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	harness.Check(t, json.Unmarshal(text, &dashboard))
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: query_%d_%d, expr: %q}\n", i, j, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	path := filepath.Join(t.TempDir(), "rules.yaml")
	harness.Check(t, os.WriteFile(path, []byte(rules), 0o600))
	promtool(t, "check", "rules", path)
}

func TestAlertsAndDashboardUseMetricsThatExist(t *testing.T) {
	harness.Parallel(t)
	primary := borrowWithTable(t, harness.MariaDB)
	relay := harness.Relay(t, primary.Endpoint, "--bucket", harness.NewBucket(t).URL)
	relay.WaitEnd(t, primary.End(t))
	awaitStatus(t, relay, func(s statusJSON) bool { return s.Verdict == "healthy" })
	for _, name := range []string{"alerts.yaml", "dashboard.json"} {
		text, err := os.ReadFile(monitoringFile(name))
		harness.Check(t, err)
		for _, metric := range regexp.MustCompile(`binlogd_\w+`).FindAllString(string(text), -1) {
			requireStatusPage(t, relay, "/metrics", http.StatusOK, "# TYPE "+metric+" ")
		}
	}
}
