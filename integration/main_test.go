// Package integration tests the binlogd program from outside, against real servers and their tools.
package integration

import (
	"slices"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var oneOfEachFlavour = []harness.Version{harness.MySQL84, harness.MariaDB}

// eachMainVersion is for slow tests. It leaves all but one version of each flavor to `make test-long`.
func eachMainVersion(t *testing.T, test func(*testing.T, harness.Version)) {
	harness.EachVersion(t, func(t *testing.T, v harness.Version) {
		if !slices.Contains(oneOfEachFlavour, v) {
			harness.Long(t)
		}
		test(t, v)
	})
}
