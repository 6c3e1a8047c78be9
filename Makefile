# Short names for the usual jobs. CMake does the building: see CMakePresets.json.
JOBS ?= $(shell nproc)
BUILD = cmake --build --preset release --parallel $(JOBS)

.PHONY: demo test bench bench-cluster bench-journal bench-gateway bench-wide charts daemon package all configure lint clean

# Three daemons, 1,000 entities and a crash. KEEP=1 leaves the cluster up.
demo: daemon
	@scripts/demo

test: all
	@scripts/install-packages test
	ctest --preset release --parallel $(JOBS)

# Troupe beside its peers. WORKLOADS="pairs fanin", PEERS=caf and ROUNDS=5 choose what runs.
bench: configure
	$(BUILD) --target troupe troupe-bench
	@scripts/bench

# Failover, restarts and scale, on real daemons. ROW chooses one case.
bench-cluster: configure
	@scripts/install-packages test
	$(BUILD) --target troupe-cluster-bench
	build/release/bin/troupe-cluster-bench $(ROW)

# The journal beside each store's own limits. STORE and ROW choose what runs.
bench-journal: configure
	@scripts/install-packages test
	$(BUILD) --target troupe-persistence-bench
	build/release/bin/troupe-persistence-bench $(STORE) $(ROW)

# HTTP beside nginx, and the start-up time of a command.
bench-gateway: daemon
	@scripts/install-packages http
	bench/gateway

# What a unit of work costs at the usual size and at ten times that. ROW chooses one case.
bench-wide: configure
	$(BUILD) --target troupe-wide-bench
	build/release/bin/troupe-wide-bench $(ROW)

# Draws the charts of docs/performance.md from its tables.
charts:
	@scripts/install-packages charts
	scripts/charts.py

# A .deb in build/release.
package: configure
	@scripts/install-packages package
	$(BUILD) --target installable
	cpack --config build/release/CPackConfig.cmake -B build/release

# The same files, under PREFIX.
.PHONY: install
PREFIX ?= /usr/local
install: configure
	$(BUILD) --target installable
	cmake --install build/release --prefix $(PREFIX)

# Only build/release/bin/troupe.
daemon: configure
	$(BUILD) --target troupe

all: configure
	$(BUILD)

configure:
	@scripts/install-packages build
	cmake --preset release --log-level=WARNING

lint: all
	@scripts/install-packages lint
	scripts/lint

clean:
	rm -rf build
