VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
export PATH := $(PATH):/usr/sbin:/sbin
MODULES := . bench/peers sdk/examples/projection
LINT    := bin/golangci-lint-v2.16.0

# The end-to-end tests that only `make race` runs under the race detector.
SLOW_UNDER_RACE := Behind|Mebibyte|TenThousand|TestAStall|ChangeStreamThat|EveryTimeout|EveryRouteEnforces|ReferenceFilter|ForATimer|LongLog|KillingTheLeader|UnderAnIdleStream

.PHONY: build test race lint tools bench faults fuzz generate dist

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-X main.version=$(VERSION)' -o bin/plait ./cmd/plait

# Installs the programs that the tests drive.
tools:
	.ci/tools

node_modules: package-lock.json
	npm ci --no-audit --no-fund
	touch $@

# The suites share one build of the server. The fault harness has deadlines, so it runs alone.
test: export PLAIT_TEST_BINARY := $(CURDIR)/bin/plait
test: tools node_modules build
	npm run build
	go test $$(go list ./... | grep -v /bench/faults)
	go test ./bench/faults/...
	PLAIT_TEST_BINARY= go test -race -short -skip '$(SLOW_UNDER_RACE)' ./actors/... ./cluster/... ./cmd/e2e
	go test -C sdk/examples/projection ./...
	npm test

race: tools
	go test -race ./raftlog/... ./cluster/... ./actors/... ./http/...
	go test -race -short ./cmd/e2e

$(LINT):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(subst bin/golangci-lint-,,$@)
	mv bin/golangci-lint $@

lint: $(LINT) node_modules
	for module in $(MODULES); do (cd $$module && go mod tidy -diff && $(CURDIR)/$(LINT) run) || exit 1; done
	$(LINT) run --build-tags failpoints ./raftlog/failpoint/...
	npm run lint

bench:
	go run -C bench/peers . -rows all -docs ../../docs/performance.md

# Needs root for its network and disk faults.
faults: tools
	go run ./bench/faults --seeds 20 --parallel 5

# Runs each fuzzer for FUZZTIME. The tests run only their seed inputs.
FUZZTIME ?= 30s
fuzz:
	grep -ro --include='*_test.go' --exclude-dir=node_modules '^func Fuzz[A-Za-z]*' . | sed 's|/[^/]*:func | |' | \
		while read dir name; do go test $$dir -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) || exit 1; done

# Needs protoc, from Debian's protobuf-compiler.
generate: node_modules
	GOBIN=$(CURDIR)/bin go install google.golang.org/protobuf/cmd/protoc-gen-go
	protoc --plugin=bin/protoc-gen-go --go_out=. --go_opt=paths=source_relative cluster/*.proto actors/*.proto
	npm run bundle

dist: node_modules
	.ci/dist $(VERSION)
