#pragma once

/* The tree that `make tables` fills. Skips the test, as require() does, if it is missing. */
const char *vendor_tables(void);
