# The kill tests in full; test-live runs a short form of them.

.PHONY: test-kills
test-kills:
	CGTALLY_ALL_KILLS=1 $(MAKE) --no-print-directory test-live ARGS="--filter 'kill/*'"

test-release: test-kills
