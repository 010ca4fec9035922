#include "connect/run/dead_letters.h"

#include "connect/topic_creation.h"
#include "os/clock.h"

#include <inttypes.h>

#define PREFIX "errors.deadletterqueue."

static bool create_topic(klamm_context *context, const char *name, struct err *err) {
    struct loan *loan = loan_open_own(context, ROLE_ADMIN, NULL, err);
    if (!loan)
        return false;
    int64_t replicas =
        klamm_config_integer(context->spec->common, PREFIX "topic.replication.factor");
    struct topic_plan plan = {name, 1, (int32_t)replicas};
    int32_t partition_count;
    bool ok;
    while (!(ok = topic_ensure(loan->admin, &plan, &partition_count, err)) &&
           context_back_off(context, err))
        continue;
    loan_close(loan);
    if (!ok && err->code == INVALID_REPLICATION_FACTOR)
        err_add_context(err, PREFIX "topic.replication.factor");
    return ok;
}

bool dead_letters_open(struct dead_letters *letters, klamm_context *context, struct err *err) {
    const char *topic = klamm_config_text(context->spec->common, PREFIX "topic.name");
    if (!*topic)
        return true;
    struct loan *loan;
    if (!create_topic(context, topic, err) ||
        !(loan = loan_open_own(context, ROLE_DEAD_LETTER_PRODUCER, NULL, err)))
        return false;
    *letters = (struct dead_letters){context, topic, loan->producer};
    return true;
}

/* Tools that read these expect Java's names for the two kinds of error. */
static int32_t add_headers(const klamm_context *context, const struct consumed *origin,
                           const struct record *record, const struct fault *fault,
                           struct buffer *out) {
    struct arena arena = {0};
    struct buffer message = {0};
    buffer_printf(&message, "%s", fault->err.message);
    spec_hide_secrets(context->spec, &message);
    const char *exception = err_may_pass(&fault->err)
                                ? "org.apache.kafka.connect.errors.RetriableException"
                                : "org.apache.kafka.connect.errors.DataException";
    const klamm_property headers[] = {
        {"topic", origin->topic},
        {"partition", arena_printf(&arena, "%d", origin->partition)},
        {"offset", arena_printf(&arena, "%" PRId64, record->offset)},
        {"connector.name", context->unit.connector},
        {"task.id", arena_printf(&arena, "%d", context->unit.task)},
        {"stage", stage_name(fault->stage)},
        {"class.name", fault->class->name},
        {"exception.class.name", exception},
        {"exception.message", buffer_text(&message)},
        {"exception.stacktrace",
         arena_printf(&arena, "%s: %s\n", exception, buffer_text(&message))},
    };
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        const char *key = arena_printf(&arena, "__connect.errors.%s", headers[i].key);
        record_header_append(
            out, (struct record_header){bytes_of_text(key), bytes_of_text(headers[i].value)});
    }
    buffer_free(&message);
    arena_free(&arena);
    return COUNT_OF(headers);
}

bool dead_letters_send(struct dead_letters *letters, const struct consumed *origin,
                       const struct record *record, const struct fault *fault, struct err *err) {
    if (!letters->topic || fault->is_undecided)
        return true;
    struct record letter = *record;
    struct buffer headers = {0};
    buffer_append(&headers, record->headers.data, record->headers.size);
    if (klamm_config_boolean(letters->context->spec->common, PREFIX "context.headers.enable"))
        letter.header_count += add_headers(letters->context, origin, record, fault, &headers);
    letter.headers = buffer_bytes(&headers);
    letter.timestamp = record->timestamp < 0 ? clock_wall_ms() : record->timestamp;
    bool ok = context_check_kept(letters->context, err) &&
              producer_send(letters->producer, letters->topic, ANY_PARTITION, &letter, NULL, err);
    buffer_free(&headers);
    return ok || fail(err, PLUGIN_FAILED,
                      "copying offset %" PRId64 " of %s-%d to the dead-letter topic: %s",
                      record->offset, origin->topic, origin->partition, err->message);
}

bool dead_letters_flush(struct dead_letters *letters, int64_t deadline_ms, struct err *err) {
    return !letters->topic || producer_flush(letters->producer, deadline_ms, err) ||
           err_prefix(err, "the dead-letter topic");
}
