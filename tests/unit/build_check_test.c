/* What `make` says before it compiles anything. */
#include "support/process.h"
#include "support/scratch.h"

static const char *complaint_with(const char *variable)
{
    const struct launch launch = {
        .argv = ARGV("make", "-C", source_path(""), textf("BUILD=%s", scratch_folder()), variable,
                     scratch_path("checked")),
        .environment = ARGV("MAKEFLAGS"),
    };

    require_program("make");
    return assert_status(process_run(&launch), 2)->err;
}

Test(build_check, it_names_what_is_missing_or_too_old)
{
    assert_contains(complaint_with("CC=no-such-cc"), "cannot find: no-such-cc");
    assert_contains(complaint_with("CPPFLAGS=-nostdinc"), " libpfm4");
    assert_contains(complaint_with("MAKE_VERSION=4.1"), "make 4.1 is too old");
}
