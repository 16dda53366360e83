#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "serve/line_file.h"
#include "support/scratch.h"

static struct line_file file;
static struct error err;

static void set_up(void)
{
    file = (struct line_file){scratch_path("lines"), "line ", .fd = -1};
}

static void tear_down(void)
{
    line_file_close(&file);
}

TestSuite(line_file, .init = set_up, .fini = tear_down);

/* Returns how many bytes were written. */
static size_t append(const char *text, int expected)
{
    struct buffer lines = {0};
    size_t written;

    buffer_add_text(&lines, text);

    const int result = line_file_append(&file, &lines, &written, &err);

    buffer_free(&lines);
    return result == expected ? written : SIZE_MAX;
}

Test(line_file, no_part_of_a_line_stays_on_a_full_disk)
{
    struct rlimit before;

    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){10, before.rlim_max});

    const size_t written = append("line a\nline b\n", -EFBIG);

    setrlimit(RLIMIT_FSIZE, &before);
    cr_assert_eq(written, 7);
    cr_assert_str_eq(read_text(file.path), "line a\n");
    cr_assert_eq(append("line b\n", 0), 7);
    cr_assert_str_eq(read_text(file.path), "line a\nline b\n");
}

Test(line_file, a_torn_line_of_ours_is_removed)
{
    static const char *const cases[][2] = {
        {"line a\nline torn", "line a\nline b\n"},
        {"li", "line b\n"},
        {"someone's note", "someone's note\nline b\n"},
    };

    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
        write_text(file.path, cases[i][0]);
        cr_assert_eq(append("line b\n", 0), 7);
        cr_assert_str_eq(read_text(file.path), cases[i][1]);
        line_file_close(&file);
    }
}

Test(line_file, a_line_that_lacks_only_its_end_stays)
{
    file.line_start = "{";
    write_text(file.path, "{\"a\":{}}");
    cr_assert_eq(append("{}\n", 0), 3);
    cr_assert_str_eq(read_text(file.path), "{\"a\":{}}\n{}\n");
    line_file_close(&file);
    write_text(file.path, "{\"a\":{}");
    cr_assert_eq(append("{}\n", 0), 3);
    cr_assert_str_eq(read_text(file.path), "{}\n");
}

Test(line_file, it_follows_a_rename_and_a_truncation)
{
    cr_assert_eq(append("line a\n", 0), 7);
    cr_assert_eq(rename(file.path, scratch_path("lines.1")), 0);
    cr_assert_eq(append("line b\n", 0), 7);
    cr_assert_str_eq(read_text(scratch_path("lines.1")), "line a\n");
    cr_assert_str_eq(read_text(file.path), "line b\n");
    cr_assert_eq(truncate(file.path, 0), 0);
    cr_assert_eq(append("line c\n", 0), 7);
    cr_assert_str_eq(read_text(file.path), "line c\n");
}

Test(line_file, there_is_one_writer)
{
    struct line_file second = file;

    cr_assert_eq(line_file_follow(&file, &err), 0);
    cr_assert_eq(line_file_follow(&second, &err), -EBUSY);
    assert_contains(err.text, "another process is writing");
}
