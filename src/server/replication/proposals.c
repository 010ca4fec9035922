#include "server/replication/proposals.h"

#include "base/logger.h"
#include "base/table.h"
#include "schema/broker_calls.h"
#include "server/controller_call.h"
#include "server/partition_replica.h"

enum { MAX_PARTITIONS_PER_CALL = 5000, RESEND_DELAY_MS = 500 };

struct proposer {
    struct table_entry entry; /* By `partition`. */
    struct partition *partition;
    struct partition_id id;
    int32_t sent_partition_epoch;
    int64_t resend_ms;
};

struct proposals {
    struct shard *shard;
    struct table proposers;
    struct timer timer;
    bool is_calling, is_stopped;
    struct arena arena;
    struct alter_isr_request request;
    struct controller_call call;
};

struct proposals *proposals_new(struct shard *shard) {
    struct proposals *proposals = NEW(struct proposals);
    proposals->shard = shard;
    return proposals;
}

void proposals_free(struct proposals *proposals) {
    ASSERT(!proposals->is_calling && table_count(&proposals->proposers) == 0);
    free(proposals);
}

static void drop(struct proposals *proposals, struct proposer *proposer) {
    table_remove(&proposals->proposers, &proposer->entry);
    shared_unref(proposer->partition);
    free(proposer);
}

void proposals_stop(struct proposals *proposals) {
    proposals->is_stopped = true;
    timer_stop(proposals->shard->loop, &proposals->timer);
    TABLE_EACH(&proposals->proposers, struct proposer, proposer, entry) {
        drop(proposals, proposer);
    }
}

static void send_due(struct timer *timer);

/* Even a refusal shows in the metadata, so the answer is only for the operator. */
static void answered(struct controller_call *call) {
    struct proposals *proposals = CONTAINER_OF(call, struct proposals, call);
    const struct alter_isr_response *response = call->response;
    if (response->error_code != NO_ERROR && !proposals->is_stopped)
        LOG_WARN("the controller has not changed the in-sync sets of %d partitions: %s",
                 proposals->request.partition_count, kafka_code_name(response->error_code));
    arena_free(&call->arena);
    arena_free(&proposals->arena);
    proposals->is_calling = false;
    if (!proposals->is_stopped)
        timer_start(proposals->shard->loop, &proposals->timer, 0, send_due);
    shard_release(proposals->shard);
}

static void add_to_request(struct proposals *proposals, const struct proposer *proposer,
                           const struct partition_proposal *proposal) {
    struct alter_isr_request_partition *out =
        &proposals->request.partitions[proposals->request.partition_count++];
    out->topic_id = proposer->id.topic_id;
    out->partition_index = proposer->id.index;
    out->leader_epoch = proposal->leader_epoch;
    out->partition_epoch = proposal->partition_epoch;
    out->member_count = proposal->member_count;
    out->members = alter_isr_request_member_new(&proposals->arena, proposal->member_count);
    for (int32_t i = 0; i < proposal->member_count; i++) {
        out->members[i].broker_id = proposal->members[i].broker_id;
        out->members[i].broker_epoch = proposal->members[i].broker_epoch;
    }
}

static void build_request(struct proposals *proposals, const struct broker_state *self) {
    int64_t now_ms = loop_now_ms(proposals->shard->loop);
    int32_t room = (int32_t)MIN(table_count(&proposals->proposers), MAX_PARTITIONS_PER_CALL);
    proposals->request = (struct alter_isr_request){
        .broker_id = self->id,
        .broker_epoch = self->epoch,
        .partitions = alter_isr_request_partition_new(&proposals->arena, room),
    };
    TABLE_EACH(&proposals->proposers, struct proposer, proposer, entry) {
        struct partition_proposal proposal;
        if (proposals->request.partition_count == room)
            break;
        if (!partition_get_proposal(proposer->partition, &proposals->arena, &proposal)) {
            drop(proposals, proposer);
        } else if (proposal.partition_epoch != proposer->sent_partition_epoch ||
                   now_ms >= proposer->resend_ms) {
            proposer->sent_partition_epoch = proposal.partition_epoch;
            proposer->resend_ms = now_ms + RESEND_DELAY_MS;
            add_to_request(proposals, proposer, &proposal);
        }
    }
}

static void send_due(struct timer *timer) {
    struct proposals *proposals = CONTAINER_OF(timer, struct proposals, timer);
    struct shard *shard = proposals->shard;
    const struct broker_state *self =
        image_find_broker(&shard->view->image, shard->broker->node_id);
    if (self)
        build_request(proposals, self);
    if (!self || proposals->request.partition_count == 0) {
        arena_free(&proposals->arena);
        if (table_count(&proposals->proposers) > 0)
            timer_start(shard->loop, timer, RESEND_DELAY_MS, send_due);
        return;
    }
    proposals->is_calling = true;
    proposals->call = controller_call_of_node(shard->broker, API_KEY_ALTER_ISR, &proposals->request,
                                              shard->loop, answered);
    proposals->call.is_urgent = true;
    shard_hold(shard);
    controller_ask(shard->broker, &proposals->call);
}

void proposals_review(struct proposals *proposals, const struct hosted_topic *topic,
                      const struct partition_state *state) {
    struct shard *shard = proposals->shard;
    struct partition *partition = topic->partitions[state->index];
    if (proposals->is_stopped || state->replica_count < 2 ||
        state->leader != shard->broker->node_id || !partition ||
        !partition_review(partition, &shard->view->image, state, loop_now_ms(shard->loop)))
        return;
    if (!table_find(&proposals->proposers, (const void *)&partition, sizeof(void *))) {
        struct proposer *proposer = NEW(struct proposer);
        proposer->partition = shared_ref(partition);
        proposer->id = (struct partition_id){topic->state->id, state->index};
        table_add(&proposals->proposers, &proposer->entry, (const void *)&proposer->partition,
                  sizeof(void *));
    }
    if (!proposals->is_calling)
        timer_start(shard->loop, &proposals->timer, 0, send_due);
}

void proposals_review_all(struct proposals *proposals) {
    TREE_EACH(&proposals->shard->view->topics, struct hosted_topic, topic) {
        TREE_EACH(&topic->state->partitions, struct partition_state, state) {
            proposals_review(proposals, topic, state);
        }
    }
}
