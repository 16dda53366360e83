/* Reading a folder of recordings, and seeking. See fixture_history() for what the folder holds. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/folder.h"
#include "support/fixture.h"
#include "support/json_rows.h"
#include "support/scratch.h"

#define run_report(...) run_program("env", "TZ=UTC0", CGTALLY, "report", "-i", __VA_ARGS__)
#define report(...)     json_rows_parse(assert_status(run_report(__VA_ARGS__, "-j"), 0)->out)

#define SECOND_FILE "state/history/20260301T153000.000Z.rec"

static double web_instructions(struct json_rows rows)
{
    return json_count(rows, "instructions", "/web");
}

Test(playback, a_folder_adds_up_across_a_reboot_and_names_the_gap)
{
    const char *state = fixture_history();
    const struct process *all = assert_status(run_report(state, "-j"), 0);
    const struct json_rows rows = json_rows_parse(all->out);
    const struct json_rows one = report(source_path(FIXTURE_V1_PATH));

    cr_assert_eq(web_instructions(rows), 3 * web_instructions(one));
    cr_assert_eq(json_count(rows, "cycles", "/job/step"), 300);
    assert_contains(all->err, "no counts for 3597.000 s, from 2026-03-01T14:30:03+0000 to "
                              "2026-03-01T15:30:00+0000");
    assert_contains(run_report(state)->out,
                    "Counted for 9.000 s, from 2026-03-01 14:30:00 to 2026-03-01 15:30:06");
}

Test(playback, a_range_is_found_by_clock_date_or_distance)
{
    static const char *const ranges[][2] = {
        {"15:30:03", "15:30:04"}, {"2026-03-01 15:30:03", "-2s"},
        {"3603", "3604"},         {"15:00", "15:30:01"},
        {"-1d", "14:30:01"},
    };
    const char *state = fixture_history();

    for (size_t i = 0; i < LENGTH_OF(ranges); i++)
        cr_expect_eq(web_instructions(report(state, "--from", ranges[i][0], "--to", ranges[i][1])),
                     2000, "from %s", ranges[i][0]);
    assert_contains(assert_status(run_report(state, "--from", "15:00", "--to", "15:10"), 2)->err,
                    "it starts at 2026-03-01T14:30:00+0000 and ends at 2026-03-01T15:30:06+0000");
}

Test(playback, a_gap_at_an_edge_of_the_range_is_named)
{
    const char *state = fixture_history();

    assert_contains(run_report(state, "--from", "15:00", "--to", "15:30:02")->err,
                    "no counts for 1800.000 s, from 2026-03-01T15:00:00+0000");
    assert_contains(run_report(state, "--from", "14:30", "--to", "14:31")->err,
                    "no counts for 57.000 s, from 2026-03-01T14:30:03+0000");
    assert_contains(run_report(state, "--from", "15:30", "--to", "15:31")->err,
                    "no counts for 54.000 s");
    cr_assert_str_eq(run_report(state, "--from", "15:30:01", "--to", "15:30:05")->err, "");
}

Test(playback, recordings_that_overlap_are_named)
{
    const char *state = fixture_history();

    assert_status(
        run_shell("cd %s/history && cp 20260301T153000.000Z.rec 20260301T153001.000Z.rec", state),
        0);
    assert_contains(run_report(state)->err, "begins 3.000 s before the recording before it ends");
}

Test(playback, intervals_have_clock_times)
{
    const char *state = fixture_history();
    const struct json_rows rows = report(state, "--from", "-3s", "--intervals");

    cr_assert_eq(web_instructions(json_rows_where(rows, "time", "2026-03-01T15:30:04.000Z")), 2000);
    assert_contains(run_report(state, "--intervals")->out, "15:30:04");
    assert_contains(run_report(state, "--intervals", "-x,")->out, "\n2026-03-01T15:30:04.000Z,");
    assert_contains(run_report(source_path(FIXTURE_V1_PATH), "--intervals", "--dates")->out,
                    "14:30:02");
}

Test(playback, skipping_gives_what_reading_gives)
{
    uint64_t ends[FIXTURE_SNAPSHOTS];
    const char *file = fixture_record(ends);
    const char *read =
        run_report(source_path(FIXTURE_V1_PATH), "--from", "1.6", "--intervals", "-j")->out;

    assert_contains(read, "\"interval\" : 3.0");
    cr_assert_str_eq(run_report(file, "--from", "1.6", "--intervals", "-j")->out, read);
    cr_assert_str_eq(run_report(file, "--from", "-1.4s", "--intervals", "-j")->out, read);
    cr_assert_str_eq(
        run_shell("cat %s | %s report -i - --from 1.6 --intervals -j", file, CGTALLY)->out, read);
    assert_contains(
        assert_status(run_shell("cat %s | %s report -i - --from -1s", file, CGTALLY), 2)->err,
        "the end of a pipe");
}

Test(playback, a_damaged_file_is_named_and_the_others_are_read)
{
    const char *state = fixture_history();
    const int fd = open(scratch_path(SECOND_FILE), O_WRONLY);

    cr_assert_eq(pwrite(fd, "damage", 6, 100), 6);
    close(fd);
    scratch_write("state/history/20260301T160000.000Z.rec", "the newest, and damaged");
    scratch_write("state/history/notes.txt", "");

    const struct process *process = assert_status(run_report(state, "-j"), 0);

    cr_assert_eq(json_count(json_rows_parse(process->out), "cycles", "/job/step"), 200);
    assert_contains(process->err, SECOND_FILE ": the file is damaged");
    assert_contains(process->err, "20260301T160000.000Z.rec: the file was written by neither");
    assert_contains(assert_status(run_report(scratch_folder()), 2)->err, "holds no history");
}

Test(playback, the_oldest_files_go_until_there_is_room)
{
    const struct rotation rotation = {.keep_bytes = 8000};
    segment_list files = {0};
    struct error err;

    for (uint64_t second = 0; second < 20; second++) {
        const int fd = folder_create(scratch_folder(), second * NS_PER_SECOND, 0644, &err);

        cr_assert_eq(ftruncate(fd, 1000), 0);
        close(fd);
    }
    cr_assert_eq(folder_prune(scratch_folder(), &rotation, &err), 0);
    cr_assert_eq(folder_list(&files, scratch_folder(), &err), 0);
    cr_assert_eq(files.count, 7);
    cr_assert_str_eq(files.items[0].name, "19700101T000013.000Z.rec");
    cr_assert(rotation_is_due(&rotation, 0, 1000) && !rotation_is_due(&rotation, 0, 999));
    array_free(&files);
}
