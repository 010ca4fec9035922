/* The predicates, and Filter, which is of use only with one. */
#include "connect/transforms/transform.h"

static klamm_error *drop_record(void *state, klamm_record *record, klamm_kind connector_kind,
                                klamm_arena *arena) {
    (void)state, (void)connector_kind, (void)arena;
    record->topic = NULL;
    return NULL;
}

const klamm_transform_class filter_transform = {
    {sizeof(klamm_transform_class), KLAMM_KIND_TRANSFORM, TRANSFORM_PACKAGE "Filter"},
    .apply = drop_record};

#define PREDICATE(name, ...)                                                                       \
    {sizeof(klamm_predicate_class), KLAMM_KIND_PREDICATE, TRANSFORM_PACKAGE "predicates." name,    \
     NULL, __VA_ARGS__}

static const klamm_key pattern_key = {"pattern", KLAMM_KEY_STRING, NULL,
                                      "What all of the topic must match.",
                                      KLAMM_KEY_REQUIRED | KLAMM_KEY_PATTERN};

static klamm_error *open_pattern(const klamm_config *config, void **state) {
    const char *expression = klamm_config_text(config, pattern_key.name);
    klamm_pattern *pattern;
    klamm_error *error = klamm_pattern_new(&expression, 1, &pattern);
    *state = pattern;
    return error;
}

static bool topic_matches(void *pattern, const klamm_record *record) {
    return klamm_pattern_matches(pattern, record->topic);
}

static void close_pattern(void *pattern) { klamm_pattern_free(pattern); }

const klamm_predicate_class topic_name_predicate = {PREDICATE("TopicNameMatches", &pattern_key, 1),
                                                    open_pattern, topic_matches, close_pattern};

static const klamm_key name_key = {"name", KLAMM_KEY_STRING, NULL, "The header's name.",
                                   KLAMM_KEY_REQUIRED};

static klamm_error *open_name(const klamm_config *config, void **state) {
    *state = (void *)klamm_config_text(config, name_key.name);
    return NULL;
}

static bool has_header(void *name, const klamm_record *record) {
    for (size_t i = 0; i < record->header_count; i++) {
        if (bytes_equal(private_bytes(record->headers[i].key), bytes_of_text(name)))
            return true;
    }
    return false;
}

const klamm_predicate_class header_key_predicate = {PREDICATE("HasHeaderKey", &name_key, 1),
                                                    open_name, has_header};

static bool is_tombstone(void *state, const klamm_record *record) {
    (void)state;
    return record->value.value.type == KLAMM_NULL;
}

const klamm_predicate_class tombstone_predicate = {PREDICATE("RecordIsTombstone", NULL),
                                                   .test = is_tombstone};
