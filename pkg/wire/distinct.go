package wire

import "slices"

// Distinct reads a short array as a set: it keeps the first of each value, and keeps nil apart from empty.
func Distinct[T comparable](values []T) []T {
	kept := values[:0:0]
	for _, value := range values {
		if !slices.Contains(kept, value) {
			kept = append(kept, value)
		}
	}
	return kept
}
