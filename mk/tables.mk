# The vendors' tables are the kernel's GPL data, so they come from a kernel source package: the
# newest that can be had, or that of TABLES_RELEASE=6.12. All BUILD folders share one copy.

TABLES_DIR ?= build/tables
LINUX_SOURCES := build/linux-source
export CGTALLY_TEST_TABLES := $(abspath $(TABLES_DIR))

.PHONY: tables check-tables
tables: $(TABLES_DIR)/x86/mapfile.csv

$(TABLES_DIR)/x86/mapfile.csv: | $(PROGRAM)
	tools/fetch-tables.sh $(PROGRAM) $(TABLES_DIR) $(LINUX_SOURCES) $(TABLES_RELEASE)

check-tables: tables $(PROGRAM)
	$(PROGRAM) tables check $(TABLES_DIR)
