package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nicetry/engines/deploy/stack/launch"
)

// secrets are kept between runs, since the engines show each one only once.
type secrets struct {
	AdminKey       string `json:"adminKey"`
	EncryptionKey  string `json:"encryptionKey"`
	BusTenantKey   string `json:"busTenantKey"`
	HubTenantKey   string `json:"hubTenantKey"`
	ConsumerSecret string `json:"consumerSecret"`

	path string
}

// loadSecrets reads the folder's secrets. On the first run it makes those that the engines start
// with, and saves them before anything is sealed with them.
func loadSecrets(dir string) (*secrets, error) {
	s := &secrets{path: filepath.Join(dir, "secrets.json")}
	text, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		s.AdminKey, s.EncryptionKey = rand.Text(), launch.NewEncryptionKey()
		return s, s.save()
	}
	if err == nil {
		err = json.Unmarshal(text, s)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", s.path, err)
	}
	return s, nil
}

// save replaces the file whole, so that an interruption cannot lose the encryption key.
func (s *secrets) save() error {
	text, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(s.path+".new", append(text, '\n'), 0o600); err != nil {
		return err
	}
	return os.Rename(s.path+".new", s.path)
}
