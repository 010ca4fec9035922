/* For one group after another, it lists the stored state, and then asks the partitions' leaders for
 * the ends from which lag is counted. */
#include "schema/describe_share_group_offsets.h"
#include "api/handlers.h"
#include "api/share_states.h"
#include "group/modern/partition_set.h"
#include "server/coordinator.h"
#include "server/group_service.h"
#include "server/log_ends.h"

enum { FIRST_VERSION_WITH_LAG = 1, LOG_END_TIMEOUT_MS = 5000 };

struct describing {
    struct request *req;
    const struct describe_share_group_offsets_request *in;
    struct describe_share_group_offsets_response *out;
    int32_t next_group;
    ARRAY(struct log_end_question) questions; /* For the group at hand. */
};

static int compare_states(const void *left, const void *right) {
    const struct share_state_response_result *a = left, *b = right;
    return partition_key_compare((struct partition_key){a->topic_id, a->partition_index},
                                 (struct partition_key){b->topic_id, b->partition_index});
}

/* Until the end is known, the lag holds the count of finished records after the start. */
static void fill_in(struct describing *describing, const struct topic_state *topic,
                    const struct share_state_response_result *state,
                    struct describe_share_group_offsets_response_partition *out) {
    out->start_offset = state ? state->start_offset : -1;
    out->leader_epoch = state ? state->leader_epoch : -1;
    if (out->start_offset < 0 || describing->req->version < FIRST_VERSION_WITH_LAG ||
        !topic_find_partition(topic, out->partition_index))
        return;
    out->lag = state->finished_count;
    ARRAY_PUSH(&describing->questions, (struct log_end_question){topic, out->partition_index, out});
}

static void describe_named(struct describing *describing,
                           const struct describe_share_group_offsets_request_topic *wanted,
                           const struct share_state_response *states,
                           struct describe_share_group_offsets_response_topic *out) {
    struct request *req = describing->req;
    struct err err;
    bool is_allowed =
        request_authorize(req, ACL_DESCRIBE, TOPIC_RESOURCE(wanted->topic_name), &err);
    const struct topic_state *topic =
        is_allowed ? image_find_topic(&request_view(req)->image, wanted->topic_name) : NULL;
    out->topic_name = wanted->topic_name;
    out->topic_id = topic ? topic->id : (struct uuid){{0}};
    out->partition_count = wanted->partition_count;
    out->partitions =
        describe_share_group_offsets_response_partition_new(req->arena, wanted->partition_count);
    for (int32_t i = 0; i < wanted->partition_count; i++) {
        struct share_state_response_result key = {.topic_id = out->topic_id,
                                                  .partition_index = wanted->partitions[i]};
        out->partitions[i].partition_index = key.partition_index;
        out->partitions[i].error_code = (int16_t)(is_allowed ? NO_ERROR : err.code);
        fill_in(describing, topic,
                topic && states->result_count > 0
                    ? bsearch(&key, states->results, (size_t)states->result_count, sizeof(key),
                              compare_states)
                    : NULL,
                &out->partitions[i]);
    }
}

static void describe_all(struct describing *describing, const struct share_state_response *states,
                         struct describe_share_group_offsets_response_group *out) {
    struct request *req = describing->req;
    struct describe_share_group_offsets_response_partition *next =
        describe_share_group_offsets_response_partition_new(req->arena, states->result_count);
    out->topics = describe_share_group_offsets_response_topic_new(req->arena, states->result_count);
    for (int32_t i = 0; i < states->result_count; i++) {
        const struct share_state_response_result *state = &states->results[i];
        const struct topic_state *topic =
            image_find_topic_by_id(&request_view(req)->image, state->topic_id);
        if (!topic || !request_is_allowed(req, ACL_DESCRIBE, TOPIC_RESOURCE(topic->name)))
            continue;
        if (out->topic_count == 0 ||
            !uuid_equal(out->topics[out->topic_count - 1].topic_id, topic->id))
            out->topics[out->topic_count++] =
                (struct describe_share_group_offsets_response_topic){topic->name, topic->id, next};
        out->topics[out->topic_count - 1].partition_count++;
        next->partition_index = state->partition_index;
        fill_in(describing, topic, state, next++);
    }
}

static void describe_group(struct describing *describing, int32_t index,
                           struct share_state_response *states) {
    const struct describe_share_group_offsets_request_group *wanted =
        &describing->in->groups[index];
    struct describe_share_group_offsets_response_group *out = &describing->out->groups[index];
    array_sort(states->results, (size_t)states->result_count, sizeof(*states->results),
               compare_states);
    if (wanted->topic_count < 0) {
        describe_all(describing, states, out);
        return;
    }
    out->topic_count = wanted->topic_count;
    out->topics = describe_share_group_offsets_response_topic_new(describing->req->arena,
                                                                  wanted->topic_count);
    for (int32_t i = 0; i < wanted->topic_count; i++)
        describe_named(describing, &wanted->topics[i], states, &out->topics[i]);
}

static void go_on(struct describing *describing);

static void ends_found(void *context) {
    struct describing *describing = context;
    for (size_t i = 0; i < describing->questions.count; i++) {
        const struct log_end_question *question = &describing->questions.items[i];
        struct describe_share_group_offsets_response_partition *out = question->context;
        out->lag = question->high_watermark < 0
                       ? -1
                       : MAX(MAX(question->high_watermark - out->start_offset, 0) - out->lag, 0);
    }
    ARRAY_FREE(&describing->questions);
    go_on(describing);
}

static void states_listed(struct state_question *question) {
    struct describing *describing = question->context;
    int32_t index = describing->next_group++;
    enum kafka_code code = state_question_code(question);
    describing->out->groups[index].error_code = (int16_t)code;
    request_hold_view(describing->req);
    if (code == NO_ERROR)
        describe_group(describing, index, &question->call.out);
    arena_free(state_call_arena(&question->call));
    struct log_end_asker asker = {describing->req->shard, describing->req->arena, LANE_PROMPT,
                                  LOG_END_TIMEOUT_MS};
    log_ends_ask(asker, describing->questions.items, (int32_t)describing->questions.count,
                 ends_found, describing);
}

/* Any broker could answer, but clients learn from the refusal that the coordinator has moved. */
static bool is_coordinator(const struct view *view, const char *group_id) {
    struct coordinator_place place;
    return coordinator_locate(&view->image, OFFSETS_TOPIC, group_id, &place) &&
           place.leader == view->config->node_id;
}

static void go_on(struct describing *describing) {
    struct request *req = describing->req;
    for (int32_t *index = &describing->next_group; *index < describing->in->group_count;
         (*index)++) {
        struct describe_share_group_offsets_response_group *out = &describing->out->groups[*index];
        if (request_end_if_too_large(req))
            return;
        out->group_id = describing->in->groups[*index].group_id;
        out->error_code = (int16_t)request_check_group(req, ACL_DESCRIBE, out->group_id);
        if (out->error_code == NO_ERROR && !is_coordinator(request_view(req), out->group_id))
            out->error_code = NOT_COORDINATOR;
        if (out->error_code == NO_ERROR && has_share_states(req)) {
            struct state_question *question = state_question_new(req, out->group_id, 1, describing);
            state_question_add(question, SHARE_LIST);
            state_question_send(question, states_listed);
            return;
        }
        if (out->error_code == NO_ERROR)
            describe_group(describing, *index, &(struct share_state_response){0});
    }
    request_reply(req, describing->out);
}

void handle_describe_share_group_offsets(struct request *req,
                                         const struct describe_share_group_offsets_request *in) {
    struct describing *describing = ARENA_NEW(req->arena, struct describing);
    *describing =
        (struct describing){req, in, describe_share_group_offsets_response_new(req->arena)};
    describing->out->group_count = in->group_count;
    describing->out->groups =
        describe_share_group_offsets_response_group_new(req->arena, in->group_count);
    go_on(describing);
}
