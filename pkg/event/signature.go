package event

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"
	"time"
)

// SignatureTolerance is how far a signature's time may be from the receiver's clock, either way.
const SignatureTolerance = 5 * time.Minute

// The reasons for which Verify refuses a delivery.
var (
	ErrMalformedSignature = errors.New("the signature header is not t=<unix>,v1=<hex>")
	ErrStaleSignature     = errors.New("the signature's time is more than 5 minutes from now")
	ErrWrongSignature     = errors.New("the signature does not match the body")
)

// HMAC is the lower-case hex HMAC-SHA256 of the parts, one after another.
func HMAC(secret string, parts ...[]byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	for _, part := range parts {
		mac.Write(part)
	}
	return hex.EncodeToString(mac.Sum(nil))
}

// Sign returns the X-Bus-Signature of a body, with one v1 value for each secret.
func Sign(body []byte, at time.Time, secrets ...string) string {
	unix := strconv.FormatInt(at.Unix(), 10)
	var header strings.Builder
	header.WriteString("t=" + unix)
	for _, secret := range secrets {
		header.WriteString(",v1=" + HMAC(secret, []byte(unix+"."), body))
	}
	return header.String()
}

// Verify checks that the header is recent and that one of its values signs the body with one of the secrets.
// An empty secret verifies nothing.
func Verify(header string, body []byte, now time.Time, secrets ...string) error {
	var unix string
	var signatures []string
	for field := range strings.SplitSeq(header, ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(field), "="); name {
		case "t":
			unix = value
		case "v1":
			signatures = append(signatures, value)
		}
	}
	seconds, err := strconv.ParseInt(unix, 10, 64)
	if err != nil || len(signatures) == 0 {
		return ErrMalformedSignature
	}
	if now.Sub(time.Unix(seconds, 0)).Abs() > SignatureTolerance {
		return ErrStaleSignature
	}
	for _, secret := range secrets {
		want := []byte(HMAC(secret, []byte(unix+"."), body))
		for _, got := range signatures {
			if secret != "" && hmac.Equal(want, []byte(got)) {
				return nil
			}
		}
	}
	return ErrWrongSignature
}
