#include "server/append_run.h"

void append_run_add(struct append_run *run, struct partition *partition, bool wants_all_acks,
                    const struct batch *batch, int64_t wall_ms, struct run_member *member) {
    if (partition != run->partition || wants_all_acks != run->wants_all_acks ||
        run->count == LOG_MAX_RUN)
        append_run_finish(run);
    run->partition = partition;
    run->wants_all_acks = wants_all_acks;
    run->wall_ms = wall_ms;
    run->batches[run->count] = *batch;
    run->members[run->count++] = member;
}

bool append_run_finish(struct append_run *run) {
    int count = run->count;
    for (int next = 0; next < count;) {
        struct partition_appended appended[LOG_MAX_RUN];
        struct err err;
        int taken = partition_append_run(run->partition, run->wants_all_acks, &run->batches[next],
                                         count - next, run->wall_ms, appended, &err);
        for (int i = 0; i < MAX(taken, 1); i++, next++)
            run->members[next]->done(run->members[next], run->partition,
                                     taken > 0 ? &appended[i] : NULL, taken > 0 ? NULL : &err);
    }
    run->count = 0;
    return count > 0;
}
