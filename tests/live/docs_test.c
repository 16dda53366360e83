/* The README and docs/: every sh block runs, a page's in order and in one folder, and links hold.
 */
#include <ctype.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/process.h"
#include "support/scratch.h"

static const char opening[] = "\n```sh\n";

static void run_block(const char *page, const char *script, const char *folder)
{
    const struct process *shell = process_run(&(struct launch){
        .argv = ARGV("sh", "-ec", script),
        .environment = ARGV(textf("PATH=%s:%s", scratch_path("bin"), getenv("PATH"))),
        .directory = folder,
        .limit_seconds = 60,
    });

    cr_expect_eq(shell->status, 0, "%s: status %d from\n%s\n%.2000s", page, shell->status, script,
                 shell->err);
}

static uint32_t run_page(const char *page)
{
    const char *folder = scratch_path(strrchr(page, '/') + 1);
    uint32_t blocks = 0;

    cr_assert_eq(mkdir(folder, 0755), 0);
    for (const char *at = read_text(page); (at = strstr(at, opening)); blocks++) {
        const char *script = at + strlen(opening);

        at = strstr(script, "\n```");
        cr_assert_not_null(at, "%s: a block does not end", page);
        run_block(page, textf("%.*s", (int)(at - script), script), folder);
    }
    return blocks;
}

Test(docs, every_example_runs)
{
    uint32_t blocks = 0;
    glob_t pages;

    require_root();
    /* The tests are root already, and the real sudo would drop the PATH that leads to this build.
     */
    cr_assert_eq(chmod(scratch_write("bin/sudo", "#!/bin/sh\nexec \"$@\"\n"), 0755), 0);
    assert_status(run_program("ln", "-s", CGTALLY, scratch_path("bin/cgtally")), 0);

    cr_assert_eq(glob(source_path("{README,docs/*}.md"), GLOB_BRACE, NULL, &pages), 0);
    for (size_t i = 0; i < pages.gl_pathc; i++)
        blocks += run_page(pages.gl_pathv[i]);
    globfree(&pages);
    cr_assert_gt(blocks, 0);
}

/* A heading's anchor is its letters, digits and hyphens in lower case, with hyphens for spaces. */
static bool has_anchor(const char *page, const char *anchor)
{
    for (const char *at = read_text(page); (at = strstr(at, "\n##"));) {
        const char *wanted = anchor;

        for (at += strspn(at, "\n#") + 1; *at != '\n'; at++) {
            const int character = *at == ' ' ? '-' : tolower((unsigned char)*at);

            if (!isalnum(character) && character != '-')
                continue;
            if (*wanted != character)
                break;
            wanted++;
        }
        if (*at == '\n' && *wanted == '\0')
            return true;
    }
    return false;
}

Test(docs, every_link_leads_somewhere)
{
    uint32_t links = 0;
    glob_t pages;

    cr_assert_eq(glob(source_path("{README,docs/*}.md"), GLOB_BRACE, NULL, &pages), 0);
    for (size_t i = 0; i < pages.gl_pathc; i++) {
        const char *page = pages.gl_pathv[i];
        const int folder_length = (int)(strrchr(page, '/') - page);

        for (const char *at = read_text(page); (at = strstr(at, "](")); links++) {
            at += strlen("](");

            const int length = (int)strcspn(at, "#)");
            const char *target =
                length ? textf("%.*s/%.*s", folder_length, page, length, at) : page;
            const char *anchor = textf("%.*s", (int)strcspn(at + length, ")"), at + length);

            cr_expect(
                strncmp(at, "https:", strlen("https:")) == 0 ||
                    (access(target, F_OK) == 0 && (!*anchor || has_anchor(target, anchor + 1))),
                "%s links to %s%s", page, target, anchor);
        }
    }
    globfree(&pages);
    cr_assert_gt(links, 0);
}
