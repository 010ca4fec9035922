#include "world.h"

#include "metadata/replica_condition.h"

#include <inttypes.h>
#include <stdarg.h>

enum { MAX_LATENESS_MS = 1500 };

struct event {
    struct heap_node heap_node;
    struct node *node; /* NULL for the world's own timers. */
    int32_t run;       /* 0 for whichever is up. */
    timer_action *action;
    struct message *message;
};

int64_t random_between(struct world *world, int64_t low, int64_t high) {
    return low + (int64_t)rng_below(&world->rng, (uint64_t)(high - low + 1));
}

bool chance(struct world *world, int percent) { return random_between(world, 0, 99) < percent; }

void trace(struct world *world, const char *format, ...) {
    FILE *out = world->options->trace;
    if (!out)
        return;
    va_list arguments;
    va_start(arguments, format);
    fprintf(out, "%6" PRId64 " ", world->now_ms);
    vfprintf(out, format, arguments);
    fputc('\n', out);
    va_end(arguments);
}

void violation(struct world *world, const char *format, ...) {
    char *text = world->result.violation;
    if (text[0])
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(world->result.violation), format, arguments);
    va_end(arguments);
    trace(world, "VIOLATION: %s", text);
}

struct node *node_of(struct world *world, int32_t id) {
    if (id == CLIENTS_NODE)
        return &world->clients;
    return id < MAX_SIM_BROKERS ? &world->brokers[id].node
                                : &world->voters[id - MAX_SIM_BROKERS].node;
}

const struct partition_state *partition_in(const struct world *world, const struct image *image,
                                           int32_t index) {
    const struct topic_state *topic = image_find_topic_by_id(image, world->topic_id);
    return topic ? topic_find_partition(topic, index) : NULL;
}

static void schedule(struct world *world, int64_t delay_ms, struct event event) {
    struct event *copy = memory_copy(&event, sizeof(event));
    heap_set(&world->events, &copy->heap_node, world->now_ms + delay_ms);
}

void after(struct world *world, struct node *node, int64_t delay_ms, timer_action *action) {
    schedule(world, delay_ms, (struct event){.node = node, node ? node->run : 0, action});
}

static bool is_accusation(const struct message *message) {
    return message->kind == REGISTER ||
           (message->kind == REPORT && message->report.condition != REPLICA_LOG_END);
}

static void launch(struct world *world, const struct message *message) {
    struct network *network = &world->network;
    int64_t delay_ms = chance(world, network->late_percent[message->kind])
                           ? random_between(world, 20, MAX_LATENESS_MS)
                           : random_between(world, 1, 4);
    struct message *copy = memory_copy(message, sizeof(*message));
    copy->image = image_copy(&message->image);
    network->accusations_in_flight += is_accusation(message);
    schedule(world, delay_ms,
             (struct event){.node = node_of(world, message->to), message->to_run, .message = copy});
}

void send_message(struct world *world, const struct node *from, int32_t to,
                  struct message message) {
    struct network *network = &world->network;
    message.from = from->id;
    message.from_run = from->run;
    message.to = to;
    if (network->cut_until_ms[from->id][to] <= world->now_ms &&
        !chance(world, network->loss_percent)) {
        launch(world, &message);
        if (chance(world, network->duplicate_percent))
            launch(world, &message);
    }
    image_free(&message.image);
}

void answer_message(struct world *world, const struct message *request, struct message answer) {
    answer.to_run = request->from_run;
    send_message(world, node_of(world, request->to), request->from, answer);
}

static void event_free(struct world *world, struct event *event) {
    if (event->message) {
        world->network.accusations_in_flight -= is_accusation(event->message);
        image_free(&event->message->image);
    }
    free(event->message);
    free(event);
}

static void run_event(struct world *world, const struct event *event) {
    struct node *node = event->node;
    uint64_t what = (uint64_t)(node ? node->id + 1 : 0) * (MESSAGE_KIND_COUNT + 1) +
                    (event->message ? event->message->kind : MESSAGE_KIND_COUNT);
    world->result.fingerprint =
        (world->result.fingerprint ^ ((uint64_t)world->now_ms << 8 | what)) * 0x100000001b3;
    world->counters->events++;
    if (!node || !event->message)
        event->action(world, node);
    else if (node->id < MAX_SIM_BROKERS)
        broker_receive(world, &world->brokers[node->id], event->message);
    else if (node->id == CLIENTS_NODE)
        clients_receive(world, event->message);
    else
        voter_receive(world, &world->voters[node->id - MAX_SIM_BROKERS], event->message);
}

void world_step(struct world *world) {
    struct event *event = CONTAINER_OF(heap_first(&world->events), struct event, heap_node);
    const struct node *node = event->node;
    world->now_ms = event->heap_node.deadline;
    heap_remove(&world->events, &event->heap_node);
    bool is_for_nobody = node && (!node->is_up || (event->run != 0 && event->run != node->run));
    if (!is_for_nobody && node && node->paused_until_ms > world->now_ms) {
        /* What has piled up on a paused process's sockets is read in no set order. */
        heap_set(&world->events, &event->heap_node,
                 node->paused_until_ms + random_between(world, 0, 3));
        return;
    }
    if (!is_for_nobody)
        run_event(world, event);
    event_free(world, event);
}

void world_drop_events(struct world *world) {
    for (struct heap_node *first; (first = heap_first(&world->events));) {
        heap_remove(&world->events, first);
        event_free(world, CONTAINER_OF(first, struct event, heap_node));
    }
    heap_free(&world->events);
}
