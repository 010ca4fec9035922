#include "server/share/service.h"

#include "group/java_string.h"
#include "metadata/topic_name.h"
#include "server/share/session.h"

struct share_service {
    struct coordinator *coordinator;
    struct share_home **homes;
    int home_count;
    struct share_totals totals;
};

static void *create(const struct broker_config *config) {
    (void)config;
    return share_states_new();
}

static void destroy(void *states) { share_states_free(states); }

static int64_t commit_timeout_ms(const struct broker_config *config) {
    return config->share_coordinator_write_timeout_ms;
}

static bool replay(void *states, struct bytes key, struct bytes value, struct err *err) {
    return share_states_replay(states, key, value, err);
}

static void activate(void *states, const struct image *image, struct decision *decision) {
    share_states_drop_topics(states, NULL, image, decision);
}

static void topic_deleted(void *states, const struct topic_state *topic,
                          struct decision *decision) {
    share_states_drop_topics(states, &topic->id, NULL, decision);
}

static struct heap *deadlines(void *states) {
    (void)states;
    static struct heap none;
    return &none;
}

static const struct coordinator_machine state_machine = {
    .topic = SHARE_STATE_TOPIC,
    .commit_timeout_ms = commit_timeout_ms,
    .create = create,
    .destroy = destroy,
    .replay = replay,
    .activate = activate,
    .topic_deleted = topic_deleted,
    .deadlines = deadlines,
};

struct share_service *share_service_new(const struct broker *broker) {
    struct share_service *service = NEW(struct share_service);
    service->coordinator = coordinator_new(broker, &state_machine);
    service->home_count = broker->shard_count;
    service->homes = NEW_ARRAY(struct share_home *, broker->shard_count);
    for (int i = 0; i < broker->shard_count; i++) {
        struct share_home *home = service->homes[i] = NEW(struct share_home);
        home->shard = broker->shards[i];
        home->courier = courier_new(home->shard, service->coordinator);
        home->totals = &service->totals;
    }
    return service;
}

void share_service_view_changed(struct share_service *service, struct shard *shard,
                                const struct view *before) {
    coordinator_view_changed(service->coordinator, shard, before);
    if (tree_is_same(&before->image.group_overrides, &shard->view->image.group_overrides) &&
        before->config == shard->view->config)
        return;
    TABLE_EACH(&service->homes[shard->index]->groups, struct share_group, group, entry)
        share_group_read_config(group);
}

void share_service_stop(struct share_service *service, struct shard *shard) {
    struct share_home *home = service->homes[shard->index];
    home->is_stopped = true;
    LIST_EACH(&home->sessions, struct share_session, session, link)
        session_close(session);
    TABLE_EACH(&home->groups, struct share_group, group, entry)
        share_group_tend_soon(group);
    courier_stop(home->courier);
    coordinator_stop(service->coordinator, shard);
}

void share_service_free(struct share_service *service) {
    if (!service)
        return;
    for (int i = 0; i < service->home_count; i++) {
        ASSERT(!service->homes[i]->groups.first); /* Each held its shard. */
        courier_free(service->homes[i]->courier);
        free(service->homes[i]);
    }
    coordinator_free(service->coordinator);
    free(service->homes);
    free(service);
}

const struct share_states *share_service_peek(const struct shard *shard, int32_t partition_index) {
    return coordinator_peek(shard->broker->shares->coordinator, shard, partition_index);
}

struct share_home *share_home_on(const struct shard *shard) {
    return shard->broker->shares->homes[shard->index];
}

struct share_home *share_home_of(const struct broker *broker, const char *group_id) {
    return broker->shares
        ->homes[(uint32_t)java_string_hash(group_id) % (uint32_t)broker->shard_count];
}
