/* klamm cluster describe */
#include "cli/cluster_health.h"
#include "cli/output.h"
#include "net/address.h"

#include <stdio.h>

/* From the best to the worst. */
enum state { HEALTHY, UNDER_REPLICATED, UNDER_MINIMUM, OFFLINE, STATE_COUNT };
static const char *const state_names[] = {"healthy", "under-replicated", "under-minimum",
                                          "offline"};

struct trouble {
    const struct topic_health *topic;
    const klamm_partition *partition;
    enum state state;
};

struct broker_load {
    int leader_count, replica_count;
};

struct description {
    const klamm_cluster *cluster;
    struct broker_load *loads; /* One for each broker. */
    ARRAY(struct trouble) troubles;
    int counts[STATE_COUNT]; /* Of the partitions in each state or a worse one. */
};

static enum state state_of(const struct topic_health *topic, const klamm_partition *partition) {
    if (klamm_partition_leader(partition) < 0)
        return OFFLINE;
    if (klamm_partition_in_sync_replica_count(partition) < partition_minimum(topic, partition))
        return UNDER_MINIMUM;
    return klamm_partition_in_sync_replica_count(partition) <
                   klamm_partition_replica_count(partition)
               ? UNDER_REPLICATED
               : HEALTHY;
}

static void count_partition(struct description *description, const struct cluster_health *health,
                            struct trouble trouble) {
    const klamm_partition *partition = trouble.partition;
    for (uint32_t i = 0; i < klamm_partition_replica_count(partition); i++) {
        int place = cluster_health_find_broker(health, klamm_partition_replicas(partition)[i]);
        if (place < 0)
            continue;
        description->loads[place].replica_count++;
        description->loads[place].leader_count +=
            klamm_partition_replicas(partition)[i] == klamm_partition_leader(partition);
    }
    trouble.state = state_of(trouble.topic, partition);
    for (enum state state = HEALTHY; state <= trouble.state; state++)
        description->counts[state]++;
    if (trouble.state != HEALTHY)
        ARRAY_PUSH(&description->troubles, trouble);
}

static json_t *id_or_null(int32_t id) { return id < 0 ? json_null() : json_integer(id); }

static json_t *trouble_json(const struct trouble *trouble) {
    const klamm_partition *partition = trouble->partition;
    return json_pack("{so si ss so so so so si}", "topic",
                     json_of_text(klamm_topic_name(trouble->topic->topic)), "partition",
                     klamm_partition_index(partition), "state", state_names[trouble->state],
                     "leader", id_or_null(klamm_partition_leader(partition)), "replicas",
                     output_json_ids(klamm_partition_replicas(partition),
                                     klamm_partition_replica_count(partition)),
                     "in_sync_replicas",
                     output_json_ids(klamm_partition_in_sync_replicas(partition),
                                     klamm_partition_in_sync_replica_count(partition)),
                     "offline_replicas",
                     output_json_ids(klamm_partition_offline_replicas(partition),
                                     klamm_partition_offline_replica_count(partition)),
                     "min_in_sync_replicas", (int)partition_minimum(trouble->topic, partition));
}

static void print_json(const struct description *description) {
    const klamm_cluster *cluster = description->cluster;
    json_t *brokers = json_array(), *voters = json_array(), *troubles = json_array();
    for (uint32_t i = 0; i < klamm_cluster_broker_count(cluster); i++) {
        const klamm_broker *broker = klamm_cluster_broker_at(cluster, i);
        json_array_append_new(brokers,
                              json_pack("{si so si so sb si si}", "id", klamm_broker_id(broker),
                                        "host", json_of_text(klamm_broker_host(broker)), "port",
                                        (int)klamm_broker_port(broker), "rack",
                                        json_of_text(klamm_broker_rack(broker)), "fenced",
                                        (klamm_broker_flags(broker) & KLAMM_BROKER_FENCED) != 0,
                                        "leaders", description->loads[i].leader_count, "replicas",
                                        description->loads[i].replica_count));
    }
    for (uint32_t i = 0; i < klamm_cluster_voter_count(cluster); i++)
        json_array_append_new(
            voters, json_pack("{si sb}", "id", klamm_voter_id(klamm_cluster_voter_at(cluster, i)),
                              "in_sync",
                              (klamm_voter_flags(klamm_cluster_voter_at(cluster, i)) &
                               KLAMM_VOTER_IN_SYNC) != 0));
    for (size_t i = 0; i < description->troubles.count; i++)
        json_array_append_new(troubles, trouble_json(&description->troubles.items[i]));
    const int *counts = description->counts;
    output_json_print_take(json_pack(
        "{so so so so so s{si si si si} so}", "cluster_id", json_of_text(klamm_cluster_id(cluster)),
        "controller", id_or_null(klamm_cluster_controller_id(cluster)), "quorum_problem",
        json_of_text(klamm_cluster_quorum_problem(cluster)), "voters", voters, "brokers", brokers,
        "partitions", "total", counts[HEALTHY], "under_replicated", counts[UNDER_REPLICATED],
        "under_minimum", counts[UNDER_MINIMUM], "offline", counts[OFFLINE], "unhealthy_partitions",
        troubles));
}

static void print_summary(const struct description *description) {
    const klamm_cluster *cluster = description->cluster;
    struct text_table table = {.column_count = 2};
    text_table_add(&table, "Cluster");
    text_table_add(&table, "%s", klamm_cluster_id(cluster));
    text_table_add(&table, "Controller");
    if (klamm_cluster_quorum_problem(cluster)) {
        text_table_add(&table, "none answers, so what follows may be out of date: %s",
                       klamm_cluster_quorum_problem(cluster));
    } else {
        struct buffer voters = {0};
        for (uint32_t i = 0; i < klamm_cluster_voter_count(cluster); i++)
            buffer_printf(&voters, "%s%d%s", i > 0 ? ", " : "",
                          klamm_voter_id(klamm_cluster_voter_at(cluster, i)),
                          klamm_voter_flags(klamm_cluster_voter_at(cluster, i)) &
                                  KLAMM_VOTER_IN_SYNC
                              ? ""
                              : " (down or behind)");
        text_table_add(&table, "%d", klamm_cluster_controller_id(cluster));
        text_table_add(&table, "Voters");
        text_table_add(&table, "%s", buffer_text(&voters));
        buffer_free(&voters);
    }
    const int *counts = description->counts;
    text_table_add(&table, "Partitions");
    text_table_add(&table, "%d: %d under-replicated, %d under their minimum, %d offline",
                   counts[HEALTHY], counts[UNDER_REPLICATED], counts[UNDER_MINIMUM],
                   counts[OFFLINE]);
    text_table_print_and_free(&table);
}

static void print_brokers(const struct description *description) {
    struct text_table table = text_table_with(
        (const char *[]){"BROKER", "ADDRESS", "RACK", "STATE", "LEADERS", "REPLICAS", NULL});
    for (uint32_t i = 0; i < klamm_cluster_broker_count(description->cluster); i++) {
        const klamm_broker *broker = klamm_cluster_broker_at(description->cluster, i);
        text_table_add(&table, "%d", klamm_broker_id(broker));
        text_table_add(
            &table, "%s",
            host_and_port(klamm_broker_host(broker), (int)klamm_broker_port(broker)).text);
        text_table_add(&table, "%s", klamm_broker_rack(broker) ? klamm_broker_rack(broker) : "-");
        text_table_add(&table, "%s",
                       klamm_broker_flags(broker) & KLAMM_BROKER_FENCED ? "fenced" : "serving");
        text_table_add(&table, "%d", description->loads[i].leader_count);
        text_table_add(&table, "%d", description->loads[i].replica_count);
    }
    putchar('\n');
    text_table_print_and_free(&table);
}

static void print_troubles(const struct description *description) {
    if (description->troubles.count == 0)
        return;
    struct text_table table = text_table_with((const char *[]){
        "TOPIC", "PARTITION", "STATE", "LEADER", "REPLICAS", "IN-SYNC", "OFFLINE", NULL});
    for (size_t i = 0; i < description->troubles.count; i++) {
        const struct trouble *trouble = &description->troubles.items[i];
        const klamm_partition *partition = trouble->partition;
        text_table_add(&table, "%s", klamm_topic_name(trouble->topic->topic));
        text_table_add(&table, "%d", klamm_partition_index(partition));
        text_table_add(&table, "%s", state_names[trouble->state]);
        text_table_add_ids(&table, &(int32_t){klamm_partition_leader(partition)},
                           klamm_partition_leader(partition) >= 0);
        text_table_add_ids(&table, klamm_partition_replicas(partition),
                           klamm_partition_replica_count(partition));
        text_table_add_ids(&table, klamm_partition_in_sync_replicas(partition),
                           klamm_partition_in_sync_replica_count(partition));
        text_table_add_ids(&table, klamm_partition_offline_replicas(partition),
                           klamm_partition_offline_replica_count(partition));
    }
    putchar('\n');
    text_table_print_and_free(&table);
}

static void describe(const struct cluster_health *health, struct invocation *call) {
    struct description description = {
        health->cluster,
        ARENA_ARRAY(&call->arena, struct broker_load, klamm_cluster_broker_count(health->cluster))};
    for (size_t i = 0; i < health->topics.count; i++) {
        const struct topic_health *topic = &health->topics.items[i];
        for (uint32_t j = 0; j < klamm_topic_partition_count(topic->topic); j++)
            count_partition(&description, health,
                            (struct trouble){topic, klamm_topic_partition_at(topic->topic, j)});
    }
    if (call->wants_json) {
        print_json(&description);
    } else {
        print_summary(&description);
        print_brokers(&description);
        print_troubles(&description);
    }
    ARRAY_FREE(&description.troubles);
}

int cluster_describe(int argc, char **argv) {
    const struct command_syntax syntax = {"klamm cluster describe", "", 0, 0,
                                          "Shows the controller, the brokers, and the partitions "
                                          "that are under-replicated or offline."};
    struct invocation call = {0};
    struct cluster_health health = {0};
    invocation_parse(&call, syntax, argc, argv);
    bool ok = invocation_open_admin(&call) && cluster_health_read(&health, &call);
    if (ok)
        describe(&health, &call);
    cluster_health_free(&health);
    return invocation_end(&call, ok);
}
