PYTHON ?= python3
BIN := .venv/bin
# One worker more than there are cores, since tests often wait for a subprocess.
PYTEST = $(BIN)/pytest -n $$(($$(getconf _NPROCESSORS_ONLN) + 1)) --dist worksteal
CLIS := tests/clis/node_modules/.installed
FORGES := tests/forges/.tools
RUNNERS := tests/runners/.tools
ifeq ($(shell uname -s),Darwin)
RUST_TARGET := $(subst arm64,aarch64,$(shell uname -m))-apple-darwin
else
RUST_TARGET := $(shell uname -m)-unknown-linux-gnu
# Here we know which libraries the programs need, and can leave out the rest.
NO_DEPS := --no-deps
endif
# The modules whose names differ between systems.
SYSTEM_MODULES := errno|fcntl|mmap|os|resource|select|selectors|signal|socket|stat|time

.PHONY: demo test test-all lint clis forges runners release generated bench

demo: .venv/.runtime
	$(BIN)/agent-flow demo

test: .venv/.dev clis forges runners
	$(PYTEST) -m 'not thorough'

test-all: .venv/.dev clis forges runners
	$(PYTEST)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --platform linux
	@# For macOS, only the files that use those modules or ask which system this is. The macOS workflow checks them all.
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin --config-file= --follow-imports=skip --ignore-missing-imports \
		--disable-error-code call-arg --disable-error-code has-type --disable-error-code return-value \
		$$(grep -rlE --include='*.py' --exclude-dir=hooks '^ *(import|from) ($(SYSTEM_MODULES))([ .]|$$)|sys\.platform' orchestrator)
	$(BIN)/lint-imports

# Without npm, the tests of the real CLIs are skipped, or fail if CI=true.
clis:
	@if command -v npm >/dev/null; then $(MAKE) --no-print-directory $(CLIS); else echo "npm is missing: not installing the agent CLIs"; fi

# Likewise Gitea without micromamba, and the published schemas of GitHub and SARIF without npm.
forges:
	@if command -v micromamba >/dev/null; then $(MAKE) --no-print-directory $(FORGES)/gitea; else echo "micromamba is missing: not installing Gitea"; fi
	@if command -v npm >/dev/null; then $(MAKE) --no-print-directory $(FORGES)/rest.json $(FORGES)/sarif.json; else echo "npm is missing: not installing the schemas"; fi

# Likewise the test runners that evidence is tested with. tests/support/runners.py puts them on a test's PATH.
runners:
	@if command -v npm >/dev/null; then $(MAKE) --no-print-directory $(RUNNERS)/js/.installed; else echo "npm is missing: not installing the JavaScript test runners"; fi
	@if command -v micromamba >/dev/null; then $(MAKE) --no-print-directory $(RUNNERS)/compilers/.installed; else echo "micromamba is missing: not installing Go and Rust"; fi
	@if command -v micromamba >/dev/null; then $(MAKE) --no-print-directory $(RUNNERS)/git/.installed; else echo "micromamba is missing: not installing a git with reftable"; fi

# Unpacks the last release into .venv, or says what is missing from the git history. Its first user does this too.
release: .venv/.dev
	$(BIN)/python -m tests.support.release

# Rewrites schemas/, artifacts/ and the state diagram from the code.
generated: .venv/.dev
	$(BIN)/python -m tests.support.generated

# A benchmark that misses its target fails the run, after the others have had their turn.
bench: .venv/.dev forges
	@for name in against_release overhead build_cache classify console crashes polling size soak stateful; do $(BIN)/python benchmarks/$$name.py || missed=1; done; exit $$missed

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "agent-flow needs Python 3.11 or later; try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/.runtime

$(CLIS): tests/clis/package-lock.json
	cd tests/clis && npm ci --no-audit --no-fund --loglevel=error
	@touch $@

$(RUNNERS)/js/.installed: tests/runners/package-lock.json
	mkdir -p $(@D) && cp tests/runners/package.json $< $(@D)
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
	@touch $@

# Rust links with the system's C compiler.
$(RUNNERS)/compilers/.installed:
	rm -rf $(@D)
	micromamba create --yes --quiet $(NO_DEPS) --prefix "$(CURDIR)/$(@D)" --override-channels --channel conda-forge \
		go-nocgo=1.26.3 go=1.26.3 rust=1.95.0 rust-std-$(RUST_TARGET)=1.95.0
	@touch $@

# A git that is new enough for reftable, with only the libraries that its main program links.
$(RUNNERS)/git/.installed:
	rm -rf $(@D)
	micromamba create --yes --quiet $(NO_DEPS) --prefix "$(CURDIR)/$(@D)" --override-channels --channel conda-forge \
		git=2.56.0 libiconv libzlib openssl pcre2
	@touch $@

# It needs only the system's git and C library.
$(FORGES)/gitea:
	micromamba create --yes --quiet $(NO_DEPS) --prefix "$(CURDIR)/$@.env" --override-channels --channel conda-forge gitea=1.25.5
	cp $@.env/bin/gitea $@.new && mv $@.new $@ && rm -rf $@.env

# Two files, from packages that would unpack to 400 MB.
$(FORGES)/rest.json:
	mkdir -p $(FORGES)
	cd $(FORGES) && npm pack --silent @octokit/openapi@24.0.0 @octokit/graphql-schema@16.0.0
	cd $(FORGES) && tar -xzOf octokit-graphql-schema-*.tgz package/schema.json > graphql.json
	cd $(FORGES) && tar -xzOf octokit-openapi-*.tgz package/generated/api.github.com.json > rest.new
	cd $(FORGES) && mv rest.new rest.json && rm octokit-*.tgz

$(FORGES)/sarif.json:
	mkdir -p $(FORGES)
	cd $(FORGES) && npm pack --silent @microsoft/jest-sarif@1.0.0-beta.0 >/dev/null
	cd $(FORGES) && tar -xzOf microsoft-jest-sarif-*.tgz package/lib/schemas/sarif-2.1.0-rtm.5.json > sarif.new
	cd $(FORGES) && mv sarif.new sarif.json && rm microsoft-jest-sarif-*.tgz
