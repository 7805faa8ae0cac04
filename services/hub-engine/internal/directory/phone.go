package directory

import (
	"cmp"
	"regexp"
	"strings"
	"unicode"

	"github.com/nyaruka/phonenumbers"
	"golang.org/x/text/unicode/norm"

	"github.com/nicetry/engines/services/hub-engine/internal/form"
)

const (
	homeRegion = "AR"
	// An Argentine mobile has a 9 after the country's code, which people write or leave out as they please.
	argentina, argentineMobile = "+54", "+549"
	// WhatsApp still puts the 1 that Mexico dropped after the country's code.
	mexico, oldMexicanMobile = "+52", "+521"

	// WhatsApp leaves out the 9 that Brazil put in front of its mobiles, after the two digits of the area.
	brazil, oldBrazilianMobile = "+55", len("+55") + 2 + 8

	shortestInternational = 11
)

var (
	// wrapping is what comes around a number that was pasted from a link, a chat or a spreadsheet.
	wrapping = regexp.MustCompile(`(?i)^('|(https?://)?wa\.me/|(tel|tel[eé]fono|cel|celular|m[oó]vil|phone|whatsapp|wa)\b[:.]?)|(@s\.whatsapp\.net|@c\.us|\.0)$`)
	// remark is a note such as "(mamá)". The phone keeps it, and still matches by its number.
	remark = regexp.MustCompile(`\(\D+\)$`)
)

// NormalizePhone is the number in E.164 if it can be read as a valid one, and otherwise what was typed.
func NormalizePhone(typed string) string {
	if number, ok := readPhone(typed); ok {
		return number
	}
	return typed
}

func readPhone(typed string) (string, bool) {
	digits, international, ok := dialled(typed)
	if !ok {
		return "", false
	}
	if !international {
		if number, ok := validNumber(digits); ok || len(digits) < shortestInternational {
			return number, ok
		}
	}
	return validInternational("+" + digits)
}

// dialled reads text that is one number and nothing else. A letter or a slash means an extension or a second number.
func dialled(typed string) (digits string, international, ok bool) {
	var kept []byte
	for _, r := range wrapping.ReplaceAllString(norm.NFKC.String(withoutMarks(typed)), "") {
		switch {
		case '0' <= r && r <= '9':
			kept = append(kept, byte(r))
		case r == '+' && len(kept) == 0:
			international = true
		case !unicode.IsSpace(r) && !unicode.Is(unicode.Dash, r) && !strings.ContainsRune("().", r):
			return "", false, false
		}
	}
	digits, exitCode := strings.CutPrefix(string(kept), "00")
	return digits, international || exitCode, digits != ""
}

func validInternational(number string) (string, bool) {
	if valid, ok := validNumber(number); ok {
		return valid, true
	}
	if national, ok := strings.CutPrefix(number, oldMexicanMobile); ok {
		return validNumber(mexico + national)
	}
	if strings.HasPrefix(number, brazil) && len(number) == oldBrazilianMobile {
		return validNumber(number[:len(number)-8] + "9" + number[len(number)-8:])
	}
	// The 9 says that it is a mobile, so a 0 or a 15 that follows is a slip.
	if national, ok := strings.CutPrefix(number, argentineMobile); ok {
		if repaired, ok := validNumber(national); ok && strings.HasPrefix(repaired, argentina) {
			return validNumber(argentineMobile + withoutMobileNine(repaired)[len(argentina):])
		}
	}
	return "", false
}

func validNumber(text string) (string, bool) {
	number, err := phonenumbers.Parse(text, homeRegion)
	if err != nil || !phonenumbers.IsValidNumber(number) {
		return "", false
	}
	return phonenumbers.Format(number, phonenumbers.E164), true
}

func withoutMobileNine(number string) string {
	if national, ok := strings.CutPrefix(number, argentineMobile); ok {
		return argentina + national
	}
	return number
}

// phoneKey is equal for two phones that reach the same person. It is empty for what is not a valid number, since
// strangers share placeholders, local numbers and whatever a spreadsheet has made of theirs.
func phoneKey(phone string) string {
	number, _ := readPhone(remark.ReplaceAllString(phone, ""))
	return withoutMobileNine(number)
}

// phoneKeys is the keys that a phone in a query may mean. A + that was not escaped arrives as a space.
func phoneKeys(phone string) []string {
	if strings.HasPrefix(phone, " ") {
		return form.Distinct([]string{phoneKey(phone), phoneKey("+" + phone)})
	}
	return form.Distinct([]string{phoneKey(phone)})
}

// withoutMarks drops the invisible characters that come with text pasted from a phone.
func withoutMarks(text string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, text)
}

// phoneSearch is one spelling of a phone or of part of one, however it was spaced. It is empty for other text.
func phoneSearch(text string) string {
	digits, _, _ := dialled(text)
	return cmp.Or(phoneKey(text), digits)
}

// phoneSearchable is the spelling that phoneSearch finds, if the phone is not stored in it.
func phoneSearchable(phone *string) *string {
	if phone != nil {
		if spelling := phoneSearch(*phone); spelling != *phone {
			return &spelling
		}
	}
	return nil
}
