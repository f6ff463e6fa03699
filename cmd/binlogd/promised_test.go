package main

import (
	"reflect"
	"testing"

	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/status"
	"github.com/binlogd/binlogd/internal/testutil/promised"
	"github.com/binlogd/binlogd/internal/tool/find"
	"github.com/binlogd/binlogd/internal/tool/history"
	"github.com/binlogd/binlogd/internal/tool/purge"
	"github.com/binlogd/binlogd/internal/tool/restore"
	"github.com/binlogd/binlogd/internal/tool/verify"
)

// Each flag of serve is also a key and a variable, so this covers those too.
func TestPromisedFlagsAndKeys(t *testing.T) {
	var names []string
	for _, command := range newRootCommand().Commands() {
		names = append(names, command.Name())
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			name := command.Name() + " --" + flag.Name + " " + flag.Value.Type()
			if flag.NoOptDefVal != "" {
				name += " (needs no value)"
			}
			names = append(names, name)
			if flag.Shorthand != "" {
				names = append(names, command.Name()+" -"+flag.Shorthand)
			}
		})
	}
	for _, key := range config.AccountKeys {
		names = append(names, "accounts: "+key)
	}
	promised.Hold(t, "flags", names)
}

func TestPromisedJSONFields(t *testing.T) {
	names := fieldsOfEvents(t)
	for command, report := range map[string]any{
		"serve": serveReport{}, "status": status.Report{}, "ls": fileReport{}, "verify": verify.Report{}, "version": versionReport{},
		"import": importReport{}, "purge": purge.Report{}, "find": find.MatchReport{}, "find --summary": find.SummaryReport{},
		"history":        history.Report{},
		"restore (plan)": restore.Plan{}, "restore (result)": restore.Result{},
	} {
		names = append(names, promised.Fields(command+" ", reflect.TypeOf(report))...)
	}
	promised.Hold(t, "json", names)
}
