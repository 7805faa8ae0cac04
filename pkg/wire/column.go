package wire

import "bytes"

// ScanBytes reads a Postgres json or jsonb, which needs no second check.
func (o *Object) ScanBytes(text []byte) error {
	*o = bytes.Clone(text)
	return nil
}
