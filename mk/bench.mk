# The benchmark, and the perf that it and the differential tests compare with.

# Distributions build perf without BPF counters, so ours comes from their kernel source.
PEER := build/peer/perf-7.3
OLDER_PEER := build/peer/perf-6.12
PERF ?= $(PEER)
ROUNDS ?= 9
BENCH := $(BUILD)/tools/bench/bench

# exec() and madvise() take no qualifiers; the reports use glibc's %m and partial initialisers.
$(BUILD)/tools/bench/%.o: WARNINGS += -Wno-cast-qual -Wno-missing-field-initializers

$(BENCH): $(call objects,$(wildcard tools/bench/*.c)) $(ARCHIVE)
	@$(CC) $(ALL_LDFLAGS) -o $@ $^ $(PROGRAM_LIBS)

build/peer/perf-%:
	tarball=$$(tools/linux-source.sh $(LINUX_SOURCES) $*) && tools/build-peer.sh "$$tarball" $@

.PHONY: peer bench test-older-peer
peer: $(PEER)

# The comparisons with perf and the tests of the vendors' tables again, with the older of both.
test-release: test-older-peer
test-older-peer: $(OLDER_PEER)
	PERF=$(abspath $<) $(MAKE) TABLES_DIR=build/tables-6.12 TABLES_RELEASE=6.12 \
		check-tables test-unit
	PERF=$(abspath $<) $(MAKE) TABLES_DIR=build/tables-6.12 test-live ARGS="--filter '*perf*/*'"

# PARTS narrows it: make bench PARTS="switches scale"
bench: SHELL := bash
bench: $(PROGRAM) $(BENCH) $(filter $(PEER),$(PERF))
	@mkdir -p $(BUILD)/bench
	set -o pipefail; $(BENCH) $(PROGRAM) $(PERF) $(BUILD)/bench $(ROUNDS) $(PARTS) | \
		tee $(BUILD)/bench/results.md
