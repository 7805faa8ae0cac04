VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX ?= /usr/local
GOOS ?= $(shell go env GOOS)
GOARCH ?= $(shell go env GOARCH)

PROGRAMS := ./services/bus-engine/cmd/bus-engine ./services/hub-engine/cmd/hub-engine ./deploy/stack/cmd/nicetry-dev
BUILD := CGO_ENABLED=0 go build -ldflags '-s -w -X github.com/nicetry/engines/pkg/engine.Version=$(VERSION)'
RELEASE := $(BUILD) -trimpath -tags timetzdata
ARCHIVE := nicetry-engines_$(VERSION)_$(GOOS)_$(GOARCH)
TOOLS := bin/tools

.PHONY: build dev test lint generate bench chaos install dist

build: ## Write the programs to bin/
	$(BUILD) -o bin/ $(PROGRAMS)

dev: build ## Run everything on a private Postgres, with its data in .dev/
	@exec bin/nicetry-dev -dir .dev $(ARGS)

test: ## Run every test on a throwaway Postgres
	go run ./deploy/stack/cmd/with-postgres go test -race $(ARGS) work

lint: $(TOOLS)/sqlc ## Check the Go, the SQL, the generated code and the workflows
	go vet work
	$(TOOLS)/golangci-lint run $$(go list -m -f '{{.Dir}}/...')
	$(TOOLS)/sqlc vet
	$(TOOLS)/sqlc diff
	$(TOOLS)/actionlint

generate: $(TOOLS)/sqlc ## Regenerate the Go code of the SQL queries
	$(TOOLS)/sqlc generate

bench: build ## Measure the engines beside their yardsticks; ARGS=-h lists the scenarios
	go run ./deploy/stack/cmd/bench $(ARGS)

chaos: build ## Kill, freeze and cut off the engines for ten minutes, then check that nothing was lost
	go run ./deploy/stack/cmd/chaos $(ARGS)

install: ## Write the programs to PREFIX/bin
	$(RELEASE) -o '$(DESTDIR)$(PREFIX)/bin/' $(PROGRAMS)

dist: ## Write an archive for GOOS and GOARCH to dist/, with the checksums of all there
	GOOS=$(GOOS) GOARCH=$(GOARCH) $(RELEASE) -o dist/$(ARCHIVE)/ $(PROGRAMS)
	cp README.md dist/$(ARCHIVE)/
	cd dist && tar -czf $(ARCHIVE).tar.gz $(ARCHIVE) && rm -r $(ARCHIVE)
	cd dist && $$(command -v sha256sum || echo shasum -a 256) *.tar.gz >checksums.txt

$(TOOLS)/sqlc: deploy/tools/go.mod
	GOWORK=off GOBIN='$(CURDIR)/$(TOOLS)' go -C deploy/tools install tool
	touch $@
