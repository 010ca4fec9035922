#include "group/streams/traits.h"

#include "base/text.h"
#include "group/modern/fingerprint.h"

const struct streams_traits *traits_copy(const struct streams_traits *traits, struct arena *arena) {
    if (!traits)
        return NULL;
    struct streams_traits *copy = arena_copy(arena, traits, sizeof(*traits));
    copy->process_id = arena_text(arena, traits->process_id);
    if (traits->endpoint) {
        copy->endpoint = arena_copy(arena, traits->endpoint, sizeof(*traits->endpoint));
        copy->endpoint->host = arena_text(arena, traits->endpoint->host);
    }
    copy->tags = ARENA_ARRAY(arena, client_tag, traits->tag_count);
    for (int32_t i = 0; i < traits->tag_count; i++)
        copy->tags[i] = (client_tag){arena_text(arena, traits->tags[i].key),
                                     arena_text(arena, traits->tags[i].value)};
    return copy;
}

static bool has_same_endpoint(const struct streams_traits *a, const struct streams_traits *b) {
    if (!a->endpoint || !b->endpoint)
        return a->endpoint == b->endpoint;
    return text_equal(a->endpoint->host, b->endpoint->host) &&
           a->endpoint->port == b->endpoint->port;
}

bool traits_equal(const struct streams_traits *a, const struct streams_traits *b) {
    if (!a || !b)
        return a == b;
    bool is_same = a->topology_epoch == b->topology_epoch && a->tag_count == b->tag_count &&
                   text_equal(a->process_id, b->process_id) && has_same_endpoint(a, b);
    for (int32_t i = 0; is_same && i < a->tag_count; i++)
        is_same = text_equal(a->tags[i].key, b->tags[i].key) &&
                  text_equal(a->tags[i].value, b->tags[i].value);
    return is_same;
}

uint64_t traits_fingerprint(uint64_t fingerprint, const struct streams_traits *traits) {
    if (!traits)
        return fingerprint;
    fingerprint = fingerprint_add(fingerprint + (uint32_t)traits->topology_epoch,
                                  bytes_of_text(traits->process_id));
    for (int32_t i = 0; i < traits->tag_count; i++)
        fingerprint =
            fingerprint_add(fingerprint_add(fingerprint, bytes_of_text(traits->tags[i].key)),
                            bytes_of_text(traits->tags[i].value));
    return fingerprint;
}

void traits_sort_tags(struct streams_traits *traits) {
    array_sort(traits->tags, (size_t)traits->tag_count, sizeof(client_tag), text_compare_indirect);
}

const char *traits_find_tag(const struct streams_traits *traits, const char *key) {
    for (int32_t i = 0; i < traits->tag_count; i++)
        if (text_equal(traits->tags[i].key, key))
            return traits->tags[i].value;
    return NULL;
}
