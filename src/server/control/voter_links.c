#include "server/control/voter_links.h"

#include "base/logger.h"
#include "server/control/controller_runtime.h"
#include "server/control/feed.h"
#include "server/security/gates.h"

enum { MAX_POLLS_BEHIND = 16 }; /* Four times controller.quorum.fetch.timeout.ms. */
enum { FIRST_BACKOFF_MS = 5, LAST_BACKOFF_MS = 250, MAX_RESPONSE_BYTES = INT32_MAX - 1024 };
#define LONGEST_TIMEOUT_MS (2 * MINUTE_MS)
#define COMPLAINT_INTERVAL_MS (10 * SECOND_MS)

/* How a voter that says it is active was first found to lack entries, and how often since. */
struct lag {
    int32_t count, epoch;
    int64_t sequence, seen_sequence;
};

struct poller {
    struct voter_link link;
    struct voter_links *links;
    struct host_port address;
    struct outbound *polls;
    struct exchange exchange;
    struct follow_request request;
    struct follow_response response;
    struct arena arena;
    struct timer pause;
    int64_t backoff_ms, timeout_ms;
    struct err trouble; /* Why its last poll failed. */
    struct lag behind;
};

struct voter_links {
    struct control *control;
    struct poller pollers[2 * MAX_VOTERS];
    size_t count;
    struct arena arena;
    struct poller *active;
    struct timer complaint;
};

static int64_t patience_ms_of(const struct voter_links *links) {
    return links->control->broker->static_config->controller_quorum_fetch_timeout_ms;
}

static struct poller *add_poller(struct voter_links *links, struct voter voter) {
    const struct control *control = links->control;
    const struct broker_config *config = control->broker->static_config;
    struct loop *loop = control->broker->control_loop;
    struct outbound_options options = {
        .host = voter.address.host,
        .port = voter.address.port,
        .client_id = "klamm-node",
        .connect_timeout_ms =
            MIN(config->socket_connection_setup_timeout_ms, patience_ms_of(links)),
        .max_response_bytes = MAX_RESPONSE_BYTES,
        .credentials = control->broker->gates->to_controllers,
    };
    struct poller *poller = &links->pollers[links->count++];
    *poller = (struct poller){
        .link = {.node_id = voter.node_id, .role = VOTER_UNKNOWN},
        .links = links,
        .address = {arena_text(&links->arena, voter.address.host), voter.address.port},
        .polls = outbound_new(loop, control->lookup_pool, &options),
        .timeout_ms = patience_ms_of(links),
    };
    for (int i = 0; i < LANE_COUNT; i++)
        poller->link.lanes[i] = outbound_new(loop, control->lookup_pool, &options);
    return poller;
}

struct voter_links *voter_links_new(struct control *control) {
    const struct broker_config *config = control->broker->static_config;
    struct voter_links *links = NEW(struct voter_links);
    links->control = control;
    for (size_t i = 0; i < config->voter_count; i++)
        if (config->voters[i].node_id != config->node_id)
            add_poller(links, config->voters[i]);
    return links;
}

void voter_links_free(struct voter_links *links) {
    for (size_t i = 0; i < links->count; i++) {
        struct poller *poller = &links->pollers[i];
        outbound_free(poller->polls);
        for (int j = 0; j < LANE_COUNT; j++)
            outbound_free(poller->link.lanes[j]);
    }
    arena_free(&links->arena);
    free(links);
}

static void drop_calls(struct poller *poller) {
    static const struct err why = {NOT_CONTROLLER, "it is no longer the active controller"};
    for (int i = 0; i < LANE_COUNT; i++)
        outbound_reset(poller->link.lanes[i], &why);
}

static void choose_active(struct voter_links *links) {
    struct poller *best = NULL, *previous = links->active;
    for (size_t i = 0; i < links->count; i++) {
        struct poller *poller = &links->pollers[i];
        if (poller->link.role == VOTER_ACTIVE && poller->link.is_answering &&
            (!best || poller->link.epoch > best->link.epoch))
            best = poller;
    }
    links->active = best;
    if (best && best != previous)
        LOG_INFO("following controller %d, in epoch %d", best->link.node_id, best->link.epoch);
    if (previous && previous != best)
        drop_calls(previous);
}

static void poll_answered(struct exchange *exchange);

static void send_poll(struct timer *timer) {
    struct poller *poller = CONTAINER_OF(timer, struct poller, pause);
    const struct control *control = poller->links->control;
    poller->request = (struct follow_request){
        .cluster_id = arena_text(&poller->arena, control_cluster_id(control)),
        .node_id = control->broker->node_id,
        .sequence = feed_sequence(control->feed),
        .known_role = (int8_t)(poller->link.is_answering ? poller->link.role : VOTER_UNKNOWN),
        .known_epoch = poller->link.epoch,
        .max_wait_ms = (int32_t)(patience_ms_of(poller->links) / 4),
        .lacks_journal = control->quorum && !control->reaches_journal,
    };
    poller->exchange = (struct exchange){
        EXCHANGE(follow, 0, 0, &poller->request, &poller->response),
        .arena = &poller->arena,
        .timeout_ms = poller->request.max_wait_ms + poller->timeout_ms,
        .done = poll_answered,
    };
    outbound_send(poller->polls, &poller->exchange);
}

static void note_failure(struct poller *poller) {
    const struct exchange *exchange = &poller->exchange;
    struct control *control = poller->links->control;
    poller->link.is_answering = false;
    poller->link.is_refusing = exchange->was_refused;
    poller->backoff_ms = MIN(MAX(2 * poller->backoff_ms, FIRST_BACKOFF_MS), LAST_BACKOFF_MS);
    if (exchange->has_failed) {
        poller->trouble = exchange->err;
        /* It may have been sending a large snapshot. */
        if (exchange->was_sent && exchange->err.code == REQUEST_TIMED_OUT)
            poller->timeout_ms = MIN(2 * poller->timeout_ms, LONGEST_TIMEOUT_MS);
        return;
    }
    err_set(&poller->trouble, (enum kafka_code)poller->response.error_code, "%s",
            poller->response.error_message ? poller->response.error_message : "it refused");
    /* A broker that is serving goes on, as it does with no controller at all. */
    if (poller->trouble.code == INCONSISTENT_CLUSTER_ID && !feed_image(control->feed)) {
        struct err err;
        err_set(&err, INCONSISTENT_CLUSTER_ID,
                "%s, to which this node's data folders belong; correct log.dirs or the voters",
                poller->trouble.message);
        control_fail(control, &err);
    }
}

/* An active controller that lacks entries is either deposed, and soon finds that out without
 * committing more, or has a journal that went back in time. */
static bool take_records(struct poller *poller, struct err *err) {
    struct control *control = poller->links->control;
    const struct follow_response *in = &poller->response;
    int64_t seen_sequence = MAX(poller->request.sequence, control->seen_sequence);
    if (poller->behind.count > 0 && poller->behind.epoch != in->epoch)
        poller->behind.count = 0;
    if (poller->behind.count == 0 && in->sequence >= seen_sequence)
        return feed_replay(control->feed, in->entries, in->entry_count, in->is_snapshot,
                           in->sequence, err);
    if (poller->behind.count++ == 0)
        poller->behind = (struct lag){1, in->epoch, in->sequence, seen_sequence};
    poller->link.is_answering = false;
    poller->backoff_ms = poller->request.max_wait_ms;
    bool may_be_deposed = (control->quorum || poller->links->count > 1) &&
                          poller->behind.count < MAX_POLLS_BEHIND &&
                          in->sequence <= poller->behind.seen_sequence;
    return may_be_deposed ||
           check_journal_is_whole(poller->behind.sequence, poller->behind.seen_sequence, err);
}

static bool is_polled(const struct voter_links *links, struct voter voter) {
    for (size_t i = 0; i < links->count; i++) {
        const struct poller *poller = &links->pollers[i];
        if ((voter.node_id >= 0 && voter.node_id == poller->link.node_id) ||
            host_port_equal(voter.address, poller->address))
            return true;
    }
    return false;
}

/* As in Kafka, a broker's bootstrap servers need not be all of the voters. */
static void learn_voters(struct voter_links *links, const struct follow_response *in) {
    for (int32_t i = 0; i < in->voter_count && links->count < COUNT_OF(links->pollers); i++) {
        struct voter voter = {in->voters[i].node_id, {in->voters[i].host, in->voters[i].port}};
        if (in->voter_count > 1 && !is_polled(links, voter))
            send_poll(&add_poller(links, voter)->pause);
    }
}

static void note_answer(struct poller *poller) {
    struct control *control = poller->links->control;
    const struct follow_response *in = &poller->response;
    struct voter_link *link = &poller->link;
    link->node_id = in->node_id;
    link->role = in->role == VOTER_ACTIVE || in->role == VOTER_CLAIMING ? (enum voter_role)in->role
                                                                        : VOTER_STANDBY;
    link->epoch = in->epoch;
    link->heard_ms = loop_now_ms(control->broker->control_loop);
    link->is_answering = true;
    link->is_refusing = false;
    poller->backoff_ms = 0;
    poller->timeout_ms = patience_ms_of(poller->links);
    if (!control->quorum)
        learn_voters(poller->links, in);
    if (link->role != VOTER_ACTIVE)
        return;
    if (control->role == VOTER_ACTIVE) {
        if (in->epoch <= control->epoch)
            return;
        controller_runtime_resign(control->runtime, "another controller has taken over");
    }
    if (control->role == VOTER_STANDBY)
        control->epoch = MAX(control->epoch, in->epoch);
    struct err err;
    if (!take_records(poller, &err)) {
        poller->backoff_ms = LAST_BACKOFF_MS;
        control_fail(control, &err);
    }
}

static void poll_answered(struct exchange *exchange) {
    struct poller *poller = CONTAINER_OF(exchange, struct poller, exchange);
    struct voter_links *links = poller->links;
    struct control *control = links->control;
    bool is_self = !exchange->has_failed && poller->response.error_code == NO_ERROR &&
                   control->quorum && poller->response.node_id == control->broker->node_id;
    if (is_self) /* It was listed by an address that the settings did not show to be its own. */
        poller->link.role = VOTER_STANDBY;
    else if (control->is_stopping)
        poller->link.is_answering = false;
    else if (exchange->has_failed || poller->response.error_code != NO_ERROR)
        note_failure(poller);
    else
        note_answer(poller);
    arena_free(&poller->arena);
    if (control->is_stopping)
        return;
    choose_active(links);
    if (!is_self)
        timer_start(control->broker->control_loop, &poller->pause, poller->backoff_ms, send_poll);
    control_voters_changed(control);
}

static void complain(struct timer *timer) {
    struct voter_links *links = CONTAINER_OF(timer, struct voter_links, complaint);
    timer_start(links->control->broker->control_loop, timer, COMPLAINT_INTERVAL_MS, complain);
    if (control_active_id(links->control) != NO_BROKER)
        return;
    struct buffer reasons = {0};
    for (size_t i = 0; i < links->count; i++) {
        const struct poller *poller = &links->pollers[i];
        if (poller->link.is_answering)
            buffer_printf(&reasons, "; voter %d is a standby", poller->link.node_id);
        else if (poller->trouble.code != NO_ERROR)
            buffer_printf(&reasons, "; %s", poller->trouble.message);
    }
    LOG_WARN("there is no active controller%s", buffer_text(&reasons));
    buffer_free(&reasons);
}

void voter_links_start(struct voter_links *links) {
    struct loop *loop = links->control->broker->control_loop;
    for (size_t i = 0; i < links->count; i++) {
        links->pollers[i].link.heard_ms = loop_now_ms(loop);
        send_poll(&links->pollers[i].pause);
    }
    if (links->count > 0)
        timer_start(loop, &links->complaint, COMPLAINT_INTERVAL_MS / 2, complain);
}

void voter_links_stop(struct voter_links *links) {
    struct loop *loop = links->control->broker->control_loop;
    links->active = NULL;
    timer_stop(loop, &links->complaint);
    for (size_t i = 0; i < links->count; i++) {
        struct poller *poller = &links->pollers[i];
        timer_stop(loop, &poller->pause);
        outbound_reset(poller->polls, &(struct err){NETWORK_EXCEPTION, "the node is stopping"});
        drop_calls(poller);
    }
}

const struct voter_link *voter_links_active(const struct voter_links *links) {
    return links->active ? &links->active->link : NULL;
}

int64_t voter_links_busy_until_ms(const struct voter_links *links, int64_t patience_ms) {
    int64_t until_ms = 0;
    for (size_t i = 0; i < links->count; i++) {
        const struct voter_link *link = &links->pollers[i].link;
        if (link->role != VOTER_STANDBY && !link->is_refusing)
            until_ms = MAX(until_ms, link->heard_ms + patience_ms);
    }
    return until_ms;
}

bool voter_links_most_refuse(const struct voter_links *links) {
    size_t refusing = 0, all = links->count + (links->control->quorum != NULL);
    for (size_t i = 0; i < links->count; i++)
        refusing += links->pollers[i].link.is_refusing;
    return 2 * refusing >= all;
}

static int32_t find_registered_id(const struct control *control, struct host_port address) {
    const struct image *image = feed_image(control->feed);
    if (image)
        TREE_EACH(&image->controllers, struct controller_state, state) {
            if (host_port_equal(address, (struct host_port){state->endpoint.host,
                                                            (uint16_t)state->endpoint.port}))
                return state->id;
        }
    return NO_BROKER;
}

static void add_id(struct voter_ids *ids, int32_t id) {
    if (id < 0 || brokers_include(ids->items, ids->count, id))
        return;
    int32_t i = ids->count++;
    for (; i > 0 && ids->items[i - 1] > id; i--)
        ids->items[i] = ids->items[i - 1];
    ids->items[i] = id;
}

struct voter_ids voter_links_ids(const struct voter_links *links) {
    const struct control *control = links->control;
    struct voter_ids ids = {0};
    if (control->quorum)
        add_id(&ids, control->broker->node_id);
    for (size_t i = 0; i < links->count; i++) {
        const struct poller *poller = &links->pollers[i];
        add_id(&ids, poller->link.node_id >= 0 ? poller->link.node_id
                                               : find_registered_id(control, poller->address));
    }
    return ids;
}
