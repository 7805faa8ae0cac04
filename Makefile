VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X github.com/nicetry/engines/pkg/engine.Version=$(VERSION)
PROGRAMS := ./services/bus-engine/cmd/bus-engine
TOOLS := bin/tools

.PHONY: build dev test lint generate bench

build: ## Write the programs to bin/
	CGO_ENABLED=0 go build -ldflags '$(LDFLAGS)' -o bin/ $(PROGRAMS)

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

$(TOOLS)/sqlc: deploy/tools/go.mod
	GOWORK=off GOBIN='$(CURDIR)/$(TOOLS)' go -C deploy/tools install tool
	touch $@
