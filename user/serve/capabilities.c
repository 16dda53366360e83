#include "serve/exporter.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BIT(capability) (UINT64_C(1) << (capability))

static uint64_t effective_of(cap_t state)
{
    uint64_t held = 0;

    for (cap_value_t capability = 0; capability < (cap_value_t)cap_max_bits(); capability++) {
        cap_flag_value_t value;

        if (cap_get_flag(state, capability, CAP_EFFECTIVE, &value) == 0 && value == CAP_SET)
            held |= BIT(capability);
    }
    return held;
}

/* Returns 0, or -1 with errno set. */
static int set_capabilities(cap_t state, uint64_t permitted, uint64_t effective)
{
    cap_clear(state);
    for (cap_value_t capability = 0; capability < (cap_value_t)cap_max_bits(); capability++) {
        if (permitted & BIT(capability))
            cap_set_flag(state, CAP_PERMITTED, 1, &capability, CAP_SET);
        if (effective & BIT(capability))
            cap_set_flag(state, CAP_EFFECTIVE, 1, &capability, CAP_SET);
    }
    return cap_set_proc(state);
}

static bool perf_events_are_refused(void)
{
    struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = 1,
    };
    const int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

    if (fd >= 0)
        close(fd);
    return fd < 0;
}

static int drop_all_but_needed(cap_t state)
{
    const uint64_t counting = BIT(CAP_PERFMON) | BIT(CAP_BPF);
    const uint64_t held = effective_of(state);
    uint64_t kept = held & (counting | BIT(CAP_DAC_READ_SEARCH));

    /* At their default perf_event_paranoid, Debian's kernels take nothing but CAP_SYS_ADMIN. */
    if (set_capabilities(state, held, kept) < 0)
        return -1;
    if ((held & counting) != counting || perf_events_are_refused())
        kept |= held & BIT(CAP_SYS_ADMIN);
    if (set_capabilities(state, held, held) < 0)
        return -1;
    for (cap_value_t capability = 0; capability < (cap_value_t)cap_max_bits(); capability++) {
        if ((held & BIT(CAP_SETPCAP)) && !(kept & BIT(capability)) &&
            cap_drop_bound(capability) < 0)
            return -1;
    }
    /* Emptying the inheritable set empties the ambient one too. */
    return set_capabilities(state, kept, kept);
}

int capabilities_try_without_override(int (*attempt)(const void *context), const void *context)
{
    cap_t before = cap_get_proc(), lowered = cap_get_proc();
    const cap_value_t override = CAP_DAC_OVERRIDE;
    const bool is_lowered = before && lowered &&
                            cap_set_flag(lowered, CAP_EFFECTIVE, 1, &override, CAP_CLEAR) == 0 &&
                            cap_set_proc(lowered) == 0;
    const int result = attempt(context);

    if (is_lowered)
        cap_set_proc(before);
    cap_free(before);
    cap_free(lowered);
    return result;
}

int capabilities_drop_unneeded(struct error *err)
{
    cap_t state = cap_get_proc();
    int result = 0;

    if (!state || drop_all_but_needed(state) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        result = error_system(err, errno, "cannot drop capabilities");
    cap_free(state);
    return result;
}
