#include "console/connect_topics.h"

#include "connect/herder/protocol_name.h"
#include "connect/store/keys.h"
#include "survey/records.h"

/* As in connect-configs and connect-status, my_configs and my_statuses, or mm2-configs.a.internal.
 */
static const char *guess_status_topic(const klamm_topic_list *topics, const char *config_topic,
                                      struct arena *arena) {
    const char *word = NULL;
    for (const char *next = config_topic; (next = strstr(next, "config")); next++)
        word = next;
    static const char *const words[] = {"status", "statuses"};
    for (size_t i = 0; word && i < COUNT_OF(words); i++) {
        const char *rest = word + strlen(text_starts_with(word, "configs") ? "configs" : "config");
        const char *name = arena_printf(arena, "%.*s%s%s", (int)(word - config_topic), config_topic,
                                        words[i], rest);
        if (topic_list_find(topics, name))
            return name;
    }
    return NULL;
}

static void add_cluster(struct connect_clusters *clusters, struct connect_cluster cluster) {
    for (size_t i = 0; i < clusters->count; i++)
        if (text_equal(clusters->items[i].config_topic, cluster.config_topic))
            return;
    if (clusters->count < CONNECT_MAX_CLUSTERS)
        clusters->items[clusters->count++] = cluster;
}

static void add_running(struct survey *survey, const klamm_topic_list *topics,
                        struct connect_clusters *clusters) {
    const klamm_group_list *groups = survey_groups(survey);
    if (!groups)
        survey_tolerate(survey, "the workers' groups");
    const klamm_group *listed;
    for (size_t i = 0, asked = 0;
         asked < CONNECT_MAX_CLUSTERS && (listed = klamm_group_list_get(groups, i)); i++) {
        if (!text_equal(klamm_group_protocol_type(listed), WORKER_PROTOCOL_TYPE) ||
            text_equal(klamm_group_state(listed), "Empty"))
            continue;
        asked++;
        const klamm_group *group = survey_group(survey, klamm_group_id(listed));
        if (!group || !text_starts_with(klamm_group_assignor(group), WORKER_PROTOCOL_PREFIX))
            continue;
        const char *topic = klamm_group_assignor(group) + strlen(WORKER_PROTOCOL_PREFIX);
        add_cluster(clusters, (struct connect_cluster){
                                  topic, guess_status_topic(topics, topic, survey->arena),
                                  klamm_group_id(group), (int64_t)klamm_group_member_count(group)});
    }
}

bool connect_clusters_find(struct survey *survey, struct connect_clusters *clusters) {
    *clusters = (struct connect_clusters){
        ARENA_ARRAY(survey->arena, struct connect_cluster, CONNECT_MAX_CLUSTERS)};
    const klamm_topic_list *topics = survey_topics(survey, NULL, 0);
    if (!topics)
        return false;
    add_running(survey, topics, clusters);
    const klamm_topic *topic;
    for (size_t i = 0; (topic = klamm_topic_list_get(topics, i)); i++) {
        const char *name = klamm_topic_name(topic);
        const char *status_topic = klamm_topic_partition_count(topic) == 1
                                       ? guess_status_topic(topics, name, survey->arena)
                                       : NULL;
        if (status_topic)
            add_cluster(clusters, (struct connect_cluster){name, status_topic});
    }
    return true;
}

struct replay {
    struct connect_state *state;
    void (*apply)(struct connect_state *state, const struct record *record);
    int64_t bytes_left;
};

static void apply_config(struct connect_state *state, const struct record *record) {
    struct arena arena = {0};
    json_t *value = json_of_bytes(record->value);
    if (!record->value.data || json_is_object(value))
        config_state_replay(&state->configs, key_text(record->key, &arena), value,
                            record->offset + 1);
    json_decref(value);
    arena_free(&arena);
}

static void apply_status(struct connect_state *state, const struct record *record) {
    status_view_replay(&state->statuses, (struct keyed_record){record->key, record->value});
}

/* About the memory that a record takes once parsed, which may be many times its size. Whoever can
 * write to some topic can have it replayed here, in a broker. */
static int64_t weight_of(const struct record *record) {
    enum { ITEM_BYTES = 64, TASK_SLOT_BYTES = 2 * sizeof(void *) };
    int64_t weight = ITEM_BYTES + (int64_t)(record->key.size + record->value.size);
    for (size_t i = 0; i < record->value.size; i++)
        weight += strchr(",[{", record->value.data[i]) ? ITEM_BYTES : 0;
    struct arena arena = {0};
    char *rest = key_after(key_text(record->key, &arena), TASK_PREFIX);
    struct unit unit;
    if (rest && key_to_task(rest, &unit))
        weight += (int64_t)unit.task * TASK_SLOT_BYTES;
    arena_free(&arena);
    return weight;
}

static bool replay_record(void *context, const struct record *record, enum standing standing) {
    struct replay *replay = context;
    replay->bytes_left -= weight_of(record);
    if (standing == RECORD_SETTLED && replay->bytes_left >= 0)
        replay->apply(replay->state, record);
    return replay->bytes_left >= 0;
}

static bool replay_topic(struct survey *survey, const char *name, struct replay replay) {
    const klamm_topic *topic = survey_topic(survey, name);
    if (!topic)
        return false;
    size_t count = klamm_topic_partition_count(topic);
    struct extent *extents = ARENA_ARRAY(survey->arena, struct extent, count);
    for (size_t i = 0; i < count; i++)
        extents[i] = extent_of(name, (int32_t)i, klamm_topic_partition_at(topic, i));
    bool ok = extents_read_mark(survey, extents, count, MARK_START) &&
              extents_read_mark(survey, extents, count, MARK_STABLE);
    for (const struct extent *extent = extents; ok && extent < extents + count; extent++)
        ok = (!extent->error ||
              fail(survey->err, LEADER_NOT_AVAILABLE, "topic '%s': %s", name, extent->error)) &&
             records_visit(survey, extent, extent->marks[MARK_START], extent->marks[MARK_STABLE],
                           replay_record, &replay) &&
             (replay.bytes_left >= 0 ||
              fail(survey->err, INVALID_REQUEST,
                   "topic '%s' holds more than the console reads, which is %d bytes once parsed",
                   name, CONNECT_MAX_TOPIC_BYTES));
    return ok;
}

static void free_state(void *value) {
    struct connect_state *state = value;
    config_state_free(&state->configs);
    status_view_free(&state->statuses);
}

const struct connect_state *connect_state_read(struct survey *survey,
                                               const struct connect_cluster *cluster) {
    struct connect_state *state = ARENA_NEW(survey->arena, struct connect_state);
    arena_defer(survey->arena, free_state, state);
    return replay_topic(survey, cluster->config_topic,
                        (struct replay){state, apply_config, CONNECT_MAX_TOPIC_BYTES}) &&
                   replay_topic(survey, cluster->status_topic,
                                (struct replay){state, apply_status, CONNECT_MAX_TOPIC_BYTES})
               ? state
               : NULL;
}

bool connect_setting_may_be_secret(const struct property *setting) {
    static const char *const words[] = {"pass", "pwd",  "secret",     "token",  "credential",
                                        "auth", "jaas", "key",        "masked", "private",
                                        "url",  "uri",  "connection", "header"};
    bool is_secret = strcasestr(setting->value, "password=") ||
                     (strstr(setting->value, "://") && strchr(setting->value, '@'));
    for (size_t i = 0; i < COUNT_OF(words); i++)
        is_secret |= strcasestr(setting->key, words[i]) != NULL;
    return is_secret;
}
