# The Criterion suites. ARGS goes to the runner: make test-unit ARGS="--filter 'cpu_set/*'"

TEST_SUPPORT := $(BUILD)/tests/support.a
TEST_LIBS = $(shell $(PKG_CONFIG) --libs criterion) $(PROGRAM_LIBS)
TEST_CPPFLAGS := -Itests
# Programs that tests run, one for each file of tests/programs/.
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/programs/*.c))
PROMETHEUS := build/prometheus
TEST_ENV = CGTALLY_BUILD=$(abspath $(BUILD)) CGTALLY_SOURCE=$(CURDIR) \
	PATH="$$PATH:$(abspath $(PROMETHEUS))/usr/bin"

$(BUILD)/tests/%.o: WARNINGS := -Wall -Wextra $(if $(WERROR),-Werror)
$(BUILD)/tests/%.o: ALL_CPPFLAGS += $(TEST_CPPFLAGS)

$(TEST_SUPPORT): $(call objects,$(wildcard tests/support/*.c))
	@mkdir -p $(@D) && rm -f $@
	@$(AR) rcs $@ $^

$(TEST_PROGRAMS): %: %.o
	@$(CC) $(ALL_LDFLAGS) -o $@ $^

$(BUILD)/tests/unit-tests: $(call objects,$(wildcard tests/unit/*.c)) $(TEST_SUPPORT) $(ARCHIVE)
	@$(CC) $(ALL_LDFLAGS) -o $@ $^ $(TEST_LIBS)

$(BUILD)/tests/live-tests: $(call objects,$(wildcard tests/live/*.c)) $(TEST_SUPPORT) $(ARCHIVE)
	@$(CC) $(ALL_LDFLAGS) -o $@ $^ $(TEST_LIBS)

$(PROMETHEUS)/usr/bin/prometheus:
	@tools/unpack-prometheus.sh $(PROMETHEUS)

.PHONY: test-programs test-unit test-live
test-programs: $(BUILD)/tests/unit-tests $(BUILD)/tests/live-tests $(TEST_PROGRAMS) \
	$(if $(shell command -v prometheus),,$(PROMETHEUS)/usr/bin/prometheus)

test-unit: $(BUILD)/tests/unit-tests $(PROGRAM)
	@$(TEST_ENV) $< $(ARGS)

# One at a time: live tests share the machine's CPUs and its cgroup tree.
test-live: $(BUILD)/tests/live-tests $(PROGRAM) $(TEST_PROGRAMS)
	@$(TEST_ENV) $< --jobs 1 $(ARGS)

# The only threads are the two that measure the hook's cost, for `serve` and --budget. Older
# ThreadSanitizers cannot cope with today's address randomisation.
.PHONY: test-threads
test-threads:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/tsan SANITIZE=thread $(BUILD)/tsan/cgtally
	TSAN_OPTIONS=halt_on_error=1 setarch -R $(BUILD)/tsan/cgtally stat --source bpf --budget 1 \
		--timeout 200

.PHONY: test-ledger-scale
test-release: test-ledger-scale
test-ledger-scale: $(PROGRAM)
	tests/stress/ledger-scale.sh $(PROGRAM)
