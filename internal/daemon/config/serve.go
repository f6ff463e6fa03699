package config

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/retention"
	"github.com/binlogd/binlogd/server"
)

// Serve holds the settings of the serve command.
type Serve struct {
	Config
	Log Log
	// JSON is whether the statement for replicas is printed as JSON.
	JSON bool
}

// BindServe declares the flags that [Load] reads.
func BindServe(flags *pflag.FlagSet) {
	flags.String("config", "", "YAML `file` with any of these settings, more accounts, or a list of archives")
	new(serveSettings).bind(flags)
}

// Load reads the command line, the environment and every file that they name. It starts from the defaults
// each time, so a reload also notices a key that was removed.
func Load(dir string, commandLine *pflag.FlagSet) (Serve, error) {
	file, err := readFileOf(commandLine, false)
	if err != nil {
		return Serve{}, err
	} else if file.archives != nil {
		return Serve{}, fmt.Errorf("%s lists archives, each with its dir, so give serve no DIR", file.path)
	}
	return loadArchive(dir, commandLine, file)
}

func loadArchive(dir string, commandLine *pflag.FlagSet, file configFile) (Serve, error) {
	var s serveSettings
	s.Dir = dir
	if err := s.read(commandLine, file); err != nil {
		return Serve{}, err
	}
	s.encryptsInPlace = s.Archive.Keys != nil && s.Archive.StateDir == "" && binlogstore.IsManaged(dir)
	// There is no way back, and a variable may have been exported for another archive.
	const key = "encryption-key-file"
	if s.Archive.Keys != nil && s.Writes() && !commandLine.Changed(key) && !file.decides(commandLine, key) && binlogstore.IsPlain(dir) {
		return Serve{}, fmt.Errorf("%s is not encrypted, and %s is set; unset it or, to encrypt the archive for good, give --%s once", dir, variableFor(key), key)
	}
	err := s.checkCold()
	return s.Serve, err
}

// serveSettings is a Serve, plus the flags that need more work before they go into it.
type serveSettings struct {
	Serve
	archive      Archive
	user         string
	password     Secret
	httpPassword Secret
	source       sourceSettings
	replay       replaySettings
	transform    transformSettings
	cdc          bool
}

// addAccount combines an account's own settings with those for all.
func (s *serveSettings) addAccount(account fileAccount) (err error) {
	account.CDC, account.Replay.Merge = account.CDC || s.cdc, cmp.Or(account.onConflict, s.replay.onConflict) == "merge"
	if account.Transform, err = account.transform.under(s.transform); err != nil {
		return fmt.Errorf("account %q: %w", account.Name, err)
	}
	s.Server.Accounts, s.unterminated[accountOwner(account.Name)] = append(s.Server.Accounts, account.Account), account.unterminated
	return nil
}

// readSource sets the flags, and reads the keys and the source's password.
func (s *serveSettings) readSource(flags, commandLine *pflag.FlagSet, file configFile) (err error) {
	if err := applyLayers(flags, commandLine, file); err != nil {
		return err
	}
	if err := s.archive.LoadKeys(); err != nil {
		return err
	}
	s.Archive, s.Log = s.archive.Options, s.archive.Log
	s.HTTPOptional, s.Outline = !flags.Changed("http"), file.outline
	if s.Source, err = s.source.resolve(commandLine, file); err != nil {
		return err
	}
	if s.Source != nil {
		s.Source.AllowPlaintext = s.Archive.AllowPlaintext
	}
	return nil
}

func (s *serveSettings) read(commandLine *pflag.FlagSet, file configFile) (err error) {
	flags := newFlagSet(s.bind)
	if err := s.readSource(flags, commandLine, file); err != nil {
		return err
	}
	s.password.isOwn = file.settings["password-file"].isOwn
	if s.HTTPAccess.Password, err = s.httpPassword.Read(commandLine); err != nil {
		return err
	}
	password, err := s.password.Read(commandLine)
	if err != nil {
		return err
	}
	s.unterminated = map[string]bool{httpOwner: s.httpPassword.unterminated, sourceOwner: s.source.password.unterminated}
	// The accounts in the file replace the default one, unless its user or password is set too.
	if len(file.accounts) == 0 || flags.Changed("user") || password != "" {
		file.accounts = slices.Insert(slices.Clone(file.accounts), 0, fileAccount{Account: server.Account{Name: s.user, Password: password}, unterminated: s.password.unterminated})
	}
	for _, account := range file.accounts {
		if err := s.addAccount(account); err != nil {
			return err
		}
	}
	s.Schema.password.isOwn = file.settings["schema-password-file"].isOwn
	if file.decides(commandLine, "schema") && s.Schema.isFile() {
		s.Schema.from = file.resolvePath(s.Schema.from)
	}
	if err := s.Schema.resolve(commandLine); err != nil {
		return err
	}
	return s.replay.applyTo(s.Server.Accounts, commandLine, file)
}

func (s *serveSettings) bind(flags *pflag.FlagSet) {
	s.Server.Listen = "127.0.0.1:3307"
	flags.Var(ListenValue(&s.Server.Listen), "listen", "`address` that replicas connect to; port 0 picks a free one")
	flags.StringVar(&s.user, "user", "repl", "`name` of the account that replicas log in with")
	s.password.Bind(flags, "password",
		"`file` with that account's password (default: $BINLOGD_PASSWORD, or a generated one)")
	s.bindHTTP(flags)
	s.source.bind(flags)
	s.replay.bind(flags)
	s.transform.bind(flags)
	flags.BoolVar(&s.cdc, "cdc", false,
		"hold DDL back until clients such as canal and zongji have asked for the columns of the rows before it")
	s.Schema.Bind(flags)
	bindRetention(flags, &s.Retention)
	bindCold(flags, &s.archive.Options, &s.Cold)
	flags.Var(rateValue(&s.Server.MaxRate), "max-rate",
		"bytes per second for all streams together, such as 50MB (default: no limit)")
	flags.Var(CountValue(&s.Server.ServerID, math.MaxUint32), "server-id",
		"binlogd's own server id (default: generated once and stored)")
	flags.Var(ChoiceValue(&s.Server.GTIDMode, "ON", "ON_PERMISSIVE", "OFF_PERMISSIVE", "OFF"), "gtid-mode",
		"the gtid_`mode` to report to replicas (default: inferred from the newest transactions)")
	flags.BoolVar(&s.Server.AllowSameServerID, "allow-same-server-id", false,
		"send a replica events that carry its own server id, as in circular replication")
	bindTLS(flags, &s.Server.TLS)
	bindLimits(flags, &s.Server.Limits)
	BindJSON(flags, &s.JSON)
	s.archive.Bind(flags)
	s.archive.BindPlaintext(flags)
}

func (s *serveSettings) bindHTTP(flags *pflag.FlagSet) {
	s.HTTP = defaultHTTP
	flags.Var(httpValue(&s.HTTP), "http", "`address` for status and metrics, or off")
	s.httpPassword.Bind(flags, "http-password",
		"`file` with a password for status and metrics (default: $BINLOGD_HTTP_PASSWORD, or none)")
	pathFlag(flags, &s.HTTPAccess.CertFile, "http-tls-cert",
		"PEM `file` with a certificate chain, to serve status and metrics over TLS")
	pathFlag(flags, &s.HTTPAccess.KeyFile, "http-tls-key", "PEM `file` with that certificate's key")
}

func bindTLS(flags *pflag.FlagSet, tls *server.TLS) {
	pathFlag(flags, &tls.CertFile, "tls-cert", "PEM `file` with the certificate chain (default: self-signed)")
	pathFlag(flags, &tls.KeyFile, "tls-key", "PEM `file` with the certificate's key")
	pathFlag(flags, &tls.ClientCAFile, "tls-ca", "PEM `file` of CAs; every client must present a certificate from one")
	flags.BoolVar(&tls.Require, "require-tls", false, "refuse logins without TLS")
	flags.BoolVar(&tls.Legacy, "tls-legacy", false,
		"also accept TLS 1.0, 1.1 and RSA key exchange, for clients as old as MySQL 5.7.20")
}

func bindLimits(flags *pflag.FlagSet, limits *server.Limits) {
	flags.Var(CountValue(&limits.Connections, math.MaxInt32), "max-connections",
		"connections allowed at once (default 4096)")
	flags.Var(CountValue(&limits.FailedLogins, math.MaxInt32), "max-failed-logins",
		"failed logins allowed per minute from one address (default 60)")
	flags.Var(sizeValue(&limits.LoginPacketBytes), "max-login-packet",
		"largest packet accepted before login (default 128KiB)")
	flags.Var(sizeValue(&limits.PacketBytes), "max-packet", "largest packet accepted after login (default 8MiB)")
	flags.Var(durationValue(&limits.LoginTimeout), "login-timeout", "time allowed for logging in (default 10s)")
	flags.Var(durationValue(&limits.IdleTimeout), "idle-timeout",
		"disconnect a client that is not streaming after it is idle this long (default 8h)")
	flags.Var(durationValue(&limits.WriteTimeout), "write-timeout",
		"disconnect a client that has not read its stream for this long (default 1h)")
}

func bindRetention(flags *pflag.FlagSet, policy *retention.Policy) {
	flags.Var(RetentionAgeValue(&policy.KeepWithin), "keep-within",
		"purge files older than this, such as 14d, unless a replica needs them (default: keep all)")
	flags.Var(spaceValue(&policy.MaxSize), "max-size",
		"purge the oldest files beyond this size, such as 500GB, even if a replica needs them (default: no limit)")
	BindRemember(flags, &policy.Remember)
}

// BindRemember declares --remember-replicas.
func BindRemember(flags *pflag.FlagSet, remember *time.Duration) {
	*remember = retention.DefaultRemember
	flags.Var(RetentionAgeValue(remember), "remember-replicas",
		"how long to keep the files that a disconnected replica needs (default 1d)")
}

// BindJSON declares --json.
func BindJSON(flags *pflag.FlagSet, asJSON *bool) {
	flags.BoolVar(asJSON, "json", false, "print results as JSON, one object per line")
}
