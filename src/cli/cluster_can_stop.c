/* klamm cluster can-stop */
#include "base/text.h"
#include "cli/cluster_health.h"
#include "cli/output.h"
#include "os/clock.h"

#include <limits.h>
#include <poll.h>
#include <stdio.h>

enum { LOOK_AGAIN_MS = 250, MAX_NOTED_PROBLEMS = 10 };

struct problem {
    const char *message;
    const char *topic; /* NULL if it is the quorum's. */
    int32_t partition;
};

struct question {
    const char *rack;
    ARRAY(int32_t) named;

    /* As of the last look. */
    struct cluster_health health;
    ARRAY(int32_t) nodes;
    ARRAY(struct problem) problems;
    struct arena arena;
};

static bool is_stopping(const struct question *question, int32_t id) {
    for (size_t i = 0; i < question->nodes.count; i++)
        if (question->nodes.items[i] == id)
            return true;
    return false;
}

static bool find_rack(struct question *question, struct err *err) {
    const klamm_cluster *cluster = question->health.cluster;
    struct properties racks = {0};
    for (uint32_t i = 0; i < klamm_cluster_broker_count(cluster); i++) {
        const klamm_broker *broker = klamm_cluster_broker_at(cluster, i);
        if (text_equal(klamm_broker_rack(broker), question->rack))
            ARRAY_PUSH(&question->nodes, klamm_broker_id(broker));
        else if (klamm_broker_rack(broker))
            properties_set(&racks, klamm_broker_rack(broker), "");
    }
    struct buffer names = {0};
    for (size_t i = 0; i < racks.entries.count; i++)
        buffer_printf(&names, "%s%s", i > 0 ? ", " : "the racks are ", racks.entries.items[i].key);
    bool ok = question->nodes.count > 0 ||
              fail(err, BROKER_NOT_AVAILABLE, "no broker is in rack '%s'; %s", question->rack,
                   names.size > 0 ? buffer_text(&names) : "none has broker.rack set");
    buffer_free(&names);
    properties_free(&racks);
    return ok;
}

/* Without a controller, an id that is no broker's may yet be a voter's. */
static bool find_nodes(struct question *question, struct err *err) {
    const klamm_cluster *cluster = question->health.cluster;
    for (size_t i = 0; i < question->named.count; i++) {
        int32_t id = question->named.items[i];
        bool is_known = klamm_cluster_quorum_problem(cluster) ||
                        cluster_health_find_broker(&question->health, id) >= 0;
        for (uint32_t j = 0; j < klamm_cluster_voter_count(cluster); j++)
            is_known |= klamm_voter_id(klamm_cluster_voter_at(cluster, j)) == id;
        if (!is_known)
            return fail(
                err, BROKER_NOT_AVAILABLE,
                "the cluster has no node %d; 'klamm cluster describe' lists those that it has", id);
        if (!is_stopping(question, id))
            ARRAY_PUSH(&question->nodes, id);
    }
    return !question->rack || find_rack(question, err);
}

static void check_quorum(struct question *question) {
    const klamm_cluster *cluster = question->health.cluster;
    uint32_t lost = 0, left = 0, majority = klamm_cluster_voter_count(cluster) / 2 + 1;
    for (uint32_t i = 0; i < klamm_cluster_voter_count(cluster); i++) {
        if (is_stopping(question, klamm_voter_id(klamm_cluster_voter_at(cluster, i))))
            lost++; /* Even one that is behind may be voting. */
        else if (klamm_voter_flags(klamm_cluster_voter_at(cluster, i)) & KLAMM_VOTER_IN_SYNC)
            left++;
    }
    const char *message = NULL;
    if (klamm_cluster_quorum_problem(cluster))
        message = arena_printf(&question->arena,
                               "no controller answers, so no leadership could be handed over: %s",
                               klamm_cluster_quorum_problem(cluster));
    else if (lost > 0 && left < majority)
        message =
            arena_printf(&question->arena, "the quorum would have %u of %u voters, and needs %u",
                         left, klamm_cluster_voter_count(cluster), majority);
    if (message)
        ARRAY_PUSH(&question->problems, (struct problem){message});
}

/* One that is under its minimum already is a problem only if the stop would make it worse. */
static void check_partition(struct question *question, const struct topic_health *topic,
                            const klamm_partition *partition) {
    uint32_t left = 0, minimum = partition_minimum(topic, partition);
    for (uint32_t i = 0; i < klamm_partition_in_sync_replica_count(partition); i++)
        left += !is_stopping(question, klamm_partition_in_sync_replicas(partition)[i]);
    if (left == klamm_partition_in_sync_replica_count(partition) || left >= minimum)
        return;
    const char *name = klamm_topic_name(topic->topic);
    const char *message = arena_printf(
        &question->arena, "%s-%d would have %u of %u replicas in sync, and needs %u", name,
        klamm_partition_index(partition), left, klamm_partition_replica_count(partition), minimum);
    ARRAY_PUSH(&question->problems,
               (struct problem){message, name, klamm_partition_index(partition)});
}

static bool look(struct question *question, struct invocation *call) {
    question->nodes.count = question->problems.count = 0;
    arena_free(&question->arena);
    if (!cluster_health_read(&question->health, call) || !find_nodes(question, &call->err))
        return false;
    check_quorum(question);
    for (size_t i = 0; i < question->health.topics.count; i++) {
        const struct topic_health *topic = &question->health.topics.items[i];
        for (uint32_t j = 0; j < klamm_topic_partition_count(topic->topic); j++)
            check_partition(question, topic, klamm_topic_partition_at(topic->topic, j));
    }
    return true;
}

/* A look at a large cluster is slow, and then so is the asking. */
static bool look_until(struct question *question, struct invocation *call, int64_t deadline_ms) {
    for (size_t noted_count = 0;; noted_count = question->problems.count) {
        int64_t started_ms = clock_now_ms();
        if (!look(question, call))
            return false;
        int64_t now_ms = clock_now_ms();
        size_t count = question->problems.count;
        if (count == 0 || now_ms >= deadline_ms)
            return true;
        if (count != noted_count)
            command_note("waiting, as %s%s", question->problems.items[0].message,
                         count > 1 ? arena_printf(&question->arena, " (and %zu more)", count - 1)
                                   : "");
        poll(NULL, 0, (int)MIN(MAX(now_ms - started_ms, LOOK_AGAIN_MS), deadline_ms - now_ms));
    }
}

static void print_json(const struct question *question) {
    json_t *problems = json_array();
    for (size_t i = 0; i < question->problems.count; i++) {
        const struct problem *problem = &question->problems.items[i];
        json_array_append_new(
            problems, json_pack("{so so so}", "message", json_of_text(problem->message), "topic",
                                json_of_text(problem->topic), "partition",
                                problem->topic ? json_integer(problem->partition) : json_null()));
    }
    output_json_print_take(json_pack(
        "{sb so so}", "can_stop", question->problems.count == 0, "nodes",
        output_json_ids(question->nodes.items, question->nodes.count), "problems", problems));
}

static bool answer(const struct question *question, struct invocation *call) {
    size_t count = question->problems.count;
    if (call->wants_json)
        print_json(question);
    for (size_t i = 0; !call->wants_json && i < MIN(count, MAX_NOTED_PROBLEMS); i++)
        command_note("%s", question->problems.items[i].message);
    if (!call->wants_json && count > MAX_NOTED_PROBLEMS)
        command_note("and %zu more, which --json lists", count - MAX_NOTED_PROBLEMS);
    const char *subject = question->nodes.count > 1 ? "nodes" : "node";
    for (size_t i = 0; i < question->nodes.count; i++)
        subject = arena_printf(&call->arena, "%s%s %d", subject, i > 0 ? "," : "",
                               question->nodes.items[i]);
    if (count == 0 && !call->wants_json)
        printf("It is safe to stop %s.\n", subject);
    return count == 0 ||
           fail(&call->err, NOT_ENOUGH_REPLICAS, "it is not safe to stop %s", subject);
}

int cluster_can_stop(int argc, char **argv) {
    struct question question = {0};
    bool waits = false;
    int64_t timeout_s = -1;
    const struct command_option options[] = {
        {"rack", 0, "RACK", "All the brokers of this rack at once.", .text = &question.rack},
        {"wait", 0, NULL, "Wait until it is safe.", .flag = &waits},
        {"timeout", 0, "SECONDS", "Wait, but no longer than this.", .number = &timeout_s,
         .max = INT32_MAX},
        {0},
    };
    const struct command_syntax syntax = {
        "klamm cluster can-stop",
        "BROKER... | --rack RACK",
        0,
        INT_MAX,
        "Fails if stopping these nodes would take a partition under min.insync.replicas, or break\n"
        "the quorum of controllers.",
        options};
    struct invocation call = {0};
    int count = invocation_parse(&call, syntax, argc, argv);
    if ((count > 0) == (question.rack != NULL))
        command_usage_error(syntax.path, "'%s' needs either a broker's id or --rack RACK",
                            syntax.path);
    for (int i = 0; i < count; i++) {
        int32_t id;
        if (!text_to_i32(argv[i], &id) || id < 0)
            command_usage_error(syntax.path, "found '%s'; expected a broker's id", argv[i]);
        ARRAY_PUSH(&question.named, id);
    }
    int64_t deadline_ms = waits ? INT64_MAX : 0;
    if (timeout_s >= 0)
        deadline_ms = clock_now_ms() + timeout_s * SECOND_MS;
    bool ok = invocation_open_admin(&call) && look_until(&question, &call, deadline_ms) &&
              answer(&question, &call);
    cluster_health_free(&question.health);
    ARRAY_FREE(&question.named);
    ARRAY_FREE(&question.nodes);
    ARRAY_FREE(&question.problems);
    arena_free(&question.arena);
    return invocation_end(&call, ok);
}
