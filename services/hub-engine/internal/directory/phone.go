package directory

import (
	"strings"
	"unicode"

	"github.com/nyaruka/phonenumbers"
	"golang.org/x/text/unicode/norm"
)

const (
	homeRegion = "AR"
	// An Argentine mobile has a 9 after the country's code, which people write or leave out as they please.
	argentina, argentineMobile = "+54", "+549"
	// WhatsApp still puts the 1 that Mexico dropped after the country's code.
	mexico, oldMexicanMobile = "+52", "+521"

	shortestInternational = 11
	// shortestKey keeps placeholders such as "0" or "n/a" from making strangers match.
	shortestKey = 6
)

// NormalizePhone is the number in E.164 if it can be read as a valid one, and otherwise what was typed.
func NormalizePhone(typed string) string {
	digits, international, ok := dialled(typed)
	if !ok {
		return typed
	}
	if !international {
		if number, ok := validNumber(digits); ok {
			return number
		}
		if len(digits) < shortestInternational {
			return typed
		}
	}
	if number, ok := validInternational("+" + digits); ok {
		return number
	}
	return typed
}

// dialled reads text that is one number and nothing else. A letter or a slash means an extension or a second number.
func dialled(typed string) (digits string, international, ok bool) {
	var kept []byte
	for _, r := range norm.NFKC.String(withoutMarks(typed)) {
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

// phoneKey is equal for two normalised phones that reach the same person. It is empty for one that names nobody.
func phoneKey(phone string) string {
	digits := strings.Map(func(r rune) rune {
		if r == '+' || '0' <= r && r <= '9' {
			return r
		}
		return -1
	}, phone)
	if len(digits) < shortestKey || strings.Trim(digits, "+0") == "" {
		return ""
	}
	return withoutMobileNine(digits)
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

// phoneSearch is what to look for if a search is a phone or part of one, however it is spaced.
func phoneSearch(q string) string {
	if _, _, ok := dialled(q); !ok {
		return ""
	}
	return phoneKey(NormalizePhone(q))
}

// phoneSearchable is the spelling of a phone that phoneSearch finds.
func phoneSearchable(phone *string) *string {
	if phone == nil || phoneKey(*phone) == *phone {
		return nil
	}
	return new(phoneKey(*phone))
}
