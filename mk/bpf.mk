# The BPF object and its skeleton. The object is the same for every little-endian architecture.

CLANG ?= clang
# Ubuntu's bpftool on PATH is a wrapper that insists on tools for the running kernel; any will do.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools-*/bpftool /usr/sbin/bpftool) bpftool)
BPF_FLAGS = -target bpf -std=gnu11 -ffreestanding -Ibpf -Ivmlinux \
	-idirafter $(shell $(PKG_CONFIG) --silence-errors --variable=includedir libbpf)
SKELETON := $(BUILD)/generated/tally.skel.h

$(BUILD)/bpf/tally.bpf.o: bpf/tally.bpf.c $(wildcard bpf/*.h vmlinux/*.h)
	@mkdir -p $(@D)
	@echo "  BPF $<"
	@$(CLANG) $(BPF_FLAGS) -O2 -g -fdebug-prefix-map=$(CURDIR)=. -Wall -Wextra -Wshadow \
		-Wno-unused-parameter $(if $(WERROR),-Werror) -c -o $@.debug $<
	@$(BPFTOOL) gen object $@ $@.debug

$(SKELETON): $(BUILD)/bpf/tally.bpf.o
	@mkdir -p $(@D)
	@$(BPFTOOL) gen skeleton $< name tally_bpf >$@

$(BUILD)/user/count/bpf/load.o: $(SKELETON)

# Kernel addresses are kept in maps as numbers, and so are made pointers again.
$(BUILD)/tidy/bpf/%: TIDY_FLAGS = $(BPF_FLAGS)
$(BUILD)/tidy/bpf/%: TIDY_OPTIONS = --header-filter='^bpf/' --checks=-performance-no-int-to-ptr
