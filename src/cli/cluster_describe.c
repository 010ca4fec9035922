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
    if (partition->leader < 0)
        return OFFLINE;
    if (partition->in_sync_replica_count < partition_minimum(topic, partition))
        return UNDER_MINIMUM;
    return partition->in_sync_replica_count < partition->replica_count ? UNDER_REPLICATED : HEALTHY;
}

static void count_partition(struct description *description, const struct cluster_health *health,
                            struct trouble trouble) {
    const klamm_partition *partition = trouble.partition;
    for (uint32_t i = 0; i < partition->replica_count; i++) {
        int place = cluster_health_find_broker(health, partition->replicas[i]);
        if (place < 0)
            continue;
        description->loads[place].replica_count++;
        description->loads[place].leader_count += partition->replicas[i] == partition->leader;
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
                     output_json_text(trouble->topic->topic->name), "partition", partition->index,
                     "state", state_names[trouble->state], "leader", id_or_null(partition->leader),
                     "replicas", output_json_ids(partition->replicas, partition->replica_count),
                     "in_sync_replicas",
                     output_json_ids(partition->in_sync_replicas, partition->in_sync_replica_count),
                     "offline_replicas",
                     output_json_ids(partition->offline_replicas, partition->offline_replica_count),
                     "min_in_sync_replicas", (int)partition_minimum(trouble->topic, partition));
}

static void print_json(const struct description *description) {
    const klamm_cluster *cluster = description->cluster;
    json_t *brokers = json_array(), *voters = json_array(), *troubles = json_array();
    for (uint32_t i = 0; i < cluster->broker_count; i++) {
        const klamm_broker *broker = cluster->brokers[i];
        json_array_append_new(brokers,
                              json_pack("{si so si so sb si si}", "id", broker->id, "host",
                                        output_json_text(broker->host), "port", (int)broker->port,
                                        "rack", output_json_text(broker->rack), "fenced",
                                        (broker->flags & KLAMM_BROKER_FENCED) != 0, "leaders",
                                        description->loads[i].leader_count, "replicas",
                                        description->loads[i].replica_count));
    }
    for (uint32_t i = 0; i < cluster->voter_count; i++)
        json_array_append_new(voters,
                              json_pack("{si sb}", "id", cluster->voters[i]->id, "in_sync",
                                        (cluster->voters[i]->flags & KLAMM_VOTER_IN_SYNC) != 0));
    for (size_t i = 0; i < description->troubles.count; i++)
        json_array_append_new(troubles, trouble_json(&description->troubles.items[i]));
    const int *counts = description->counts;
    output_json_print_take(
        json_pack("{so so so so so s{si si si si} so}", "cluster_id", output_json_text(cluster->id),
                  "controller", id_or_null(cluster->controller_id), "quorum_problem",
                  output_json_text(cluster->quorum_problem), "voters", voters, "brokers", brokers,
                  "partitions", "total", counts[HEALTHY], "under_replicated",
                  counts[UNDER_REPLICATED], "under_minimum", counts[UNDER_MINIMUM], "offline",
                  counts[OFFLINE], "unhealthy_partitions", troubles));
}

static void print_summary(const struct description *description) {
    const klamm_cluster *cluster = description->cluster;
    struct text_table table = {.column_count = 2};
    text_table_add(&table, "Cluster");
    text_table_add(&table, "%s", cluster->id);
    text_table_add(&table, "Controller");
    if (cluster->quorum_problem) {
        text_table_add(&table, "none answers, so what follows may be out of date: %s",
                       cluster->quorum_problem);
    } else {
        struct buffer voters = {0};
        for (uint32_t i = 0; i < cluster->voter_count; i++)
            buffer_printf(&voters, "%s%d%s", i > 0 ? ", " : "", cluster->voters[i]->id,
                          cluster->voters[i]->flags & KLAMM_VOTER_IN_SYNC ? ""
                                                                          : " (down or behind)");
        text_table_add(&table, "%d", cluster->controller_id);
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
    for (uint32_t i = 0; i < description->cluster->broker_count; i++) {
        const klamm_broker *broker = description->cluster->brokers[i];
        text_table_add(&table, "%d", broker->id);
        text_table_add(&table, "%s", host_and_port(broker->host, (int)broker->port).text);
        text_table_add(&table, "%s", broker->rack ? broker->rack : "-");
        text_table_add(&table, "%s", broker->flags & KLAMM_BROKER_FENCED ? "fenced" : "serving");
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
        text_table_add(&table, "%s", trouble->topic->topic->name);
        text_table_add(&table, "%d", partition->index);
        text_table_add(&table, "%s", state_names[trouble->state]);
        text_table_add_ids(&table, &partition->leader, partition->leader >= 0);
        text_table_add_ids(&table, partition->replicas, partition->replica_count);
        text_table_add_ids(&table, partition->in_sync_replicas, partition->in_sync_replica_count);
        text_table_add_ids(&table, partition->offline_replicas, partition->offline_replica_count);
    }
    putchar('\n');
    text_table_print_and_free(&table);
}

static void describe(const struct cluster_health *health, struct invocation *call) {
    struct description description = {health->cluster, ARENA_ARRAY(&call->arena, struct broker_load,
                                                                   health->cluster->broker_count)};
    for (size_t i = 0; i < health->topics.count; i++) {
        const struct topic_health *topic = &health->topics.items[i];
        for (uint32_t j = 0; j < topic->topic->partition_count; j++)
            count_partition(&description, health,
                            (struct trouble){topic, topic->topic->partitions[j]});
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
