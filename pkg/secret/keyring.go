package secret

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// keyIDSize is the length of the prefix by which a sealed value names its key.
const keyIDSize = 4

// ErrNoKey means that a value was sealed with a key that the keyring lacks.
var ErrNoKey = errors.New("sealed with a key that is not in ENCRYPTION_KEY")

// Keyring seals with its first key and opens with any. A sealed value is the key's id, then AES-256-GCM with a
// random nonce.
type Keyring struct{ keys []sealingKey }

type sealingKey struct {
	id   []byte
	aead cipher.AEAD
}

// UnmarshalText reads comma-separated keys of 32 bytes in base64. Its errors never quote them.
func (k *Keyring) UnmarshalText(text []byte) error {
	k.keys = nil
	for encoded := range strings.SplitSeq(string(text), ",") {
		raw, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
		if err != nil || len(raw) != 32 {
			return errors.New("must be 32 bytes in base64 (openssl rand -base64 32), or a comma-separated list of such keys")
		}
		block, err := aes.NewCipher(raw)
		if err != nil {
			return fmt.Errorf("preparing a key: %w", err)
		}
		aead, err := cipher.NewGCMWithRandomNonce(block)
		if err != nil {
			return fmt.Errorf("preparing a key: %w", err)
		}
		id := sha256.Sum256(append([]byte("key id:"), raw...))
		k.keys = append(k.keys, sealingKey{id: id[:keyIDSize], aead: aead})
	}
	return nil
}

// Seal encrypts a value for storage.
func (k *Keyring) Seal(plain []byte) []byte {
	key := k.keys[0]
	return key.aead.Seal(slices.Clone(key.id), nil, plain, nil)
}

// Open decrypts what Seal returned, under this keyring or an earlier one whose key it still has.
func (k *Keyring) Open(sealed []byte) ([]byte, error) {
	for _, key := range k.keys {
		if body, ok := bytes.CutPrefix(sealed, key.id); ok {
			return key.aead.Open(nil, nil, body, nil)
		}
	}
	return nil, ErrNoKey
}
