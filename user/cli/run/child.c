#include "cli/run/internal.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/command.h"

static _Noreturn void hold_then_exec(int channel, char *const *argv,
                                     const struct inheritance *inheritance, bool ignore_children)
{
    char go;

    if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) != 1)
        _exit(EXIT_SYSTEM_FAILURE);
    if (ignore_children)
        signal(SIGCHLD, SIG_IGN);
    inheritance_restore(inheritance);
    execvp(argv[0], argv);

    const int cause = errno;

    send(channel, &cause, sizeof(cause), MSG_NOSIGNAL);
    _exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

int child_start(struct child *child, char *const *argv, const struct inheritance *inheritance,
                struct error *err)
{
    int ends[2];

    *child = CHILD_NONE;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(err, errno, "cannot start %s", argv[0]);

    /* While SIGCHLD is ignored, the kernel throws a child's status away. */
    const bool ignored_children = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
    const pid_t pid = fork();
    const int cause = errno;

    if (pid == 0) {
        close(ends[0]);
        hold_then_exec(ends[1], argv, inheritance, ignored_children);
    }
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return error_system(err, cause, "cannot start %s", argv[0]);
    }
    child->pid = pid;
    child->channel = ends[0];
    return 0;
}

static bool reap(struct child *child, int flags)
{
    int status;

    if (child->pid == 0 || TEMP_FAILURE_RETRY(waitpid(child->pid, &status, flags)) <= 0)
        return false;
    child->pid = 0;
    child->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    child->status = child->signal ? EXIT_SIGNAL_BASE + child->signal : WEXITSTATUS(status);
    return true;
}

int child_release(struct child *child)
{
    int cause = 0;

    /* An exec that succeeds closes the other end without a word. */
    if (send(child->channel, "", 1, MSG_NOSIGNAL) < 0)
        cause = errno;
    else if (TEMP_FAILURE_RETRY(recv(child->channel, &cause, sizeof(cause), 0)) <= 0)
        cause = 0;
    file_close(&child->channel);
    if (cause != 0)
        reap(child, 0);
    return -cause;
}

int child_run_shell(const char *command, const struct inheritance *inheritance, struct error *err)
{
    char shell[] = "/bin/sh", flag[] = "-c";
    char *const argv[] = {shell, flag, strdup(command), NULL};
    struct child child = CHILD_NONE;
    int result = argv[2] ? child_start(&child, argv, inheritance, err) : error_no_memory(err);

    if (result == 0 && (result = child_release(&child)) < 0)
        result = error_system(err, -result, "cannot run %s", shell);
    reap(&child, 0);
    free(argv[2]);
    return result < 0 ? result : child.status;
}

bool child_reap(struct child *child)
{
    return reap(child, WNOHANG);
}

void child_signal(const struct child *child, int signal_number)
{
    if (child->pid > 0)
        kill(child->pid, signal_number);
}

void child_cancel(struct child *child)
{
    if (child->channel < 0)
        return;
    file_close(&child->channel);
    reap(child, 0);
}
