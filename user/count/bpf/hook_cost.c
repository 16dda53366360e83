/* What the hook costs on this machine, by measurement. */
#include "count/bpf/windows.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>

#include "base/number.h"

#define TRIAL_NS (3 * NS_PER_MS)

enum {
    TRIAL_PAIRS = 5,
    TRIPS_PER_BATCH = 32,
};

struct ping_pong {
    sem_t ping, pong;
    bool over;
    double fastest_switch_ns;
};

static void *pong(void *context)
{
    struct ping_pong *ping_pong = context;

    for (sem_wait(&ping_pong->ping); !ping_pong->over; sem_wait(&ping_pong->ping))
        sem_post(&ping_pong->pong);
    return NULL;
}

/* The fastest batch is the one that nothing else disturbed. */
static void *ping(void *context)
{
    struct ping_pong *ping_pong = context;
    const uint64_t end = clock_now_ns() + TRIAL_NS;

    for (uint64_t start = clock_now_ns(), batches = 0; start < end || batches < 3; batches++) {
        for (uint32_t i = 0; i < TRIPS_PER_BATCH; i++) {
            sem_post(&ping_pong->ping);
            sem_wait(&ping_pong->pong);
        }

        const uint64_t now = clock_now_ns();

        ping_pong->fastest_switch_ns =
            fmin(ping_pong->fastest_switch_ns, (double)(now - start) / (2 * TRIPS_PER_BATCH));
        start = now;
    }
    return NULL;
}

/* Threads of their own, so that the caller's affinity and signals are left alone. */
static int time_a_switch(uint32_t cpu, double *ns)
{
    struct ping_pong ping_pong = {.fastest_switch_ns = INFINITY};
    cpu_set_t cpus[CPU_LIMIT / CPU_SETSIZE] = {0};
    pthread_t pinger, ponger;
    pthread_attr_t attributes;
    sigset_t signals;

    CPU_SET_S(cpu, sizeof(cpus), cpus);
    sigfillset(&signals);
    sem_init(&ping_pong.ping, 0, 0);
    sem_init(&ping_pong.pong, 0, 0);
    pthread_attr_init(&attributes);

    int failure = pthread_attr_setaffinity_np(&attributes, sizeof(cpus), cpus);

    if (!failure)
        failure = pthread_attr_setsigmask_np(&attributes, &signals);
    if (!failure)
        failure = pthread_create(&ponger, &attributes, pong, &ping_pong);
    if (!failure) {
        failure = pthread_create(&pinger, &attributes, ping, &ping_pong);
        if (!failure)
            pthread_join(pinger, NULL);
        ping_pong.over = true;
        sem_post(&ping_pong.ping);
        pthread_join(ponger, NULL);
    }
    pthread_attr_destroy(&attributes);
    sem_destroy(&ping_pong.ping);
    sem_destroy(&ping_pong.pong);
    *ns = ping_pong.fastest_switch_ns;
    return -failure;
}

int hook_cost_measure(struct bpf_counters *counters, double *dispatch_ns, struct error *err)
{
    /* Where we are is where we may be. On a CPU that is not counted, the dispatch is the same. */
    const int32_t here = sched_getcpu();
    const uint32_t cpu = here < 0 ? 0 : (uint32_t)here;
    double added[TRIAL_PAIRS];

    for (size_t i = 0; i < TRIAL_PAIRS; i++) {
        double bare = 0, hooked = 0;
        int result = bpf_counters_resume(counters, err);

        if (result < 0)
            return result;
        result = time_a_switch(cpu, &hooked);
        bpf_counters_pause(counters);
        if (result == 0)
            result = time_a_switch(cpu, &bare);
        if (result < 0)
            return error_system(err, -result, "cannot measure the cost of a switch");
        added[i] = hooked - bare;
    }
    *dispatch_ns = fmax(median(added, TRIAL_PAIRS), 0);
    log_printf(counters->context->options->log, LOG_LEVEL_DEBUG,
               "the hook adds %.0f ns to a switch before it charges anything", *dispatch_ns);
    return 0;
}

double hook_cost_between(const struct cpu_statistics *before, const struct cpu_statistics *after,
                         double dispatch_ns)
{
    /* The samples of this very stretch if there are enough, since a storm runs with warm caches. */
    const bool enough = after->sampled_charges - before->sampled_charges >= 4;
    const uint64_t samples = after->sampled_charges - (enough ? before->sampled_charges : 0);
    const uint64_t sampled_ns = after->sampled_ns - (enough ? before->sampled_ns : 0);
    const double charge_ns = samples ? (double)sampled_ns / (double)samples : 0;

    return (double)(after->switches - before->switches) * dispatch_ns +
           (double)(after->charges - before->charges) * charge_ns;
}
