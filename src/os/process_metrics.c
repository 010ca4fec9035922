#include "os/process_metrics.h"

#include "base/metrics.h"
#include "os/file.h"

#include <time.h>
#include <unistd.h>

void process_write_metrics(struct buffer *out) {
    struct timespec used;
    ASSERT(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used) == 0);
    metrics_describe(out, "process_cpu_seconds_total", "counter", "Processor time used.");
    metrics_sample_seconds(out, "process_cpu_seconds_total", NULL, 0,
                           (int64_t)used.tv_sec * 1000000 + used.tv_nsec / 1000);
    struct buffer sizes = {0}; /* In pages. The second is what is resident. */
    const char *second = file_read_all("/proc/self/statm", KIB, &sizes, &(struct err){0})
                             ? strchr(buffer_text(&sizes), ' ')
                             : NULL;
    if (second)
        metrics_write_one(out, "process_resident_memory_bytes", "gauge", "Resident memory.",
                          strtoll(second, NULL, 10) * sysconf(_SC_PAGESIZE));
    buffer_free(&sizes);
}
