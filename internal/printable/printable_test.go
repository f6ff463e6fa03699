package printable

import "testing"

func TestOnlyWhatATerminalWouldObeyIsEscaped(t *testing.T) {
	for _, c := range []struct{ in, text, line string }{
		{`naïve "C:\new"`, `naïve "C:\new"`, `naïve "C:\new"`},
		{"\x1b[2J\r\xff\u202e", `\x1b[2J\r\xff\u202e`, `\x1b[2J\r\xff\u202e`},
		{"a\tb\nc", "a\tb\nc", `a\tb\nc`},
	} {
		if text, line := Text(c.in), Line(c.in); text != c.text || line != c.line {
			t.Errorf("%q gave %q and %q, want %q and %q", c.in, text, line, c.text, c.line)
		}
	}
}
