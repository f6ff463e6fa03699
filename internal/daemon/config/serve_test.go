package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/mysql/wire"
	"github.com/binlogd/binlogd/internal/replica"
	"github.com/binlogd/binlogd/server"
)

func writeFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(args ...string) (*serveSettings, error) {
	flags := newFlagSet(BindServe)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	settings := new(serveSettings)
	file, err := readFileOf(flags, false)
	if err != nil {
		return settings, err
	}
	return settings, settings.read(flags, file)
}

func mustLoad(t *testing.T, args ...string) *serveSettings {
	t.Helper()
	settings, err := load(args...)
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

func wantEqual(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func TestSampleConfiguration(t *testing.T) {
	wantEqual(t, mustLoad(t, "--config", "../../../examples/binlogd.yaml").Server, server.Config{
		Listen: "127.0.0.1:3307", ServerID: 3307, TLS: server.TLS{Require: true},
		Limits: server.Limits{Connections: 500, WriteTimeout: 10 * time.Minute},
		Accounts: []server.Account{
			{Name: "repl", Password: "sample-repl", Networks: []string{"127.0.0.1", "10.0.0.0/8"}},
			{Name: "cdc", Hashes: []string{"*59173C1FECA73B47A2317B56B0A0A1BA0B2EAA71"}, Networks: []string{"127.0.0.1"}},
		},
	})
}

func TestFlagsOverrideVariablesWhichOverrideTheFile(t *testing.T) {
	password := writeFile(t, "password", "from-a-file")
	t.Setenv("BINLOGD_CONFIG", writeFile(t, "c.yaml", "server-id: 1\nlisten: file:1\nuser: Filed\nrequire-tls: true\npassword-file: "+password))
	t.Setenv("BINLOGD_SERVER_ID", "2")
	t.Setenv("BINLOGD_LISTEN", "variable:2")
	t.Setenv("BINLOGD_PASSWORD", "from-a-variable")
	wantEqual(t, mustLoad(t, "--server-id", "3", "--require-tls=false").Server, server.Config{
		ServerID: 3, Listen: "variable:2", Accounts: []server.Account{{Name: "Filed", Password: "from-a-variable"}},
	})
	wantEqual(t, mustLoad(t, "--password-file", password).Server.Accounts[0].Password, "from-a-file")
}

func TestValuesMeanWhatWasTyped(t *testing.T) {
	const file = "\ufeffServer_ID: 010\r\ngtid-mode: off\r\nrequire_tls: ON\r\ntls-legacy: no\r\nmax-packet: 1.5 MiB\r\n" +
		"accounts:\r\n- {name: CDC, password: 0123}\r\n- {name: 007, password: 1e3}\r\n- {name: no, password: null}\r\n"
	wantEqual(t, mustLoad(t, "--config", writeFile(t, "c.yaml", file)).Server, server.Config{
		Listen: "127.0.0.1:3307", ServerID: 10, GTIDMode: "OFF", TLS: server.TLS{Require: true}, Limits: server.Limits{PacketBytes: 3 << 19},
		Accounts: []server.Account{{Name: "CDC", Password: "0123"}, {Name: "007", Password: "1e3"}, {Name: "no", Password: "null"}},
	})
}

func TestSourceSettings(t *testing.T) {
	config := writeFile(t, "c.yaml", "source:\n- mysql://repl@db1?ca=ca.pem\nsemi_sync: on\nsource-compress: ZSTD\nsource-from: newest\naccept-gap: ./b.000007")
	t.Setenv("BINLOGD_SOURCE_PASSWORD", "from-a-variable")
	wantEqual(t, *mustLoad(t, "--config", config).Source, replica.Config{
		Sources:  []client.URL{{User: "repl", Address: "db1:3306", TLS: client.TLSVerifyCA, CA: filepath.Join(filepath.Dir(config), "ca.pem")}},
		Password: "from-a-variable", From: "newest", Compress: wire.Zstd, SemiSync: true, AcceptGap: "b.000007",
	})

	t.Setenv("BINLOGD_SOURCE", "mysql://repl@db2?ca=ca.pem")
	wantEqual(t, mustLoad(t, "--config", config).Source.Sources[0].String(), "mysql://repl@db2:3306?ca=ca.pem")
	got := mustLoad(t, "--config", config, "--source", "mysql://repl@db3", "--source-password-file", writeFile(t, "p", "from-a-file\n")).Source
	wantEqual(t, got.Sources[0].Address+" "+got.Password, "db3:3306 from-a-file")
}

func TestRatesAndHTTPAddresses(t *testing.T) {
	settings := mustLoad(t, "--max-rate", "50MB/s", "--config", writeFile(t, "c.yaml", "accounts: [{name: a, password: b, max-rate: 1 MiB}]"))
	wantEqual(t, []int64{settings.Server.MaxRate, settings.Server.Accounts[0].MaxRate}, []int64{50_000_000, 1 << 20})
	for typed, want := range map[string]string{"80": "127.0.0.1:80", ":80": ":80", "http://[::1]:80/": "[::1]:80", "OFF": ""} {
		wantEqual(t, mustLoad(t, "--http", typed).HTTP, want)
	}
	wantEqual(t, mustLoad(t, "--listen", "3310").Server.Listen, "127.0.0.1:3310")
}

var badConfigurations = map[string]string{
	"":                                 "is empty",
	"listen: :1\nlissen: :2":           `line 2: unknown key "lissen"`,
	"password: secret":                 `unknown key "password"`,
	"server-id: 1\nserver_id: 2":       "line 2: server-id is set a second time",
	"\nserver-id: 0":                   `line 2: server-id: "0": want a whole number`,
	"require-tls: maybe":               "want true or false",
	"write-timeout: 30":                "with its unit",
	"max-packet: 1,5MB":                "want a size",
	"max-rate: 100Mb":                  "not bits",
	"max-rate: 50":                     "from 1kB",
	"http: localhost":                  "HOST:PORT",
	"semi-sync: on":                    "need --source",
	"source: repl:secret@db1":          "not a server's URL",
	"source: mysql://repl:secret/@db1": "percent-encoded",
	"source: ['mysql://a:secret@b', 'mysql://c@b']": "given twice",
	"accounts:\n- max-rate: fast":                   "line 2: max-rate",
	"user: a\n---\nuser: b":                         "second document",
	"accounts:\n\t- name: a":                        "line 2 is indented with a tab",
	"listen:\u00a0:1\nuser: a":                      "line 1 has a no-break space",
	"[mysqld]":                                      "key: value",
	"accounts: {repl: secret}":                      "accounts is a list",
	"accounts:\n- name: a":                          "line 2: an account needs",
	"accounts:\n- hosts: a":                         `unknown key "hosts"`,
	"accounts:\n- networks: []":                     "empty list",
	"accounts:\n- hashes: *secret":                  "put it in quotes",
	"accounts:\n- password: #secret":                "put it in quotes",
	"accounts:\n- password: !secret":                "put it in quotes",
	"accounts:\n- password: &secret x":              "put it in quotes",
	"accounts:\n- password: [secret]":               "put it in quotes",
	"accounts:\n- password-file: no":                "no such file",
}

func TestBadConfigurationIsExplainedWithoutItsSecrets(t *testing.T) {
	for file, want := range badConfigurations {
		_, err := load("--config", writeFile(t, "c.yaml", file))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want an error with %q", file, err, want)
		}
	}
}

func TestPasswordFiles(t *testing.T) {
	for _, saved := range []string{"a b", "a b\n \n", "\ufeffa b\r\n\r\n", "\xff\xfea\x00 \x00b\x00\r\x00\n\x00"} {
		if password, _, err := readPasswordFile(writeFile(t, "password", saved)); password != "a b" {
			t.Errorf("%q: got %q, %v", saved, password, err)
		}
	}
	for saved, want := range map[string]string{"\n": "is empty", "[client]\npassword=x": "one line", "x \n": "white space"} {
		if _, _, err := readPasswordFile(writeFile(t, "password", saved)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", saved, err, want)
		}
	}
}

func FuzzConfigFile(f *testing.F) {
	for file := range badConfigurations {
		f.Add([]byte(file))
	}
	f.Add([]byte("user: a\naccounts:\n- {name: b, password: c, networks: &n [d]}\n- {name: e, hashes: f, networks: *n}"))
	flags := newFlagSet(new(serveSettings).bind)
	f.Fuzz(func(t *testing.T, data []byte) {
		if strings.Contains(strings.ToLower(string(data)), "file") {
			t.Skip("it would read whatever path the input names")
		}
		file := configFile{settings: map[string]setting{}}
		if file.decode(data, flags) != nil {
			return
		}
		for _, account := range file.accounts {
			if account.Password == "" && len(account.Hashes) == 0 {
				t.Fatalf("accepted an account with no password: %+v", account)
			}
		}
	})
}
