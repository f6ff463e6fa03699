package transform

import (
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
)

func TestBadRulesAreExplained(t *testing.T) {
	for want, rules := range map[string]Rules{
		"want FROM=TO":          {RenameDB: []string{"shop"}},
		"one name of its own":   {RenameDB: []string{"a=c", "b=C"}},
		"the replica itself":    {RenameDB: []string{"shop=MySQL"}},
		"DATABASE.TABLE.COLUMN": {Mask: []string{"email=null"}},
		"where METHOD is":       {Mask: []string{"shop.users.email=constant"}},
		"needs a mask-key-file": {Mask: []string{"shop.users.email=hash"}, MaskKey: []byte("short")},
	} {
		if _, err := New(rules); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want an error with %q", rules, err, want)
		}
	}
}

func TestRulesMayBeSpelledInSeveralWays(t *testing.T) {
	for _, rules := range [][2]string{
		{"shop->staging", "users.phone=null"}, {"\ufeff SHOP = staging\r\n", " Shop.Users.PHONE = NULL\r\n"}, {"`shop`=`staging`", "`shop`.*.`phone`=null"},
	} {
		transform, err := New(Rules{RenameDB: rules[:1], Mask: rules[1:]})
		binlogtest.Check(t, err)
		if got, err := rewritten(transform, "UPDATE shop.users SET phone = '555'"); got != "UPDATE `staging`.users SET phone = NULL" {
			t.Errorf("%q gives %s, %v", rules, got, err)
		}
	}
}

func FuzzRules(f *testing.F) {
	f.Add("shop=`a b`", "shop.*.`e``mail`=constant:a=b")
	f.Fuzz(func(t *testing.T, rename, mask string) {
		if transform, err := New(Rules{RenameDB: []string{rename}}); err == nil && transform.sentName(transform.renames[0].from) == "" {
			t.Errorf("%q renames to nothing", rename)
		}
		if transform, err := New(Rules{Mask: []string{mask}, MaskKey: []byte(testKey)}); err == nil && len(transform.masks) != 1 {
			t.Errorf("%q gives %d masks", mask, len(transform.masks))
		}
	})
}
