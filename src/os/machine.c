#include "os/machine.h"

#include "base/text.h"
#include "os/file.h"

#include <errno.h>
#include <sched.h>
#include <sys/random.h>
#include <sys/resource.h>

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

static int64_t cores_in_quota(const int64_t quota_and_period[2]) {
    return (quota_and_period[0] + quota_and_period[1] - 1) / quota_and_period[1];
}

/* Under cgroup v2, the tightest quota from our group up to the root applies. */
static int64_t cgroup_core_limit(void) {
    static const char root[] = "/sys/fs/cgroup";
    int64_t limit = INT64_MAX, quota[2];
    if (read_numbers(root, "cpu/cpu.cfs_quota_us", &quota[0], 1) &&
        read_numbers(root, "cpu/cpu.cfs_period_us", &quota[1], 1))
        limit = cores_in_quota(quota);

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
            if (read_numbers(folder, "cpu.max", quota, 2))
                limit = MIN(limit, cores_in_quota(quota));
        }
        free(folder);
    }
    buffer_free(&groups);
    return limit;
}

int machine_core_count(void) {
    cpu_set_t allowed;
    int64_t cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    int64_t limit = cgroup_core_limit();
    return (int)MAX(MIN(cores, limit), 1);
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
