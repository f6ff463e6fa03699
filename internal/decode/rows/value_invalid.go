package rows

// Servers can log bytes that are no value: MySQL 5.7 does for a virtual JSON column that it has not
// computed. These methods mark such a value, so that the rest of its row can be shown.

// AppendTextOrInvalid is [Value.AppendText], with invalid(0x…) for such a value.
func (v *Value) AppendTextOrInvalid(dst []byte) []byte {
	dst, err := v.AppendText(dst)
	if err != nil {
		return append(appendHex(append(dst, "invalid("...), v.Bytes()), ')')
	}
	return dst
}

// AppendJSONOrInvalid is [Value.AppendJSON], with {"invalid":{"base64":"…"}} for such a value.
func (v *Value) AppendJSONOrInvalid(dst []byte) []byte {
	dst, err := v.AppendJSON(dst)
	if err != nil {
		return append(AppendJSONBytes(append(dst, `{"invalid":`...), v.Bytes()), '}')
	}
	return dst
}
