/* klamm placement apply. It keeps no state of its own: the cluster shows which steps are done and
 * which are under way, so running it again resumes. */
#include "base/text.h"
#include "cli/output.h"
#include "cli/plan_throttles.h"
#include "os/clock.h"
#include "os/signals.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum {
    FIRST_LOOK_MS = 10,
    LAST_LOOK_MS = 500,
    LINE_EVERY_MS = 2000,
    CHECK_EVERY_MS = 2000,
    METADATA_LAG_MS = 10000, /* How long a broker may take to show what the controller has done. */
    MAX_STARTS_AT_ONCE = 1000,
    BAR_WIDTH = 30,
};

enum stage { WAITING, RUNNING, DONE };

struct step {
    klamm_assignment wanted;
    struct throttled_move move;
    int32_t topic; /* Its place in the layout. */
    enum stage stage;
    int64_t size_bytes; /* To copy. */
    bool copies, is_listed;
    int64_t unlisted_ms; /* Since when it has been neither under way nor done, or 0. */
};

struct run {
    struct invocation *call;
    struct placement_view view;
    struct plan_file file;
    int64_t throttle, max_moves;
    bool cancels, allows_fewer_racks;

    struct step *steps;
    struct step **step_of_partition; /* By place in the layout. */
    ARRAY(struct step *) running;
    size_t next, done_count;
    int64_t done_bytes, total_bytes, shown_ms, checked_ms;
};

static bool are_same(struct replica_list a, const int32_t *ids, uint32_t count) {
    return (uint32_t)a.count == count && memcmp(a.ids, ids, count * sizeof(*ids)) == 0;
}

static void note_done(struct run *run, struct step *step) {
    step->stage = DONE;
    run->done_count++;
    run->done_bytes = add_saturating(run->done_bytes, step->size_bytes);
}

/* Reading the plan against the cluster */

static bool check_is_safe(const struct run *run, const struct step *step, struct err *err) {
    const struct layout *layout = &run->view.layout;
    struct replica_list from = step->move.from, to = step->move.to;
    for (int32_t i = 0; i < to.count; i++) {
        int32_t place = layout_find_broker(layout, to.ids[i]);
        if (!replica_list_has(from, to.ids[i]) &&
            (place < 0 || layout->brokers[place].role != BROKER_OPEN))
            return fail(err, INVALID_REPLICA_ASSIGNMENT,
                        "broker %d is down, cordoned or unknown; make a new plan", to.ids[i]);
    }
    int32_t present = layout_count_racks(layout, from), planned = layout_count_racks(layout, to);
    return planned >= MIN(present, to.count) || run->allows_fewer_racks ||
           fail(err, INVALID_REPLICA_ASSIGNMENT,
                "it would go from %d racks to %d; make a new plan, or give --allow-fewer-racks",
                present, planned);
}

static bool read_step(struct run *run, struct step *step, struct err *err) {
    const klamm_assignment *wanted = &step->wanted;
    int32_t place = placement_view_find_partition(&run->view, wanted->topic, wanted->partition);
    if (place < 0)
        return run->cancels ||
               fail(err, INVALID_REQUEST, "there is no such partition; make a new plan");
    if (run->step_of_partition[place])
        return fail(err, INVALID_REQUEST, "the plan has it twice");
    run->step_of_partition[place] = step;
    const struct viewed_partition *viewed = &run->view.viewed[place];
    const klamm_reassignment *moving = viewed->reassignment;
    struct replica_list present = run->view.partitions[place].replicas;
    step->topic = run->view.partitions[place].topic;
    step->move = (struct throttled_move){
        wanted->partition,
        moving ? (struct replica_list){klamm_reassignment_from(moving),
                                       (int32_t)klamm_reassignment_from_count(moving)}
               : present,
        {wanted->replicas, (int32_t)wanted->replica_count}};
    for (uint32_t i = 0; i < wanted->replica_count; i++) {
        if (replica_list_has(step->move.from, wanted->replicas[i]))
            continue;
        step->copies = true;
        step->size_bytes = add_saturating(step->size_bytes, viewed->size_bytes);
    }
    run->total_bytes = add_saturating(run->total_bytes, step->size_bytes);
    if (!are_same(present, wanted->replicas, wanted->replica_count))
        return run->cancels ||
               (moving ? fail(err, REASSIGNMENT_IN_PROGRESS,
                              "it is being moved elsewhere; wait for that, or cancel it")
                       : check_is_safe(run, step, err));
    step->stage = RUNNING;
    if (moving)
        ARRAY_PUSH(&run->running, step);
    else
        note_done(run, step);
    return true;
}

static bool read_steps(struct run *run) {
    struct arena *arena = &run->call->arena;
    run->steps = ARENA_ARRAY(arena, struct step, run->file.count);
    run->step_of_partition = ARENA_ARRAY(arena, struct step *, run->view.layout.partition_count);
    for (size_t i = 0; i < run->file.count; i++) {
        const klamm_assignment *wanted = &run->file.steps[i];
        run->steps[i].wanted = *wanted;
        if (!read_step(run, &run->steps[i], &run->call->err))
            return err_prefix(&run->call->err, "%s-%d", wanted->topic, wanted->partition);
    }
    return true;
}

/* Starting */

static bool throttle_topic(struct run *run, int32_t topic) {
    ARRAY(struct throttled_move) moves = {0};
    for (size_t i = 0; i < run->running.count; i++)
        if (run->running.items[i]->topic == topic && run->running.items[i]->copies)
            ARRAY_PUSH(&moves, run->running.items[i]->move);
    bool ok = throttles_list_moves(run->view.layout.topics[topic].name, moves.items, moves.count,
                                   run->call);
    ARRAY_FREE(&moves);
    return ok;
}

/* For the running steps from `first` on, once for each topic. */
static bool throttle_from(struct run *run, size_t first) {
    for (size_t i = first; run->throttle > 0 && i < run->running.count; i++) {
        const struct step *step = run->running.items[i];
        bool is_new = step->copies;
        for (size_t j = first; is_new && j < i; j++)
            is_new = !run->running.items[j]->copies || run->running.items[j]->topic != step->topic;
        if (is_new && !throttle_topic(run, step->topic))
            return false;
    }
    return true;
}

static bool start_more(struct run *run) {
    size_t first = run->running.count;
    int64_t copying_count = 0;
    for (size_t i = 0; i < first; i++) {
        if (run->running.items[i]->unlisted_ms > 0)
            return true; /* Someone may be cancelling the plan. */
        copying_count += run->running.items[i]->copies;
    }
    ARRAY(klamm_assignment) starts = {0};
    for (; run->next < run->file.count && starts.count < MAX_STARTS_AT_ONCE; run->next++) {
        struct step *step = &run->steps[run->next];
        if (step->stage != WAITING)
            continue;
        if (step->copies && copying_count++ >= run->max_moves)
            break;
        step->stage = RUNNING;
        ARRAY_PUSH(&run->running, step);
        ARRAY_PUSH(&starts, step->wanted);
    }
    bool ok = throttle_from(run, first) &&
              invocation_check(run->call, klamm_admin_reassign(run->call->admin, starts.items,
                                                               starts.count, NULL, NULL));
    ARRAY_FREE(&starts);
    return ok;
}

/* Watching */

static bool find_listed(struct run *run) {
    klamm_reassignment_list *list;
    if (!invocation_check(run->call, klamm_admin_list_reassignments(run->call->admin, NULL, &list)))
        return false;
    for (size_t i = 0; i < run->running.count; i++)
        run->running.items[i]->is_listed = false;
    for (size_t i = 0; i < klamm_reassignment_list_count(list); i++) {
        const klamm_reassignment *moving = klamm_reassignment_list_get(list, i);
        int32_t place = placement_view_find_partition(&run->view, klamm_reassignment_topic(moving),
                                                      klamm_reassignment_partition(moving));
        struct step *step = place < 0 ? NULL : run->step_of_partition[place];
        if (step)
            step->is_listed = are_same(step->move.to, klamm_reassignment_to(moving),
                                       klamm_reassignment_to_count(moving));
    }
    klamm_reassignment_list_free(list);
    return true;
}

/* `*topics` keeps the last topic that was read, as steps come topic by topic. */
static bool settle_unlisted(struct run *run, struct step *step, klamm_topic_list **topics) {
    const klamm_assignment *wanted = &step->wanted;
    if (!*topics ||
        !text_equal(klamm_topic_name(klamm_topic_list_get(*topics, 0)), wanted->topic)) {
        klamm_topic_list_free(*topics);
        if (!invocation_describe_topics(run->call, &wanted->topic, 1, topics))
            return false;
    }
    const klamm_topic *topic = klamm_topic_list_get(*topics, 0);
    const klamm_partition *state = klamm_topic_partition_at(topic, (size_t)wanted->partition);
    if (state && are_same(step->move.to, klamm_partition_replicas(state),
                          klamm_partition_replica_count(state)))
        note_done(run, step);
    else if (step->unlisted_ms == 0)
        step->unlisted_ms = clock_now_ms();
    else if (clock_now_ms() - step->unlisted_ms > METADATA_LAG_MS)
        return fail(&run->call->err, NO_REASSIGNMENT_IN_PROGRESS,
                    "the move of %s-%d was cancelled or replaced from elsewhere", wanted->topic,
                    wanted->partition);
    return true;
}

/* A preferred replica that has fallen out of sync meanwhile is no reason to stop. */
static bool elect_preferred(struct invocation *call, const klamm_topic_partition *partitions,
                            size_t count) {
    klamm_outcome_list *outcomes;
    bool ok =
        invocation_check(call, klamm_admin_elect_leaders(call->admin, KLAMM_ELECTION_PREFERRED,
                                                         partitions, count, NULL, &outcomes));
    for (size_t i = 0; ok && i < count; i++) {
        const klamm_error *error = klamm_outcome_error(klamm_outcome_list_get(outcomes, i));
        ok = klamm_error_code(error) == PREFERRED_LEADER_NOT_AVAILABLE ||
             invocation_check_item(call, error);
    }
    klamm_outcome_list_free(outcomes);
    return ok;
}

/* Each that has ended gets its preferred leader at once, and not at the controller's next pass. */
static bool collect_finished(struct run *run) {
    bool ok = find_listed(run);
    klamm_topic_list *topics = NULL;
    ARRAY(klamm_topic_partition) finished = {0};
    size_t kept = 0;
    for (size_t i = 0; ok && i < run->running.count; i++) {
        struct step *step = run->running.items[i];
        if (step->is_listed)
            step->unlisted_ms = 0;
        else
            ok = settle_unlisted(run, step, &topics);
        if (step->stage == DONE)
            ARRAY_PUSH(&finished,
                       (klamm_topic_partition){step->wanted.topic, step->wanted.partition});
        else
            run->running.items[kept++] = step;
    }
    run->running.count = kept;
    ok = ok && elect_preferred(run->call, finished.items, finished.count);
    klamm_topic_list_free(topics);
    ARRAY_FREE(&finished);
    return ok;
}

static bool is_running(const klamm_cluster *cluster, int32_t broker_id) {
    for (uint32_t i = 0; i < klamm_cluster_broker_count(cluster); i++)
        if (klamm_broker_id(klamm_cluster_broker_at(cluster, i)) == broker_id)
            return !(klamm_broker_flags(klamm_cluster_broker_at(cluster, i)) & KLAMM_BROKER_FENCED);
    return false;
}

/* A move waits for its new brokers; and, if it leaves fewer replicas, for all that stay. */
static bool check_brokers(struct run *run) {
    if (clock_now_ms() - run->checked_ms < CHECK_EVERY_MS)
        return true;
    run->checked_ms = clock_now_ms();
    klamm_cluster *cluster;
    bool ok =
        invocation_check(run->call, klamm_admin_describe_cluster(run->call->admin, NULL, &cluster));
    for (size_t i = 0; ok && i < run->running.count; i++) {
        const struct step *step = run->running.items[i];
        struct replica_list from = step->move.from, to = step->move.to;
        for (int32_t j = 0; ok && step->is_listed && j < to.count; j++)
            ok = (to.count >= from.count && replica_list_has(from, to.ids[j])) ||
                 is_running(cluster, to.ids[j]) ||
                 fail(&run->call->err, BROKER_NOT_AVAILABLE,
                      "%s-%d waits for broker %d, which is down", step->wanted.topic,
                      step->wanted.partition, to.ids[j]);
    }
    klamm_cluster_free(cluster);
    return ok;
}

static void show_progress(struct run *run, bool is_last) {
    bool is_terminal = isatty(STDERR_FILENO);
    if (!is_terminal && !is_last && clock_now_ms() - run->shown_ms < LINE_EVERY_MS)
        return;
    run->shown_ms = clock_now_ms();
    size_t filled = BAR_WIDTH * run->done_count / run->file.count;
    char bar[BAR_WIDTH + 1] = "";
    memset(bar, '-', BAR_WIDTH);
    memset(bar, '#', filled);
    fprintf(stderr, "%s[%s] %zu of %zu partitions, %s of %s%s", is_terminal ? "\r\033[K" : "", bar,
            run->done_count, run->file.count, size_format(run->done_bytes).text,
            size_format(run->total_bytes).text, is_terminal && !is_last ? "" : "\n");
}

static bool carry_out(struct run *run) {
    struct pollfd stop = {signals_catch_stop(), POLLIN};
    bool ok = run->done_count == run->file.count ||
              (throttles_set_rate(&run->view, run->throttle, run->call) && throttle_from(run, 0));
    for (int pause_ms = 0; ok && run->done_count < run->file.count;) {
        size_t done_count = run->done_count;
        show_progress(run, false);
        ok = (poll(&stop, 1, pause_ms) <= 0 ||
              fail(&run->call->err, OPERATION_NOT_ATTEMPTED,
                   "interrupted, with %zu moves under way", run->running.count)) &&
             start_more(run) && collect_finished(run) && check_brokers(run);
        pause_ms = run->done_count > done_count ? 0 : MIN(pause_ms + FIRST_LOOK_MS, LAST_LOOK_MS);
    }
    if (run->file.count > 0)
        show_progress(run, true);
    return ok ||
           fail(&run->call->err, run->call->err.code,
                "%s; run this again to resume, or with --cancel to stop and clear the throttles",
                run->call->err.message);
}

static bool cancel(struct run *run) {
    klamm_assignment *stops = ARENA_ARRAY(&run->call->arena, klamm_assignment, run->running.count);
    for (size_t i = 0; i < run->running.count; i++)
        stops[i] = (klamm_assignment){run->running.items[i]->wanted.topic,
                                      run->running.items[i]->wanted.partition};
    return invocation_check(
        run->call, klamm_admin_reassign(run->call->admin, stops, run->running.count, NULL, NULL));
}

static void print_outcome(const struct run *run) {
    if (run->call->wants_json)
        output_json_print_take(json_pack("{sI sI sI}", "partitions", (json_int_t)run->file.count,
                                         "done", (json_int_t)run->done_count, "cancelled",
                                         (json_int_t)run->running.count));
    else if (run->cancels)
        printf("Cancelled %zu moves; %zu of the %zu partitions were done already.\n",
               run->running.count, run->done_count, run->file.count);
    else
        printf("All %zu partitions are where the plan has them.\n", run->file.count);
}

int placement_apply(int argc, char **argv) {
    struct invocation call = {0};
    struct run run = {&call, .throttle = 50000000, .max_moves = 20};
    const struct command_option options[] = {
        {"throttle", 0, "BYTES", "A second, for each broker (50000000); 0 for no limit.",
         .number = &run.throttle, .max = INT64_MAX},
        {"max-moves", 0, "N", "Partitions being copied at once (20).", .number = &run.max_moves,
         .min = 1, .max = 500},
        {"cancel", 0, NULL, "Undo the moves under way, and clear the throttles.",
         .flag = &run.cancels},
        {"allow-fewer-racks", 0, NULL, "Accept steps that leave a partition in fewer racks.",
         .flag = &run.allows_fewer_racks},
        {0},
    };
    const struct command_syntax syntax = {
        "klamm placement apply",
        "FILE",
        1,
        1,
        "Carries out a plan in the JSON of Kafka's reassign-partitions tool, and waits for it. "
        "After\n"
        "an interruption, the same command resumes. FILE may be - for standard input.",
        options};
    invocation_parse(&call, syntax, argc, argv);
    bool ok = plan_file_read(argv[0], &call.arena, &run.file, &call.err) &&
              invocation_open_admin(&call) && placement_view_read(&run.view, &call) &&
              read_steps(&run) && (run.cancels ? cancel(&run) : carry_out(&run)) &&
              (run.file.count == 0 || throttles_clear(&run.view, run.file, &call));
    if (ok)
        print_outcome(&run);
    ARRAY_FREE(&run.running);
    placement_view_free(&run.view);
    return invocation_end(&call, ok);
}
