# Debian and RPM packages, and the checks that they and a fresh machine need nothing from this checkout.

DEB_DIR := $(BUILD)/deb
RPM_DIR := $(BUILD)/rpm

.PHONY: deb rpm test-package test-fresh test-rpm
deb: tables
	tools/package/build.sh $(VERSION) $(abspath $(TABLES_DIR) $(DEB_DIR))

# Where dpkg manages the packages, rpm's database knows none of those that the build needs.
rpm: tables
	rm -rf $(RPM_DIR) && mkdir -p $(RPM_DIR)/SOURCES
	tar -c -z -f $(RPM_DIR)/SOURCES/cgtally-$(VERSION).tar.gz --transform 's|^|cgtally-$(VERSION)/|S' \
		LICENSE Makefile README.md bpf docs metrics mk tools user vmlinux
	env -u MAKEFLAGS -u BUILD rpmbuild --quiet -bb $(if $(wildcard /etc/debian_version),--nodeps) \
		-D '_topdir $(abspath $(RPM_DIR))' -D '_version $(VERSION)' \
		-D '_tables $(abspath $(TABLES_DIR))' tools/package/cgtally.spec
	@ls $(RPM_DIR)/RPMS/*/*.rpm

test-package: deb $(BUILD)/tests/programs/workload
	tools/package/check.sh $(abspath $(DEB_DIR) $(BUILD)/tests/programs/workload)

# FRESH_TARGETS=run stops after the first of the README's two commands.
FRESH_TARGETS ?= run test
FRESH_SUITES := bookworm trixie
FRESH = tools/package/fresh.sh $(abspath $< $(BUILD)/tests/programs/workload)

test-release: test-fresh test-rpm
test-fresh: $(addprefix test-fresh-,$(FRESH_SUITES) too-old packages portable)

$(FRESH_SUITES:%=test-fresh-%): test-fresh-%: $(FLEET)/%.tar
	$(FRESH) commands $(FRESH_TARGETS)

test-fresh-too-old: $(FLEET)/bullseye.tar
	$(FRESH) too_old

test-fresh-packages: $(FLEET)/bookworm.tar deb $(BUILD)/tests/programs/workload
	$(FRESH) packages $(abspath $(DEB_DIR))

test-fresh-portable: $(FLEET)/bookworm.tar portable $(BUILD)/tests/programs/workload
	$(FRESH) portable $(PORTABLE)

test-rpm: $(FLEET)/bookworm.tar rpm $(BUILD)/tests/programs/workload
	$(FRESH) rpm $(abspath $(RPM_DIR)/RPMS)
