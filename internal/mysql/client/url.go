package client

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A URL says where a server is and how to log in to it:
//
//	mysql://USER[:PASSWORD]@HOST[:PORT][?tls=MODE&ca=FILE&cert=FILE&key=FILE]
//
// URLs are comparable. No way of printing one shows its password.
type URL struct {
	User string
	// Address is HOST:PORT.
	Address string
	// TLS is TLSDefault unless the URL names a mode or a ca.
	TLS TLSMode
	// CA, Cert and Key name PEM files, which are read at each connection.
	CA, Cert, Key string

	password string
}

const urlForm = "write mysql://USER@HOST:PORT, with any of @ / ? # % in the user, password or a file name percent-encoded"

// ParseURL reads a URL. Its errors quote nothing that could be a part of the password.
func ParseURL(text string) (URL, error) {
	parsed, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil, parsed.Scheme != "mysql", parsed.Opaque != "", parsed.Fragment != "", strings.Contains(parsed.Path+parsed.RawQuery, "@"):
		return URL{}, errors.New("not a server's URL; " + urlForm)
	case parsed.User.Username() == "":
		return URL{}, errors.New("the URL names no user; " + urlForm)
	case parsed.Hostname() == "":
		return URL{}, errors.New("the URL names no host; " + urlForm)
	case strings.ContainsFunc(parsed.Host, func(r rune) bool { return r > unicode.MaxASCII }):
		return URL{}, errors.New("the URL's host is not in ASCII; write its address, or its name as DNS has it (xn--…)")
	case strings.Contains(parsed.Hostname(), ":") && !strings.HasPrefix(parsed.Host, "["):
		return URL{}, errors.New("the URL has more than one colon in its host and port; write an IPv6 address in brackets, as in [::1]:3306")
	case strings.Trim(parsed.Path, "/") != "":
		return URL{}, errors.New("the URL names a database, but binlogs belong to the whole server; leave it out")
	}
	port, err := strconv.ParseUint(cmp.Or(parsed.Port(), "3306"), 10, 16)
	if err != nil || port == 0 {
		return URL{}, errors.New("the URL's port is not between 1 and 65535")
	}
	u := URL{User: parsed.User.Username(), Address: net.JoinHostPort(parsed.Hostname(), strconv.FormatUint(port, 10))}
	u.password, _ = parsed.User.Password()
	if err := u.readOptions(parsed.RawQuery); err != nil {
		return URL{}, err
	}
	return u, nil
}

func (u *URL) readOptions(query string) error {
	options, err := url.ParseQuery(strings.ReplaceAll(query, "+", "%2B"))
	if err != nil {
		return errors.New("the URL's options cannot be read; write ?tls=MODE&ca=FILE&cert=FILE&key=FILE")
	}
	var mode string
	fields := map[string]*string{"tls": &mode, "ca": &u.CA, "cert": &u.Cert, "key": &u.Key}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		field := fields[strings.ToLower(name)]
		switch {
		case field == nil:
			return fmt.Errorf("the URL has the unknown option %.40q; the options are tls, ca, cert and key", name)
		case len(options[name]) > 1 || *field != "":
			return fmt.Errorf("the URL has the option %s twice", name)
		case strings.TrimSpace(options[name][0]) == "":
			return fmt.Errorf("the URL's option %s is empty; give it a value, or leave it out", name)
		}
		*field = options[name][0]
	}
	u.TLS = TLSMode(strings.ReplaceAll(strings.ToLower(mode), "_", "-"))
	if u.TLS == "" {
		u.TLS = u.impliedMode()
	}
	return u.checkTLS()
}

// Password returns the URL's own, if it has one.
func (u URL) Password() string { return u.password }

// WithPassword returns u with another, or with none.
func (u URL) WithPassword(password string) URL {
	u.password = password
	return u
}

func (u URL) host() string {
	host, _, _ := net.SplitHostPort(u.Address)
	return host
}

// impliedMode is the mode of a URL that names none.
func (u URL) impliedMode() TLSMode {
	if u.CA != "" {
		return TLSVerifyCA
	}
	return TLSDefault
}

func (u URL) checkTLS() error {
	switch {
	case !slices.Contains([]TLSMode{TLSDefault, TLSDisabled, TLSPreferred, TLSRequired, TLSVerifyCA, TLSVerifyIdentity}, u.TLS):
		return fmt.Errorf("the URL has tls=%.40q; the modes are disabled, preferred, required, verify-ca and verify-identity", string(u.TLS))
	case (u.Cert == "") != (u.Key == ""):
		return errors.New("the URL has only one of cert and key; a client certificate needs both")
	case u.TLS == TLSDisabled && u.Cert != "":
		return errors.New("the URL has a client certificate, which tls=disabled would never show; leave one of them out")
	case u.CA != "" && u.TLS != TLSVerifyCA && u.TLS != TLSVerifyIdentity:
		return fmt.Errorf("the URL has a ca, which tls=%s would never check; use tls=verify-ca or tls=verify-identity", u.TLS)
	case u.CA == "" && u.TLS == TLSVerifyCA:
		return errors.New("tls=verify-ca needs ca=FILE; to trust the system's authorities, use tls=verify-identity")
	default:
		return nil
	}
}

// String returns the URL without its password, or "" for the zero URL.
func (u URL) String() string {
	if u == (URL{}) {
		return ""
	}
	var options []string
	if u.TLS != u.impliedMode() && u.TLS != TLSDefault {
		options = append(options, "tls="+string(u.TLS))
	}
	for _, file := range [][2]string{{"ca", u.CA}, {"cert", u.Cert}, {"key", u.Key}} {
		if file[1] != "" {
			options = append(options, file[0]+"="+pathSpelling.Replace(url.QueryEscape(file[1])))
		}
	}
	return (&url.URL{Scheme: "mysql", User: url.User(u.User), Host: u.Address, RawQuery: strings.Join(options, "&")}).String()
}

var pathSpelling = strings.NewReplacer("%2F", "/", "+", "%20")

// Format implements fmt.Formatter, so that no verb reaches the password.
func (u URL) Format(f fmt.State, verb rune) { fmt.Fprintf(f, fmt.FormatString(f, verb), u.String()) }
