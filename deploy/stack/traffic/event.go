package traffic

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/oklog/ulid/v2"
)

// Slot is an event that is about to be published.
type Slot struct {
	N          int // Its number in the stream. One publisher's numbers only grow.
	Publisher  int
	Publishers int
}

// Description is what an event is about.
type Description struct {
	Type    string
	Subject int
	// Lane groups events whose order is checked. They must share the subject and the publisher,
	// since only one publisher's requests have a known order.
	Lane int
	Time time.Time // Left to the bus if zero.
}

// Describer decides what the event in a slot is about.
type Describer func(Slot) Description

const cardMoved = "hub.card.moved"

// SpreadAs gives each publisher 32 subjects of its own, picked at random, and all events one type.
func SpreadAs(eventType string) Describer {
	return func(slot Slot) Description {
		subject := rand.IntN(32)*slot.Publishers + slot.Publisher
		return Description{Type: eventType, Subject: subject, Lane: subject}
	}
}

// OneSubject puts every event on the same subject.
func OneSubject(slot Slot) Description {
	return Description{Type: cardMoved, Lane: slot.Publisher}
}

// Subject is the text of a numbered subject. No two streams share one.
func (s *Stream) Subject(number int) string { return "card:" + string(s.appendEntityID(nil, number)) }

// appendEntityID writes something as long and as scattered as a UUID.
func (s *Stream) appendEntityID(body []byte, subject int) []byte {
	const digits = "0123456789abcdef"
	mixed := (uint64(s.id)<<40 + uint64(subject)) * 0x9e3779b97f4a7c15
	for i := range 32 {
		if i == 8 || i == 12 || i == 16 || i == 20 {
			body = append(body, '-')
		}
		body = append(body, digits[mixed>>(60-i%16*4)&15])
	}
	return body
}

// mark is what an event carries for the consumer's checks.
type mark struct {
	stream, lane, n int
	sent            time.Duration
}

// filler is random, so that nothing gains by compressing it.
var filler = func() (text []byte) {
	for range 128 << 10 {
		text = append(text, byte('a'+rand.IntN(26)))
	}
	return text
}()

const markPrefix = `"mark":"`

// appendEvent writes an event of about 300 bytes, with its own id as an outbox would send it.
func (s *Stream) appendEvent(body []byte, slot Slot, sent time.Duration) []byte {
	about := s.shape.Describe(slot)
	var id ulid.ULID
	_ = id.SetTime(ulid.Timestamp(s.epoch.Add(sent))) // Fails only after the year 10889.
	binary.BigEndian.PutUint16(id[6:], uint16(rand.Uint32()))
	binary.BigEndian.PutUint64(id[8:], rand.Uint64())
	var text [ulid.EncodedSize]byte
	_ = id.MarshalTextTo(text[:]) // Fails only on a buffer of another size.

	body = append(append(body, `{"id":"`...), text[:]...)
	body = append(append(body, `","type":"`...), about.Type...)
	if !about.Time.IsZero() {
		body = about.Time.UTC().AppendFormat(append(body, `","time":"`...), time.RFC3339Nano)
	}
	body = s.appendEntityID(append(body, `","subject":"card:`...), about.Subject)
	body = append(body, `","actor":"panel:ana@example.com","data":{"entityType":"card","entityId":"`...)
	body = s.appendEntityID(body, about.Subject)
	body = append(body, `","fromStage":"contacto","toStage":"reunion",`+markPrefix...)
	for _, number := range [...]int64{int64(s.id), int64(about.Lane), int64(slot.N), int64(sent)} {
		body = append(strconv.AppendInt(body, number, 10), ' ')
	}
	if s.shape.Padding > 0 {
		body = append(body, `","text":"`...)
		for left := s.shape.Padding; left > 0; left -= len(filler) {
			body = append(body, filler[:min(left, len(filler))]...)
		}
	}
	return append(body, `"}}`...)
}

func readMark(body []byte) (mark, bool) {
	_, rest, found := bytes.Cut(body, []byte(markPrefix))
	var numbers [4]int
	for i := range numbers {
		var digits []byte
		if digits, rest, found = bytes.Cut(rest, []byte{' '}); !found {
			return mark{}, false
		}
		for _, digit := range digits {
			numbers[i] = numbers[i]*10 + int(digit-'0')
		}
	}
	return mark{stream: numbers[0], lane: numbers[1], n: numbers[2], sent: time.Duration(numbers[3])}, found
}
