/* Runs any number of seeds, or tells the story of one. */
#include "base/text.h"
#include "machines.h"
#include "sim.h"

#include <inttypes.h>

static int usage(void) {
    fputs("usage: simulate [--transactions] [--trace] [--plant BUG] FIRST_SEED [COUNT]\nbugs:",
          stderr);
    for (const struct planted_bug *bug = planted_bugs; bug->name; bug++)
        fprintf(stderr, " %s", bug->name);
    fputc('\n', stderr);
    return 2;
}

int main(int argc, char **argv) {
    struct sim_counters counters = {0};
    struct sim_options options = {.counters = &counters};
    int next = 1;
    for (; next < argc && argv[next][0] == '-'; next++) {
        if (text_equal(argv[next], "--trace"))
            options.trace = stdout;
        else if (text_equal(argv[next], "--transactions"))
            options.has_transactions = true;
        else if (text_equal(argv[next], "--plant") &&
                 (options.machines = planted_bug_find(argv[next + 1])))
            next++;
        else
            return usage();
    }
    int64_t first, count = 1, failed_count = 0;
    if (next == argc || argc - next > 2 || !text_to_i64(argv[next], &first) ||
        (argc - next == 2 && (!text_to_i64(argv[next + 1], &count) || count < 1)))
        return usage();
    for (int64_t i = 0; i < count; i++) {
        options.seed = (uint64_t)first + (uint64_t)i;
        struct sim_result result = sim_run(&options);
        if (result.violation[0]) {
            printf("seed %" PRIu64 ": %s\n", options.seed, result.violation);
            failed_count++;
        }
    }
#define X(name) printf("%12" PRId64 " " #name "\n", counters.name);
    SIM_COUNTERS(X)
    SIM_TXN_COUNTERS(X)
#undef X
    printf("%" PRId64 " of %" PRId64 " seeds failed\n", failed_count, count);
    return failed_count > 0;
}
