package where

import "testing"

func TestSpellingsOfACondition(t *testing.T) {
	for text, want := range map[string]string{
		"id=4711": "id=4711", "\ufeff id = 4711\r\n": "id=4711", "`id`=4711": "id=4711", "`a=``b`=c=d": "`a=``b`=c=d",
		`name="it's"`: `name='it''s'`, "name=''": "name=''", "name='a' or 'b'": "name='a' or 'b'",
		"id": "", "=1": "", "id=": "", "id==1": "", "id>=1": "", "id!=1": "", "id<=>1": "", "id=\xff": "",
	} {
		var c Conditions
		if err := c.Set(text); (err != nil) != (want == "") || c.String() != want {
			t.Errorf("%q: got %s, %v; want %s", text, c, err, want)
		}
	}
}

func FuzzConditions(f *testing.F) {
	f.Add("`a b` = 'it''s'")
	f.Add("@2=0xff")
	f.Fuzz(func(t *testing.T, text string) {
		var first, second Conditions
		if first.Set(text) != nil {
			return
		}
		if err := second.Set(first.String()); err == nil && first[0].column != second[0].column {
			t.Errorf("%q reads back as %q", first, second)
		}
	})
}
