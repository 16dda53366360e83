#include <string.h>

#include "base/buffer.h"
#include "cli/run/internal.h"
#include "support/harness.h"

/* Describes the requests in `bytes`, where a | stands for a writer that pauses. */
static const char *requests_in(const char *bytes, size_t length)
{
    static const char *const names[] = {
        [CONTROL_UNKNOWN] = "unknown", [CONTROL_ENABLE] = "enable", [CONTROL_DISABLE] = "disable",
        [CONTROL_EVLIST] = "evlist",   [CONTROL_PING] = "ping",     [CONTROL_STOP] = "stop"};
    struct control_parser parser = {0};
    struct control_request request;
    const char *found = "";

    for (size_t i = 0; i < length; i++) {
        if (bytes[i] == '|' ? control_parser_pause(&parser, &request)
                            : control_parser_feed(&parser, bytes[i], &request))
            found = textf("%s%s(%.20s)", found, names[request.verb], request.argument);
    }
    return found;
}

#define assert_requests(bytes, expected)                                                           \
    cr_assert_str_eq(requests_in(bytes, sizeof(bytes) - 1), expected)

Test(control, a_newline_or_a_nul_ends_a_command)
{
    assert_requests("enable\ndisable\0ping\n\0stop\n", "enable()disable()ping()stop()");
}

Test(control, an_event_may_follow)
{
    assert_requests("enable cs\ndisable cpu/a=1,b=2/\nevlist -v\n",
                    "enable(cs)disable(cpu/a=1,b=2/)evlist(-v)");
}

Test(control, blanks_and_carriage_returns_do_not_matter)
{
    assert_requests("\r\n  enable \t cs \r\n\nping\r\n", "enable(cs)ping()");
}

Test(control, a_known_command_needs_no_line_end)
{
    assert_requests("enable|\ndis|able|", "enable()disable()");
}

Test(control, other_words_are_unknown)
{
    assert_requests("snapshot\nenabled\nping twice\n",
                    "unknown(snapshot)unknown(enabled)unknown(ping twice)");
}

Test(control, the_end_of_an_overlong_line_is_no_command)
{
    const char *bytes = textf("enable %*s|disable\nping\n", CONTROL_LINE_SIZE, "x");

    cr_assert_str_eq(requests_in(bytes, strlen(bytes)), "unknown(enable)ping()");
}
