package config

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// An Outline is the shape of a configuration file, without its values. Most prefixes of a YAML file are valid
// YAML, so truncation by a full disk or an unfinished copy shows only in a comparison with the outline of the
// previous version.
type Outline struct {
	Path        string `json:"path"`
	LineLengths []int  `json:"line_lengths"`
	// Terminated is whether the last line ends with a line break. Marked is whether the file ends with YAML's
	// end marker, "...".
	Terminated bool `json:"terminated"`
	Marked     bool `json:"marked"`
	// Braced is whether the whole file is in braces, like JSON, so that no prefix of it is valid.
	Braced bool `json:"braced"`
	// Keys are in the file's order, with one for each item of a list.
	Keys []OutlineKey `json:"keys"`
}

// An OutlineKey is one value in the file.
type OutlineKey struct {
	// Archive and Account are empty at the top level.
	Archive string `json:"archive,omitempty"`
	Account string `json:"account,omitempty"`
	Name    string `json:"name"`
	Item    int    `json:"item,omitempty"`
}

func (k OutlineKey) String() string {
	text := k.Name
	if k.Account != "" {
		text += fmt.Sprintf(" of the account %q", k.Account)
	}
	if k.Archive != "" {
		text += fmt.Sprintf(" of the archive %q", k.Archive)
	}
	return text
}

var (
	// replayKeys limit what a replica is sent, and are often removed together.
	replayKeys = []string{"stop-before", "stop-after", "skip", "delay"}
	// hidingKeys keep values from a replica. What it has been sent cannot be taken back, so not even the last may go unnoticed.
	hidingKeys = []string{"include", "exclude", "mask"}
	// protectiveKeys are the other keys without which binlogd allows more access or keeps less data.
	protectiveKeys = []string{
		"accounts", "networks", "max-rate", "password-file", "require-tls", "tls-ca", "tls-cert",
		"http-password-file", "http-tls-cert", "max-connections", "max-failed-logins", "remember-replicas",
		"semi-sync", "bucket", "encryption-key-file", "archives",
	}
	// parentKey maps a key to the one that it is normally removed with.
	parentKey = map[string]string{
		"tls-key": "tls-cert", "http-tls-key": "http-tls-cert",
		"keep-local": "bucket", "upload-every": "bucket", "user": "password-file",
	}
)

// CheckComplete refuses a file that looks like a prefix of the previous one. Either outline may be nil.
func (o *Outline) CheckComplete(before *Outline) error {
	if o == nil || before == nil || o.Path != before.Path || o.provesComplete() {
		return nil
	}
	if sign := o.truncationSign(before); sign != "" {
		return fmt.Errorf(`%s looks cut off: %s; restore the rest or, if it is complete, end it with the line "..."`,
			o.Path, sign)
	}
	return nil
}

// provesComplete reports whether the file's syntax rules out truncation.
func (o *Outline) provesComplete() bool { return o.Marked || o.Braced }

// truncationSign returns the evidence that o is truncated, or "". It allows deleting the last setting or
// account, which looks the same as truncation after a whole line.
func (o *Outline) truncationSign(before *Outline) string {
	lost := o.lostKeys(before)
	protective := slices.IndexFunc(lost, o.isProtective)
	lines := len(o.LineLengths)
	switch {
	case before.Marked && (len(lost) > 0 || !o.Terminated):
		return `it has lost its last line, "..."`
	case !o.Terminated && o.isPrefixOf(before) && o.LineLengths[lines-1] < before.LineLengths[lines-1] &&
		(before.Terminated || lines < len(before.LineLengths)):
		return fmt.Sprintf("it ends in the middle of line %d", lines)
	case protective < 0:
		return ""
	case !o.Terminated && before.Terminated:
		return fmt.Sprintf("it ends without a line break, and has lost %s", lost[protective])
	case o.isPrefixOf(before) && lines < len(before.LineLengths) && (o.countSettings(lost) > 1 || slices.Contains(hidingKeys, lost[protective].Name)):
		return fmt.Sprintf("all after line %d is gone, including %s", lines, lost[protective])
	}
	return ""
}

// lostKeys returns the keys of before that follow the last one which o still has.
func (o *Outline) lostKeys(before *Outline) []OutlineKey {
	i := len(before.Keys)
	for i > 0 && !slices.Contains(o.Keys, before.Keys[i-1]) {
		i--
	}
	return before.Keys[i:]
}

// isPrefixOf reports whether o has the first keys and lines of before. Its last line may be shorter.
func (o *Outline) isPrefixOf(before *Outline) bool {
	last := len(o.LineLengths) - 1
	return 0 <= last && last < len(before.LineLengths) && len(o.Keys) <= len(before.Keys) &&
		slices.Equal(o.Keys, before.Keys[:len(o.Keys)]) &&
		slices.Equal(o.LineLengths[:last], before.LineLengths[:last]) && o.LineLengths[last] <= before.LineLengths[last]
}

// hasOwner reports whether o still has the archive and the account that a key belongs to.
func (o *Outline) hasOwner(key OutlineKey) bool {
	return key.Archive+key.Account == "" || slices.ContainsFunc(o.Keys, func(k OutlineKey) bool { return k.Archive == key.Archive && k.Account == key.Account })
}

// isProtective reports whether losing a key loosens a restriction. A removed account needs no restrictions.
func (o *Outline) isProtective(lost OutlineKey) bool {
	return lost.Name == "dir" || o.hasOwner(lost) &&
		(slices.Contains(slices.Concat(replayKeys, hidingKeys), lost.Name) || lost.Item == 0 && slices.Contains(protectiveKeys, lost.Name))
}

// countSettings counts the lost settings. A list, a replay policy, a key with its dependent keys, and a whole
// account or archive each count as one.
func (o *Outline) countSettings(lost []OutlineKey) int {
	settings := map[OutlineKey]bool{}
	for _, key := range lost {
		switch {
		case !o.hasOwner(OutlineKey{Archive: key.Archive}):
			key.Account, key.Name = "", ""
		case !o.hasOwner(key):
			key.Name = ""
		case slices.Contains(replayKeys, key.Name), key.Name == "speed":
			key.Name = "replay"
		case parentKey[key.Name] != "":
			key.Name = parentKey[key.Name]
		}
		key.Item = 0
		settings[key] = true
	}
	return len(settings)
}

// outlineLines returns a file's outline without its keys.
func outlineLines(path string, data []byte, root *yaml.Node) *Outline {
	outline := &Outline{Path: path, Braced: root.Style&yaml.FlowStyle != 0}
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // YAML has accepted the encoding
	for line := range strings.Lines(string(data)) {
		text := strings.TrimRight(line, "\r\n")
		outline.LineLengths = append(outline.LineLengths, len(text))
		outline.Terminated = text != line
		outline.Marked = outline.Marked || strings.TrimRight(text, " \t") == "..."
	}
	return outline
}

func outlineKeys(mapping *yaml.Node, owner OutlineKey) (keys []OutlineKey) {
	for entry := range slices.Chunk(mapping.Content, 2) {
		name, value := string(NormalizeName(nil, entry[0].Value)), unalias(entry[1])
		keys = append(keys, OutlineKey{owner.Archive, owner.Account, name, 0})
		for i, item := range value.Content {
			switch {
			case name == "archives":
				keys = append(keys, outlineKeys(item, OutlineKey{Archive: nameOf(item)})...)
			case name == "accounts":
				keys = append(keys, outlineKeys(item, OutlineKey{Archive: owner.Archive, Account: nameOf(item)})...)
			case i > 0:
				keys = append(keys, OutlineKey{owner.Archive, owner.Account, name, i})
			}
		}
	}
	return keys
}

func nameOf(item *yaml.Node) string {
	for entry := range slices.Chunk(item.Content, 2) {
		if NormalizeName(nil, entry[0].Value) == "name" {
			return unalias(entry[1]).Value
		}
	}
	return ""
}
