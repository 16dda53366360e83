/* `cgtally ledger` on ledgers whose true sums are known. */
#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/buffer.h"
#include "support/json_rows.h"
#include "support/scratch.h"

#define RELEASED source_path("tests/fixtures/ledger-v1.jsonl")

#define ledger(...)      run_cgtally("ledger", __VA_ARGS__)
#define ledger_rows(...) json_rows_parse(assert_status(ledger("-j", __VA_ARGS__), 0)->out)

static double group_count(struct json_rows rows, const char *group)
{
    return json_rows_sum(json_rows_where(rows, "group", group, "event", "calls"), "value");
}

static const char *date(uint32_t second)
{
    return textf("2024-05-01T%02u:%02u:%02uZ", second / 3600, second / 60 % 60, second % 60);
}

/* A run of `serve` as text. */
struct book {
    const char *host, *run;
    uint32_t seq;
    bool unnumbered;
    struct buffer text;
};

static void add_line(struct book *book, const char *type, const char *rest)
{
    buffer_printf(
        &book->text, "{\"version\":1,\"type\":\"%s\",\"host\":\"%s\",\"run\":\"%s\",%s%s}\n", type,
        book->host, book->run, book->unnumbered ? "" : textf("\"seq\":%u,", ++book->seq), rest);
}

struct entry {
    uint32_t id;
    const char *path, *within, *image;
    uint32_t start;
};

static void add_counts(struct book *book, const char *type, const struct entry *entry, uint32_t end,
                       uint64_t calls)
{
    add_line(
        book, type,
        textf(
            "\"cgroup_id\":%u,\"cgroup\":\"%s\",%s%s\"start\":\"%s\",\"end\":\"%s\",\"%s\":{"
            "\"calls\":%" PRIu64 "}",
            entry->id, entry->path,
            entry->within ? textf("\"within\":\"%s\",", entry->within) : "\"idle\":{\"calls\":5},",
            entry->image
                ? textf("\"kind\":\"container\",\"image\":\"%s\",\"labels\":{\"team\":\"of %s\"},",
                        entry->image, entry->image)
                : "",
            date(entry->start), date(end), strcmp(type, "checkpoint") ? "totals" : "so_far",
            calls));
}

static const char *save(struct book *book, const char *name)
{
    const char *path = scratch_write(name, buffer_text(&book->text));

    buffer_free(&book->text);
    return path;
}

enum {
    IMAGES = 4,
    CGROUP_LIMIT = 400,
    SECONDS = 100,
    CHECKPOINT_SECONDS = 10
};

struct simulated {
    struct entry entry;
    struct simulated *parent;
    int owner; /* the innermost image, or IMAGES for none */
    uint64_t calls;
    bool alive;
};

struct simulation {
    struct simulated cgroups[CGROUP_LIMIT];
    uint32_t count, seed;
    uint64_t truth[SECONDS][IMAGES + 1];
};

static uint32_t draw(struct simulation *simulation, uint32_t below)
{
    return (uint32_t)rand_r(&simulation->seed) % below;
}

static void make_cgroup(struct simulation *simulation, uint32_t second)
{
    struct simulated *parent = &simulation->cgroups[draw(simulation, simulation->count)];
    const uint32_t id = simulation->count, image = draw(simulation, 2 * IMAGES);

    if (!parent->alive || id == CGROUP_LIMIT)
        return;
    simulation->cgroups[simulation->count++] =
        (struct simulated){{id + 1, textf("%s/%u", parent->parent ? parent->entry.path : "", id),
                            parent->entry.path, image < IMAGES ? textf("%u", image) : NULL, second},
                           parent,
                           image < IMAGES ? (int)image : parent->owner,
                           0,
                           true};
}

/* Parents first or children first: the order of cgroups that go together is not promised. */
static void remove_tree(struct simulation *simulation, struct book *book, struct simulated *top,
                        uint32_t second)
{
    const bool top_first = draw(simulation, 2);

    top->alive = false;
    if (top_first)
        add_counts(book, "end", &top->entry, second, top->calls);
    for (struct simulated *child = top; child < simulation->cgroups + simulation->count; child++) {
        if (child->alive && child->parent == top)
            remove_tree(simulation, book, child, second);
    }
    if (!top_first)
        add_counts(book, "end", &top->entry, second, top->calls);
}

/* Writes NAME.0 to NAME.3, as rotation would. */
static void simulate(struct simulation *simulation, struct book *book, const char *name)
{
    simulation->count = 1;
    simulation->cgroups[0] =
        (struct simulated){{.id = 1, .path = "/"}, .owner = IMAGES, .alive = true};
    for (uint32_t second = 0; second < SECONDS; second++) {
        for (int i = 0; i < 6; i++)
            make_cgroup(simulation, second);
        for (uint32_t i = 0; i < simulation->count; i++) {
            const uint32_t calls = simulation->cgroups[i].alive ? draw(simulation, 1000) : 0;

            simulation->truth[second][simulation->cgroups[i].owner] += calls;
            for (struct simulated *at = &simulation->cgroups[i]; at; at = at->parent)
                at->calls += calls;
        }

        struct simulated *victim = &simulation->cgroups[draw(simulation, simulation->count)];

        if (victim->alive && victim->parent)
            remove_tree(simulation, book, victim, second + 1);
        for (uint32_t i = 0; (second + 1) % CHECKPOINT_SECONDS == 0 && i < simulation->count; i++) {
            if (simulation->cgroups[i].alive)
                add_counts(book, second + 1 < SECONDS ? "checkpoint" : "shutdown",
                           &simulation->cgroups[i].entry, second + 1, simulation->cgroups[i].calls);
        }
        if ((second + 1) % 25 == 0)
            save(book, textf("%s.%u", name, 3 - second / 25));
    }
}

static double true_count(const struct simulation *simulation, int image, uint32_t from, uint32_t to)
{
    double sum = 0;

    for (uint32_t second = from; second < to; second++)
        sum += (double)simulation->truth[second][image];
    return sum;
}

Test(usage, nested_cgroups_of_two_hosts_add_up_to_the_truth_in_any_window)
{
    for (uint32_t seed = 1; seed <= 6; seed++) {
        struct simulation *simulation = keep(calloc(1, sizeof(*simulation)));

        simulation->seed = seed;
        simulate(simulation, &(struct book){.host = "one", .run = "r1"}, textf("%u/a", seed));
        simulate(simulation, &(struct book){.host = "two", .run = "r2", .unnumbered = true},
                 textf("%u/b", seed));
        /* Gzipped, named twice, and copied from the middle on. */
        assert_status(run_shell("cd %s/%u && gzip -k a.2 b.2 && gzip b.3 && tail -n +9 a.1 >a.tail "
                                "&& cat b.1 b.0 | tail -n +9 >b.tail",
                                scratch_folder(), seed),
                      0);

        const char *command = textf("%s ledger -j %s/%u/*", CGTALLY, scratch_folder(), seed);
        const struct json_rows whole = json_rows_parse(run_shell("%s --by image", command)->out);
        const struct json_rows part = json_rows_parse(
            run_shell("%s --by label:team --from %s --to %s", command, date(20), date(70))->out);
        const struct json_rows before =
            json_rows_parse(run_shell("%s --by image --to %s", command, date(43))->out);
        const struct json_rows after =
            json_rows_parse(run_shell("%s --by image --from %s", command, date(43))->out);
        double all = true_count(simulation, IMAGES, 0, SECONDS);

        for (int image = 0; image < IMAGES; image++) {
            const char *name = textf("%d", image);
            const double truth = true_count(simulation, image, 0, SECONDS);

            all += truth;
            cr_assert_eq(group_count(whole, name), truth, "seed %u, image %d", seed, image);
            cr_assert_eq(group_count(part, textf("of %d", image)),
                         true_count(simulation, image, 20, 70));
            assert_between(group_count(before, name) + group_count(after, name), truth - 1,
                           truth + 1);
        }
        cr_assert_eq(json_rows_where(part, "status", "ok").count, IMAGES);
        cr_assert_eq(json_count(json_rows_parse(run_shell("%s", command)->out), "calls", "/"), all);
        cr_assert_eq(json_rows_sum(json_rows_parse(run_shell("%s --self", command)->out), "value"),
                     all);
        cr_assert_eq(
            json_rows_sum(json_rows_parse(run_shell("%s --by host", command)->out), "value"), all);
    }
}

Test(usage, an_edge_is_divided_between_the_lines_around_it_and_says_so)
{
    const struct entry web = {2, "/web", NULL, "nginx", 0};
    struct book book = {.host = "one", .run = "r"};

    add_counts(&book, "checkpoint", &web, 600, 6000);
    add_counts(&book, "checkpoint", &web, 1200, 6600);
    add_counts(&book, "end", &web, 1300, 7600);

    const char *path = save(&book, "ledger");
    struct json_object *row =
        json_row(ledger_rows(path, "--from", date(900), "--to", date(1210)), "cgroup", "/web");

    cr_assert_eq(json_number(row, "value"), 300 + 100);
    cr_assert_str_eq(json_text(row, "status"), "scaled");
    cr_assert(json_has(row, "apportioned"));
    assert_contains(ledger(path, "--from", date(900))->out, "~1,300");
    assert_contains(ledger(path, "--from", date(900))->out, "in proportion");
    assert_contains(ledger(path, "--from", "-1h")->out, "no selected cgroup has a line");
}

Test(usage, a_child_that_ends_after_its_parents_last_checkpoint_counts_once)
{
    const struct entry web = {2, "/web", NULL, "nginx", 0};
    struct book book = {.host = "one", .run = "r"};

    add_counts(&book, "checkpoint", &web, 10, 100);
    add_counts(&book, "end", &(struct entry){3, "/web/inner", "/web", "redis", 11}, 12, 5000);
    add_counts(&book, "end", &(struct entry){4, "/web/plain", "/web", NULL, 11}, 12, 20);

    const struct process *run = ledger("-j", "--by", "image", save(&book, "ledger"));

    cr_assert_eq(group_count(json_rows_parse(run->out), "nginx"), 120);
    cr_assert_eq(group_count(json_rows_parse(run->out), "redis"), 5000);
    assert_contains(run->err, "count up to their last checkpoint");
}

Test(usage, the_released_ledger_is_read_without_its_idle_time)
{
    const struct process *run = assert_status(ledger("-j", RELEASED), 0);
    const struct json_rows rows = json_rows_parse(run->out);

    cr_assert_eq(json_count(rows, "instructions", "/web"), 3000);
    cr_assert_str_eq(json_text(json_row(rows, "cgroup", "/web", "event", "cycles"), "image"),
                     "nginx:1.27");
    cr_assert_str_eq(json_text(json_row(rows, "cgroup", "/batch", "event", "cycles"), "status"),
                     "scaled");
    cr_assert_str_eq(json_text(json_row(rows, "cgroup", "/unseen", "event", "cycles"), "status"),
                     "not-counted");
    cr_assert_eq(json_rows_where(rows, "cgroup", "/").count, 0);
    assert_contains(run->err, "hold idle time are left out");
    cr_assert_str_eq(ledger("-x,", "-e", "cycles", "--by", "pod", RELEASED)->out,
                     "2000,,cycles,shop/web-0,,,,\n");
    cr_assert_str_eq(ledger("-x,", "-e", "cycles", "--containers", RELEASED)->out,
                     "2000,,cycles,/web,,,,\n");
    cr_assert_str_eq(ledger("-x,", "-e", "cycles", "-G", "^bat", RELEASED)->out,
                     "40,,cycles,/batch,,,,\n");
    assert_contains(assert_status(ledger("-e", "cycle", RELEASED), 2)->err,
                    "no line has the event 'cycle'");
}

Test(usage, dates_in_another_zone_mean_the_same_time)
{
    struct process *run = run_shell(
        "sed -E 's/2023-11-14T22:13:([0-9.]+)Z/2023-11-15 03:43:\\1+05:30/g' %s | %s ledger -",
        RELEASED, CGTALLY);

    cr_assert_str_eq(assert_status(run, 0)->out, ledger(RELEASED)->out);
}

Test(usage, names_may_be_in_any_script)
{
    struct book book = {.host = "one", .run = "r"};

    add_counts(&book, "end", &(struct entry){2, "/größe/日本", NULL, NULL, 0}, 1, 7);
    cr_assert_eq(json_count(ledger_rows(save(&book, "ledger")), "calls", "/größe/日本"), 7);
}

Test(usage, gaps_are_reported_whether_or_not_a_line_states_them)
{
    const struct entry web = {2, "/web", NULL, "nginx", 0};
    struct book book = {.host = "one", .run = "r1"};

    add_line(&book, "start", textf("\"time\":\"%s\"", date(0)));
    add_counts(&book, "checkpoint", &web, 10, 1);
    book.seq += 3;
    add_counts(&book, "checkpoint", &web, 20, 2);
    book.run = "r2", book.seq = 0;
    add_line(&book, "start", textf("\"time\":\"%s\"", date(50)));
    add_line(&book, "stop", textf("\"time\":\"%s\"", date(60)));
    book.run = "r3", book.seq = 0;
    add_line(&book, "start", textf("\"time\":\"%s\"", date(100)));

    const char *span =
        textf("\"reason\":\"stopped\",\"start\":\"%s\",\"end\":\"%s\"", date(60), date(100));

    add_line(&book, "gap", textf("%s,\"previous_run\":\"r2\"", span));
    add_line(&book, "gap", textf("%s,\"cgroup\":\"/\",\"cpu_ns\":9000", span));
    add_line(&book, "gap",
             textf("%s,\"cgroup\":\"/web\",\"within\":\"/"
                   "\",\"kind\":\"container\",\"image\":\"nginx\",\"cpu_ns\":4000",
                   span));
    add_line(&book, "of a later release", "\"news\":[]");

    const char *path = save(&book, "ledger");
    const struct json_rows gaps = ledger_rows("--gaps", path);
    const struct process *sums = ledger("-j", "--by", "host", path);

    cr_assert_eq(gaps.count, 3, "%s", gaps.text);
    cr_assert_eq(json_number(json_row(gaps, "reason", "missing-lines"), "count"), 3);
    cr_assert_eq(json_number(json_row(gaps, "reason", "crash"), "seconds"), 30);
    cr_assert_eq(json_number(json_row(gaps, "reason", "stopped"), "seconds"), 40);
    cr_assert_eq(ledger_rows("--gaps", path, "--from", date(55)).count, 1);
    cr_assert_eq(
        json_number(json_row(json_rows_parse(sums->out), "event", "gap_cpu_time"), "value"), 9000);
    assert_contains(sums->err, "1 gap (crash) over 30.000 s");
}

Test(usage, damaged_lines_are_named_and_the_rest_are_read)
{
    struct book book = {.host = "one", .run = "r", .unnumbered = true};

    buffer_add_text(&book.text, "\xef\xbb\xbf");
    add_counts(&book, "end", &(struct entry){2, "/a", NULL, NULL, 0}, 1, UINT64_MAX);
    buffer_printf(&book.text,
                  "\r\n{\"version\":1,\"ty\n{\"version\":2,\"type\":\"end\",\"run\":\"r\"}\n%*s\n",
                  3 << 20, "x");
    add_counts(&book, "end", &(struct entry){3, "/b\\\\x5cx1b\\u001b", NULL, NULL, 0}, 1, 7);
    add_counts(&book, "end", &(struct entry){4, "/c", "/c", NULL, 0}, 1, 7);

    const char *path = save(&book, "ledger");
    const struct process *run =
        assert_status(run_shell("cat %s | %s ledger -x, -", path, CGTALLY), 1);

    cr_assert_str_eq(run->out,
                     "18446744073709551615,,calls,/a,,,,\n7,,calls,/b\\x5cx1b\\x1b,,,,\n");
    assert_contains(run->err, "-:3 is left out: it is cut short");
    assert_contains(run->err, "-:4 is left out: it is of version 2");
    assert_contains(run->err, "-:5 is left out: it is longer than 1 MB");
    assert_contains(run->err, "-:7 is left out: its 'within'");
    assert_contains(
        assert_status(run_shell("gzip <%s | head -c -9 | %s ledger -", RELEASED, CGTALLY), 1)->err,
        "nothing can be read from here on");
    assert_contains(assert_status(ledger(source_path("Makefile")), 2)->err,
                    "no line is a ledger's");
    assert_contains(assert_status(ledger(scratch_path("gone")), 2)->err, "no such file");
}

Test(usage, files_that_were_joined_newest_first_give_the_truth_or_a_refusal)
{
    for (uint32_t unnumbered = 0; unnumbered <= 1; unnumbered++) {
        struct simulation *simulation = keep(calloc(1, sizeof(*simulation)));

        simulation->seed = 1;
        simulate(simulation, &(struct book){.host = "one", .run = "r", .unnumbered = unnumbered},
                 "a");

        const char *command =
            textf("cat %s/a.* | %s ledger -j --by image -", scratch_folder(), CGTALLY);

        cr_assert_eq(
            group_count(json_rows_parse(assert_status(run_shell("%s", command), 0)->out), "0"),
            true_count(simulation, 0, 0, SECONDS));
        assert_contains(assert_status(run_shell("%s --from %s", command, date(20)), 2)->err,
                        "join them oldest first");
    }
}

static void add_run(struct book *book, const char *run, uint32_t gap_start, uint32_t start,
                    uint32_t stop)
{
    book->run = run, book->seq = 0;
    add_line(book, "start", textf("\"time\":\"%s\"", date(start)));
    if (gap_start)
        add_line(
            book, "gap",
            textf("\"reason\":\"stopped\",\"start\":\"%s\",\"end\":\"%s\",\"previous_run\":\"r\"",
                  date(gap_start), date(start)));
    add_counts(book, "shutdown", &(struct entry){2, "/web", NULL, NULL, start}, stop, 1);
    add_line(book, "stop", textf("\"time\":\"%s\"", date(stop)));
}

Test(usage, time_for_which_a_host_has_no_lines_is_a_gap)
{
    struct book book = {.host = "one"};

    add_run(&book, "r1", 0, 100, 200);
    add_run(&book, "r3", 500, 510, 600);

    const char *path = save(&book, "ledger");
    const struct json_rows gaps =
        ledger_rows("--gaps", path, "--from", date(30), "--to", date(650));

    cr_assert_eq(json_number(json_row(gaps, "reason", "missing-lines"), "seconds"), 300);
    cr_assert_eq(json_rows_sum(json_rows_where(gaps, "reason", "no-lines"), "seconds"), 70 + 50);
    cr_assert_eq(ledger_rows("--gaps", path, "--from", date(520), "--to", date(590)).count, 0);
}

Test(usage, what_the_sums_cannot_mend_is_said)
{
    struct book book = {.host = "one"};

    add_run(&book, "r1", 0, 100, 200);
    add_run(&book, "r2", 0, 150, 250);
    book.run = "r3", book.seq = 0;
    add_line(&book, "start",
             textf("\"time\":\"%s\",\"sees_brief_cgroups\":false,\"self\":true", date(250)));

    const char *path = save(&book, "ledger");
    const char *notes = ledger("-j", "--by", "host", "-G", "web,wbe", path)->err;

    assert_contains(notes, "1 run of serve counted beside another");
    assert_contains(notes, "without BPF");
    assert_contains(notes, "with --self");
    assert_contains(notes, "no cgroup has matched '/wbe'");
    cr_assert_null(strstr(notes, "'/web'"));
    assert_contains(ledger("--gaps", path)->err, "still runs, or died");
    notes = ledger("-j", "--by", "label:team", path)->err;
    assert_contains(notes, "no selected cgroup has the label 'team'");
    assert_contains(notes, "what is in no row is left out");
}

Test(usage, the_total_holds_only_what_was_named)
{
    struct book book = {.host = "one", .run = "r"};

    add_counts(&book, "end", &(struct entry){4, "/shop/web/inner", "/shop/web", NULL, 0}, 1, 1);
    add_counts(&book, "end", &(struct entry){3, "/shop/web", "/shop", "nginx", 0}, 2, 11);
    add_counts(&book, "end", &(struct entry){2, "/shop", "/", NULL, 0}, 3, 311);
    add_counts(&book, "shutdown", &(struct entry){1, "/", NULL, NULL, 0}, 4, 4311);

    const char *path = save(&book, "ledger");

    assert_contains(ledger("--by", "image", "-G", "^shop", path)->out,
                    " 11  nginx\n  300  (other)\n  311  (total)\n");
    assert_contains(ledger("--by", "host", "--containers", path)->out,
                    " 11  one\n   11  (total)\n");
    assert_contains(ledger("--by", "image", path)->out, "4,300  (other)\n4,311  (total)\n");
}

Test(usage, a_slip_of_the_hand_is_refused)
{
    const char *path = scratch_write("ledger", read_text(RELEASED));

    assert_contains(assert_status(ledger(path, "--from", "1h"), 2)->err, "-1h for an hour ago");
    assert_contains(assert_status(ledger(path, "-o", path), 2)->err, "overwrite the ledger");
}
