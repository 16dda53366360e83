# Format and lint. FILES narrows either: make tidy FILES=user/base/arena.c

FILES ?= $(shell find bpf vmlinux user tests tools examples -name '*.[ch]' 2>/dev/null)
# The test module is kernel code, which only the kernel's build can compile.
TIDY_STAMPS = $(patsubst %,$(BUILD)/tidy/%.ok,$(filter-out tests/guest/module/%,$(filter %.c,$(FILES))))
# How far the analyzer follows each function's paths. Its own default takes five times as long.
TIDY_NODES ?= 45000
TIDY_FLAGS = -std=gnu11 $(ALL_CPPFLAGS) $(TEST_CPPFLAGS) \
	-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)

.PHONY: lint format check-format check-includes check-scripts tidy
lint: check-format check-includes check-scripts tidy

check-includes: $(ARCHIVE)
	@tools/check-includes.sh $<

check-scripts:
	@shellcheck .ci/run $(shell find tools tests -name '*.sh' -o -name '*.bash')

format:
	@clang-format -i $(FILES)

check-format:
	@clang-format --dry-run --Werror $(FILES)

tidy: $(TIDY_STAMPS)

.PHONY: tidy-deep
test-release: tidy-deep
tidy-deep:
	rm -rf $(BUILD)/tidy && $(MAKE) TIDY_NODES=225000 tidy

# The archive stands for the generated headers, and for every header that a source includes.
$(BUILD)/tidy/%.ok: % .clang-tidy $(ARCHIVE)
	@mkdir -p $(@D)
	@echo "  TIDY  $<"
	@clang-tidy --quiet $(TIDY_OPTIONS) $< -- $(TIDY_FLAGS) 2>$@.log || { cat $@.log; false; }
	@touch $@
