/* Puts a node together, and takes it apart. */
#include "base/logger.h"
#include "metadata/levels.h"
#include "metadata/record.h"
#include "metadata/replay.h"
#include "os/clock.h"
#include "os/loop_door.h"
#include "os/machine.h"
#include "os/pool.h"
#include "server/control/placing.h"
#include "server/fetch_session.h"
#include "server/group_service.h"
#include "server/local_snapshot.h"
#include "server/monitor/pages.h"
#include "server/node_private.h"
#include "server/rack_traffic.h"
#include "server/replication/replication.h"
#include "server/security/gates.h"
#include "server/share/service.h"
#include "server/tiering/tiering.h"
#include "server/txn/service.h"
#include "server/upkeep.h"

enum { MAX_SHARDS = 256 };

static bool replay_entry(void *context, int64_t sequence, bool is_snapshot, struct bytes records,
                         struct err *err) {
    (void)is_snapshot;
    struct node *node = context;
    node->first_image.sequence = sequence;
    int16_t level = node->first_image.level;
    bool ok = image_replay_within(&node->first_image, records,
                                  highest_supported_level(node->broker.static_config), err);
    node->has_lowered_level |= node->first_image.level < level;
    return ok;
}

static bool inspect_storage(struct node *node, struct err *err) {
    struct storage *storage = &node->storage;
    if (!storage_inspect(storage, node->broker.static_config, err))
        return false;
    node->seen_sequence = storage->cluster_id
                              ? local_snapshot_read_sequence(storage->data_folders->journal_path)
                              : -1;
    return true;
}

static bool open_quorum(struct node *node, struct rng *rng, struct err *err) {
    const struct broker_config *config = node->broker.static_config;
    struct storage *storage = &node->storage;
    struct uuid_text random_id = uuid_format(uuid_random(rng));
    const char *new_id = config->required_cluster_id ? config->required_cluster_id : random_id.text;
    struct buffer records = {0};
    WRITE_RECORD(&records, cluster_record, .cluster_id = new_id);
    WRITE_RECORD(&records, level_record, LATEST_LEVEL);
    const struct buffer *users = &node->broker.gates->initial_records;
    buffer_append(&records, users->data, users->size);
    struct quorum_options options = {config, storage->data_folders->journal_path,
                                     storage->cluster_id, new_id, buffer_bytes(&records)};
    struct quorum *quorum = node->broker.quorum = quorum_open(&options, err);
    buffer_free(&records);
    if (!quorum || config->voter_count > 1 || config->metadata_etcd_endpoints.count > 0)
        return quorum != NULL;
    if (!quorum_has_file(quorum))
        return data_folders_check_cluster(storage->data_folders, NULL, err);
    node->has_first_image = true;
    return journal_load(quorum_journal(quorum), -1, replay_entry, node, err) &&
           data_folders_check_cluster(storage->data_folders, node->first_image.cluster_id, err) &&
           check_journal_is_whole(node->first_image.sequence, node->seen_sequence, err) &&
           storage_survey(storage, &node->first_image, err);
}

static int count_shards(const struct broker_config *config) {
    if (!config->is_broker)
        return 0;
    int wanted = broker_config_is_set(config, "num.network.threads") ? config->num_network_threads
                                                                     : machine_core_count();
    return MIN(wanted, MAX_SHARDS);
}

static void assemble(struct node *node) {
    struct broker *broker = &node->broker;
    const struct broker_config *config = broker->static_config;
    struct storage *storage = &node->storage;
    broker->log_descriptors = &node->services.budget;
    /* The other half of the descriptors is for connections. */
    broker->file_limit = machine_raise_file_limit();
    node->services.budget.limit = broker->file_limit / 2;
    node->services.flush_pool = pool_new("klamm-flush", config->background_threads);
    node->services.alarm_loop = broker->control_loop;
    node->hosting = (struct hosting){.services = &node->services,
                                     .recovery_threads = storage->recovery_threads,
                                     .size_bytes = -1};
    node->pool = pool_new("klamm-start", 1);
    node->local_snapshot =
        local_snapshot_new(storage->data_folders->journal_path, broker->control_loop, node->pool);

    broker->folders = storage->data_folders;
    broker->hosting = &node->hosting;
    broker->read_pool = pool_new("klamm-read", config->background_threads);
    broker->search_pool = pool_new("klamm-search", config->tier_reader_threads);
    broker->meters = meters_new();
    broker->memory_cap = memory_cap_new(config);
    broker->rack_traffic = rack_traffic_new();
    broker->fetch_sessions = fetch_sessions_new(config->max_incremental_fetch_session_cache_slots);
    broker->publisher = publisher_new(broker, node_view_published, node);
    broker->control = control_new(broker, storage->cluster_id, node->seen_sequence, broker->quorum,
                                  node_control_observer(node));
    broker->control->owes_snapshot = node->has_lowered_level;
    node->membership = membership_new(broker, node->listeners, node_membership_observer(node));

    const struct view *view = publisher_view(broker->publisher);
    broker->control_shard = shard_new(broker, CONTROL_SHARD, view);
    broker->shard_count = count_shards(config);
    broker->shards = memory_zeroed((size_t)broker->shard_count, sizeof(void *));
    for (int i = 0; i < broker->shard_count; i++)
        broker->shards[i] = shard_new(broker, i, view);
    if (config->is_broker) {
        broker->groups = group_service_new(broker);
        broker->shares = share_service_new(broker);
        broker->txns = txn_service_new(broker);
        broker->replication = replication_new(broker);
    }
}

static bool open_pages(struct node *node, struct node_site site, struct err *err) {
    const struct broker_config *config = node->broker.static_config;
    if (!config->http_listener.host || (node->pages = pages_open(node, site, err)))
        return true;
    if (config->is_http_listener_auto)
        LOG_WARN("going on without metrics and the console: %s", err->message);
    return config->is_http_listener_auto;
}

/* A step that settings can make fail belongs in node_check() too. */
struct node *node_open(const struct broker_config *config, const struct api_table *apis,
                       struct node_site site, struct err *err) {
    struct node *node = NEW(struct node);
    struct rng rng = machine_rng();
    node->opened_ms = clock_now_ms();
    node->broker = (struct broker){
        .node_id = config->node_id,
        .incarnation_id = uuid_random(&rng),
        .static_config = config,
        .apis = apis,
        .control_loop = loop_new(),
    };
    node->door = loop_door_new();
    bool is_voter = config->is_controller;
    if (!(node->broker.gates = gates_open(config, err)) ||
        !(node->broker.placing = placing_open(config, err)) || !inspect_storage(node, err) ||
        (config->is_broker && config->tiering_enable &&
         !(node->tiering = tiering_open(&node->broker, &node->services, err))) ||
        (is_voter && !open_quorum(node, &rng, err)) ||
        !(node->listeners = listeners_open(config, err)) || !open_pages(node, site, err) ||
        (is_voter &&
         !(storage_create(&node->storage, err) && quorum_start(node->broker.quorum, err)))) {
        node_close(node);
        return NULL;
    }
    assemble(node);
    return node;
}

void node_close(struct node *node) {
    if (!node)
        return;
    struct broker *broker = &node->broker;
    pages_close(node->pages);
    loop_door_free(node->door);
    group_service_free(broker->groups);
    share_service_free(broker->shares);
    txn_service_free(broker->txns);
    replication_free(broker->replication);
    for (int i = 0; i < broker->shard_count; i++)
        shard_free(broker->shards[i]);
    free(broker->shards);
    shard_free(broker->control_shard);
    upkeep_free(node->upkeep);
    tiering_free(node->tiering);
    local_snapshot_close(node->local_snapshot);
    membership_free(node->membership);
    control_free(broker->control);
    placing_free(broker->placing);
    quorum_close(broker->quorum);
    publisher_free(broker->publisher);
    meters_free(broker->meters);
    free(broker->memory_cap);
    rack_traffic_free(broker->rack_traffic);
    fetch_sessions_free(broker->fetch_sessions);
    pool_free(node->pool);
    pool_free(broker->read_pool);
    pool_free(broker->search_pool);
    pool_free(node->services.flush_pool);
    listeners_close(node->listeners);
    gates_close(broker->gates);
    image_free(&node->first_image);
    storage_close(&node->storage);
    loop_free(broker->control_loop);
    free(node);
}
