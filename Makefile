# Real servers and linters are installed here, outside the checkout. See docs/testing.md.
export BINLOGD_TEST_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/binlogd-test

SERVERS   := mysql-5.7 mysql-8.0 mysql-8.4 mysql-9.6 mariadb mariadb-11.8 minio age backup-tools galera percona-toolkit sysbench strace connector-j mysqld-exporter zongji powersync-zongji chromium promtool docker-compose
LINTER    := golangci-lint-2.12.2
INSTALL   := scripts/install-tools.sh "$(BINLOGD_TEST_CACHE)"
FUZZTIME  ?= 10s
SOAKTIME  ?= 30m
CUTS      ?= 7
BENCH     ?= .
RACESKIP  ?= AtEvery|EverySync|OverEveryBlock|OverlappingCuts|ManyFilesOpen|SeekInTheBucket|RecordsBehave|StatementsComeBack|CutOffAtAnyByte|UnpackToTheOriginals|HoweverTheBytesArrive|TheIndexChangesNoResult
RACE      ?= ^TestRelayDoesEverythingAtOnce$$
TESTFLAGS ?=
PREFIX    ?= /usr/local
DIST      ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

.PHONY: build install dist test race test-long soak power-cut lint fuzz bench servers

build:
	CGO_ENABLED=0 go build -trimpath -o bin/binlogd ./cmd/binlogd

install: build
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 0755 bin/binlogd "$(DESTDIR)$(PREFIX)/bin/binlogd"

dist:
	packaging/dist.sh "$(DIST)" $(PLATFORMS)

# The integration tests build binlogd in a subprocess, which Go's test cache cannot see: hence -count=1.
test: export RAPID_SEED ?= 1
test: servers
	go test -count=1 -timeout 20m $(TESTFLAGS) ./...

# The detector needs cgo, and so a C compiler. The tests that repeat one scenario at every step or byte,
# or for much data, would take it a quarter of an hour; `make race RACESKIP=` runs them too.
race: export RAPID_SEED ?= 1
race: export GORACE ?= atexit_sleep_ms=0
race: servers
	go test -race -count=1 -timeout 1h -skip '$(RACESKIP)' $(TESTFLAGS) $$(go list ./... | grep -vE '/(integration|harness)')
	BINLOGD_TEST_RACE=1 go test -count=1 -timeout 1h -run '$(RACE)' $(TESTFLAGS) ./integration

test-long: servers
	BINLOGD_TEST_LONG=1 go test -count=1 -timeout 2h $(TESTFLAGS) ./...

soak: servers
	go test -count=1 -timeout 0 -v -run '^TestSoak$$' $(TESTFLAGS) ./integration -soak $(SOAKTIME)

# In a mount namespace of its own, so that even an interrupted run leaves no mount or loop device behind.
power-cut: servers
	unshare --mount go test -count=1 -timeout 0 -v -run '^TestPowerCut' $(TESTFLAGS) ./integration -power-cuts $(CUTS)

# The linter's cache records findings under their checkout's path, and looks there for the comments
# that excuse them. Every checkout is therefore copied to one path, so that all can share the cache.
lint: COPY := $(BINLOGD_TEST_CACHE)/lint/checkout
lint: export GOLANGCI_LINT_CACHE := $(BINLOGD_TEST_CACHE)/lint/cache
lint:
	@unformatted=$$(gofmt -l .) && [ -z "$$unformatted" ] || { echo "gofmt would change: $$unformatted"; exit 1; }
	@$(INSTALL) $(LINTER)
	@rm -rf "$(COPY)" && mkdir -p "$(COPY)" && tar -cf - --exclude ./.git --exclude ./bin --exclude ./dist . | tar -xf - -C "$(COPY)"
	cd "$(COPY)" && go vet ./... && "$(BINLOGD_TEST_CACHE)/$(LINTER)/bin/golangci-lint" run

fuzz:
	scripts/fuzz.sh $(FUZZTIME)

bench: servers
	go test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 1h $(TESTFLAGS) ./integration/bench

# A server that cannot be installed only makes its tests skip, except in CI.
servers:
	@$(INSTALL) $(SERVERS) || [ "$$CI" != true ]
