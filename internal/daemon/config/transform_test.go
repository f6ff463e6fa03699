package config

import (
	"testing"

	"github.com/binlogd/binlogd/server"
)

func TestAnAccountCannotLoseACommonExclusionOrMask(t *testing.T) {
	key := writeFile(t, "mask.key", "\ufeff0123456789abcdef\r\n")
	config := writeFile(t, "c.yaml", "exclude: shop.cards\nmask: shop.users.email=email\ninclude: shop.*\naccounts:\n- {name: plain, password: a}\n"+
		"- {name: own, password: b, Include: [crm.*], exclude: crm.notes, mask: ['crm.*.name=constant:a, b'], rename_db: crm=test, row-metadata: FULL}\n")
	got := map[string]server.Transform{}
	for _, account := range mustLoad(t, "--config", config, "--mask-key-file", key).Server.Accounts {
		got[account.Name] = account.Transform
	}
	secret := []byte("0123456789abcdef")
	wantEqual(t, got, map[string]server.Transform{
		"plain": {Include: []string{"shop.*"}, Exclude: []string{"shop.cards"}, Mask: []string{"shop.users.email=email"}, MaskKey: secret},
		"own": {
			Include: []string{"crm.*"}, Exclude: []string{"shop.cards", "crm.notes"}, RenameDB: []string{"crm=test"},
			Mask: []string{"shop.users.email=email", "crm.*.name=constant:a, b"}, MaskKey: secret, FullRowMetadata: true,
		},
	})
}
