#include "os/machine.h"

#include "base/text.h"
#include "os/file.h"

#include <errno.h>
#include <sched.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MAX_CONTROL_FILE_BYTES = 64 * 1024 };

/* Reads the first `count` numbers of a small file. "max" is not one. */
static bool read_numbers(const char *folder, const char *name, int64_t *numbers, int count) {
    char *path = text_printf("%s/%s", folder, name);
    struct buffer contents = {0};
    struct err err;
    bool ok = file_read_all(path, MAX_CONTROL_FILE_BYTES, &contents, &err);
    char *rest = buffer_text(&contents);
    for (int i = 0; ok && i < count; i++)
        ok = rest && text_to_i64(strsep(&rest, " \n"), &numbers[i]) && numbers[i] > 0;
    buffer_free(&contents);
    free(path);
    return ok;
}

/* Each of these reads one group's limit, under cgroup v2 or else v1, or gives INT64_MAX. */

static int64_t read_core_limit(const char *folder) {
    int64_t numbers[2]; /* A quota, and its period. */
    bool has_limit = read_numbers(folder, "cpu.max", numbers, 2) ||
                     (read_numbers(folder, "cpu/cpu.cfs_quota_us", &numbers[0], 1) &&
                      read_numbers(folder, "cpu/cpu.cfs_period_us", &numbers[1], 1));
    return has_limit ? (numbers[0] + numbers[1] - 1) / numbers[1] : INT64_MAX;
}

static int64_t read_memory_limit(const char *folder) {
    int64_t size_bytes;
    return read_numbers(folder, "memory.max", &size_bytes, 1) ||
                   read_numbers(folder, "memory/memory.limit_in_bytes", &size_bytes, 1)
               ? size_bytes
               : INT64_MAX;
}

/* Under cgroup v2, the tightest limit from our group up to the root applies. */
static int64_t cgroup_limit(int64_t (*read_limit)(const char *folder)) {
    static const char root[] = "/sys/fs/cgroup";
    int64_t limit = read_limit(root);
    struct buffer groups = {0};
    struct err err;
    char *line = NULL;
    if (file_read_all("/proc/self/cgroup", MAX_CONTROL_FILE_BYTES, &groups, &err))
        line = strstr(buffer_text(&groups), "0::/");
    if (line) {
        line += strlen("0::");
        char *folder = text_printf("%s%.*s/", root, (int)strcspn(line, "\n"), line);
        for (char *slash; (slash = strrchr(folder + strlen(root), '/'));) {
            *slash = '\0';
            int64_t own = read_limit(folder);
            limit = MIN(limit, own);
        }
        free(folder);
    }
    buffer_free(&groups);
    return limit;
}

int machine_core_count(void) {
    cpu_set_t allowed;
    int64_t cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    int64_t limit = cgroup_limit(read_core_limit);
    return (int)MAX(MIN(cores, limit), 1);
}

int64_t machine_memory_bytes(void) {
    int64_t size_bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int64_t limit_bytes = cgroup_limit(read_memory_limit);
    return MIN(size_bytes, limit_bytes);
}

int64_t machine_raise_file_limit(void) {
    struct rlimit limit;
    ASSERT(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0)
        limit = raised;
    return (int64_t)MIN(limit.rlim_cur, (rlim_t)INT32_MAX);
}

struct rng machine_rng(void) {
    struct rng rng;
    while (getrandom(&rng, sizeof(rng), 0) != sizeof(rng))
        ASSERT(errno == EINTR);
    return rng;
}
