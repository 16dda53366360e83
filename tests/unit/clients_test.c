/* serve's side of the socket, fed with made-up snapshots. */
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "api/socket.h"
#include "serve/sharing/sharing.h"
#include "support/fixture.h"
#include "support/scratch.h"

static void keep_warning(void *context, enum log_level level, const char *text)
{
    if (level == LOG_LEVEL_WARNING)
        buffer_add_text(context, text);
}

static int join(struct clients *clients)
{
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address;
    struct error err;

    cr_assert_eq(socket_address(&address, scratch_path("socket"), &err), 0);
    cr_assert_eq(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
    cr_assert(eventually(10, clients_serve(clients)));
    clients_answer(clients);
    return fd;
}

/* Reads until serve has nothing more to send. */
static size_t read_all(struct clients *clients, int fd)
{
    static char bytes[1 << 16];
    size_t total = 0;

    for (bool more = true; more;) {
        const bool rests = clients_fd(clients) < 0;

        more = rests;
        clients_serve(clients);
        for (ssize_t length; (length = read(fd, bytes, sizeof(bytes))) > 0; more = true)
            total += (size_t)length;
    }
    return total;
}

Test(clients, one_that_never_reads_is_dropped_and_one_that_only_reads_is_not)
{
    enum {
        MIB = 1 << 20
    };
    struct buffer warnings = {0};
    const struct log log = {keep_warning, &warnings};
    struct fixture fixture;
    struct clients *clients;
    struct error err;
    size_t sent = 0, received = 0;

    fixture_begin(&fixture);
    fixture_next(&fixture);

    struct plan plan = {.counters = fixture.setup.counters};
    const struct feed feed = {.session = {.options.log = &log, .plan = &plan}};
    const struct sharing_options options = {.socket = scratch_path("socket")};
    const struct buffer header = {0};

    cr_assert_eq(clients_open(&clients, &feed, &options, &header, &err), 0, "%s", err.text);

    const int deaf = join(clients), reader = join(clients);

    /* From now on, each snapshot has this change. */
    cgroup_tree_rename(&fixture.tree, fixture.tree.root->first_child, textf("%0*d", 5 * MIB, 0));
    for (; warnings.length == 0; sent += (size_t)5 * MIB) {
        cr_assert_leq(sent, (size_t)130 * MIB);
        clients_add(clients, &fixture.snapshot);
        received += read_all(clients, reader);
    }
    assert_contains(warnings.bytes, "it does not read what it is sent");
    cr_assert(sent >= (size_t)120 * MIB && received >= sent);
    read_all(clients, deaf);
    cr_assert_eq(read(deaf, &(char){0}, 1), 0);
    cr_assert_eq(read(reader, &(char){0}, 1), -1);
    clients_close(clients);
    buffer_free(&warnings);
    fixture_end(&fixture);
}
