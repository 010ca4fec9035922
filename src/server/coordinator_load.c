#include "server/coordinator_load.h"

#include "protocol/record.h"

#include <inttypes.h>

static bool replay_batch(void *context, const struct batch *batch, struct err *err) {
    struct coordinator_load *load = context;
    if (atomic_load(&load->is_cancelled))
        return fail(err, NOT_COORDINATOR, "loading was cancelled");
    const struct coordinator_machine *kind = load->kind;
    bool is_pending = batch_has(batch, BATCH_TRANSACTIONAL);
    if (is_pending && !kind->replay_pending)
        return fail(err, CORRUPT_MESSAGE,
                    "offset %" PRId64 " is part of a transaction, but none writes to this topic",
                    batch->base_offset);
    if (batch_has(batch, BATCH_CONTROL)) {
        struct transaction_marker marker;
        if (is_pending && record_read_marker(batch, &marker))
            kind->replay_marker(load->machine, batch->producer_id, marker.is_commit);
        return true;
    }
    struct record_reader reader;
    if (!record_reader_open(&reader, batch, load->workspace, err))
        return false;
    for (struct record record; record_reader_next(&reader, &record); load->record_count++)
        if (!(is_pending ? kind->replay_pending(load->machine, batch->producer_id, record.key,
                                                record.value, err)
                         : kind->replay(load->machine, record.key, record.value, err)))
            return err_prefix(err, "the record at offset %" PRId64, record.offset);
    return record_reader_finish(&reader, err);
}

static void replay_log(struct job *job) {
    struct coordinator_load *load = CONTAINER_OF(job, struct coordinator_load, job);
    load->workspace = workspace_new();
    load->has_succeeded =
        partition_scan(load->partition, load->end_offset, replay_batch, load, &load->err);
    workspace_free(load->workspace);
}

void coordinator_load_start(struct coordinator_load *load, struct shard *shard,
                            void (*done)(struct job *job)) {
    pool_submit(shard->broker->read_pool, &load->job, replay_log, shard->loop, done);
}
