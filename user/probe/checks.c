#include "probe/probe.h"

#include <inttypes.h>
#include <string.h>

void system_facts_gather(struct system_facts *out, const struct machine_roots *roots,
                         const char *cgroup_root)
{
    out->roots = *roots;
    out->privileges = privileges_read(roots);
    out->has_mount =
        cgroup_mount_find(&out->mount, roots, cgroup_root, PREFER_CGROUP2, &out->mount_lack) == 0;
    bpf_support_probe(&out->bpf, roots, out->has_mount ? &out->mount : NULL);
}

/*
 * Each of these writes its finding as the first line of a message, and its remedy as the hints:
 * the form in which the rest of the program explains the same lacks.
 */
#define FINDING(message, ...) error_set(message, ERROR_SYSTEM, 0, __VA_ARGS__)

static enum answer judge_perf_access(const struct system_facts *facts, struct error *message)
{
    const struct privileges *privileges = &facts->privileges;
    const char *capability = privileges->perfmon ? "has" : "lacks";

    if (!privileges->paranoid_known) {
        FINDING(message, "%s CAP_PERFMON; kernel.perf_event_paranoid cannot be read", capability);
        error_hint(message, "the kernel needs CONFIG_PERF_EVENTS, and /proc must be mounted");
        return ANSWER_UNKNOWN;
    }
    FINDING(message, "%s CAP_PERFMON; kernel.perf_event_paranoid is %" PRId64, capability,
            privileges->paranoid);
    if (privileges->perfmon || privileges->paranoid <= 0)
        return ANSWER_YES;
    error_hint(message, "to count CPUs and cgroups, run as root or grant CAP_PERFMON");
    return ANSWER_NO;
}

static enum answer judge_bpf_access(const struct system_facts *facts, struct error *message)
{
    FINDING(message, "%s CAP_BPF; tracing programs %s", facts->privileges.bpf ? "has" : "lacks",
            facts->bpf.permitted ? "may be loaded" : "are refused");
    if (facts->bpf.permitted)
        return ANSWER_YES;
    privileges_explain_bpf(&facts->roots, message);
    return ANSWER_NO;
}

static enum answer judge_btf(const struct system_facts *facts, struct error *message)
{
    if (facts->bpf.btf) {
        FINDING(message, "the kernel describes its types");
        return ANSWER_YES;
    }
    FINDING(message, "the kernel does not describe its types, so BPF cannot count");
    error_hint(message, "boot a kernel built with CONFIG_DEBUG_INFO_BTF; until then cgroups are "
                        "counted by --source read, which costs more");
    return ANSWER_NO;
}

static bool is_untried(const struct system_facts *facts, struct error *message)
{
    if (!facts->bpf.permitted)
        FINDING(message, "cannot be tried without access to BPF");
    return !facts->bpf.permitted;
}

static enum answer judge_read_value(const struct system_facts *facts, struct error *message)
{
    if (is_untried(facts, message))
        return ANSWER_UNKNOWN;
    if (facts->bpf.read_value_helper) {
        FINDING(message, "bpf_perf_event_read_value gives a count with its times");
        return ANSWER_YES;
    }
    FINDING(message, "bpf_perf_event_read_value is not offered to tracing programs");
    error_hint(message, "%s",
               facts->bpf.read_helper
                   ? "nothing to do: bpf_perf_event_read is used, with each CPU's times from read()"
                   : "use --source read");
    return ANSWER_NO;
}

static enum answer judge_read(const struct system_facts *facts, struct error *message)
{
    if (is_untried(facts, message))
        return ANSWER_UNKNOWN;
    if (facts->bpf.read_helper) {
        FINDING(message, "bpf_perf_event_read gives a count alone, which is cheaper");
        return ANSWER_YES;
    }
    FINDING(message, "bpf_perf_event_read is not offered to tracing programs");
    error_hint(message, "boot a kernel built with CONFIG_BPF_EVENTS, or use --source read");
    return ANSWER_NO;
}

static enum answer judge_direct_loads(const struct system_facts *facts, struct error *message)
{
    if (is_untried(facts, message))
        return ANSWER_UNKNOWN;
    if (facts->bpf.direct_loads) {
        FINDING(message, "bpf_rdonly_cast lets programs read kernel fields without a call");
        return ANSWER_YES;
    }
    FINDING(message, "bpf_rdonly_cast is not available");
    error_hint(message, "nothing to do: the counts are the same, and a switch costs a little more");
    return ANSWER_NO;
}

static enum answer judge_hook(const struct system_facts *facts, bool works,
                              const struct error *lack, const char *praise, struct error *message)
{
    if (is_untried(facts, message))
        return ANSWER_UNKNOWN;
    if (works) {
        FINDING(message, "%s", praise);
        return ANSWER_YES;
    }
    *message = *lack;
    if (!strchr(lack->text, '\n'))
        error_hint(message, "use the other hook, or --source read");
    return ANSWER_NO;
}

static enum answer judge_sched_switch(const struct system_facts *facts, struct error *message)
{
    return judge_hook(facts, facts->bpf.sched_switch_hook, &facts->bpf.sched_switch_lack,
                      "attaches to the sched_switch tracepoint", message);
}

static enum answer judge_perf_event(const struct system_facts *facts, struct error *message)
{
    return judge_hook(facts, facts->bpf.perf_event_hook, &facts->bpf.perf_event_lack,
                      "attaches to the cgroup-switches event", message);
}

static enum answer judge_cgroups(const struct system_facts *facts, struct error *message)
{
    const struct cgroup_mount *mount = &facts->mount;

    if (!facts->has_mount) {
        *message = facts->mount_lack;
        return ANSWER_NO;
    }
    FINDING(message, "%s layout, counted on %s", cgroup_layout_name(mount->layout), mount->path);
    if (mount->partial)
        error_hint(message, "only a subtree is in sight; to see every cgroup, mount the host's "
                            "tree and name it with --cgroup-root");
    return ANSWER_YES;
}

static enum answer judge_core_pmu(const struct machine *machine, struct error *message)
{
    const size_t count = machine_core_pmu_count(machine);

    if (count == 1)
        FINDING(message, "%s counts cycles and instructions", machine->pmus.items[0]->name);
    if (count > 1)
        FINDING(message, "%zu kinds of core, each with a PMU of its own", count);
    if (count > 0)
        return ANSWER_YES;
    FINDING(message, "none, so there are no cycles, IPC or cache misses");
    error_hint(message, "in a virtual machine, turn on its virtual PMU or pick an instance type "
                        "that has one");
    return ANSWER_NO;
}

static bool record(struct check *check, const char *name, enum answer passed,
                   const struct error *message, struct arena *arena)
{
    char *text = arena_strdup(arena, message->text);

    if (!text)
        return false;
    *check = (struct check){.name = name, .passed = passed, .finding = text};

    char *line_end = strchr(text, '\n');

    if (!line_end)
        return true;

    /* Cuts the hints off the finding, and drops their indentation. */
    const char *from = line_end + 1;
    char *to = line_end + 1;

    *line_end = '\0';
    check->remedy = to;
    while (*from) {
        from += strspn(from, " ");
        while (*from && (*to++ = *from++) != '\n')
            ;
    }
    *to = '\0';
    return true;
}

int checks_judge(struct check checks[CHECK_COUNT], const struct system_facts *facts,
                 const struct machine *machine, struct arena *arena, struct error *err)
{
    static const struct {
        const char *name;
        enum answer (*judge)(const struct system_facts *facts, struct error *message);
    } judges[CHECK_COUNT - 1] = {
        {"perf-access", judge_perf_access},
        {"bpf-access", judge_bpf_access},
        {"btf", judge_btf},
        {"helper-read-value", judge_read_value},
        {"helper-read", judge_read},
        {"direct-loads", judge_direct_loads},
        {"hook-sched-switch", judge_sched_switch},
        {"hook-perf-event", judge_perf_event},
        {"cgroups", judge_cgroups},
    };
    struct error message;

    for (size_t i = 0; i < LENGTH_OF(judges); i++) {
        if (!record(&checks[i], judges[i].name, judges[i].judge(facts, &message), &message, arena))
            return error_no_memory(err);
    }
    if (!record(&checks[CHECK_COUNT - 1], "core-pmu", judge_core_pmu(machine, &message), &message,
                arena))
        return error_no_memory(err);
    return 0;
}
