package daemon

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// needlessOptions are those of CHANGE REPLICATION SOURCE TO that binlogd decides by itself.
var needlessOptions = []string{"AUTO_POSITION", "USE_GTID", "CONNECT_RETRY", "RETRY_COUNT", "HEARTBEAT_PERIOD", "GET_PUBLIC_KEY"}

// applyOptions changes a source's URL, which already has the new address. Its errors quote no value.
func applyOptions(url client.URL, continueAt *binlog.Position, options map[string]string) (client.URL, error) {
	password, file, offset := url.Password(), "", fmt.Sprint(binlog.FirstOffset)
	var ssl, verify, ignored string
	fields := map[string]*string{
		"HOST": &ignored, "PORT": &ignored, "USER": &url.User, "PASSWORD": &password, "LOG_FILE": &file, "LOG_POS": &offset,
		"SSL": &ssl, "SSL_VERIFY_SERVER_CERT": &verify, "SSL_CA": &url.CA, "SSL_CERT": &url.Cert, "SSL_KEY": &url.Key,
	}
	for name, value := range options {
		if field := fields[name]; field != nil {
			*field = value
		} else if !slices.Contains(needlessOptions, name) && (name != "DELAY" || value != "0") {
			return url, fmt.Errorf("binlogd takes only SOURCE_ or MASTER_ followed by %s", strings.Join(slices.Concat(slices.Sorted(maps.Keys(fields)), needlessOptions), ", "))
		}
	}
	if _, given := options["LOG_POS"]; given && file == "" {
		return url, errors.New("SOURCE_LOG_POS needs SOURCE_LOG_FILE")
	}
	if _, moved := options["HOST"]; moved || options["PORT"] != "" {
		*continueAt = binlog.Position{}
	}
	if file != "" {
		at, err := binlog.ParsePosition(file + ":" + offset)
		if *continueAt = at; err != nil {
			return url, errors.New("SOURCE_LOG_FILE and SOURCE_LOG_POS are not a binlog position")
		}
	}
	if switches := []string{"", "0", "1"}; !slices.Contains(switches, ssl) || !slices.Contains(switches, verify) {
		return url, errors.New("SOURCE_SSL and SOURCE_SSL_VERIFY_SERVER_CERT are 0 or 1")
	}
	setTLS(&url, ssl, verify, options["SSL_CA"] != "")
	for _, path := range []*string{&url.CA, &url.Cert, &url.Key} {
		if err := pinPath(path); err != nil {
			return url, errors.New("SOURCE_SSL_CA, SOURCE_SSL_CERT or SOURCE_SSL_KEY names no file on binlogd's host")
		}
	}
	checked, err := client.ParseURL(url.String())
	return checked.WithPassword(password), err
}

// pinPath makes the path of an existing file absolute, since the next start may be from another directory.
func pinPath(path *string) (err error) {
	if *path == "" {
		return nil
	}
	if *path, err = filepath.Abs(*path); err == nil {
		_, err = os.Stat(*path)
	}
	return err
}

// setTLS verifies less than before only where the statement says so.
func setTLS(url *client.URL, ssl, verify string, newCA bool) {
	switch {
	case ssl == "0":
		url.TLS, url.CA, url.Cert, url.Key = client.TLSDisabled, "", "", ""
	case verify == "1":
		url.TLS = client.TLSVerifyIdentity
	case url.CA != "" && (verify == "0" || newCA && url.TLS != client.TLSVerifyIdentity):
		url.TLS = client.TLSVerifyCA
	case verify == "0", ssl == "1" && (url.TLS == client.TLSDisabled || url.TLS == client.TLSPreferred):
		url.TLS = client.TLSRequired
	case url.CA == "" && url.TLS == client.TLSVerifyCA:
		url.TLS = client.TLSDefault
	}
}
