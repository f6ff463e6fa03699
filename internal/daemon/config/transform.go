package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/transform"
	"github.com/binlogd/binlogd/server"
	"github.com/spf13/pflag"
)

// transformSettings holds a transform, from the flags of a command or the keys of an account.
type transformSettings struct {
	include, exclude, renameDB, mask ListValue
	keyFile, rowMetadata             string
	dependencies                     string
}

// BindTransform declares the flags that [ReadTransform] reads.
func BindTransform(flags *pflag.FlagSet) {
	flags.String("config", "", "take the settings from this YAML `file` of serve")
	new(transformSettings).bindDump(flags)
}

// bindDump declares the settings that apply to a dump too.
func (t *transformSettings) bindDump(flags *pflag.FlagSet) {
	flags.Var(&t.include, "include", "send only the tables that match this `pattern`, such as 'shop.*'; may be repeated")
	flags.Var(&t.exclude, "exclude", "leave out the tables that match this `pattern`; may be repeated")
	flags.Var(&t.renameDB, "rename-db", "send a database under another name, given as `FROM=TO`; may be repeated")
	flags.Var(&t.mask, "mask",
		"mask columns, given as `DB.TABLE.COLUMN=METHOD`: null, constant:VALUE, hash, email or keep; may be repeated")
	pathFlag(flags, &t.keyFile, "mask-key-file", "`file` with the secret for the masks hash and email")
}

func (t *transformSettings) bind(flags *pflag.FlagSet) {
	t.bindDump(flags)
	flags.Var(ChoiceValue(&t.rowMetadata, "full", "logged"), "row-metadata",
		"full adds column names, keys and labels to row events, as binlog_row_metadata=FULL does (default logged)")
	flags.Var(ChoiceValue(&t.dependencies, "recompute", "logged"), "dependencies",
		"recompute lets a MySQL replica's workers apply at once the transactions that share no key (default logged)")
}

// under returns the transform of an account that has the settings t, where common are those for all.
// Exclusions and masks add up, so that an account cannot lose one by having its own.
func (t transformSettings) under(common transformSettings) (result server.Transform, err error) {
	result = server.Transform{
		Include: t.include, Exclude: slices.Concat(common.exclude, t.exclude), RenameDB: t.renameDB, Mask: slices.Concat(common.mask, t.mask),
		FullRowMetadata: cmp.Or(t.rowMetadata, common.rowMetadata) == "full", Dependencies: cmp.Or(t.dependencies, common.dependencies) == "recompute",
	}
	if t.include == nil {
		result.Include = common.include
	}
	if t.renameDB == nil {
		result.RenameDB = common.renameDB
	}
	if path := cmp.Or(t.keyFile, common.keyFile); path != "" && result.Mask != nil {
		key, _, err := readSecretFile(path, "mask key")
		if result.MaskKey = []byte(key); err != nil {
			return result, err
		}
	}
	_, err = transform.New(transform.Rules(result))
	return result, err
}

// ReadTransform returns the transform of a command line and its configuration file, as serve would give it to
// an account. The name may be empty if the file has no accounts, and archive matters only if it lists archives. It reads no password.
func ReadTransform(commandLine *pflag.FlagSet, archive, account string) (server.Transform, error) {
	var s serveSettings
	flags := newFlagSet(s.bind)
	file, err := readFileOf(commandLine, true)
	if err == nil && file.archives != nil {
		var a fileArchive
		a, err = file.named(archive)
		file = file.of(a)
	}
	if err = cmp.Or(err, applyLayers(flags, commandLine, file)); err != nil {
		return server.Transform{}, err
	}
	var own transformSettings
	var names []string
	for _, listed := range file.accounts {
		if names = append(names, listed.Name); listed.Name == account {
			own = listed.transform
		}
	}
	switch {
	case slices.Contains(names, account) || account == "" && names == nil:
		return own.under(s.transform)
	case names == nil:
		return server.Transform{}, errors.New("--account needs a --config file that has accounts")
	}
	return server.Transform{}, fmt.Errorf("give --account one of the names in %s: %s", file.path, strings.Join(names, ", "))
}
