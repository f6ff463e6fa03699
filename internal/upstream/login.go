package upstream

import (
	"bytes"
	"cmp"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"

	"github.com/dolthub/vitess/go/mysql"

	"github.com/binlogd/binlogd/internal/wire"
)

const (
	methodNative = "mysql_native_password"
	methodSHA2   = "caching_sha2_password"

	// The one-byte messages of caching_sha2_password.
	sha2AskForKey = 0x02
	sha2Cached    = 0x03
	sha2NotCached = 0x04

	maxLoginPacket = 16 << 10
	// maxLoginSteps allows for a switch of method, a miss in the cache, a key and the verdict.
	maxLoginSteps = 5
)

// ErrLoginMethod matches the error for an account that logs in by a method that
// this client lacks.
var ErrLoginMethod = errors.New("unsupported login method")

func (c *Conn) logIn(to URL, opts Options) error {
	payload, err := c.read()
	if err != nil {
		return err
	}
	g, err := parseGreeting(payload)
	if err != nil {
		return err
	}
	compression, capabilities := g.compression(opts)
	c.version, c.compression = g.version, compression
	if capabilities, err = c.secure(to, g, capabilities|wantedCapabilities&g.capabilities); err != nil {
		return err
	}
	l := login{password: []byte(cmp.Or(to.password, opts.Password)), encrypted: c.Encrypted(), method: methodNative, salt: g.salt}
	if g.method == methodSHA2 {
		l.method = methodSHA2
	}
	if err := c.converse(&l, hello(capabilities, to.User, l.method, l.proof())); err != nil {
		return err
	}
	return c.wire.Compress(wire.Compression{Algorithm: compression, Level: zstdLevel})
}

// secure starts TLS if the URL and the server call for it, and returns the
// capabilities to announce.
func (c *Conn) secure(to URL, g greeting, capabilities uint32) (uint32, error) {
	config, err := to.tlsConfig(g.offers(mysql.CapabilityClientSSL))
	if config == nil {
		return capabilities, err
	}
	capabilities |= mysql.CapabilityClientSSL
	if err := c.wire.WritePacket(helloStart(capabilities)); err != nil {
		return 0, err
	}
	if err := c.wire.StartTLS(func(plain net.Conn) *tls.Conn { return tls.Client(plain, config) }); err != nil {
		return 0, explainHandshake(err)
	}
	return capabilities, nil
}

// converse sends reply, and answers the server until it has given its verdict.
func (c *Conn) converse(l *login, reply []byte) error {
	for range maxLoginSteps {
		if reply != nil {
			if err := c.wire.WritePacket(reply); err != nil {
				return err
			}
		}
		payload, err := c.read()
		if err != nil || payload[0] == markOK {
			return err
		}
		if reply, err = l.answer(payload); err != nil {
			return err
		}
	}
	return violation("the login does not come to an end")
}

// A login is the client's side of proving a password.
type login struct {
	password    []byte
	encrypted   bool
	method      string
	salt        []byte
	askedForKey bool
}

// proof is empty, but not nil, for an empty password.
func (l *login) proof() []byte {
	if l.method == methodSHA2 {
		return append([]byte{}, mysql.ScrambleCachingSha2Password(l.salt, l.password)...)
	}
	return append([]byte{}, mysql.ScrambleMysqlNativePassword(l.salt, l.password)...)
}

// answer returns the reply to a server's packet, or nil if it needs none.
func (l *login) answer(payload []byte) ([]byte, error) {
	mark, data := payload[0], payload[1:]
	switch {
	case mark == markEOF:
		return l.switchMethod(data)
	case mark != markMoreData || l.method != methodSHA2:
		return nil, violation("a packet of kind %#02x during the login", mark)
	case l.askedForKey:
		return l.encryptPassword(data)
	case bytes.Equal(data, []byte{sha2Cached}):
		return nil, nil
	case !bytes.Equal(data, []byte{sha2NotCached}):
		return nil, violation("an unknown step of %s", methodSHA2)
	case l.encrypted:
		return append(bytes.Clone(l.password), 0), nil
	default:
		l.askedForKey = true
		return []byte{sha2AskForKey}, nil
	}
}

func (l *login) switchMethod(request []byte) ([]byte, error) {
	method, salt, _ := bytes.Cut(request, []byte{0})
	if l.method = string(method); l.method != methodNative && l.method != methodSHA2 {
		return nil, fmt.Errorf("%w %.64q", ErrLoginMethod, method)
	}
	if len(salt) < saltSize {
		return nil, violation("a salt of %d bytes", len(salt))
	}
	l.salt = bytes.Clone(salt[:saltSize])
	return l.proof(), nil
}

func (l *login) encryptPassword(pemKey []byte) ([]byte, error) {
	block, _ := pem.Decode(pemKey)
	if block == nil {
		return nil, violation("the server's public key is not in PEM form")
	}
	parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
	key, ok := parsed.(*rsa.PublicKey)
	if !ok {
		return nil, violation("the server's public key is not an RSA key")
	}
	encrypted, err := mysql.EncryptPasswordWithPublicKey(l.salt, l.password, key)
	if err != nil {
		return nil, fmt.Errorf("cannot encrypt the password with the server's key, which TLS would not need: %w", err)
	}
	return append([]byte{}, encrypted...), nil
}
