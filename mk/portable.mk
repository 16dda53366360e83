# For a system that lacks what the build needs, `make portable`, run elsewhere, links all
# libraries into the program but glibc and GnuTLS, which get their own security updates.

PORTABLE := $(BUILD)/portable/cgtally
PORTABLE_LIBS = $(shell $(PKG_CONFIG) --libs $(filter-out gnutls,$(PROGRAM_PACKAGES)) libelf zlib)

.PHONY: portable
portable: $(PORTABLE)

$(PORTABLE): $(call objects,$(MAIN_SOURCE) tools/package/arc4random.c) $(ARCHIVE)
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(CC) $(ALL_LDFLAGS) -s -o $@ $^ -Wl,-Bstatic $(PORTABLE_LIBS) -Wl,-Bdynamic -lgnutls -lm
