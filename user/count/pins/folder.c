/* The folder in the bpffs: which generations there are, and which of them to go on from. */
#include <bpf/bpf.h>
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "count/pins/internal.h"

#define GENERATION_PREFIX "generation-"

enum {
    GENERATION_LIMIT = 16, /* each holds about 10 MiB of the kernel's memory */
};

struct pin_path {
    char text[PATH_MAX];
};

PRINTF_LIKE(3, 0)
static struct pin_path path_in(const struct pins *pins, uint64_t generation, const char *name,
                               va_list arguments)
{
    struct pin_path path;
    char own[64];

    vsnprintf(own, sizeof(own), name, arguments);
    snprintf(path.text, sizeof(path.text), "%s/" GENERATION_PREFIX "%" PRIu64 "/%s", pins->path,
             generation, own);
    return path;
}

PRINTF_LIKE(3, 4)
static struct pin_path path_of(const struct pins *pins, uint64_t generation, const char *name, ...)
{
    va_list arguments;

    va_start(arguments, name);
    const struct pin_path path = path_in(pins, generation, name, arguments);
    va_end(arguments);
    return path;
}

int pin_object(const struct pins *pins, int fd, const char *name, ...)
{
    va_list arguments;

    va_start(arguments, name);
    const struct pin_path path = path_in(pins, pins->number, name, arguments);
    va_end(arguments);
    return bpf_obj_pin(fd, path.text) < 0 ? -errno : 0;
}

int pinned_open(const struct pins *pins, uint64_t generation, const char *name, ...)
{
    va_list arguments;

    va_start(arguments, name);
    const struct pin_path path = path_in(pins, generation, name, arguments);
    va_end(arguments);

    const int fd = bpf_obj_get(path.text);

    return fd < 0 ? -errno : fd;
}

int generation_make_folder(const struct pins *pins)
{
    const struct pin_path path = path_of(pins, pins->number, "%s", "");

    return mkdir(path.text, 0700) < 0 ? -errno : 0;
}

int generation_unpin(const struct pins *pins, uint64_t generation, const char *prefix)
{
    const struct pin_path path = path_of(pins, generation, "%s", "");
    DIR *folder = opendir(path.text);
    int result = 0;

    if (!folder)
        return errno == ENOENT ? 0 : -errno;
    if (!prefix[0])
        unlinkat(dirfd(folder), "description", 0);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] != '.' && strncmp(entry->d_name, prefix, strlen(prefix)) == 0 &&
            unlinkat(dirfd(folder), entry->d_name, 0) < 0)
            result = -errno;
    }
    closedir(folder);
    return result == 0 && !prefix[0] && rmdir(path.text) < 0 ? -errno : result;
}

void generation_unpin_segment(const struct pins *pins, uint64_t segment)
{
    const struct pin_path path = path_of(pins, pins->number, "journal-%" PRIu64, segment);

    unlink(path.text);
}

static int map_shared(struct shared_memory *out, int fd, size_t size)
{
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (bytes == MAP_FAILED)
        return -errno;
    *out = (struct shared_memory){bytes, size};
    return 0;
}

int shared_memory_create(struct shared_memory *out, size_t size)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
    const int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "cgtally_pins", sizeof(uint32_t),
                                  (uint32_t)size, 1, &options);
    const int result = fd < 0 ? -errno : map_shared(out, fd, size);

    if (fd >= 0 && result < 0)
        close(fd);
    return result < 0 ? result : fd;
}

int shared_memory_open(struct shared_memory *out, int fd)
{
    struct bpf_map_info info = {0};
    uint32_t info_size = sizeof(info);

    if (fd < 0)
        return fd;

    const int result = bpf_obj_get_info_by_fd(fd, &info, &info_size) < 0
                           ? -errno
                           : map_shared(out, fd, (size_t)info.value_size * info.max_entries);

    close(fd);
    return result;
}

void shared_memory_close(struct shared_memory *memory)
{
    if (memory->bytes)
        munmap(memory->bytes, memory->size);
    *memory = (struct shared_memory){0};
}

/* The lowest number of a generation above `after`, or 0. */
static uint64_t next_generation(const struct pins *pins, uint64_t after)
{
    DIR *folder = opendir(pins->path);
    uint64_t next = 0;

    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (strncmp(entry->d_name, GENERATION_PREFIX, strlen(GENERATION_PREFIX)) != 0)
            continue;

        const uint64_t number = strtoull(entry->d_name + strlen(GENERATION_PREFIX), NULL, 10);

        if (number > after && (next == 0 || number < next))
            next = number;
    }
    if (folder)
        closedir(folder);
    return next;
}

#define FOR_EACH_GENERATION(number, pins)                                                          \
    for (uint64_t(number) = 0; ((number) = next_generation(pins, number));)

/* Returns how many there were. */
static int unpin_before(const struct pins *pins, uint64_t limit)
{
    int count = 0;

    FOR_EACH_GENERATION(number, pins)
    {
        const int result = number < limit ? generation_unpin(pins, number, "") : 0;

        if (result < 0)
            return result;
        count += number < limit;
    }
    return count;
}

static bool is_in_bpffs(const char *path)
{
    struct statfs status;

    return statfs(path, &status) == 0 && status.f_type == BPF_FS_MAGIC;
}

static int lock_folder(struct pins *pins, bool makes, struct error *err)
{
    struct pin_path parent;

    if (strlen(pins->path) > sizeof(parent.text) / 2)
        return error_system(err, ENAMETOOLONG, "cannot open %s", pins->path);
    snprintf(parent.text, sizeof(parent.text), "%s", pins->path);
    if (makes && is_in_bpffs(dirname(parent.text)) && mkdir(pins->path, 0700) < 0 &&
        errno != EEXIST)
        return error_system(err, errno, "cannot make %s", pins->path);
    if (!is_in_bpffs(pins->path)) {
        error_set(err, ERROR_INPUT, 0, "%s is not a folder in a bpffs", pins->path);
        error_hint(err, "this mounts one: mount -t bpf bpf /sys/fs/bpf");
        return -EINVAL;
    }
    pins->lock_fd = open(pins->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (pins->lock_fd < 0)
        return error_system(err, errno, "cannot open %s", pins->path);
    if (flock(pins->lock_fd, LOCK_EX | LOCK_NB) == 0)
        return 0;
    error_set(err, ERROR_SYSTEM, 0, "a running serve has its pins in %s", pins->path);
    error_hint(err, "stop it first");
    return -EBUSY;
}

/* One without a description never counted, or was on its way out. */
static int open_predecessors(struct pins *pins)
{
    int result = 0;

    FOR_EACH_GENERATION(number, pins)
    {
        struct predecessor found = {.number = number, .entries = {-1, -1}, .ring = -1};
        const int opened =
            shared_memory_open(&found.description, pinned_open(pins, number, "%s", "description"));

        pins->number = number + 1;
        if (opened == 0 && !array_push(&pins->predecessors, found)) {
            shared_memory_close(&found.description);
            return -ENOMEM;
        }
        if (result == 0 && opened == 0)
            result =
                predecessor_open(pins, &pins->predecessors.items[pins->predecessors.count - 1]);
        else if (result == 0)
            result = opened == -ENOENT ? generation_unpin(pins, number, "") : opened;
    }
    return result;
}

static struct pin_mark last_released(const struct pins *pins)
{
    struct pin_mark mark = {0};

    ARRAY_FOR_EACH(predecessor, &pins->predecessors) {
        const struct description *description = description_of(&predecessor->description);

        if (description->released_ns)
            mark = (struct pin_mark){description->lineage, predecessor->number,
                                     description->released_position, description->released_ns};
    }
    return mark;
}

/* Leaves only the predecessors from `mark` on. -ESTALE if they do not have all that follows it. */
static int go_on_from(struct pins *pins, const struct pin_mark *mark)
{
    const struct pin_mark released = last_released(pins);
    bool found = false;
    int result = 0;

    if (released.generation > mark->generation ||
        (released.generation == mark->generation && released.position > mark->position))
        return -ESTALE;
    ARRAY_FOR_EACH(predecessor, &pins->predecessors) {
        const struct description *description = description_of(&predecessor->description);

        if (description->lineage != mark->lineage)
            return -ESTALE;
        found |= predecessor->number == mark->generation;
        predecessor->position = predecessor->number == mark->generation ? mark->position : 0;
        predecessor->saved = predecessor->number < mark->generation;
        if (result == 0 && !predecessor->saved)
            result = journal_read(pins, predecessor);
    }
    if (result < 0 || !found)
        return result < 0 ? result : -ESTALE;
    pins->lineage = mark->lineage;
    pins->outage.start_ns = mark->time_ns;
    pins->has_older = true;
    return 0;
}

static int choose_predecessors(struct pins *pins, const struct pin_mark *saved, struct error *err)
{
    int result = open_predecessors(pins);

    if (result == 0 && pins->predecessors.count == 0)
        return 0;
    if (result == 0) {
        const struct pin_mark mark = saved ? *saved : last_released(pins);

        result = go_on_from(pins, &mark);
    }
    if (result == 0)
        return 0;
    predecessors_close(pins);
    /* These may pass, and then the counts are still there. */
    if (result == -ENOMEM || result == -EMFILE || result == -EPERM || result == -EACCES)
        return error_system(err, -result, "cannot read what is pinned in %s", pins->path);
    log_printf(pins->log, LOG_LEVEL_WARNING, "what was pinned in %s is removed unread: %s",
               pins->path,
               result == -ESTALE ? "it does not go on from the saved state"
                                 : "it is damaged, or of a later release");
    result = unpin_before(pins, UINT64_MAX);
    return result < 0 ? error_system(err, -result, "cannot empty %s", pins->path) : 0;
}

int pins_open(struct pins **out, const char *path, const struct pin_mark *saved,
              uint64_t timeout_ns, const struct log *log, struct error *err)
{
    struct pins *pins = malloc(sizeof(*pins));

    if (!pins)
        return error_no_memory(err);
    *pins = (struct pins){path,       log, -1, timeout_ns, .lineage = clock_read_ns(CLOCK_REALTIME),
                          .number = 1};

    int result = lock_folder(pins, true, err);

    if (result == 0)
        result = choose_predecessors(pins, saved, err);
    if (result < 0)
        pins_close(pins);
    else
        *out = pins;
    return result;
}

bool pins_hold(const struct pins *pins)
{
    return pins && pins->description.bytes;
}

struct pin_outage pins_outage(const struct pins *pins)
{
    return pins ? pins->outage : (struct pin_outage){0};
}

uint64_t pins_unsaved_size(const struct pins *pins)
{
    return pins_hold(pins) ? pins->position - description_of(&pins->description)->released_position
                           : 0;
}

struct pin_mark pins_mark(const struct pins *pins, uint64_t end_ns)
{
    if (!pins_hold(pins))
        return (struct pin_mark){.time_ns = end_ns};
    return (struct pin_mark){pins->lineage, pins->number, pins->position, end_ns};
}

void pins_release(struct pins *pins, const struct pin_mark *mark)
{
    if (!pins_hold(pins))
        return;

    struct description *description = description_of(&pins->description);

    /* In this order, since the time is what says that there is a position. */
    __atomic_store_n(&description->released_position, mark->position, __ATOMIC_RELEASE);
    __atomic_store_n(&description->released_ns, mark->time_ns, __ATOMIC_RELEASE);
    journal_release(pins, mark->position);
    pins->has_older = pins->has_older && unpin_before(pins, pins->number) < 0;
}

void generations_limit(const struct pins *pins)
{
    if (pins->predecessors.count < GENERATION_LIMIT)
        return;
    log_printf(pins->log, LOG_LEVEL_WARNING,
               "start after start has ended without saving the state, so the %zu earlier "
               "generations in %s "
               "are removed: unless this start saves it, their counts become a gap",
               pins->predecessors.count, pins->path);
    unpin_before(pins, pins->number);
}

void pins_abandon(struct pins *pins, const char *why)
{
    if (!pins || pins->abandoned)
        return;
    log_printf(pins->log, LOG_LEVEL_WARNING,
               "--pin has no effect, so nothing is counted while serve is down: %s", why);
    pins->abandoned = true;
    /* Until they have handed over, there is no telling where their counts end. */
    if (pins->predecessors.count > 0 && !pins->succeeded) {
        predecessors_close(pins);
        pins->outage = (struct pin_outage){0};
    }
    shared_memory_close(&pins->description);
    shared_memory_close(&pins->segment);
    unpin_before(pins, UINT64_MAX);
}

void pins_close(struct pins *pins)
{
    if (!pins)
        return;
    predecessors_close(pins);
    shared_memory_close(&pins->description);
    shared_memory_close(&pins->segment);
    array_free(&pins->peeked);
    file_close(&pins->lock_fd);
    free(pins);
}

int pins_remove(const char *path, struct error *err)
{
    struct pins pins = {path, .lock_fd = -1};

    if (access(path, F_OK) < 0 && errno == ENOENT)
        return 0;

    int result = lock_folder(&pins, false, err);

    if (result == 0 && (result = unpin_before(&pins, UINT64_MAX)) < 0)
        error_set(err, ERROR_SYSTEM, -result, "cannot empty %s", path);
    file_close(&pins.lock_fd);
    return result;
}
