#include "api/socket.h"
#include "cli/command.h"
#include "support/scratch.h"

static struct invocation invocation;
static struct error err;

static void set_up(void)
{
    cr_assert_eq(invocation_start(&invocation, &serve_command, NULL, &err), 0);
}

static void tear_down(void)
{
    invocation_end(&invocation);
}

TestSuite(config_file, .init = set_up, .fini = tear_down);

static int apply(const char *text)
{
    return config_file_apply(&invocation, scratch_write("serve.json", text), &err);
}

Test(config_file, keys_are_the_long_options)
{
    const struct session_options *session = &invocation.settings.session;

    cr_assert_eq(apply("\xef\xbb\xbf{\r\n\"event\": [\"cs\", \"faults\"], \"metrics\": \"ipc\",\r\n"
                       "\"containers\": true, \"self\": false, \"depth\": 3, \"budget\": 0.5}\r\n"),
                 0, "%s", err.text);
    cr_assert_eq(session->events.count, 2);
    cr_assert_str_eq(session->events.items[1], "faults");
    cr_assert_str_eq(session->metrics.items[0], "ipc");
    cr_assert(session->containers && !session->self);
    cr_assert_eq(session->depth, 3);
    cr_assert_eq(session->budget_percent, 0.5);
}

Test(config_file, an_empty_socket_is_nowhere)
{
    cr_assert_eq(apply("{\"socket\": \"\"}"), 0, "%s", err.text);
    cr_assert_null(socket_path(invocation.settings.session.socket));
}

Test(config_file, the_command_line_wins)
{
    struct option_set set;

    command_options(&serve_command, &set);
    cr_assert_eq(invocation_take(&invocation, option_set_find(&set, "depth", 5), false, "1", &err),
                 0);
    cr_assert_eq(apply("{\"depth\": 3}"), 0);
    cr_assert_eq(invocation.settings.session.depth, 1);
}

Test(config_file, a_fault_is_named_with_its_file)
{
    static const char *const cases[][2] = {
        {"{\"max_series\": 5}", "did you mean 'max-series'"},
        {"{\"containers\": \"false\"}", "must be true or false"},
        {"{\"listen\": [\"a:1\"]}", "must be one string or number"},
        {"{\"event\": [null]}", "a list of strings"},
        {"{\"window\": \"soon\"}", "not a length of time"},
        {"{\"config\": \"other.json\"}", "only for the command line"},
        {"{\"containers\": true, \"all-cgroups\": true}", "cannot be used with"},
        {"{\n\"depth\" 3}", "serve.json:2"},
        {"{\"event\": \"cs\", \"depth\": 1 , /* , */ \"event\": \"faults\"}",
         "'event' is given twice"},
        {"{\"depth\":1,\"self\":true,\"event\":[\"a\"],\"self\":true,\"cpu\":0}",
         "'self' is given twice"},
        {"[]", "expected a JSON object"},
        {"", "is empty"},
    };

    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        cr_assert_eq(apply(cases[i][0]), -EINVAL, "%s", cases[i][0]);
        assert_contains(err.text, cases[i][1]);
        assert_contains(err.text, "serve.json");
    }
}
