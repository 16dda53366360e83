# The kill tests in full; test-live runs a short form of them.

.PHONY: test-kills
test-kills:
	CGTALLY_ALL_KILLS=1 $(MAKE) --no-print-directory test-live ARGS="--filter 'kill/*'"

test-release: test-kills

# Pins on the oldest kernel, and with the counters of a real PMU driver.
.PHONY: test-pin-guests
test-pin-guests:
	$(MAKE) --no-print-directory test-guest GUESTS=amd64-5.10-controllers \
		COMMAND="/build/tests/guest-tests --jobs 1 --filter '@(pins|pins_hotplug)/*'"
	$(MAKE) --no-print-directory test-guest GUESTS=arm64-6.1-controllers \
		COMMAND="/build/tests/guest-tests --jobs 1 --filter '@(pins|pins_hardware)/*'"

test-release: test-pin-guests
