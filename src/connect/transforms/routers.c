/* RegexRouter and TimestampRouter, which change a record's topic. */
#include "base/text.h"
#include "connect/data/date_format.h"
#include "connect/data/number.h"
#include "connect/data/unicode.h"
#include "connect/sdk/pattern.h"
#include "connect/transforms/transform.h"

/* Far more than a topic's name may have, since a sink may use it for something else. */
enum { MAX_TEMPLATE_BYTES = 4096 };

static bool read_template(struct transform *transform, const klamm_config *config, const char *key,
                          const char **template) {
    *template = klamm_config_text(config, key);
    return strlen(*template) <= MAX_TEMPLATE_BYTES ||
           transform_reject(transform, key, "it has more than %d bytes", MAX_TEMPLATE_BYTES);
}

static void free_buffer(void *buffer) { buffer_free(buffer); }

/* A capture, or if that is negative, a byte that stands for itself. */
struct piece {
    int capture;
    char literal;
};

struct regex_router {
    struct transform base;
    klamm_pattern *pattern;
    struct piece *pieces;
    size_t piece_count;
    /* The last topic, its terminator and its new name. Most records have the topic of the last. */
    struct buffer last;
};

static const klamm_key regex_router_keys[] = {
    {"regex", KLAMM_KEY_STRING, NULL, "A topic is renamed if all of it matches this.",
     KLAMM_KEY_REQUIRED | KLAMM_KEY_PATTERN},
    {"replacement", KLAMM_KEY_STRING, NULL, "The new name, where $1 or ${name} stands for a group.",
     KLAMM_KEY_REQUIRED},
};

/* What follows a dollar sign: {name}, or as many digits as still number a group. -1 for neither. */
static int take_capture(const struct regex_router *router, const char **at) {
    const char *end = **at == '{' ? strchr(*at, '}') : NULL;
    if (end) {
        char *name = arena_text_n(&router->base.arena->arena, *at + 1, (size_t)(end - *at - 1));
        *at = end + 1;
        return pattern_find_capture(router->pattern, name);
    }
    int capture = -1, count = (int)pattern_capture_count(router->pattern);
    while (is_digit(**at) && MAX(capture, 0) * 10 + (**at - '0') < count)
        capture = MAX(capture, 0) * 10 + (*(*at)++ - '0');
    return capture;
}

static void free_pattern(void *pattern) { klamm_pattern_free(pattern); }

static bool regex_router_configure(struct regex_router *router, const klamm_config *config) {
    struct transform *base = &router->base;
    const char *regex = klamm_config_text(config, "regex"), *at;
    if (!read_template(base, config, "replacement", &at) ||
        !transform_check_take(base, "regex", klamm_pattern_new(&regex, 1, &router->pattern)))
        return false;
    arena_defer(&base->arena->arena, free_pattern, router->pattern);
    arena_defer(&base->arena->arena, free_buffer, &router->last);
    router->pieces = klamm_allocate(base->arena, strlen(at), sizeof(struct piece));
    while (*at) {
        struct piece piece = {-1, *at++};
        if (piece.literal == '$' && (piece.capture = take_capture(router, &at)) < 0)
            return transform_reject(base, "replacement",
                                    "a $ is not followed by the number or {name} of a group of the "
                                    "regex, which has %zu; write \\$ for a dollar sign",
                                    pattern_capture_count(router->pattern) - 1);
        if (piece.literal == '\\' && !(piece.literal = *at++))
            return transform_reject(base, "replacement", "it ends in a backslash");
        router->pieces[router->piece_count++] = piece;
    }
    return true;
}

static void write_renamed(const struct regex_router *router, const char *topic,
                          struct buffer *out) {
    struct bytes captures[PATTERN_MAX_CAPTURES];
    if (pattern_capture(router->pattern, topic, captures)) {
        for (size_t i = 0; i < router->piece_count; i++) {
            const struct piece *piece = &router->pieces[i];
            if (piece->capture < 0)
                buffer_append(out, &piece->literal, 1);
            else
                buffer_append(out, captures[piece->capture].data, captures[piece->capture].size);
        }
        topic += captures[0].size;
    }
    text_write(topic, out);
}

static klamm_error *regex_router_apply(struct regex_router *router, struct job *job) {
    const char *topic = job->record->topic;
    size_t size = strlen(topic) + 1;
    if (router->last.size < size || memcmp(router->last.data, topic, size) != 0) {
        router->last.size = 0;
        buffer_append(&router->last, topic, size);
        write_renamed(router, topic, &router->last);
    }
    job->record->topic = arena_text(&job->arena->arena, buffer_text(&router->last) + size);
    return NULL;
}

DEFINE_TRANSFORM(regex_router, "RegexRouter");

#define TOPIC_MARK "${topic}"
#define TIMESTAMP_MARK "${timestamp}"

struct timestamp_router {
    struct transform base;
    const char *template;
    struct date_format format;
    struct buffer out;
};

static const klamm_key timestamp_router_keys[] = {
    {"topic.format", KLAMM_KEY_STRING, TOPIC_MARK "-" TIMESTAMP_MARK,
     "The new name, where " TOPIC_MARK " and " TIMESTAMP_MARK " are filled in."},
    {"timestamp.format", KLAMM_KEY_STRING, "yyyyMMdd",
     "How the timestamp is written, in UTC, as for Java's SimpleDateFormat."},
};

static bool timestamp_router_configure(struct timestamp_router *router,
                                       const klamm_config *config) {
    struct arena *arena = &router->base.arena->arena;
    const char *pattern = klamm_config_text(config, "timestamp.format");
    arena_defer(arena, free_buffer, &router->out);
    return read_template(&router->base, config, "topic.format", &router->template) &&
           transform_check_take(&router->base, "timestamp.format",
                                date_format_compile(&router->format, pattern, arena));
}

static klamm_error *timestamp_router_apply(struct timestamp_router *router, struct job *job) {
    klamm_record *record = job->record;
    if (record->timestamp_ms == KLAMM_NO_TIMESTAMP)
        return klamm_fail("the record has no timestamp to route it by");
    router->out.size = 0;
    for (const char *at = router->template; *at;) {
        if (text_starts_with(at, TOPIC_MARK)) {
            text_write(record->topic, &router->out);
            at += strlen(TOPIC_MARK);
        } else if (text_starts_with(at, TIMESTAMP_MARK)) {
            date_format_write(&router->format, record->timestamp_ms, &router->out);
            at += strlen(TIMESTAMP_MARK);
        } else {
            buffer_append(&router->out, at++, 1);
        }
    }
    record->topic = arena_text(&job->arena->arena, buffer_text(&router->out));
    return NULL;
}

DEFINE_TRANSFORM(timestamp_router, "TimestampRouter");
