/* group/modern/subscriptions.h: what a group's members read, by name or by pattern, with each
 * distinct list, pattern and topic held once. A zeroed one is empty. */
#pragma once

#include "base/table.h"
#include "group/modern/name_list.h"
#include "metadata/image.h"

struct subscriptions {
    struct table lists, patterns, topics;
    size_t unused_pattern_count, unmatched_pattern_count;
    uint64_t fingerprint; /* Of the patterns' matches and of the topics, as last refreshed. */
    int64_t image_version, racks_version;
    bool has_new_topics;
};

/* It is kept while it has users or a record. */
struct pattern {
    struct table_entry entry;
    size_t user_count;
    const struct name_list *matches; /* NULL until they are recorded. */
    char text[];
};

/* Once every list and pattern has been released. */
void subscriptions_destroy(struct subscriptions *all);

/* The list lasts until it is released. */
NEVER_NULL const struct name_list *subscriptions_use_list(struct subscriptions *all,
                                                          const char *const *names, int32_t count);
void subscriptions_release_list(struct subscriptions *all, const struct name_list *list);
/* Null or empty text is no pattern, and gives NULL. */
struct pattern *subscriptions_use_pattern(struct subscriptions *all, const char *text);
void subscriptions_release_pattern(struct subscriptions *all, struct pattern *pattern);
struct pattern *subscriptions_find_pattern(const struct subscriptions *all, const char *text);
/* Takes the reference. NULL forgets them. */
void subscriptions_set_matches_take(struct subscriptions *all, const char *text,
                                    const struct name_list *matches);

bool subscriptions_include(const struct subscriptions *all, const char *topic);

struct surroundings;
/* Brings the fingerprint up to date, at a cost that follows what has changed. */
void subscriptions_refresh(struct subscriptions *all, const struct surroundings *now);
/* The partitions of all the topics, as last refreshed. */
int64_t subscriptions_partition_count(const struct subscriptions *all);
