# A short, seeded run of each libFuzzer target in tools/fuzz/. The memory cap and the time limit
# for one input hold the parsers to refusing oversized input quickly.

FUZZERS ?= $(patsubst tools/fuzz/%_fuzz.c,%,$(wildcard tools/fuzz/*_fuzz.c))
FUZZ_RUNS ?= 30000
FUZZ_SECONDS ?= 30
FUZZ_SEED ?= 1
FUZZ_BUILD := $(BUILD)/fuzz

# Unlike gcc, clang wants the last fields of a table's rows spelled out.
WARNINGS += $(if $(findstring fuzzer,$(SANITIZE)),-Wno-missing-field-initializers)

.PHONY: fuzz
fuzz:
	$(MAKE) BUILD=$(FUZZ_BUILD) CC=$(CLANG) SANITIZE=fuzzer-no-link,address,undefined \
		CFLAGS='-O1 -g' $(FUZZERS:%=run-fuzzer-%)

.PRECIOUS: $(BUILD)/tools/fuzz/%_fuzz $(BUILD)/tools/fuzz/%_fuzz.o
$(BUILD)/tools/fuzz/%.o: WARNINGS := -Wall -Wextra
$(BUILD)/tools/fuzz/%_fuzz: $(BUILD)/tools/fuzz/%_fuzz.o $(ARCHIVE)
	@$(CC) $(ALL_LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(PROGRAM_LIBS)

# Addresses steer libFuzzer too, so a run repeats only if they are not randomised.
run-fuzzer-%: $(BUILD)/tools/fuzz/%_fuzz
	@rm -rf $<.corpus && mkdir $<.corpus
	@CGTALLY_SOURCE=$(CURDIR) setarch -R $< -seed=$(FUZZ_SEED) -runs=$(FUZZ_RUNS) -reload=0 \
		-max_total_time=$(FUZZ_SECONDS) -timeout=10 -rss_limit_mb=1024 -malloc_limit_mb=256 \
		-artifact_prefix=$<- $<.corpus $(wildcard tools/fuzz/seeds/$*) >$<.log 2>&1 || \
		{ tail -n 60 $<.log; false; }
	@echo "  FUZZ $*: $$(tail -n 1 $<.log)"
