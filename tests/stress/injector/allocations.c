/*
 * Stands in front of the allocator. Every allocation that the program makes itself is numbered. A
 * library makes thousands that end in the same error for its caller, so of those only the first
 * from each call stack is.
 */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "stress/injector/injection.h"

#define EXPORTED __attribute__((visibility("default")))

enum {
    STACK_DEPTH = 32,
    STACK_SLOTS = 1 << 16,
};

static struct injection *injection;
static pid_t program;
static __thread bool busy __attribute__((tls_model("initial-exec")));

static bool is_in_program(const void *address)
{
    struct dl_find_object caller, own;

    return _dl_find_object((void *)address, &caller) == 0 &&
           /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader reports it as a number */
           _dl_find_object((void *)getauxval(AT_ENTRY), &own) == 0 &&
           caller.dlfo_map_start == own.dlfo_map_start;
}

static bool is_new_stack(void *const *frames, int depth)
{
    static uint64_t seen[STACK_SLOTS];
    uint64_t hash = 1;

    for (int i = 0; i < depth; i++)
        hash = hash * 1000003 + (uintptr_t)frames[i];

    uint64_t slot = hash % STACK_SLOTS;

    while (seen[slot] && seen[slot] != hash)
        slot = (slot + 1) % STACK_SLOTS;
    return __atomic_exchange_n(&seen[slot], hash, __ATOMIC_RELAXED) == 0;
}

/* Each frame as "file+offset", which addr2line takes, and the function if it is exported. */
static void describe(void *const *frames, int depth)
{
    char *text = injection->failed_call;
    const size_t size = sizeof(injection->failed_call);
    size_t length = snprintf(text, size, "allocation at");
    Dl_info place;

    for (int i = 0; i < depth && length < size; i++)
        if (dladdr(frames[i], &place))
            length +=
                snprintf(text + length, size - length, " %s+%#tx(%s)", basename(place.dli_fname),
                         (char *)frames[i] - (char *)place.dli_fbase - 1,
                         place.dli_sname ? place.dli_sname : "");
}

static bool should_fail(const void *caller)
{
    void *frames[STACK_DEPTH];
    int first = 0;

    if (!injection || busy || getpid() != program)
        return false;
    busy = true;

    const int depth = backtrace(frames, STACK_DEPTH);
    const bool fails =
        (is_in_program(caller) || is_new_stack(frames, depth)) && injection_takes_call(injection);

    if (fails) {
        while (first < depth && frames[first] != caller)
            first++;
        describe(frames + first, depth - first);
        errno = ENOMEM;
    }
    busy = false;
    return fails;
}

#define FAIL_OR_CALL(function, ...)                                                                \
    static __typeof__(function) *next;                                                             \
                                                                                                   \
    if (!next)                                                                                     \
        next = dlsym(RTLD_NEXT, #function);                                                        \
    return should_fail(__builtin_return_address(0)) ? NULL : next(__VA_ARGS__)

EXPORTED void *malloc(size_t size)
{
    FAIL_OR_CALL(malloc, size);
}

EXPORTED void *calloc(size_t nmemb, size_t size)
{
    FAIL_OR_CALL(calloc, nmemb, size);
}

EXPORTED void *realloc(void *ptr, size_t size)
{
    FAIL_OR_CALL(realloc, ptr, size);
}

EXPORTED void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
    FAIL_OR_CALL(reallocarray, ptr, nmemb, size);
}

void inject_into_allocations(struct injection *shared)
{
    void *frame;
    void (*pause_checker)(void) = dlsym(RTLD_DEFAULT, "__lsan_disable");
    void (*resume_checker)(void) = dlsym(RTLD_DEFAULT, "__lsan_enable");

    /* The first call loads the unwinder. Behind us, the checker cannot tell that it is the
     * loader's. */
    pause_checker();
    backtrace(&frame, 1);
    resume_checker();
    program = getpid();
    injection = shared;
}
