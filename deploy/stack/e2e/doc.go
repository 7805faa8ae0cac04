// Package e2e has the tests that need a whole engine: its binary under signals, and the client kit
// against the real bus.
package e2e
