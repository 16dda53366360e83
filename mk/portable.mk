# What the build needs is checked first. For a system that lacks it, `make portable`, run elsewhere,
# links all libraries into the program but glibc and GnuTLS, which get their own security updates.

PORTABLE := $(BUILD)/portable/cgtally
PORTABLE_LIBS = $(shell $(PKG_CONFIG) --libs $(filter-out gnutls,$(PROGRAM_PACKAGES)) libelf zlib)

$(BUILD)/checked: tools/check-build.sh
	@$< tools '$(CLANG)' '$(BPFTOOL)' '$(PKG_CONFIG)' $(PROGRAM_PACKAGES)
	@mkdir -p $(@D) && touch $@

$(BPF_OBJECTS) $(call objects,$(SOURCES)): | $(BUILD)/checked

.PHONY: portable
portable: $(PORTABLE)

$(PORTABLE): $(call objects,$(MAIN_SOURCE) tools/package/arc4random.c) $(ARCHIVE)
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(CC) $(ALL_LDFLAGS) -s -o $@ $^ -Wl,-Bstatic $(PORTABLE_LIBS) -Wl,-Bdynamic -lgnutls -lm
