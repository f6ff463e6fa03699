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

	"github.com/binlogd/binlogd/internal/testutil/checkout"
	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func monitoringFile(name string) string {
	return filepath.Join(checkout.Path(), "packaging", "monitoring", name)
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

type dashboardPanel struct{ Targets []struct{ Expr string } }

func dashboardPanels(t *testing.T) []dashboardPanel {
	t.Helper()
	text, err := os.ReadFile(monitoringFile("dashboard.json"))
	harness.Check(t, err)
	var dashboard struct{ Panels []dashboardPanel }
	harness.Check(t, json.Unmarshal(text, &dashboard))
	return dashboard.Panels
}

func TestDashboardQueriesParse(t *testing.T) {
	t.Parallel()
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range dashboardPanels(t) {
		for j, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: query_%d_%d, expr: %q}\n", i, j, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	path := filepath.Join(t.TempDir(), "rules.yaml")
	harness.Check(t, os.WriteFile(path, []byte(rules), 0o600))
	promtool(t, "check", "rules", path)
}

// A node that is down has no metrics of its own, and must not simply vanish from among the healthy.
func TestDashboardHasAVerdictForANodeThatIsDown(t *testing.T) {
	t.Parallel()
	verdict := dashboardPanels(t)[0]
	cases := fmt.Sprintf(`
tests:
- input_series:
  - {series: 'up{job="binlogd",instance="down"}', values: 0}
  - {series: 'up{job="binlogd",instance="failed"}', values: 1}
  - {series: 'binlogd_healthy{job="binlogd",instance="failed"}', values: 0}
  - {series: 'binlogd_verdict{job="binlogd",instance="failed",verdict="failed"}', values: 1}
  interval: 1m
  promql_expr_test:
  - expr: %q
    exp_samples:
    - {labels: '{job="binlogd",instance="down"}', value: -2}
    - {labels: '{job="binlogd",instance="failed"}', value: -1}
`, strings.ReplaceAll(verdict.Targets[0].Expr, "$instance", ".+"))
	path := filepath.Join(t.TempDir(), "cases.yaml")
	harness.Check(t, os.WriteFile(path, []byte(cases), 0o600))
	promtool(t, "test", "rules", path)
}

func TestAlertsAndDashboardUseMetricsThatExist(t *testing.T) {
	harness.Parallel(t)
	primary := borrowWithTable(t, harness.MariaDB)
	own := issue(t, "binlogd", issue(t, "authority", nil))
	relay := harness.Relay(t, primary.Endpoint, "--bucket", harness.NewBucket(t).URL, "--tls-cert", own.certFile, "--tls-key", own.keyFile)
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
