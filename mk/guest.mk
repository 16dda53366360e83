# Tests in QEMU guests. A guest is named ARCHITECTURE-KERNEL-LAYOUT; tests/guest/suites.sh says what
# runs in each. One of them, or any command in one:
#   make test-guest GUESTS=amd64-6.12-v1
#   make test-guest GUESTS=arm64-6.12-controllers COMMAND='cgtally probe'

GUESTS ?= $(foreach kernel,6.1 6.12,arm64-$(kernel)-controllers \
	$(foreach layout,controllers bare hybrid v1,amd64-$(kernel)-$(layout))) amd64-6.12-pmu
# The oldest kernel, the newest, a real-time one, and 64 CPUs.
RELEASE_GUESTS := $(foreach kernel,5.10 7.3 6.1rt,amd64-$(kernel)-controllers) amd64-6.12-wide
# With and without bpf_perf_event_read_value.
ESTIMATE_GUESTS := arm64-6.1-controllers arm64-6.12-controllers amd64-6.12-pmu
GUEST := $(BUILD)/guest
GUEST_CACHE := $(GUEST)/cache

GUEST_KERNEL_amd64-6.1 := linux-image-cloud-amd64
GUEST_KERNEL_amd64-6.12 := linux-image-6.12-cloud-amd64
GUEST_KERNEL_amd64-6.1rt := linux-image-rt-amd64
GUEST_KERNEL_amd64-5.10 := linux-image-cloud-amd64
GUEST_KERNEL_amd64-7.3 := linux-image-cloud-amd64
GUEST_KERNEL_arm64-6.1 := linux-image-cloud-arm64
GUEST_KERNEL_arm64-6.12 := linux-image-6.12-cloud-arm64
GUEST_SUITE_amd64-5.10 := bullseye
GUEST_SUITE_amd64-7.3 := trixie-backports
GUEST_PACKAGES_amd64 := busybox-static libbpf1 libjson-c5 libmicrohttpd12 zlib1g libncursesw6 \
	libcap2 libzstd1 libyaml-0-2 libcrypt1 libpfm4 libcriterion3 podman crun
GUEST_PACKAGES_arm64 := busybox-static libbpf-dev libjson-c-dev libmicrohttpd-dev zlib1g-dev \
	libncurses-dev libcap-dev libzstd-dev libgnutls28-dev libyaml-dev libcrypt-dev libpfm4-dev \
	libcriterion-dev

guest_word = $(word $(1),$(subst -, ,$(2)))
guest_kernel = $(call guest_word,1,$(1))-$(call guest_word,2,$(1))
guest_root = $(abspath $(GUEST_CACHE))/root-$(1)

.PRECIOUS: $(foreach kind,root kernel headers,$(GUEST_CACHE)/$(kind)-%/.fetched)
$(GUEST_CACHE)/root-%/.fetched:
	@tools/guest/fetch.sh root $(GUEST_CACHE)/apt $* $(@D) $(GUEST_PACKAGES_$*)

$(GUEST_CACHE)/kernel-%/.fetched:
	@SUITE=$(GUEST_SUITE_$*) tools/guest/fetch.sh kernel $(GUEST_CACHE)/apt $(call guest_word,1,$*) \
		$(@D) $(GUEST_KERNEL_$*)

$(GUEST_CACHE)/headers-%/.fetched: $(GUEST_CACHE)/kernel-%/.fetched
	@tools/guest/fetch.sh headers $(GUEST_CACHE)/apt $(call guest_word,1,$*) $(@D) $(file <$(<D)/release)

# The stand-in PMUs, which only guests of the layout `pmu` load. The kernel's build takes none of
# our flags.
.PRECIOUS: $(GUEST)/module-%/standin_pmu.ko
$(GUEST)/module-%/standin_pmu.ko: tests/guest/module/standin_pmu.c $(GUEST_CACHE)/headers-%/.fetched
	@echo "  CC  $< ($*)"
	@mkdir -p $(@D) && cp $< $(@D)
	@printf 'obj-m := standin_pmu.o\nccflags-y := -Werror -Wno-declaration-after-statement\n' \
		>$(@D)/Kbuild
	@env -i PATH="$$PATH" make -s -C $(GUEST_CACHE)/headers-$*/build M=$(abspath $(@D)) \
		CONFIG_DEBUG_INFO_BTF_MODULES= modules

.SECONDEXPANSION: # test.mk is read later
$(BUILD)/tests/guest-tests: $(call objects,$(wildcard tests/guest/*.c)) $$(TEST_SUPPORT) $(ARCHIVE)
	@$(CC) $(ALL_LDFLAGS) -o $@ $^ $(TEST_LIBS)

# What a guest takes from a build folder.
GUEST_PROGRAMS := cgtally tests/guest-tests tests/live-tests tests/programs/workload
guest_files = $(call guest_root,$(1))/bin/busybox=/bin/busybox tools/guest/init.sh=/init \
	/lib/terminfo/v/vt100=/lib/terminfo/v/vt100 \
	/usr/lib/locale/C.utf8=/usr/lib/locale/C.utf8 \
	tests/guest/suites.sh=/source/suites.sh $(foreach file,$(GUEST_PROGRAMS),$(2)/$(file)=/build/$(file))

$(GUEST)/amd64.cpio: $(GUEST_CACHE)/root-amd64/.fetched $(addprefix $(BUILD)/,$(GUEST_PROGRAMS)) \
		$(wildcard tools/guest/*) tests/guest/suites.sh
	@tools/guest/pack.sh $(call guest_root,amd64) $@ $(call guest_files,amd64,$(BUILD)) \
		$(foreach file,podman crun conmon,$(call guest_root,amd64)/usr/bin/$(file)=/usr/bin/$(file))

ARM64_ROOT := $(call guest_root,arm64)
ARM64_TOOLS := AR=aarch64-linux-gnu-ar CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT)' \
	PKG_CONFIG='env PKG_CONFIG_SYSROOT_DIR=$(ARM64_ROOT) \
	PKG_CONFIG_LIBDIR=$(ARM64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig $(PKG_CONFIG)'

# Only the inner make knows whether the programs are up to date.
.PHONY: $(GUEST)/arm64.cpio
$(GUEST)/arm64.cpio: $(GUEST_CACHE)/root-arm64/.fetched tables
	@$(MAKE) --no-print-directory -s BUILD=$(GUEST)/arm64 $(ARM64_TOOLS) \
		$(addprefix $(GUEST)/arm64/,$(GUEST_PROGRAMS))
	@tools/guest/pack.sh $(ARM64_ROOT) $@ $(call guest_files,arm64,$(GUEST)/arm64) \
		$(TABLES_DIR)/arm64=/build/tables/arm64

define guest_rule
.PHONY: guest-$(1)
guest-$(1): $(GUEST)/$(call guest_word,1,$(1)).cpio \
		$(GUEST_CACHE)/kernel-$(call guest_kernel,$(1))/.fetched \
		$(if $(filter %-pmu,$(1)),$(GUEST)/module-$(call guest_kernel,$(1))/standin_pmu.ko)
	@tools/guest/boot.sh $(GUEST) $(1) "$$$${COMMAND:-. /source/suites.sh}"
endef
$(foreach guest,$(GUESTS),$(eval $(call guest_rule,$(guest))))

.PHONY: test-guest
test-guest: $(addprefix guest-,$(GUESTS))

.PHONY: test-kernels test-estimates test-release
test-release: test-kernels test-estimates
test-estimates:
	@$(MAKE) --no-print-directory test-guest GUESTS='$(ESTIMATE_GUESTS)' \
		COMMAND='/build/tests/guest-tests --jobs 1 --filter "slow_estimates/*"'
test-kernels:
	@$(MAKE) --no-print-directory test-guest GUESTS='$(RELEASE_GUESTS)'
