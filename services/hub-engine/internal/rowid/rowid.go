// Package rowid makes the ids of the hub's rows: UUIDs of version 7 that begin with the row's creation time, to the
// microsecond. So one index on the id serves lookups, the order of creation and windows of time.
package rowid

import (
	"crypto/rand"
	"encoding/binary"
	"time"

	"github.com/google/uuid"
)

// New returns an id for that instant. Ids of one instant sort by their serial, of which 22 bits count.
func New(at time.Time, serial int) uuid.UUID {
	const variant = 0x80 << 24
	id := First(at)
	binary.BigEndian.PutUint32(id[8:], variant|uint32(serial)&(1<<22-1)<<8)
	_, _ = rand.Read(id[11:]) // It cannot fail.
	return id
}

// First sorts before every id of that instant, and after every earlier one.
func First(at time.Time) (id uuid.UUID) {
	const version = 7 << 12
	micros := uint64(max(at.UnixMicro(), 0))
	binary.BigEndian.PutUint64(id[:], micros/1000<<16|version|micros%1000*4096/1000)
	return id
}
