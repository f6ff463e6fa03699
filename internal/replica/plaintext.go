package replica

import (
	"errors"

	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/protocol/binlog"
)

func errPlaintext(cause string) *Fault {
	return faultf(Plaintext, "restart binlogd with --encryption-key-file (binlogd keygen makes one), or run with --allow-plaintext",
		"%s, and the archive would be in plain text", cause)
}

// storesPlaintext is false if the operator has accepted that.
func (a *attempt) storesPlaintext() bool { return !a.archive.Encrypted() && !a.config.AllowPlaintext }

// checkEncryption refuses to store in plain text what the server encrypts.
func (a *attempt) checkEncryption(s server) error {
	if s.encrypts && a.storesPlaintext() {
		return errPlaintext(s.Address + " encrypts its binlogs")
	}
	return nil
}

// checkEncryptedFiles is checkEncryption for the files, from the named one on, of a MySQL server that used to encrypt. The
// account may not see them, and the server does not list them while commits wait for an acknowledgement.
func (a *attempt) checkEncryptedFiles(from string) error {
	if !a.server.mayEncrypt || !a.storesPlaintext() {
		return nil
	}
	suspected, err := a.hasSetUpEncryption()
	if err != nil || !suspected && a.isAwaited() {
		return err
	}
	files, err := a.conn.QueryWithin("SHOW BINARY LOGS", filtersTimeout)
	switch silent := errors.Is(err, client.ErrSilent); {
	case suspected && (silent || isRefusal(err)):
		return errPlaintext(a.server.Address + " may have encrypted older binlogs, but does not list them (that needs REPLICATION CLIENT)")
	case silent:
		a.used = true
		return a.reconnect()
	case err != nil && !isRefusal(err):
		return err
	}
	for _, row := range files.Rows {
		if len(row) > 2 && row[2] == "Yes" && (from == "" || binlog.CompareFileNames(row[0], from) >= 0) {
			return errPlaintext(a.server.Address + " has encrypted its " + clip(row[0]))
		}
	}
	return nil
}

// hasSetUpEncryption asks what any account may see: whether binlog_encryption has been given a value, or a keyring plugin is loaded.
func (a *attempt) hasSetUpEncryption() (bool, error) {
	signs, err := a.conn.Query("SELECT 1 FROM performance_schema.variables_info WHERE VARIABLE_NAME = 'binlog_encryption' AND VARIABLE_SOURCE <> 'COMPILED' " +
		"UNION SELECT 1 FROM information_schema.PLUGINS WHERE PLUGIN_TYPE = 'KEYRING' AND PLUGIN_STATUS = 'ACTIVE'")
	if isRefusal(err) {
		return true, nil
	}
	return len(signs.Rows) > 0, err
}
