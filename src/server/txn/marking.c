#include "server/txn/marking.h"

#include "base/text.h"
#include "os/clock.h"
#include "server/group_service.h"

static void finish(struct marking *marking, enum kafka_code code) {
    marking->code = code;
    marking->done(marking);
}

static void offsets_marked(struct operation *operation) {
    enum kafka_code code = operation->failure;
    bool is_unready = code == NOT_COORDINATOR || code == COORDINATOR_LOAD_IN_PROGRESS ||
                      code == COORDINATOR_NOT_AVAILABLE;
    finish(CONTAINER_OF(operation, struct marking, operation),
           is_unready ? NOT_LEADER_OR_FOLLOWER : code);
}

static void committed(struct commit_wait *commit, const struct err *failure) {
    struct marking *marking = CONTAINER_OF(commit, struct marking, commit);
    txn_wait_end(marking->shard, &marking->wait);
    finish(marking, failure ? failure->code : NO_ERROR);
}

static void give_up(struct txn_wait *wait) {
    commit_wait_expire(&CONTAINER_OF(wait, struct marking, wait)->commit);
}

static void append(struct marking *marking, struct partition *partition) {
    struct partition_appended appended;
    struct err err;
    if (!partition_append_marker(partition, NO_EPOCH, true, marking->marker, clock_wall_ms(),
                                 &appended, &err)) {
        finish(marking, err.code);
    } else if (appended.is_acknowledged) {
        finish(marking, NO_ERROR);
    } else {
        marking->commit = (struct commit_wait){partition, appended.write, .done = committed};
        txn_wait_begin(marking->shard, &marking->wait, give_up);
        commit_wait_start(&marking->commit, marking->shard->loop, MARKING_TIMEOUT_MS);
    }
}

void marking_start(struct shard *shard, struct marking *marking) {
    marking->shard = shard;
    struct err err;
    const struct hosted_topic *topic = view_find_topic(shard->view, marking->partition.topic);
    struct partition *partition = hosted_topic_partition(topic, marking->partition.index, &err);
    if (!partition) {
        finish(marking, err.code);
    } else if (txn_is_stopped(shard)) {
        finish(marking, NOT_LEADER_OR_FOLLOWER);
    } else if (!topic->is_internal) {
        append(marking, partition);
    } else if (text_equal(marking->partition.topic, OFFSETS_TOPIC)) {
        marking->operation = (struct operation){marking->partition.index, .marker = marking->marker,
                                                .done = offsets_marked};
        group_service_submit(shard, &marking->operation);
    } else {
        finish(marking, NO_ERROR); /* No transaction can have written there. */
    }
}
