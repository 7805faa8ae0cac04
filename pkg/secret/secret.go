// Package secret makes and keeps credentials. A key that only has to be recognised is stored as a hash. A secret
// that has to be read back is sealed with the keyring, which can be rotated.
package secret

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
)

// New returns 192 random bits in hex, after a prefix that tells people and secret scanners what it is.
func New(prefix string) string {
	var random [24]byte
	_, _ = rand.Read(random[:]) // It cannot fail: it would stop the program instead.
	return prefix + hex.EncodeToString(random[:])
}

// Hash is the stored form of an API key. Keys are random, so a fast hash is enough.
type Hash [sha256.Size]byte

// HashOf hashes an API key.
func HashOf(key string) Hash { return sha256.Sum256([]byte(key)) }

// Bytes is the hash as a query's argument.
func (h Hash) Bytes() []byte { return h[:] }

// Fingerprint tells keys apart without revealing them.
func (h Hash) Fingerprint() string { return hex.EncodeToString(h[:6]) }
