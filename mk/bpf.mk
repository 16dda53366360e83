# The BPF objects and their skeletons, which are the same for every little-endian architecture.

CLANG ?= clang
# Ubuntu's bpftool on PATH is a wrapper that insists on tools for the running kernel; any will do.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools-*/bpftool /usr/sbin/bpftool) bpftool)
BPF_FLAGS = -target bpf -std=gnu11 -ffreestanding -Ibpf -Ivmlinux \
	-idirafter $(shell $(PKG_CONFIG) --silence-errors --variable=includedir libbpf)
# user/count/bpf/load.c says why there are two.
BPF_OBJECTS := $(BUILD)/bpf/tally.bpf.o $(BUILD)/bpf/tally_no_kfunc.bpf.o
SKELETONS := $(BPF_OBJECTS:$(BUILD)/bpf/%.bpf.o=$(BUILD)/generated/%.skel.h)

$(BUILD)/bpf/tally_no_kfunc.bpf.o: BPF_FLAGS += -DNO_KFUNCS
$(BPF_OBJECTS): bpf/tally.bpf.c $(wildcard bpf/*.h vmlinux/*.h)
	@mkdir -p $(@D)
	@echo "  BPF $(@F)"
	@$(CLANG) $(BPF_FLAGS) -O2 -g -fdebug-prefix-map=$(CURDIR)=. -Wall -Wextra -Wshadow \
		-Wno-unused-parameter $(if $(WERROR),-Werror) -c -o $@.debug $<
	@$(BPFTOOL) gen object $@ $@.debug

$(SKELETONS): $(BUILD)/generated/%.skel.h: $(BUILD)/bpf/%.bpf.o
	@mkdir -p $(@D)
	@$(BPFTOOL) gen skeleton $< name $*_bpf >$@

$(call objects,$(wildcard user/count/bpf/*.c user/count/pins/*.c) tests/live/missed_switch_test.c): $(SKELETONS)

# Kernel addresses are kept in maps as numbers, and so are made pointers again.
$(BUILD)/tidy/bpf/%: TIDY_FLAGS = $(BPF_FLAGS)
$(BUILD)/tidy/bpf/%: TIDY_OPTIONS = --header-filter='^bpf/' --checks=-performance-no-int-to-ptr
