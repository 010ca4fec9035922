#include "api/share_states.h"

#include "base/repeats.h"
#include "group/modern/partition_set.h"
#include "metadata/topic_name.h"

struct state_question *state_question_new(struct request *req, const char *group_id,
                                          int32_t max_item_count, void *context) {
    struct state_question *question = ARENA_NEW(req->arena, struct state_question);
    question->req = req;
    question->context = context;
    question->call.in = (struct share_state_request){
        group_id, share_state_request_item_new(req->arena, max_item_count)};
    arena_adopt(req->arena, state_call_arena(&question->call));
    return question;
}

struct share_state_request_item *state_question_add(struct state_question *question,
                                                    enum share_action action) {
    struct share_state_request_item *item =
        &question->call.in.items[question->call.in.item_count++];
    item->action = (int8_t)action;
    return item;
}

static int compare_items(const void *left, const void *right) {
    const struct share_state_request_item *a = left, *b = right;
    return partition_key_compare((struct partition_key){a->topic_id, a->partition_index},
                                 (struct partition_key){b->topic_id, b->partition_index});
}

static bool has_repeats(const struct state_question *question) {
    const struct share_state_request *in = &question->call.in;
    const enum repeat *repeats =
        FIND_REPEATS(question->req->arena, in->items, in->item_count, compare_items);
    for (int32_t i = 0; i < in->item_count; i++)
        if (repeats[i] != NOT_REPEATED)
            return true;
    return false;
}

static void call_ended(struct state_call *call) {
    struct state_question *question = CONTAINER_OF(call, struct state_question, call);
    question->answered(question);
}

void state_question_send(struct state_question *question,
                         void (*answered)(struct state_question *question)) {
    if (has_repeats(question)) {
        question->call.out.error_code = INVALID_REQUEST;
        answered(question);
        return;
    }
    question->answered = answered;
    question->call.done = call_ended;
    courier_send(share_home_on(question->req->shard)->courier, &question->call);
}

bool has_share_states(const struct request *req) {
    return image_find_topic(&request_view(req)->image, SHARE_STATE_TOPIC) != NULL;
}

enum kafka_code state_question_code(const struct state_question *question) {
    enum kafka_code code = (enum kafka_code)question->call.out.error_code;
    return kafka_code_is_retriable(code) ? COORDINATOR_NOT_AVAILABLE : code;
}
