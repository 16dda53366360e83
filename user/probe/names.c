/* Whether each cgroup that looks like a container gets its name. */
#include "probe/probe.h"

#include <string.h>

#include "base/escape.h"
#include "cgroup/identity.h"
#include "cgroup/watch.h"

enum {
    /* The places are much the same for all, so only the first few cgroups get theirs listed. */
    EXPLAINED_LIMIT = 3,
};

struct census {
    size_t named, unnamed;
    struct buffer remedy;
};

static int count_cgroup(struct census *census, struct cgroup_namer *namer,
                        const struct cgroup *cgroup)
{
    const int unnamed = cgroup_namer_explain(namer, cgroup, NULL);

    census->named += unnamed == 0 && cgroup_is_container(cgroup);
    if (unnamed <= 0 || ++census->unnamed > EXPLAINED_LIMIT)
        return unnamed;
    buffer_add_text(&census->remedy, "for ");
    buffer_add_escaped(&census->remedy, cgroup->path, ESCAPE_FOR_TERMINAL);
    buffer_add_text(&census->remedy, ", these were tried:\n");
    return cgroup_namer_explain(namer, cgroup, &census->remedy);
}

static int take_census(struct census *census, const struct cgroup_mount *mount,
                       const struct naming_options *naming, struct error *err)
{
    struct cgroup_watch *watch;
    int result = cgroup_watch_open(&watch, mount, naming, err);

    if (result < 0)
        return result;
    result = cgroup_watch_scan(watch, 0, err);
    for (const struct cgroup *at = watch->tree.root; at && result >= 0;
         at = cgroup_next(watch->tree.root, at)) {
        if (count_cgroup(census, watch->namer, at) < 0)
            result = error_no_memory(err);
    }
    cgroup_watch_close(watch);
    return result;
}

int names_judge(struct check *check, const struct system_facts *facts,
                const struct naming_options *naming, struct arena *arena, struct error *err)
{
    struct census census = {0};
    struct error lack;

    *check = (struct check){.name = "container-names", .passed = ANSWER_UNKNOWN};
    if (!facts->has_mount || take_census(&census, &facts->mount, naming, &lack) < 0) {
        check->finding = "cannot be tried without the cgroup tree";
    } else if (census.unnamed == 0) {
        check->passed = ANSWER_YES;
        check->finding = arena_printf(arena, "%zu named, and none without a name", census.named);
    } else {
        check->passed = ANSWER_NO;
        check->finding =
            arena_printf(arena, "%zu named; no runtime's files name %zu with a container's id",
                         census.named, census.unnamed);
        if (strstr(buffer_text(&census.remedy), strerror(EACCES)))
            buffer_add_text(&census.remedy, "run as root or with CAP_DAC_READ_SEARCH; ");
        buffer_add_text(&census.remedy,
                        "in a container, mount the runtime's folder below --host-root");
        check->remedy = census.remedy.failed ? NULL : arena_strdup(arena, census.remedy.bytes);
    }
    buffer_free(&census.remedy);
    return check->finding && (check->remedy || check->passed != ANSWER_NO) ? 0
                                                                           : error_no_memory(err);
}
