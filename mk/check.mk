# What the build needs is checked first.

# Not in a recipe: an older make stops where it reads mk/install.mk, which comes after this file.
ifneq ($(filter 3.% 4.0 4.0.% 4.1 4.1.%,$(MAKE_VERSION)),)
$(error make $(MAKE_VERSION) is too old: cgtally needs GNU make 4.2 or later)
endif

$(BUILD)/checked: tools/check-build.sh
	@$< tools '$(CC)' '$(PACKAGE_CFLAGS) $(CPPFLAGS) $(CFLAGS)' '$(CLANG)' \
		'$(BPFTOOL)' '$(PKG_CONFIG)' $(PROGRAM_PACKAGES)
	@mkdir -p $(@D) && touch $@

$(BPF_OBJECTS) $(call objects,$(SOURCES)): | $(BUILD)/checked
