package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
)

// unrecordedFields are the fields of events --json that the recorded archives may not produce. A "value" is
// that of a column, a statement or a variable.
var unrecordedFields = map[string][]string{
	"event": {"alter_phase", "alter_start", "columns.invisible", "columns_unknown", "commit_id", "foreign_key_checks", "ignorable", "unique_checks",
		"unknown_type", "unreadable"},
	"transaction": {"possible_match", "unfinished"},
	"value":       {"base64", "edits", "edits.op", "edits.path", "edits.value", "invalid", "signed", "srid", "unsigned", "wkt"},
}

// fieldsOfEvents lists the fields of events --json, which is written without structs. It runs the command on
// the recorded archives, and checks against the source code that no field is missed.
func fieldsOfEvents(t *testing.T) []string {
	paths := recordedFields(t)
	for kind, fields := range unrecordedFields {
		for _, field := range fields {
			paths[fmt.Sprintf("events (%s) %s", kind, field)] = true
		}
	}
	written, listed := writtenMembers(t), map[string]bool{}
	for path := range paths {
		member := path[strings.LastIndexAny(path, " .")+1:]
		listed[member] = true
		if !written[member] {
			t.Errorf("nothing writes %s", path)
		}
	}
	for member := range written {
		if !listed[member] {
			t.Errorf("events can write %q; add it to unrecordedFields", member)
		}
	}
	return slices.Collect(maps.Keys(paths))
}

func recordedFields(t *testing.T) map[string]bool {
	archives, err := filepath.Glob("../../testdata/recorded/*/logs")
	binlogtest.Check(t, err)
	paths := map[string]bool{}
	for _, dir := range archives {
		var out, log bytes.Buffer
		if code := run(t.Context(), []string{"events", dir, "--rows", "--json", "--state-dir", t.TempDir()}, &out, &log); code != exitDone {
			t.Fatalf("events %s: %s", dir, &log)
		}
		for line := range bytes.Lines(out.Bytes()) {
			var object map[string]any
			binlogtest.Check(t, json.Unmarshal(line, &object))
			addPaths(paths, fmt.Sprintf("events (%s) ", object["type"]), object)
		}
	}
	return paths
}

// addPaths descends only into arrays. Other nested objects are values, or are keyed by column or variable
// names.
func addPaths(paths map[string]bool, prefix string, object map[string]any) {
	for name, value := range object {
		paths[prefix+name] = true
		elements, _ := value.([]any)
		for _, element := range elements {
			if inner, ok := element.(map[string]any); ok && name != "members" {
				addPaths(paths, prefix+name+".", inner)
			}
		}
	}
}

// memberName finds a name that is given to a method of the JSON encoder, is put in a
// list of names, or stands in literal JSON.
var memberName = regexp.MustCompile(`(?:\.(?:key|str|strIfSet|bytes|uint|uintIfSet|int|bool|flag|time)\(|append\(names, )"(\w+)"|[{,]"(\w+)":`)

// writtenMembers returns the JSON member names in the source of the packages that write them.
func writtenMembers(t *testing.T) map[string]bool {
	members := map[string]bool{}
	for _, dir := range []string{"tool/events", "decode/rows"} {
		files, err := filepath.Glob("../../internal/" + dir + "/*.go")
		binlogtest.Check(t, err)
		for _, file := range files {
			if strings.HasSuffix(file, "_test.go") {
				continue
			}
			source, err := os.ReadFile(file)
			binlogtest.Check(t, err)
			for _, match := range memberName.FindAllStringSubmatch(string(source), -1) {
				members[match[1]+match[2]] = true
			}
		}
	}
	return members
}
