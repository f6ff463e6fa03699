version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocognit
    - gocritic
    - godox
    - intrange
    - makezero
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    # Imports point one way; docs/architecture.md has the picture.
    depguard:
      rules:
        protocol:
          list-mode: lax
          files: ["${config-path}/protocol/**", "!$test"]
          deny: &module [{pkg: github.com/binlogd/binlogd/, desc: it is not below this package}]
          allow:
            - github.com/binlogd/binlogd/protocol
            - github.com/binlogd/binlogd/internal/mysql/codec
        libraries:
          list-mode: lax
          files: ["${config-path}/internal/mysql/**", "${config-path}/internal/printable/**", "${config-path}/internal/retry/**", "${config-path}/internal/tlsconfig/**", "${config-path}/internal/vfs/**", "!$test"]
          deny: *module
          allow:
            - github.com/binlogd/binlogd/protocol
            - github.com/binlogd/binlogd/internal/mysql
            - github.com/binlogd/binlogd/internal/printable
            - github.com/binlogd/binlogd/internal/retry
            - github.com/binlogd/binlogd/internal/tlsconfig
            - github.com/binlogd/binlogd/internal/vfs
        binlogstore:
          list-mode: lax
          files: ["${config-path}/binlogstore/**", "!$test"]
          deny: *module
          allow:
            - github.com/binlogd/binlogd/protocol
            - github.com/binlogd/binlogd/internal/mysql
            - github.com/binlogd/binlogd/internal/printable
            - github.com/binlogd/binlogd/internal/retry
            - github.com/binlogd/binlogd/internal/tlsconfig
            - github.com/binlogd/binlogd/internal/vfs
            - github.com/binlogd/binlogd/binlogstore
        readers:
          list-mode: lax
          files: ["${config-path}/internal/decode/**", "${config-path}/internal/point/**", "${config-path}/internal/replica/**", "${config-path}/internal/retention/**", "${config-path}/internal/rowchange/**", "${config-path}/internal/rowindex/**", "${config-path}/internal/schema/**", "${config-path}/internal/status/**", "${config-path}/internal/transform/**", "${config-path}/internal/where/**", "!$test"]
          deny:
            - {pkg: github.com/binlogd/binlogd/server, desc: it is above this package}
            - {pkg: github.com/binlogd/binlogd/internal/tool, desc: it is above this package}
            - {pkg: github.com/binlogd/binlogd/internal/daemon, desc: it is above this package}
        server:
          list-mode: lax
          files: ["${config-path}/server/**", "!$test"]
          deny:
            - {pkg: github.com/binlogd/binlogd/internal/replica, desc: it is above this package}
            - {pkg: github.com/binlogd/binlogd/internal/tool, desc: it is above this package}
            - {pkg: github.com/binlogd/binlogd/internal/daemon, desc: it is above this package}
        tools:
          list-mode: lax
          files: ["${config-path}/internal/tool/**", "!$test"]
          deny:
            - {pkg: github.com/binlogd/binlogd/internal/replica, desc: it is above this package}
            - {pkg: github.com/binlogd/binlogd/internal/daemon, desc: it is above this package}
        testutil:
          list-mode: lax
          files: ["$all", "!$test", "!**/testutil/**"]
          deny:
            - {pkg: github.com/binlogd/binlogd/internal/testutil, desc: it is for tests}
        harness:
          list-mode: lax
          files: ["**/testutil/harness/**"]
          deny:
            - {pkg: github.com/binlogd/binlogd/, desc: the harness must share no fault with binlogd}
          allow:
            - github.com/binlogd/binlogd/internal/testutil/checkout
        flags:
          list-mode: lax
          files: ["$all", "!${config-path}/cmd/**", "!${config-path}/internal/daemon/config/**"]
          deny:
            - {pkg: github.com/spf13, desc: only commands read flags}
        s3:
          list-mode: lax
          files: ["$all", "!$test", "!**/objstore/**", "!**/harness/**"]
          deny:
            - {pkg: github.com/minio, desc: use objstore}
        vitess:
          list-mode: lax
          files: ["$all", "!$test", "!${config-path}/server/**", "!**/mysql/client/**"]
          deny:
            - {pkg: github.com/dolthub/vitess, desc: only the server and the client use it}
    gocognit:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
