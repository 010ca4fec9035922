#include "naming.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* Takes `end` off the first `*length` bytes of the text, if they end with it. */
static bool strip_end(const char *text, size_t *length, const char *end) {
    size_t end_length = strlen(end);
    if (*length < end_length || memcmp(text + *length - end_length, end, end_length) != 0)
        return false;
    *length -= end_length;
    return true;
}

/* Even the identity policy puts an alias before heartbeats, which go both ways. Like Kafka's, it
 * takes any name with that ending for them. */
static bool carries_aliases(const struct mirror_naming *naming, const char *topic) {
    size_t length = strlen(topic);
    return !naming->is_identity || strip_end(topic, &length, MIRROR_HEARTBEATS_TOPIC);
}

const char *mirror_target_topic(const struct mirror_naming *naming, const char *topic,
                                klamm_arena *arena) {
    return carries_aliases(naming, topic)
               ? klamm_printf(arena, "%s%s%s", naming->source_alias, naming->separator, topic)
               : topic;
}

const char *mirror_syncs_topic(const struct mirror_naming *naming, bool is_on_target,
                               klamm_arena *arena) {
    return klamm_printf(arena, "mm2-offset-syncs%s%s%sinternal", naming->internal_separator,
                        is_on_target ? naming->source_alias : naming->target_alias,
                        naming->internal_separator);
}

const char *mirror_checkpoints_topic(const struct mirror_naming *naming, klamm_arena *arena) {
    return klamm_printf(arena, "%s%scheckpoints%sinternal", naming->source_alias,
                        naming->internal_separator, naming->internal_separator);
}

bool mirror_is_internal(const struct mirror_naming *naming, const char *topic) {
    if (starts_with(topic, "__") || starts_with(topic, "."))
        return true;
    size_t length = strlen(topic);
    if (!strip_end(topic, &length, "internal") ||
        !strip_end(topic, &length, naming->internal_separator))
        return false;
    return starts_with(topic, "mm2") || (strip_end(topic, &length, "checkpoints") &&
                                         strip_end(topic, &length, naming->internal_separator));
}

bool mirror_is_heartbeats(const struct mirror_naming *naming, const char *topic) {
    size_t length = strlen(topic);
    return strip_end(topic, &length, MIRROR_HEARTBEATS_TOPIC) &&
           (length == 0 || (*naming->separator && strip_end(topic, &length, naming->separator)));
}

bool mirror_has_been_on(const struct mirror_naming *naming, const char *topic, const char *alias) {
    size_t alias_length = strlen(alias), separator_length = strlen(naming->separator);
    if (separator_length == 0 || !carries_aliases(naming, topic))
        return false;
    for (const char *rest = topic;; rest += separator_length) {
        if (starts_with(rest, alias) && starts_with(rest + alias_length, naming->separator) &&
            rest[alias_length + separator_length])
            return true;
        rest = strstr(rest, naming->separator);
        if (!rest)
            return false;
    }
}

bool mirror_parse_partition(const char *text, klamm_arena *arena, klamm_topic_partition *parsed) {
    const char *dash = strrchr(text, '-');
    if (!dash || dash == text || !isdigit((unsigned char)dash[1]))
        return false;
    char *end;
    long long partition = strtoll(dash + 1, &end, 10);
    if (*end || partition > INT32_MAX)
        return false;
    *parsed = (klamm_topic_partition){klamm_printf(arena, "%.*s", (int)(dash - text), text),
                                      (int32_t)partition};
    return true;
}

const char *mirror_escape_group(const char *id, klamm_arena *arena) {
    char *text = klamm_allocate(arena, 3 * strlen(id) + 1, 1), *end = text;
    for (const unsigned char *next = (const unsigned char *)id; *next; next++) {
        /* Only those at an end would be trimmed. */
        bool is_inner_space = *next == ' ' && end > text && next[1];
        if (*next == ',' || *next == '%' || (*next <= ' ' && !is_inner_space))
            end += snprintf(end, sizeof("%00"), "%%%02X", *next);
        else
            *end++ = (char)*next;
    }
    return text;
}

const char *mirror_unescape_group(const char *text, klamm_arena *arena) {
    char *id = klamm_allocate(arena, strlen(text) + 1, 1), *end = id;
    while (*text) {
        if (*text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2])) {
            *end++ = (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 3;
        } else {
            *end++ = *text++;
        }
    }
    return id;
}
