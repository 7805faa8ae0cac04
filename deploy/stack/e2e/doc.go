// Package e2e has the tests that need whole engines: their binaries under signals, the hub and the client kit
// against the real bus and through its outages, onboarding, the OpenAPI documents, and the sweep's scripts.
package e2e
