# libcgtally.so: the public functions, and the parts of the archive that they need.

SONAME := libcgtally.so.0
LIBRARY := $(BUILD)/libcgtally.so.$(VERSION)
LIBRARY_SCRIPT := user/api/libcgtally.map
LIBRARY_LIBS = $(shell $(PKG_CONFIG) --libs $(CORE_PACKAGES)) -lm

.PHONY: library
library: $(LIBRARY)
all test-unit test-live: $(LIBRARY)

# A sanitizer's runtime comes with the program, so its names stay undefined here.
$(LIBRARY): $(call objects,$(wildcard user/api/library*.c)) $(ARCHIVE) $(LIBRARY_SCRIPT)
	@echo "  LD  $@"
	@$(CC) $(ALL_LDFLAGS) -shared -Wl,-soname,$(SONAME) -Wl,--version-script,$(LIBRARY_SCRIPT) \
		$(if $(SANITIZE),,-z defs) -o $@ $(filter-out $(LIBRARY_SCRIPT),$^) $(LIBRARY_LIBS)
