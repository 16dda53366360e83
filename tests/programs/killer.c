/*
 * killer N COMMAND...
 *
 * Runs the command, and kills it just before the Nth system call by which any of its threads would
 * change a file, a pin, a map or a running program. It prints that call, and passes SIGTERM on.
 * The status is the command's, or 128 + the signal.
 */
#include <linux/bpf.h>
#include <linux/ptrace.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"

#define CALL(name)                                                                                 \
    {                                                                                              \
#name, SYS_##name, -1                                                                      \
    }
#define BPF_COMMAND(name)                                                                          \
    {                                                                                              \
#name, SYS_bpf, name                                                                       \
    }

static const struct {
    const char *name;
    uint64_t number;
    int64_t first_argument; /* -1 for any */
} changes[] = {
    CALL(write),
    CALL(pwrite64),
    CALL(ftruncate),
    CALL(fsync),
    CALL(fdatasync),
    CALL(mkdirat),
    CALL(unlinkat),
    CALL(renameat2),
#ifdef SYS_renameat
    CALL(renameat),
#endif
#ifdef SYS_unlink
    CALL(mkdir),
    CALL(rmdir),
    CALL(unlink),
#endif
    BPF_COMMAND(BPF_OBJ_PIN),
    BPF_COMMAND(BPF_PROG_TEST_RUN),
    BPF_COMMAND(BPF_MAP_LOOKUP_BATCH),
    BPF_COMMAND(BPF_MAP_DELETE_BATCH),
    BPF_COMMAND(BPF_MAP_DELETE_ELEM),
};

static pid_t command;

static int64_t trace(int32_t request, pid_t thread, uint64_t address, uint64_t data)
{
    return syscall(SYS_ptrace, request, thread, address, data);
}

static void pass_on(int signal_number)
{
    kill(command, signal_number);
}

/* NULL unless the stopped thread is about to make one of the changes. */
static const char *change_ahead(pid_t thread)
{
    struct ptrace_syscall_info call = {0};

    trace(PTRACE_GET_SYSCALL_INFO, thread, sizeof(call), (uint64_t)&call);
    for (size_t i = 0; call.op == PTRACE_SYSCALL_INFO_ENTRY && i < LENGTH_OF(changes); i++) {
        if (changes[i].number == call.entry.nr &&
            (changes[i].first_argument < 0 ||
             (uint64_t)changes[i].first_argument == call.entry.args[0]))
            return changes[i].name;
    }
    return NULL;
}

static int follow(uint64_t left)
{
    int status = 0;

    for (pid_t thread; (thread = waitpid(-1, &status, __WALL)) != command || WIFSTOPPED(status);) {
        if (thread < 0)
            return 1;
        if (!WIFSTOPPED(status))
            continue;

        const int stop = WSTOPSIG(status);
        const char *change = stop == (SIGTRAP | 0x80) ? change_ahead(thread) : NULL;
        const bool is_ours = (stop & 0x7f) == SIGTRAP || stop == SIGSTOP;

        if (change && --left == 0) {
            kill(command, SIGKILL);
            fprintf(stderr, "killed before %s\n", change);
        }
        trace(PTRACE_SYSCALL, thread, 0, is_ours ? 0 : (uint64_t)stop);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    command = fork();
    if (command == 0) {
        trace(PTRACE_TRACEME, 0, 0, 0);
        execv(argv[2], argv + 2);
        _exit(127);
    }
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = pass_on, .sa_flags = SA_RESTART}, NULL);
    if (command < 0 || waitpid(command, NULL, 0) < 0 ||
        trace(PTRACE_SETOPTIONS, command, 0,
              PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL) < 0 ||
        trace(PTRACE_SYSCALL, command, 0, 0) < 0) {
        perror("killer");
        return 1;
    }
    return follow(strtoull(argv[1], NULL, 10));
}
