package main

import (
	"encoding"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/internal/promised"
	"github.com/binlogd/binlogd/internal/restore"
	"github.com/binlogd/binlogd/internal/search"
	"github.com/binlogd/binlogd/internal/status"
)

// Each flag of serve is also a key and a variable, so this holds those too.
func TestPromisedFlagsAndKeys(t *testing.T) {
	var names []string
	for _, command := range newRootCommand().Commands() {
		names = append(names, command.Name())
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			names = append(names, command.Name()+" --"+flag.Name)
			if flag.Shorthand != "" {
				names = append(names, command.Name()+" -"+flag.Shorthand)
			}
		})
	}
	for _, key := range accountKeys {
		names = append(names, "accounts: "+key)
	}
	promised.Hold(t, "flags", names)
}

func TestPromisedJSONFields(t *testing.T) {
	names := fieldsOfEvents(t)
	for command, report := range map[string]any{
		"serve": serveReport{}, "status": status.Report{}, "ls": fileReport{}, "verify": verifyReport{}, "version": versionReport{},
		"import": importReport{}, "purge": purgeReport{}, "find": search.MatchReport{}, "find --summary": search.SummaryReport{},
		"restore (plan)": restore.Plan{}, "restore (result)": restore.Result{},
	} {
		names = append(names, fieldsOf(command+" ", reflect.TypeOf(report))...)
	}
	promised.Hold(t, "json", names)
}

func fieldsOf(prefix string, t reflect.Type) (names []string) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return nil
	}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			names = append(names, fieldsOf(prefix, field.Type)...)
		case field.IsExported() && name != "-":
			names = append(append(names, prefix+name), fieldsOf(prefix+name+".", field.Type)...)
		}
	}
	return names
}
