export GOTOOLCHAIN := go1.27.3
export CGO_ENABLED := 0
# Without debug information Kubernetes compiles faster and in less memory.
BUILD_FLAGS := -trimpath -gcflags=all=-dwarf=false
export GOFLAGS := $(filter-out $(BUILD_FLAGS),$(shell go env GOFLAGS)) $(BUILD_FLAGS)
export PATH := $(CURDIR)/bin:$(CURDIR)/bin/tools:$(CURDIR)/.cache/conda/bin:$(PATH)

LISTEN ?= 127.0.0.1:7070
SEED ?= 1
FUZZTIME ?= 30s
PREFIX ?= /usr/local
VERSION := $(shell hack/version)

KUBE := bin/libexec/kube
GVISOR := bin/libexec/runtime/runsc
STOCK_GVISOR := bin/tools/stock-gvisor/runsc
AGENT := bin/libexec/runtime/paddock-agent
BUCKET := bin/libexec/paddock-bucket
BASE_IMAGE := bin/libexec/base-image.tar
IMAGE_ROOT := .cache/image-root.tar
WORKLOADS := .cache/workloads.tar
VM_IMAGE := .cache/vm/root.img
CONDA := .cache/conda/installed
SDK := test/sdk/node_modules/.package-lock.json
CONSOLE := internal/server/console/web/bundle/console.js
CONSOLE_PACKAGES := console/node_modules/.package-lock.json
RELEASE := .cache/release/bin/paddock
GENERATORS := bin/tools/controller-gen bin/tools/protoc-gen-go bin/tools/protoc-gen-connect-go $(CONDA)

.PHONY: help build dist install run test unit e2e sdk cluster browser previous fuzz generate generated style spare-time lint soak hosts bench clean packages FORCE

help: ## List the targets
	@sed -n 's/^\([a-z0-9]*\):.*## /\1\t/p' Makefile | expand -t 10

build: packages $(BASE_IMAGE) $(GVISOR) $(KUBE) $(BUCKET) $(AGENT) bin/paddock ## Build everything under bin/

# What one machine needs, under bin/.
PROGRAMS := paddock kubectl libexec

dist: build $(IMAGE_ROOT) ## Write the archive for one machine and the image for a cluster to dist/
	rm -rf dist && mkdir dist
	tar -cf dist/paddock-$(VERSION)-linux-$$(go env GOARCH).tar --owner=0 --group=0 --transform='s,^,paddock/,S' \
		$(addprefix bin/,$(PROGRAMS)) examples LICENSE
	hack/image bin/paddock dist/paddock-image.tar

install: build ## Copy Paddock to PREFIX/lib/paddock, and link it from PREFIX/bin
	mkdir -p '$(DESTDIR)$(PREFIX)/lib/paddock' '$(DESTDIR)$(PREFIX)/bin'
	cp -RP --remove-destination $(addprefix bin/,$(PROGRAMS)) '$(DESTDIR)$(PREFIX)/lib/paddock'
	ln -sfn ../lib/paddock/paddock '$(DESTDIR)$(PREFIX)/bin/paddock'

run: build ## Build, start Paddock, run the fork example and keep serving (as root)
	@exec hack/run --listen '$(LISTEN)'

UNIT_PACKAGES = $$(go list ./... | grep -v '^paddock.dev/paddock/test/')

# The end-to-end tests spend much of their time waiting, and what cannot time out runs in those gaps.
test: build generated ## Run every check and test (as root)
	@$(MAKE) --no-print-directory -j2 e2e spare-time
	@$(MAKE) --no-print-directory unit

spare-time:
	@nice -n 19 $(MAKE) --no-print-directory -j1 style
	CGO_ENABLED=1 nice -n 19 go list -race -test -deps -export $(UNIT_PACKAGES) >/dev/null

# Vet is one of the linters, and here would go through every dependency again.
unit: build $(CONDA) ## Run the unit tests, with the race detector
	node --test --test-isolation=none 'console/src/**/*.test.ts'
	CGO_ENABLED=1 hack/isolated go test -race -vet=off $(UNIT_PACKAGES)
	CGO_ENABLED=1 go test -C runtime/gvisor -race -vet=off ./...

e2e: dist sdk cluster browser previous ## Run the end-to-end tests
	go mod download -C test/agentsandbox
	hack/isolated go test -vet=off -count=1 -p=1 -timeout=20m ./test/...
	hack/isolated go test -C test/agentsandbox -vet=off -count=1 .

soak: build sdk $(STOCK_GVISOR) $(WORKLOADS) ## Check 6,000 random operations, from SEED, through 200 kills (as root)
	hack/isolated go test -vet=off -count=1 -timeout=0 -v ./test/soak -seed='$(SEED)' -operations=6000 -kills=200
	hack/isolated go test -vet=off -count=1 -timeout=0 ./test/nodes -run TestEveryByte -seed='$(SEED)' -steps=300
	hack/isolated go test -vet=off -count=1 -timeout=0 -v -tags soak ./test/programs

# Each is a script in test/hosts.
HOSTS := cgroup2
ifneq ($(and $(filter hosts,$(MAKECMDGOALS)),$(filter-out $(HOSTS),$(ONLY))),)
$(error unknown host "$(filter-out $(HOSTS),$(ONLY))": ONLY takes $(HOSTS))
endif

hosts: build $(VM_IMAGE) ## Test on other kinds of host, or ONLY on one: cgroup2 (as root)
	@hack/install-packages hosts
	for host in $(or $(ONLY),$(HOSTS)); do hack/isolated test/hosts/$$host || exit; done

fuzz: build ## Run each fuzz test for FUZZTIME (as root); their seeds also run with the unit tests
	hack/isolated hack/fuzz '$(FUZZTIME)'

sdk: $(SDK) ## Install Node.js and the E2B SDKs that tests and benchmarks use

cluster: $(CONDA) ## Install the kubelet and container runtime that test/cluster runs
	@hack/install-packages cluster

browser: $(CONDA) $(CONSOLE_PACKAGES) ## Install the Chromium that the console is tested in
	@hack/install-packages browser

previous: $(RELEASE) ## Build the previous release from git's history, for test/upgrade

generate: $(GENERATORS) ## Write the CRDs, deep copies, protocol code and references
	hack/generate

lint: generated style ## Check generated files, go.mod files and style

generated: $(GENERATORS)
	hack/check-generated

style: $(CONDA) $(CONSOLE_PACKAGES) bin/tools/golangci-lint
	hack/lint

bench: build sdk cluster browser $(STOCK_GVISOR) $(WORKLOADS) bin/tools/agent-sandbox-controller ## Measure Paddock beside its peer and bare runsc (as root)
	@hack/go-build bin/tools/bench ./bench
	hack/isolated bin/tools/bench $(if $(ONLY),-only '$(ONLY)',-chart docs/performance.svg)

clean: ## Remove what was built and installed here; data directories stay
	rm -rf bin dist .cache test/sdk/node_modules console/node_modules $(dir $(CONSOLE))

packages:
	@[ -e $(KUBE) ] || echo 'The first build compiles gVisor and Kubernetes, which takes about 10 minutes on two cores.'
	@hack/install-packages

$(BASE_IMAGE): hack/base-image $(wildcard runtime/base-image/*) | packages
	hack/base-image $@

$(IMAGE_ROOT): hack/image-root | packages
	hack/image-root $@

$(WORKLOADS): hack/workload-files | packages
	hack/workload-files $@

$(VM_IMAGE): hack/vm-image | packages
	@hack/install-packages hosts
	hack/vm-image $(@D)

$(GVISOR): hack/build-gvisor hack/gvisor-source $(shell find runtime/gvisor ! -name '*.md' ! -name '*_test.go') | packages
	hack/build-gvisor $(@D)

$(STOCK_GVISOR): hack/build-gvisor hack/gvisor-source $(wildcard runtime/gvisor/go.* runtime/gvisor/seccomp/*) | packages
	hack/build-gvisor $(@D) --stock

$(RELEASE): hack/build-release | $(KUBE) $(BASE_IMAGE)
	hack/build-release .cache/release

$(KUBE): hack/build-kube $(wildcard runtime/kube/go.* runtime/kube/cmd/*/*.go)
	hack/build-kube $(@D)

# The tag leaves out gRPC's service mesh, which Google's SDK never uses here.
$(BUCKET): $(wildcard runtime/bucket/*)
	@hack/go-build $@ -C runtime/bucket -tags disable_grpc_modules -ldflags '-s -w' .

$(CONSOLE_PACKAGES): console/package.json console/package-lock.json | packages
	cd console && npm ci --include=dev --ignore-scripts --no-audit --no-fund

$(CONSOLE): hack/build-console $(CONSOLE_PACKAGES) console/tsconfig.json $(shell find console/src)
	hack/build-console $(@D)

# For this module's programs, Go itself knows best what has changed.
bin/paddock: $(CONSOLE) FORCE
	@hack/go-build $@ -ldflags '-X paddock.dev/paddock/internal/version.stamped=$(VERSION)' ./cmd/paddock

# It has no version, so that a release that leaves it alone adds no build to any node.
$(AGENT): FORCE
	@hack/go-build $@ ./cmd/$(@F)

bin/tools/controller-gen: $(wildcard runtime/tools/go.*)
	@hack/go-build $@ -C runtime/tools -ldflags '-s -w' sigs.k8s.io/controller-tools/cmd/controller-gen

bin/tools/golangci-lint: $(wildcard runtime/tools/go.*)
	@hack/go-build $@ -C runtime/tools -ldflags '-s -w' github.com/golangci/golangci-lint/v2/cmd/golangci-lint

bin/tools/agent-sandbox-controller:
	GOBIN=$(CURDIR)/$(@D) go install sigs.k8s.io/agent-sandbox/cmd/agent-sandbox-controller@v1.0.13

bin/tools/protoc-gen-go: go.mod
	@hack/go-build $@ google.golang.org/protobuf/cmd/protoc-gen-go

bin/tools/protoc-gen-connect-go: go.mod
	@hack/go-build $@ connectrpc.com/connect/cmd/protoc-gen-connect-go

$(CONDA): hack/conda-packages
	@command -v micromamba >/dev/null || { echo 'Install micromamba, which fetches the tools in $<.' >&2; exit 1; }
	rm -rf $(@D)
	micromamba create --yes --quiet --prefix $(CURDIR)/$(@D) --override-channels --channel conda-forge --file $<
	touch $@

$(SDK): test/sdk/package.json test/sdk/package-lock.json $(CONDA)
	cd test/sdk && npm ci --ignore-scripts --no-audit --no-fund
