# Everything is built in one profile and for the whole workspace. Cargo then picks the same
# features every time, and compiles wasmtime once for the demo, the tests and the benchmarks.
WHOLE := --release --workspace
# CARGO_FLAGS, from the environment, is for the host alone.
HOST := $(WHOLE) $(CARGO_FLAGS)
ARASHI := $(CURDIR)/target/release/arashi
PLUGIN_WORKSPACES := plugins tests/plugins

# The text whose words `make demo` counts.
TEXT := LICENSE

export CARGO_TARGET_DIR := $(CURDIR)/target
SHELL := bash -o pipefail

.PHONY: build dist plugins demo cluster-demo test test-all test-install bench bench-peers bench-quick lint lint-rest format

# Leaves target/release/arashi. With --examples, cargo picks features as it does for tests.
build:
	@command -v cargo >/dev/null || { echo 'Arashi needs Rust 1.95 or later: see https://rustup.rs' >&2; exit 1; }
	cargo build $(HOST) --bins --examples

# Leaves target/dist/arashi-VERSION-TARGET.tar.gz and its checksum. The README's links lead into docs.
dist: build
	name=arashi-$$("$(ARASHI)" --version | cut -d ' ' -f 2)-$$(rustc --print host-tuple) && \
	rm -rf target/dist && mkdir -p target/dist/$$name && \
	cp -R "$(ARASHI)" LICENSE README.md docs target/dist/$$name && cd target/dist && \
	tar --create --gzip --owner=0 --group=0 --numeric-owner --file $$name.tar.gz $$name && rm -r $$name && \
	sha256sum $$name.tar.gz | tee $$name.tar.gz.sha256

# Any run builds the plugins that it needs. Tests should not spend their time limits waiting for that.
plugins: build
	@for manifest in $(PLUGIN_WORKSPACES:%=%/*/Cargo.toml); do "$(ARASHI)" build "$${manifest%/*}" >/dev/null || exit; done

demo: build
	@"$(ARASHI)" build plugins/words >/dev/null
	@printf '\n== One bolt branches a stream of 1,000 words. How often each reached which task:\n'
	target/release/arashi run plugins/words/branching.yaml --set count=500 | sort | uniq -c
	@printf '\n== The ten most common words in %s:\n' "$(TEXT)"
	target/release/arashi run plugins/words/word-count.yaml --set input="$(TEXT)" | sort -t: -k3n | tail
	@printf '\n== Trident word count, and its answer to a query:\n'
	target/release/arashi run plugins/words/trident-word-count.yaml --set cycles=218 --query 'words=cat the dog jumped'

# Needs curl, and Go to build nats-server.
cluster-demo: build
	@"$(ARASHI)" build plugins/words >/dev/null
	@tests/services/fetch nats
	@tests/cluster-demo

# Needs nothing but Rust.
test: plugins
	cargo test $(HOST) --no-fail-fast

# Adds the tests that take long, or need other programs. docs/architecture.md lists those.
test-all: test
	tests/services/fetch
	guest-sdk/python/tests/check test
	tests/lint-js/check test
	cargo test $(HOST) --no-fail-fast --tests -- --ignored $(ARGS)

# Takes an installed arashi from `new` to `deploy`. It rebuilds target/release/arashi from the last commit.
test-install: build
	tests/install

bench: build
	tests/services/fetch postgres kafka nats
	target/release/arashi-bench $(ARGS)

# Only the comparison with Storm and Flink.
bench-peers: build
	target/release/arashi-bench --peers $(ARGS)

# The same in a few minutes: one round, on a quarter of the input.
bench-quick: build
	target/release/arashi-bench --peers --rounds 1 --scale 25 $(ARGS)

lint: lint-rest
	cargo clippy $(WHOLE) --all-targets -- -D warnings

# All but clippy on the host. Plugins are checked for WebAssembly, by the cargo that `arashi build` uses.
lint-rest: build
	for folder in . $(PLUGIN_WORKSPACES); do (cd $$folder && cargo fmt --all --check) || exit; done
	for folder in $(PLUGIN_WORKSPACES); do \
		(cd $$folder && "$(ARASHI)" cargo clippy $(WHOLE) -- -D warnings) || exit; \
	done
	guest-sdk/python/tests/check lint
	tests/lint-js/check lint

format:
	for folder in . $(PLUGIN_WORKSPACES); do (cd $$folder && cargo fmt --all) || exit; done
	guest-sdk/python/tests/check format
	tests/lint-js/check format
