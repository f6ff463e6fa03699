package config

import (
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
)

const guardedConfig = `# The replica "test" must not be sent the DROP TABLE.
keep-within: 1d12h
require-tls: true
accounts:
  - name: test
    password: secret-of-test
    networks: [127.0.0.1]
    # The accident.
    stop-before: binlog.000003:1337
  - name: repl
    password: secret-of-repl
    skip:
      - binlog.000002:1500
      - binlog.000002:2500
`

func outlineOfText(text string) (*Outline, error) {
	file := configFile{path: "c.yaml", settings: map[string]setting{}}
	flags := newFlagSet(new(serveSettings).bind)
	err := file.decode([]byte(text), flags)
	return file.outline, err
}

func checkChange(t *testing.T, before, after string) error {
	t.Helper()
	old, err := outlineOfText(before)
	binlogtest.Check(t, err)
	changed, err := outlineOfText(after)
	if err != nil {
		return err
	}
	return changed.CheckComplete(old)
}

func TestAFileCutOffAtAnyByteIsRefusedUnlessAnEditLooksTheSame(t *testing.T) {
	// These are the file without its last skip, its last policy, or its last account.
	edits := []string{"1500", "secret-of-repl", "1337"}
	for _, newline := range []string{"\n", "\r\n"} {
		whole := strings.ReplaceAll(guardedConfig, "\n", newline)
		for size := range len(strings.TrimSpace(whole)) {
			cut, isEdit := whole[:size], false
			for _, last := range edits {
				isEdit = isEdit || strings.HasSuffix(strings.TrimRight(cut, "\r\n"), last)
			}
			if err := checkChange(t, whole, cut); err == nil && !isEdit {
				t.Errorf("accepted %q", cut)
			}
			if err := checkChange(t, whole+"..."+newline, cut); err == nil {
				t.Errorf("accepted %q in place of a file with an end marker", cut)
			}
		}
	}
}

func TestAFileThatHasLostItsLastMaskIsRefused(t *testing.T) {
	const start = "accounts:\n- name: test\n  password: a\n"
	const whole = start + "  mask:\n  - shop.users.name=null\n  - shop.users.phone=null\n"
	for size := len(start); size < len(whole)-1; size++ {
		if checkChange(t, whole, whole[:size]) == nil {
			t.Errorf("accepted %q", whole[:size])
		}
	}
	binlogtest.Check(t, checkChange(t, whole, start+"...\n"))
}

func TestOrdinaryEditsAreNotTruncation(t *testing.T) {
	without := func(text string) string { return strings.Replace(guardedConfig, text, "", 1) }
	upTo := func(text string) string {
		start, _, _ := strings.Cut(guardedConfig, text)
		return start
	}
	const last = "accounts: [{name: a, password: b}]\nstop-before: binlog.000003:1337"
	for name, change := range map[string][2]string{
		"unchanged":                  {guardedConfig, guardedConfig},
		"a stop removed":             {guardedConfig, without("    stop-before: binlog.000003:1337\n")},
		"the last policy removed":    {guardedConfig, upTo("    skip:")},
		"the last account removed":   {guardedConfig, upTo("  - name: repl")},
		"a key without a line break": {guardedConfig, guardedConfig + "max-size: 1TB"},
		"much removed, and marked":   {guardedConfig, upTo("require-tls") + "...\n"},
		"the marker removed":         {guardedConfig + "...\n", guardedConfig},
		"the last line removed":      {last + "\n", "accounts: [{name: a, password: b}]\n"},
		"never a final line break":   {last, strings.Replace(last, "1337", "4", 1)},
		"retention turned off":       {"user: a\nkeep-within: 1d\nmax-size: 1TB\n", "user: a\n"},
		"marked, in UTF-16":          {guardedConfig, "\xff\xfe" + strings.Join(strings.Split(upTo("require-tls")+"...\n", ""), "\x00") + "\x00"},
		"all settings removed":       {guardedConfig, "{}\n"},
		"rewritten as JSON":          {guardedConfig, `{"keep-within": "1d12h"}`},
		"HTTPS turned off":           {"user: a\nhttp-tls-cert: a.crt\nhttp-tls-key: a.key\n", "user: a\n"},
		"the bucket removed":         {"user: a\nbucket: s3://b/p\nupload-every: 1s\nkeep-local: 1GB\n", "user: a\n"},
		"no settings":                {"user: a\n", "{}\n"},
	} {
		if err := checkChange(t, change[0], change[1]); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAFileWithoutSettingsIsRefused(t *testing.T) {
	for _, text := range []string{"# The replica", "# a\n\n", "---\n", "\ufeff", "\x00\x00\x00"} {
		if _, err := load("--config", writeFile(t, "c.yaml", text)); err == nil {
			t.Errorf("accepted %q", text)
		}
	}
}
