package integration

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func TestComposeFileAndImageAreConfined(t *testing.T) {
	services := composeServices(t)
	if got, want := slices.Sorted(maps.Keys(services)), []string{"binlogd", "primary", "relay", "replica", "staging"}; !slices.Equal(got, want) {
		t.Errorf("the services are %v, want %v", got, want)
	}
	for name, service := range services {
		for _, port := range service.Ports {
			if port.HostIP != harness.Host {
				t.Errorf("%s has a public password, and publishes a port on %q", name, port.HostIP)
			}
		}
	}
	var user, group int
	if _, err := fmt.Sscanf(instructions(t, "USER")[0], "%d:%d", &user, &group); err != nil || user == 0 || group == 0 {
		t.Errorf("the image runs as %v, want numbers that are not root's", instructions(t, "USER"))
	}
}

func TestComposeTopologyAsProcesses(t *testing.T) {
	binlogdOnly(t)
	harness.Parallel(t)
	services := composeServices(t)
	port := func() harness.Endpoint { return harness.Endpoint{Port: harness.FreePort(t)} }
	listen, http, relayListen, relayHTTP := port(), port(), port(), port()

	created := createMySQL(t, services["primary"])
	links := []*harness.Proxy{harness.NewProxy(t, relayListen), harness.NewProxy(t, listen)}
	local := func(link *harness.Proxy) string {
		return fmt.Sprintf("SOURCE_HOST='%s', SOURCE_PORT=%d", harness.Host, link.Port)
	}
	replica := createMySQL(t, services["replica"], "SOURCE_HOST='relay', SOURCE_PORT=3307", local(links[0]))
	staging := createMySQL(t, services["staging"], "SOURCE_HOST='binlogd', SOURCE_PORT=3307", local(links[1]))
	primary := created.start(t)
	services["binlogd"].mount(t, "@primary:3306", "@"+primary.Addr(), "listen: :3307", "listen: "+listen.Addr(), "http: :9307", "http: "+http.Addr())
	services["relay"].mount(t, "@binlogd:3307", "@"+listen.Addr(), "listen: :3307", "listen: "+relayListen.Addr(), "http: :9307", "http: "+relayHTTP.Addr())
	binlogd := services["binlogd"].startBinlogd(t, http)
	services["relay"].startBinlogd(t, relayHTTP)
	replica.start(t)
	staging.start(t)

	requireFed := func() {
		t.Helper()
		pauseLoad(t, primary)
		requireEndsAs(t, primary, replica.server)
		staging.server.WaitGTIDs(t, primary.GTIDs(t))
		const orders = "SELECT id, total, status FROM shop.orders"
		if got, want := fmt.Sprint(staging.server.Query(t, orders)), fmt.Sprint(primary.Query(t, orders)); got != want {
			t.Errorf("staging has the orders %s, want %s", got, want)
		}
		if leaked := staging.server.Query(t, "SELECT email FROM shop.orders WHERE email LIKE 'customer%'"); len(leaked) > 0 {
			t.Errorf("staging has the real addresses %v", leaked)
		}
	}
	requireFed()
	for _, link := range links {
		link.RequireConnections(t, 1)
	}
	if dumps := primary.Query(t, "SELECT user FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'"); len(dumps) != 1 || dumps[0][0] != "binlogd" {
		t.Errorf("the primary sends its log to %v, want binlogd alone", dumps)
	}

	// As in `docker compose restart binlogd`. The replicas knock an unknown number of times meanwhile.
	stopService(t, binlogd)
	primary.Exec(t, "SET GLOBAL read_only=OFF", "SET GLOBAL event_scheduler=ON")
	services["binlogd"].startBinlogd(t, http)
	undoAnAccident(t, primary, filepath.Join(services["binlogd"].root, "var/lib/binlogd/archive"))
	requireFed()
}

// undoAnAccident takes the manual's steps, under load.
func undoAnAccident(t *testing.T, primary *harness.Server, archive string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if len(primary.Query(t, "SELECT id FROM shop.orders")) < 3 {
			return errors.New("there are too few orders")
		}
		return nil
	})
	primary.Exec(t, "DELETE FROM shop.orders")
	var found []string
	harness.Eventually(t, func() error {
		if found = strings.Fields(runCommand(t, "find", archive, "--type", "delete", "--min-rows", "3").Stdout); len(found) == 0 {
			return errors.New("the accident is not found")
		}
		return nil
	})
	loadScript(t, primary, harness.MustRun(t, harness.BinlogdCommand(t, "flashback", archive, "--gtids", found[1])))
	if lost := primary.Value(t, "SELECT MAX(id) - COUNT(*) FROM shop.orders"); lost != "0" {
		t.Errorf("%s orders are still lost", lost)
	}
}

// pauseLoad lets the demonstration's load place two more orders, and then stops it.
func pauseLoad(t *testing.T, primary *harness.Server) {
	t.Helper()
	const newest = "SELECT COALESCE(MAX(id), 0) FROM shop.orders"
	first, err := strconv.Atoi(primary.Value(t, newest))
	harness.Check(t, err)
	harness.Eventually(t, func() error {
		if primary.Value(t, fmt.Sprintf("SELECT (%s) >= %d", newest, first+2)) != "1" {
			return fmt.Errorf("the load has not placed two orders after number %d", first)
		}
		return nil
	})
	// A run that has already begun must not commit either.
	primary.Exec(t, "SET GLOBAL event_scheduler=OFF", "SET GLOBAL super_read_only=ON")
}
