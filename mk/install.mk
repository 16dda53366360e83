# make install, install-tables and uninstall. Each takes PREFIX, DESTDIR and the folders below.

BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
SYSCONFDIR ?= $(if $(filter /usr,$(PREFIX)),,$(PREFIX))/etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
BASHDIR ?= $(PREFIX)/share/bash-completion/completions
ZSHDIR ?= $(PREFIX)/share/zsh/site-functions
# No choice: the program looks here.
INSTALLED_TABLES := $(PREFIX)/share/cgtally/tables
SERVICE_CONFIG := $(SYSCONFDIR)/cgtally/serve.json

INSTALLED_FILES = $(BINDIR)/cgtally $(INCLUDEDIR)/cgtally.h $(UNITDIR)/cgtally.service \
	$(addprefix $(LIBDIR)/,$(notdir $(LIBRARY)) $(SONAME) libcgtally.so pkgconfig/libcgtally.pc) \
	$(addprefix $(MANDIR)/man1/,$(notdir $(MAN_PAGES))) $(BASHDIR)/cgtally $(ZSHDIR)/_cgtally
REFRESH_LOADER = if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" = 0 ]; then ldconfig; fi

# The prefix is compiled in, so another one has to rebuild what holds it.
$(BUILD)/user/tables/place.o: $(BUILD)/prefix
$(BUILD)/prefix: $(if $(filter $(PREFIX),$(file <$(BUILD)/prefix)),,new-prefix)
	@mkdir -p $(@D) && echo '$(PREFIX)' >$@

.PHONY: install install-tables uninstall new-prefix
install: all manual
	install -D -m 755 -t "$(DESTDIR)$(BINDIR)" $(PROGRAM)
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(LIBRARY)
	ln -sf $(notdir $(LIBRARY)) "$(DESTDIR)$(LIBDIR)/$(SONAME)"
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libcgtally.so"
	install -D -m 644 -t "$(DESTDIR)$(INCLUDEDIR)" user/include/cgtally.h
	sed -e 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|' \
		-e 's|@VERSION@|$(VERSION)|' user/api/libcgtally.pc.in | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/libcgtally.pc"
	[ -e "$(DESTDIR)$(SERVICE_CONFIG)" ] || \
		install -D -m 644 tools/deploy/service.json "$(DESTDIR)$(SERVICE_CONFIG)"
	sed 's|/usr/bin/cgtally|$(BINDIR)/cgtally|; s|/etc/cgtally/serve.json|$(SERVICE_CONFIG)|' \
		tools/deploy/cgtally.service | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(UNITDIR)/cgtally.service"
	install -D -m 644 -t "$(DESTDIR)$(MANDIR)/man1" $(MAN_PAGES)
	install -D -m 644 -t "$(DESTDIR)$(BASHDIR)" $(BUILD)/completion/cgtally
	install -D -m 644 -t "$(DESTDIR)$(ZSHDIR)" $(BUILD)/completion/_cgtally
	$(REFRESH_LOADER)

# Apart, because they are the kernel's data, under its licence.
install-tables: tables
	rm -rf "$(DESTDIR)$(INSTALLED_TABLES)"
	install -d "$(DESTDIR)$(INSTALLED_TABLES)"
	cp -R $(TABLES_DIR)/. "$(DESTDIR)$(INSTALLED_TABLES)"
	chmod -R u=rwX,go=rX "$(DESTDIR)$(INSTALLED_TABLES)"

uninstall:
	rm -f $(INSTALLED_FILES:%="$(DESTDIR)%")
	@# One that has been edited stays.
	! cmp -s tools/deploy/service.json "$(DESTDIR)$(SERVICE_CONFIG)" || \
		{ rm "$(DESTDIR)$(SERVICE_CONFIG)" && \
		rmdir --ignore-fail-on-non-empty "$(DESTDIR)$(dir $(SERVICE_CONFIG))"; }
	rm -rf "$(DESTDIR)$(dir $(INSTALLED_TABLES))"
	$(REFRESH_LOADER)
