# `make` builds build/cgtally and installs nothing. Each further job has a file in mk/.

VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

CORE_PACKAGES := libbpf json-c zlib libzstd
PROGRAM_PACKAGES := $(CORE_PACKAGES) libmicrohttpd gnutls yaml-0.1 libcrypt ncursesw libcap

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes \
	-Wold-style-definition -Wwrite-strings -Wcast-qual -Wformat=2 -Wundef -Wvla \
	$(if $(WERROR),-Werror)
# SANITIZE=address,undefined or SANITIZE=thread; give each a BUILD folder of its own.
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)

PACKAGE_CFLAGS := $(patsubst -I%,-isystem %,$(filter -I%, \
	$(shell $(PKG_CONFIG) --cflags $(PROGRAM_PACKAGES) 2>/dev/null)))
ALL_CPPFLAGS = -D_GNU_SOURCE -DCGTALLY_VERSION='"$(VERSION)"' -DCGTALLY_PREFIX='"$(PREFIX)"' \
	-Iuser -Iuser/include -Ibpf -isystem $(BUILD)/generated $(PACKAGE_CFLAGS) $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -fPIC -fvisibility=hidden -pthread $(SANITIZER_FLAGS) $(CFLAGS)
ALL_LDFLAGS = -pthread -Wl,--as-needed $(SANITIZER_FLAGS) $(LDFLAGS)
PROGRAM_LIBS = $(shell $(PKG_CONFIG) --libs $(PROGRAM_PACKAGES)) -lm

objects = $(patsubst %.c,$(BUILD)/%.o,$(1))
SOURCES := $(sort $(shell find user -name '*.c'))
MAIN_SOURCE := user/cli/main.c
# Everything but main(), so that tests and tools link only the parts that they use.
ARCHIVE := $(BUILD)/internal.a
PROGRAM := $(BUILD)/cgtally

.PHONY: all clean
.DELETE_ON_ERROR:
all: $(PROGRAM)

$(PROGRAM): $(call objects,$(MAIN_SOURCE)) $(ARCHIVE)
	@echo "  LD  $@"
	@$(CC) $(ALL_LDFLAGS) -o $@ $^ $(PROGRAM_LIBS)

$(ARCHIVE): $(call objects,$(filter-out $(MAIN_SOURCE),$(SOURCES)))
	@rm -f $@
	@$(AR) rcs $@ $^

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(WARNINGS) -MD -MP -c -o $@ $<

clean:
	rm -rf $(BUILD)

include $(sort $(wildcard mk/*.mk))
-include $(shell find $(BUILD)/user $(BUILD)/tests $(BUILD)/tools -name '*.d' 2>/dev/null)
