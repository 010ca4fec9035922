#include "group/modern/subscriptions.h"

#include "group/group.h"
#include "group/modern/fingerprint.h"

struct used_list {
    struct table_entry entry;
    size_t user_count;
    const struct name_list *list;
};

struct read_topic {
    struct table_entry entry;
    size_t list_count;
    const struct topic_state *state; /* A reference, or NULL. */
    uint64_t fingerprint;
    char name[];
};

static void add_topics(struct subscriptions *all, const struct name_list *list) {
    for (int32_t i = 0; i < list->count; i++) {
        size_t length = strlen(list->names[i]);
        struct read_topic *topic =
            TABLE_FIND(&all->topics, list->names[i], length, struct read_topic, entry);
        if (!topic) {
            topic = memory_zeroed(1, sizeof(*topic) + length + 1);
            memcpy(topic->name, list->names[i], length + 1);
            table_add(&all->topics, &topic->entry, topic->name, length);
            all->has_new_topics = true;
        }
        topic->list_count++;
    }
}

static void drop_topics(struct subscriptions *all, const struct name_list *list) {
    for (int32_t i = 0; i < list->count; i++) {
        struct read_topic *topic =
            TABLE_FIND_TEXT(&all->topics, list->names[i], struct read_topic, entry);
        if (--topic->list_count > 0)
            continue;
        all->fingerprint -= topic->fingerprint;
        table_remove(&all->topics, &topic->entry);
        shared_unref(topic->state);
        free(topic);
    }
}

static struct used_list *find_list(const struct subscriptions *all, const struct name_list *list) {
    return TABLE_FIND(&all->lists, list->text.data, list->text.size, struct used_list, entry);
}

const struct name_list *subscriptions_use_list(struct subscriptions *all, const char *const *names,
                                               int32_t count) {
    const struct name_list *list = name_list_new(names, count);
    struct used_list *used = find_list(all, list);
    if (used) {
        shared_unref(list);
    } else {
        used = NEW(struct used_list);
        used->list = list;
        table_add(&all->lists, &used->entry, list->text.data, list->text.size);
        add_topics(all, list);
    }
    used->user_count++;
    return used->list;
}

void subscriptions_release_list(struct subscriptions *all, const struct name_list *list) {
    struct used_list *used = find_list(all, list);
    if (--used->user_count > 0)
        return;
    table_remove(&all->lists, &used->entry);
    drop_topics(all, list);
    shared_unref(list);
    free(used);
}

struct pattern *subscriptions_find_pattern(const struct subscriptions *all, const char *text) {
    return TABLE_FIND_TEXT(&all->patterns, text, struct pattern, entry);
}

static uint64_t fingerprint_matches(const struct pattern *pattern) {
    return pattern->matches ? fingerprint_add(fingerprint_add(0, bytes_of_text(pattern->text)),
                                              pattern->matches->text)
                            : 0;
}

/* A change to a pattern lies between these two, which keep the counts. */
static struct pattern *begin_change(struct subscriptions *all, const char *text) {
    struct pattern *pattern = subscriptions_find_pattern(all, text);
    if (pattern) {
        all->unused_pattern_count -= pattern->user_count == 0;
        all->unmatched_pattern_count -= !pattern->matches;
        return pattern;
    }
    size_t length = strlen(text);
    pattern = memory_zeroed(1, sizeof(*pattern) + length + 1);
    memcpy(pattern->text, text, length + 1);
    table_add(&all->patterns, &pattern->entry, pattern->text, length);
    return pattern;
}

static struct pattern *end_change(struct subscriptions *all, struct pattern *pattern) {
    if (pattern->user_count == 0 && !pattern->matches) {
        table_remove(&all->patterns, &pattern->entry);
        free(pattern);
        return NULL;
    }
    all->unused_pattern_count += pattern->user_count == 0;
    all->unmatched_pattern_count += !pattern->matches;
    return pattern;
}

struct pattern *subscriptions_use_pattern(struct subscriptions *all, const char *text) {
    if (!text || !*text)
        return NULL;
    struct pattern *pattern = begin_change(all, text);
    pattern->user_count++;
    return end_change(all, pattern);
}

void subscriptions_release_pattern(struct subscriptions *all, struct pattern *pattern) {
    if (!pattern)
        return;
    begin_change(all, pattern->text)->user_count--;
    end_change(all, pattern);
}

void subscriptions_set_matches_take(struct subscriptions *all, const char *text,
                                    const struct name_list *matches) {
    struct pattern *pattern = begin_change(all, text);
    if (matches)
        add_topics(all, matches);
    if (pattern->matches)
        drop_topics(all, pattern->matches);
    all->fingerprint -= fingerprint_matches(pattern);
    shared_unref(pattern->matches);
    pattern->matches = matches;
    all->fingerprint += fingerprint_matches(pattern);
    end_change(all, pattern);
}

void subscriptions_destroy(struct subscriptions *all) {
    TABLE_EACH(&all->patterns, struct pattern, pattern, entry)
        subscriptions_set_matches_take(all, pattern->text, NULL);
    ASSERT(!all->lists.first && !all->patterns.first && !all->topics.first);
}

bool subscriptions_include(const struct subscriptions *all, const char *topic) {
    return table_find(&all->topics, topic, strlen(topic)) != NULL;
}

void subscriptions_refresh(struct subscriptions *all, const struct surroundings *now) {
    if (all->image_version == now->image_version && !all->has_new_topics)
        return;
    bool has_same_racks = all->racks_version == now->racks_version;
    struct rack_cache racks = {&now->image};
    TABLE_EACH(&all->topics, struct read_topic, topic, entry) {
        const struct topic_state *state = image_find_topic(&now->image, topic->name);
        if (state == topic->state && has_same_racks)
            continue;
        uint64_t fingerprint = fingerprint_topic(
            &racks, state, has_same_racks ? topic->state : NULL, topic->fingerprint);
        all->fingerprint += fingerprint - topic->fingerprint;
        topic->fingerprint = fingerprint;
        shared_unref(topic->state);
        topic->state = shared_ref(state);
    }
    all->image_version = now->image_version;
    all->racks_version = now->racks_version;
    all->has_new_topics = false;
}

int64_t subscriptions_partition_count(const struct subscriptions *all) {
    int64_t count = 0;
    TABLE_EACH(&all->topics, struct read_topic, topic, entry)
        count += topic->state ? topic_partition_count(topic->state) : 0;
    return count;
}
