version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - sqlclosecheck
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        # Imports point one way: cmd, internal, collector, store, starrocks, deadletter.
        deadletter:
          files: ["**/deadletter/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        starrocks:
          files: ["**/starrocks/**", "!$test"]
          deny:
            - { pkg: github.com/srdlq/srdlq/store, desc: imports point from store to starrocks }
            - { pkg: github.com/srdlq/srdlq/collector, desc: imports point from collector to starrocks }
            - { pkg: github.com/srdlq/srdlq/internal, desc: imports point from internal to starrocks }
        store:
          files: ["**/store/**", "!$test"]
          deny:
            - { pkg: github.com/srdlq/srdlq/collector, desc: imports point from collector to store }
            - { pkg: github.com/srdlq/srdlq/internal, desc: imports point from internal to store }
        collector:
          files: ["**/collector/**", "!$test"]
          deny:
            - { pkg: github.com/srdlq/srdlq/internal, desc: imports point from internal to collector }
        product:
          files: ["$all", "!$test", "!**/test/**", "!**/cmd/srdlq-demo/**"]
          deny:
            - { pkg: github.com/srdlq/srdlq/test, desc: the product holds no line that knows of the simulator }
        simulator:
          files: ["**/test/simcluster/**"]
          list-mode: lax
          allow: [github.com/srdlq/srdlq/test/simcluster]
          deny:
            - { pkg: github.com/srdlq/srdlq, desc: the simulator shares no code with the product }
  exclusions:
    presets: [std-error-handling]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
