# The suites that are too slow for CI. The file that defines one adds it as a prerequisite.

.PHONY: test-release
test-release:
