package integration

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testutil/harness"
	"github.com/chromedp/chromedp"
)

func TestAFleetKeepsItsArchivesApart(t *testing.T) {
	binlogdOnly(t)
	harness.Parallel(t)
	mysql, mariadb := borrowWithTable(t, harness.MySQL84), borrowWithTable(t, harness.MariaDB)
	fleet, bucket := harness.NewFleet(t), harness.NewBucket(t)
	fleet.Defaults = "failover-after: 2s\ncompress-after: 1h"
	shop := fleet.Add(t, "shop", mysql.Endpoint, strings.Replace(harness.NewKey(t), "--encryption-key-file=", "encryption-key-file: ", 1), "bucket: "+bucket.URL)
	fleet.Add(t, "crm", mariadb.Endpoint)
	blocked := fleet.Add(t, "blocked", mariadb.Endpoint)
	harness.Check(t, os.WriteFile(blocked.Dir, nil, 0o600))
	fleet.Write(t)
	requireMentions(t, harness.MustRun(t, harness.BinlogdCommand(t, "serve", "--config", fleet.Config, "--check")), "3 archives")
	if _, err := os.Stat(shop.Dir); err == nil {
		t.Error("--check has created a directory")
	}
	fleet.Start(t)
	awaitGTIDs(t, shop.Endpoint, mysql)
	replica := harness.Borrow(t, harness.MySQL84)
	link := follow(t, replica, shop.Endpoint, harness.AutoPosition)
	awaitCause(t, fleet.Binlogd, "1 failed, 2 healthy")
	awaitCause(t, fleet.Binlogd, "cannot start", "blocked")
	if lines := strings.Split(runCommand(t, "status", "--http", fleet.HTTPAddr(t)).Stdout, "\n"); !strings.HasPrefix(lines[2], "blocked") {
		t.Errorf("the worst archive is not the first: %q", lines)
	}
	requireMentions(t, runCommand(t, "events", "shop", "--config", fleet.Config).Stdout, "CREATE TABLE d.t")
	requireMentions(t, httpGet(t, fleet.Binlogd, "/metrics"), `binlogd_healthy{archive="shop"} 1`, `binlogd_condition{archive="blocked",kind="not_running"} 1`, "binlogd_build_info")

	// A reload adds one, removes one and restarts one, and the failed one starts by itself.
	harness.Check(t, os.Remove(blocked.Dir))
	gone := fleet.Archives["crm"]
	fleet.Remove("crm")
	moved, added := fleet.Add(t, "crm", mariadb.Endpoint), fleet.Add(t, "added", mysql.Endpoint)
	fleet.Reload(t)
	awaitCause(t, fleet.Binlogd, "4 healthy")
	awaitGTIDs(t, moved.Endpoint, mariadb)
	awaitGTIDs(t, added.Endpoint, mysql)
	fleet.Remove("added")
	fleet.Reload(t)
	awaitCause(t, fleet.Binlogd, "3 archives")
	harness.Eventually(t, func() error {
		if gone.TryExec("SELECT 1") == nil || added.TryExec("SELECT 1") == nil {
			return errors.New("a port that is no longer configured answers")
		}
		return nil
	})

	// A file that has been cut off removes none.
	whole, err := os.ReadFile(fleet.Config)
	start, _, _ := bytes.Cut(whole, []byte("  - name: blocked"))
	harness.Check(t, errors.Join(err, os.WriteFile(fleet.Config, start, 0o600)))
	fleet.Signal(t, syscall.SIGHUP)
	awaitCause(t, fleet.Binlogd, "looks cut off")
	requireMentions(t, httpGet(t, fleet.Binlogd, "/metrics"), `binlogd_last_reload_successful{archive="crm"} 0`)
	mysql.Exec(t, insertRow(1))
	requireEndsAs(t, mysql, replica)
	link.RequireConnections(t, 1)
	fleet.Stop(t)
	requireMentions(t, runCommand(t, "serve", "--config", fleet.Config).Stderr, "looks cut off")
}

func TestCheckRefusesArchivesThatShareSomething(t *testing.T) {
	binlogdOnly(t)
	dir := t.TempDir()
	harness.Check(t, errors.Join(os.Mkdir(dir+"/a", 0o700), os.Symlink("a", dir+"/link")))
	check := func(second string) harness.Result {
		config := "accounts: [{name: staging, password: p, dependencies: recompute}]\narchives:\n" +
			"- {name: a, dir: a, listen: '127.0.0.1:3307', source: 'mysql://u@127.0.0.1:1'}\n- {name: b, " + second + "}\n"
		harness.Check(t, os.WriteFile(dir+"/fleet.yaml", []byte(config), 0o600))
		return runCommand(t, "serve", "--check", "--config", dir+"/fleet.yaml")
	}
	requireExit(t, check("dir: b, listen: 3308, source: 'mysql://u@127.0.0.1:2'"), 0)
	for _, second := range []string{
		"dir: b, listen: 'localhost:3307', source: 'mysql://u@127.0.0.1:2'",
		"dir: b, listen: ':3307', source: 'mysql://u@127.0.0.1:2'",
		"dir: link, listen: 3308, source: 'mysql://u@127.0.0.1:2'",
		"dir: ., listen: 3308, state-dir: a/.binlogd",
	} {
		requireMentions(t, check(second).Stderr, "have the same")
	}
}

func httpGet(t *testing.T, b *harness.Binlogd, path string) string {
	t.Helper()
	response, err := http.Get("http://" + b.HTTPAddr(t) + path)
	harness.Check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	harness.Check(t, err)
	return string(body)
}

func TestTheFleetsPagesShowAnAccidentAndSurviveChanges(t *testing.T) {
	binlogdOnly(t)
	harness.Parallel(t)
	primary, start := harness.Borrow(t, harness.MariaDB), time.Now().Add(-48*time.Hour).UTC().Truncate(time.Second)
	at := func(hour int, statements ...string) {
		primary.Exec(t, append([]string{fmt.Sprint("SET timestamp = ", start.Add(time.Duration(hour)*time.Hour).Unix())}, statements...)...)
	}
	at(0, append([]string{"RESET MASTER"}, createTable...)...)
	for hour := range 48 {
		at(hour, bulkyRow(hour, 70_000))
		if hour == 12 || hour == 36 {
			at(hour, map[int]string{12: "ALTER TABLE d.t ADD KEY (v(5))", 36: "DELETE FROM d.t"}[hour])
		}
	}
	link, fleet := harness.NewProxy(t, primary.Endpoint), harness.NewFleet(t)
	password := saved(t, "sesame\n")
	fleet.Defaults = "http-password-file: " + password
	stop := "stop-before: " + start.Add(12*time.Hour).Format(time.RFC3339)
	shop := fleet.Add(t, "shop", link.Endpoint, stop)
	fleet.Add(t, "empty-"+strings.Repeat("x", 50), harness.Endpoint{}, "compress-after: 1h")
	fleet.Start(t)
	page := openBrowser(t, "http://dba:sesame@"+fleet.HTTPAddr(t)+"/")
	page.awaitText(t, "1 degraded, 1 healthy")
	page.view(t, 350, "light")
	harness.Check(t, chromedp.Do(page.tab, chromedp.Navigate(evaluate[string](t, page, `document.querySelector("#archive-shop a").href`))))
	page.awaitText(t, "ALTER TABLE d.t")
	page.awaitText(t, "stops before")
	page.view(t, 361, "light")

	accident := start.Add(36 * time.Hour)
	peak := evaluate[[]time.Time](t, page, `[...document.querySelectorAll("#peak time")].map(e => e.innerText)`)
	if len(peak) != 2 || accident.Before(peak[0]) || accident.After(peak[1]) || peak[1].Sub(peak[0]) > 31*time.Minute {
		t.Errorf("the peak is at %v, and the accident at %v", peak, accident)
	}
	for problem, expression := range map[string]string{
		"the recoverable range is not first": `!document.querySelector("section").innerText.startsWith("Recoverable from")`,
		"a time is broken across lines":      `[...document.querySelectorAll("p time")].some(e => e.getClientRects().length > 1)`,
		"one mark hides another": `new Set([...document.querySelectorAll("svg.mark rect")].map(e => Math.round(e.getBoundingClientRect().x / 20) + " " + e.getBoundingClientRect().y)).size
			!= document.querySelectorAll("svg.mark rect").length`,
	} {
		if evaluate[bool](t, page, expression) {
			t.Error(problem)
		}
	}

	selected := evaluate[string](t, page, `document.querySelector("footer a").focus(); getSelection().selectAllChildren(document.querySelector("#recoverable p")); getSelection().toString()`)
	link.Retarget(harness.Endpoint{Port: harness.FreePort(t)})
	link.Cut()
	page.awaitText(t, "retrying")
	if got := evaluate[string](t, page, `getSelection().toString() + document.activeElement.innerText`); got != selected+"JSON" {
		t.Errorf("after an update the selection and the focus are %q, want %q and JSON", got, selected)
	}
	harness.Check(t, os.WriteFile(password, []byte("another\n"), 0o600))
	fleet.Reload(t)
	page.awaitText(t, "Sign in again")
	shop.Exec(t, "SELECT 1")
}
