package config

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"
)

// variableFor returns the name of a flag's environment variable.
func variableFor(flag string) string {
	return "BINLOGD_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// newFlagSet returns the flags that bind declares, at their defaults.
func newFlagSet(bind func(*pflag.FlagSet)) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetNormalizeFunc(NormalizeName)
	bind(flags)
	return flags
}

// Read declares flags with bind, and sets each from the command line or else from its environment variable.
// A flag that commandLine does not declare keeps its default.
func Read(bind func(*pflag.FlagSet), commandLine *pflag.FlagSet) error {
	return applyLayers(newFlagSet(bind), commandLine, configFile{})
}

// applyLayers sets each flag of target from the command line, or else from its
// variable, or else from the file. All three pass through the flag's own parser,
// so they take the same spellings. A flag that any of them sets is marked Changed.
func applyLayers(target, commandLine *pflag.FlagSet, file configFile) error {
	layers := viper.New()
	err := errors.Join(layers.BindPFlags(commandLine), layers.MergeConfigMap(file.values()))
	target.VisitAll(func(flag *pflag.Flag) {
		if s := file.settings[flag.Name]; s.isOwn {
			layers.Set(flag.Name, s.text)
		}
		if commandLine.Lookup(flag.Name) == nil {
			return // a command reads the variables of its own flags only
		}
		if empty := checkVariable(flag.Name); empty != nil && !commandLine.Changed(flag.Name) {
			err = errors.Join(err, empty)
			return
		}
		layers.MustBindEnv(flag.Name, variableFor(flag.Name))
		flag.Changed = layers.IsSet(flag.Name)
		if !flag.Changed {
			return
		}
		text := layers.GetString(flag.Name)
		if bad := setFlag(flag, text); bad != nil {
			err = errors.Join(err, fmt.Errorf("%s: %q: %w", file.originOf(flag.Name), text, bad))
		}
	})
	return err
}

// originOf names the variable, or the line of the file, that a flag's value came from.
func (f configFile) originOf(flag string) string {
	if variable := variableFor(flag); os.Getenv(variable) != "" && !f.settings[flag].isOwn {
		return variable
	}
	return fmt.Sprintf("%s: line %d: %s", f.path, f.settings[flag].line, flag)
}

// setFlag sets a flag from a variable or from the configuration file.
func setFlag(flag *pflag.Flag, text string) error {
	if err := checkNotBlank(flag.Value.Type(), text); err != nil {
		return err
	}
	if flag.Value.Type() != "bool" {
		return flag.Value.Set(text)
	}
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "on", "yes", "1":
		return flag.Value.Set("true")
	case "false", "off", "no", "0":
		return flag.Value.Set("false")
	}
	return errors.New("want true or false")
}

// NormalizeName lets flags and keys be spelled as in my.cnf, where server_id and
// server-id are the same.
func NormalizeName(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	return pflag.NormalizedName(strings.ToLower(strings.ReplaceAll(name, "_", "-")))
}
