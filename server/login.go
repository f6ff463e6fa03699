package server

import (
	"bytes"
	"crypto/tls"
	"net"
	"time"

	"github.com/dolthub/vitess/go/mysql"
	"github.com/sirupsen/logrus"

	"github.com/binlogd/binlogd/server/internal/auth"
	"github.com/binlogd/binlogd/server/internal/conn"
	"github.com/binlogd/binlogd/server/internal/query"
)

// HandleHello refuses what can be refused without looking at the password.
func (s *session) HandleHello(hello conn.Hello) error {
	s.client.user, s.client.program = hello.User, truncate(hello.Program)
	s.isReplica = isReplica(hello)
	s.prepared = conn.NewPreparedStatements(s.wire, hello.DeprecatesEOF)
	s.client.compression = string(hello.Compression.Algorithm)
	s.log = s.log.WithField("user", truncate(hello.User))
	if state := s.wire.TLS(); state != nil {
		s.client.tlsVersion = tls.VersionName(state.Version)
	}
	switch from := s.client.address.Addr(); {
	case s.access.requireTLS && s.client.tlsVersion == "":
		return errTLSRequired
	case s.server.throttle.Blocks(from, time.Now()):
		return errBlocked(from)
	case s.greetedVersion == "" && s.isReplica:
		// The flavor and gtid_mode are not known yet. If binlogd guesses wrong, a replica stops
		// permanently or stops using GTIDs.
		return errEmptyArchive
	}
	s.attempt = s.access.accounts.Attempt(hello.User, s.client.address.Addr())
	return nil
}

// isReplica recognizes a real server's I/O thread by its attributes. MariaDB's names no program.
func isReplica(hello conn.Hello) bool {
	return hello.Program == "mysqld" ||
		hello.Program == "" && (hello.Library == "libmysql" || hello.Library == "libmariadb")
}

// verify checks the password. Disconnecting halfway counts as a failure, because by then the
// client has learned that its scramble was wrong.
func (s *session) verify(method auth.Method, salt, reply []byte) error {
	from := s.client.address.Addr()
	if err := s.attempt.Verify(method, s.wire, salt, reply); err != nil {
		s.server.throttle.Fail(from, time.Now())
		s.end(err)
		return toVitessError(errAccessDenied(truncate(s.client.user), from, len(reply) > 1))
	}
	s.finishLogin(method, s.certificateProof(method, salt))
	// A reload during the login has not seen this client. Any later one will.
	if cause := s.server.access.Load().recheck(s.client); cause != nil {
		s.end(revokedError{cause})
		return toVitessError(errAccessDenied(truncate(s.client.user), from, true))
	}
	return nil
}

// certificateProof lets a client of MariaDB 11.4 or later trust a certificate that no
// authority has signed. It is nil where there can be none.
func (s *session) certificateProof(method auth.Method, salt []byte) []byte {
	if method != auth.Native || s.wire.TLS() == nil {
		return nil
	}
	return s.attempt.CertificateProof(salt, s.access.tls.Certificates[0].Certificate[0])
}

func (s *session) finishLogin(method auth.Method, proof []byte) {
	s.loginTimer.Stop()
	s.wire.SetLimit(s.server.limits.PacketBytes)
	s.wire.SetReadTimeout(s.server.limits.IdleTimeout)
	s.transport.AcceptLogin(proof)
	s.sql = query.NewSession(s.server.queryServer(), query.Client{
		ID: s.client.id, User: s.client.user, Program: s.client.program,
		Host: s.client.address.Addr().String(), Log: s.log,
		TLS: s.wire.TLS(), Compressed: s.client.compression != "", ApplyStop: s.applyStop, Definitions: s.definitions, Transform: s.transform,
	})
	s.client.activity, s.client.login, s.client.tlsState = s.sql.Activity, s.attempt.Login(method), s.wire.TLS()
	s.server.clients.put(s.client)

	fields := logrus.Fields{"method": string(method)}
	for name, value := range map[string]string{
		"program": s.client.program, "tls": s.client.tlsVersion, "compression": s.client.compression,
	} {
		if value != "" {
			fields[name] = value
		}
	}
	s.log.WithFields(fields).Info("client connected")
}

// loginMethods is vitess's mysql.AuthServer.
type loginMethods struct{}

func (loginMethods) AuthMethods() []mysql.AuthMethod {
	return []mysql.AuthMethod{loginMethod(auth.Native), loginMethod(auth.CachingSHA2)}
}

// DefaultAuthMethodDescription names the method in the greeting. Newer clients still
// answer with their own, while MySQL 5.7.20 fails with any other.
func (loginMethods) DefaultAuthMethodDescription() mysql.AuthMethodDescription {
	return mysql.MysqlNativePassword
}

// A loginMethod is a mysql.AuthMethod. Vitess takes the one that the client asks
// for if the account supports it, and otherwise has the client switch.
type loginMethod auth.Method

func (m loginMethod) Name() mysql.AuthMethodDescription { return mysql.AuthMethodDescription(m) }

func (m loginMethod) HandleUser(c *mysql.Conn, _ string) bool {
	return sessionOf(c).attempt.Supports(auth.Method(m))
}

// AllowClearTextWithoutTLS means only that the method is usable without tlsVersion: neither sends clear text then.
func (loginMethod) AllowClearTextWithoutTLS() bool { return true }

func (loginMethod) AuthPluginData() ([]byte, error) {
	salt, err := mysql.NewSalt()
	return append(salt, 0), err
}

func (m loginMethod) HandleAuthPluginData(c *mysql.Conn, _ string, salt, reply []byte, _ net.Addr) (mysql.Getter, error) {
	return nil, sessionOf(c).verify(auth.Method(m), bytes.TrimSuffix(salt, []byte{0}), reply)
}
