version: "2"

run:
  allow-parallel-runners: true

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/nicetry/engines]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - godox
    - intrange
    - modernize
    - nilnesserr
    - nolintlint
    - revive
    - sloglint
    - testableexamples
    - testifylint
    - unconvert
    - usestdlibvars
    - wastedassign

  exclusions:
    presets: [std-error-handling, common-false-positives]
    rules:
      # Test helpers read and close the response before they return it.
      - path: _test\.go$|/enginetest/
        linters: [bodyclose, gocognit]

  settings:
    errcheck:
      exclude-functions:
        - (github.com/jackc/pgx/v5.Tx).Rollback
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable: [require-error, float-compare]
    revive:
      rules:
        - name: context-as-argument
          arguments: [{ allow-types-before: "*testing.T,testing.TB" }]
        - name: context-keys-type
        - name: dot-imports
        - name: early-return
        - name: error-return
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code

    # Imports run one way: stack, service root, api, domain, db. pkg knows no service, and the
    # services never meet outside the stack.
    depguard:
      rules:
        pkg:
          files: ["${base-path}/pkg/**"]
          deny:
            - { pkg: github.com/nicetry/engines/services, desc: the contract knows no service }
            - { pkg: github.com/nicetry/engines/deploy, desc: the contract knows no deployment }
        bus:
          files: ["**/services/bus-engine/**"]
          deny:
            - { pkg: github.com/nicetry/engines/services/hub-engine, desc: engines meet only over HTTP }
            - { pkg: github.com/nicetry/engines/deploy, desc: the stack imports the engines }
        hub:
          files: ["**/services/hub-engine/**"]
          deny:
            - { pkg: github.com/nicetry/engines/services/bus-engine, desc: engines meet only over HTTP }
            - { pkg: github.com/nicetry/engines/deploy, desc: the stack imports the engines }
        pkg-leaves:
          files: ["${base-path}/pkg/{apierr,auth,bind,busclient,cache,event,page,sender,wire,worker}/**", "!$test"]
          deny:
            - { pkg: github.com/nicetry/engines/pkg/engine, desc: the assembly imports its parts }
            - { pkg: github.com/nicetry/engines/pkg/pg$, desc: these need no database }
            - { pkg: github.com/labstack/echo, desc: routing belongs to the assembly }
        jwx:
          files: ["!**/busclient/jwt.go", "!**/token/jwx.go", "!$test"]
          deny:
            - { pkg: github.com/lestrrat-go/jwx, desc: it is deprecated upstream and so stays behind two files }
        product:
          files: ["!$test", "!**/*test/**", "!**/deploy/stack/**"]
          deny:
            - { pkg: github.com/nicetry/engines/pkg/enginetest, desc: it is for tests }
            - { pkg: github.com/stretchr/testify, desc: it is for tests }
        api:
          files: ["**/services/*/internal/api/**", "!$test"]
          deny:
            - { pkg: github.com/jackc/pgx, desc: the domain talks to Postgres }
            - { pkg: github.com/nicetry/engines/pkg/pg$, desc: the domain talks to Postgres }
            - { pkg: github.com/nicetry/engines/services/hub-engine/internal/db, desc: the domain talks to Postgres }
            - { pkg: github.com/nicetry/engines/services/bus-engine/internal/db, desc: the domain talks to Postgres }
        domain:
          files: ["**/services/*/internal/**", "!**/internal/api/**", "!**/internal/*test/**", "!$test"]
          deny:
            - { pkg: github.com/nicetry/engines/services/bus-engine$, desc: the service root imports the domain }
            - { pkg: github.com/nicetry/engines/services/hub-engine$, desc: the service root imports the domain }
            - { pkg: github.com/nicetry/engines/services/bus-engine/internal/api$, desc: the API imports the domain }
            - { pkg: github.com/nicetry/engines/services/hub-engine/internal/api$, desc: the API imports the domain }
            - { pkg: github.com/labstack/echo, desc: routing belongs to the API }
        db:
          files: ["**/services/*/internal/db/**", "!$test"]
          deny:
            - { pkg: github.com/nicetry/engines/services, desc: the queries are the lowest layer }
