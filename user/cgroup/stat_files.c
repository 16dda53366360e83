#include "cgroup/stat_files.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/mountinfo.h"
#include "event/key.h"

enum {
    STAT_FILE_LIMIT = 16 << 20, /* io.stat has a line for each device */
    HIERARCHY_ROOT_ID = 1,
};

/* clang-format off */
#define PRESSURE(resource, kind) {NULL, resource ".pressure", kind " ", "total=", NS_PER_US}
#define IO_STAT(key)             {"io", "io.stat", NULL, key, 1, true}
#define BLKIO(file, key)         {"blkio", "blkio.throttle." file "_recursive", NULL, key, 1, true}

/* For cgroup2, then for v1. */
static const struct stat_field fields[][2] = {
    [TOOL_USER_TIME] = {{NULL, "cpu.stat", NULL, "user_usec ", NS_PER_US},
                        {"cpuacct", "cpuacct.stat", NULL, "user ", 0}},
    [TOOL_SYSTEM_TIME] = {{NULL, "cpu.stat", NULL, "system_usec ", NS_PER_US},
                          {"cpuacct", "cpuacct.stat", NULL, "system ", 0}},
    [TOOL_CPU_PERIODS] = {{"cpu", "cpu.stat", NULL, "nr_periods ", 1},
                          {"cpu", "cpu.stat", NULL, "nr_periods ", 1}},
    [TOOL_THROTTLED_PERIODS] = {{"cpu", "cpu.stat", NULL, "nr_throttled ", 1},
                                {"cpu", "cpu.stat", NULL, "nr_throttled ", 1}},
    [TOOL_THROTTLED_TIME] = {{"cpu", "cpu.stat", NULL, "throttled_usec ", NS_PER_US},
                             {"cpu", "cpu.stat", NULL, "throttled_time ", 1}},
    [TOOL_CPU_PRESSURE_SOME] = {PRESSURE("cpu", "some")},
    [TOOL_CPU_PRESSURE_FULL] = {PRESSURE("cpu", "full")},
    [TOOL_MEMORY_PRESSURE_SOME] = {PRESSURE("memory", "some")},
    [TOOL_MEMORY_PRESSURE_FULL] = {PRESSURE("memory", "full")},
    [TOOL_IO_PRESSURE_SOME] = {PRESSURE("io", "some")},
    [TOOL_IO_PRESSURE_FULL] = {PRESSURE("io", "full")},
    [TOOL_MEMORY_CURRENT] = {{"memory", "memory.current", NULL, NULL, 1},
                             {"memory", "memory.usage_in_bytes", NULL, NULL, 1}},
    [TOOL_MEMORY_ANON] = {{"memory", "memory.stat", NULL, "anon ", 1},
                          {"memory", "memory.stat", NULL, "total_rss ", 1}},
    [TOOL_MEMORY_FILE] = {{"memory", "memory.stat", NULL, "file ", 1},
                          {"memory", "memory.stat", NULL, "total_cache ", 1}},
    [TOOL_IO_READ_BYTES] = {IO_STAT("rbytes="), BLKIO("io_service_bytes", "Read ")},
    [TOOL_IO_WRITE_BYTES] = {IO_STAT("wbytes="), BLKIO("io_service_bytes", "Write ")},
    [TOOL_IO_READS] = {IO_STAT("rios="), BLKIO("io_serviced", "Read ")},
    [TOOL_IO_WRITES] = {IO_STAT("wios="), BLKIO("io_serviced", "Write ")},
    [TOOL_PIDS_CURRENT] = {{"pids", "pids.current", NULL, NULL, 1},
                           {"pids", "pids.current", NULL, NULL, 1}},
};
/* clang-format on */

const struct stat_field *stat_field_find(uint64_t tool, bool v1)
{
    return tool < LENGTH_OF(fields) && fields[tool][v1].file ? &fields[tool][v1] : NULL;
}

/* The number after `key`, where that starts a word of the line. NULL if there is none. */
static const char *find_number(const char *line, size_t length, const char *key)
{
    const size_t key_length = strlen(key);

    for (size_t at = 0; at + key_length < length; at += strcspn(line + at, " \n") + 1) {
        if (strncmp(line + at, key, key_length) == 0 && isdigit((uint8_t)line[at + key_length]))
            return line + at + key_length;
    }
    return NULL;
}

bool stat_field_parse(const struct stat_field *field, const char *text, uint64_t *out)
{
    bool found = false;

    *out = 0;
    for (size_t length; *text && (!found || field->per_device); text += length + !!text[length]) {
        length = strcspn(text, "\n");

        const bool applies = !field->line || strncmp(text, field->line, strlen(field->line)) == 0;
        const char *number = applies ? find_number(text, length, field->key ?: "") : NULL;

        found |= number != NULL;
        *out += number ? strtoull(number, NULL, 10) : 0;
    }
    *out *= field->scale ? field->scale : NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    return found;
}

/* The kernel makes the whole text at once, so a short read is the last. */
int stat_file_reread(struct buffer *out, int fd)
{
    char chunk[8192];
    ssize_t length;

    buffer_truncate(out, 0);
    do {
        length = TEMP_FAILURE_RETRY(pread(fd, chunk, sizeof(chunk), (off_t)out->length));
        if (length < 0)
            return -errno;
        buffer_add(out, chunk, (size_t)length);
    } while (length == sizeof(chunk) && !out->failed && out->length < STAT_FILE_LIMIT);
    return out->failed ? -ENOMEM : length == sizeof(chunk) ? -EFBIG : 0;
}

int stat_file_read(struct buffer *out, int folder, const char *name)
{
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    const int result = fd < 0 ? -errno : stat_file_reread(out, fd);

    file_close(&fd);
    return result;
}

/* A later mount may have covered this one, and one in a cgroup namespace shows only a part. */
static int open_whole_mount(const char *point, bool v1)
{
    int fd = open(point, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statfs file_system;
    struct stat folder;

    if (fd < 0 || fstat(fd, &folder) < 0 || fstatfs(fd, &file_system) < 0) {
        const int result = errno == EACCES || errno == ENOTDIR ? -ENOENT : -errno;

        file_close(&fd);
        return result;
    }
    if (folder.st_ino == HIERARCHY_ROOT_ID &&
        file_system.f_type == (v1 ? CGROUP_SUPER_MAGIC : CGROUP2_SUPER_MAGIC))
        return fd;
    close(fd);
    return -ENOENT;
}

int cgroup_hierarchy_open(const struct machine_roots *roots, const char *v1_controller)
{
    struct mount_entry entry;
    struct mountinfo mounts;
    int result = mountinfo_open(&mounts, roots->procfs) ?: -ENOENT;

    while (result == -ENOENT && mountinfo_next(&mounts, &entry)) {
        if (strcmp(entry.type, v1_controller ? "cgroup" : "cgroup2") == 0 &&
            (!v1_controller || mount_has_option(&entry, v1_controller)))
            result = open_whole_mount(entry.point, v1_controller);
    }
    mountinfo_close(&mounts);
    return result;
}

int cgroup_cpu_times(const struct cgroup_watch *watch, const struct cgroup *cgroup,
                     struct cpu_times *out)
{
    const bool v1 = watch->mount.hierarchy_id != 0;
    const struct stat_field *user = stat_field_find(TOOL_USER_TIME, v1);
    const struct stat_field *system = stat_field_find(TOOL_SYSTEM_TIME, v1);
    const int folder = cgroup_watch_open_folder(watch, cgroup);
    struct buffer text = {0};

    if (folder < 0)
        return folder;

    int result = stat_file_read(&text, folder, user->file);

    if (result == 0 && !(stat_field_parse(user, buffer_text(&text), &out->user_ns) &&
                         stat_field_parse(system, buffer_text(&text), &out->system_ns)))
        result = -ENODATA;
    close(folder);
    buffer_free(&text);
    return result;
}
