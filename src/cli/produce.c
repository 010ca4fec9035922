/* klamm produce: each line of standard input becomes a record. */
#include "cli/invocation.h"
#include "cli/lines.h"
#include "cli/output.h"
#include "client/deadline.h"
#include "client/transaction.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

enum { READ_BYTES = 256 * 1024, ABORT_PATIENCE_MS = 5000 };

struct production {
    struct producer *producer;
    const char *topic;
    int64_t partition;
    struct bytes separator, null_marker; /* Each may be null. */
    size_t max_line_bytes;
    int64_t line_count;
    bool has_ended; /* The input, as opposed to a signal. */
};

static struct bytes or_null(const struct production *production, const uint8_t *start,
                            const uint8_t *end) {
    struct bytes bytes = {start, (size_t)(end - start)};
    bool is_null = production->null_marker.data && bytes_equal(bytes, production->null_marker);
    return is_null ? NULL_BYTES : bytes;
}

static bool is_blank(const uint8_t *start, const uint8_t *end) {
    while (start < end && (*start == ' ' || *start == '\t'))
        start++;
    return start == end;
}

static bool send_line(struct production *production, const uint8_t *start, const uint8_t *end,
                      int64_t wall_ms, struct err *err) {
    if (++production->line_count == 1 && end - start >= 3 && memcmp(start, "\xef\xbb\xbf", 3) == 0)
        start += 3;
    if (end > start && end[-1] == '\r')
        end--;
    struct record record = {.timestamp = wall_ms};
    struct bytes separator = production->separator;
    if (separator.data) {
        const uint8_t *key_end =
            memmem(start, (size_t)(end - start), separator.data, separator.size);
        if (!key_end && is_blank(start, end))
            return true;
        if (!key_end)
            return fail(err, INVALID_RECORD,
                        "line %" PRId64 " has no '%.*s' between a key and a value",
                        production->line_count, (int)separator.size, (const char *)separator.data);
        record.key = or_null(production, start, key_end);
        start = key_end + separator.size;
    }
    record.value = or_null(production, start, end);
    return producer_send(production->producer, production->topic, (int32_t)production->partition,
                         &record, NULL, err) ||
           err_prefix(err, "line %" PRId64, production->line_count);
}

/* Sends the whole lines and removes them. The first `searched` bytes hold no line break. */
static bool send_lines(struct production *production, struct buffer *input, size_t searched,
                       struct err *err) {
    const uint8_t *start = input->data, *limit = input->data + input->size;
    int64_t wall_ms = clock_wall_ms();
    for (const uint8_t *end = start + searched; (end = memchr(end, '\n', (size_t)(limit - end)));) {
        if (!send_line(production, start, end, wall_ms, err))
            return false;
        start = ++end;
    }
    buffer_drop_front(input, (size_t)(start - input->data));
    return input->size <= production->max_line_bytes ||
           fail(err, MESSAGE_TOO_LARGE,
                "line %" PRId64 " is longer than max.request.size, %zu bytes",
                production->line_count + 1, production->max_line_bytes);
}

/* After a signal, a line that has not all arrived is left out. */
static bool send_input(struct production *production, struct err *err) {
    struct buffer input = {0};
    bool ok = true;
    while (ok && !production->has_ended && lines_wait(STDIN_FILENO, POLLIN)) {
        size_t held = input.size;
        ssize_t count = read(STDIN_FILENO, buffer_reserve(&input, READ_BYTES), READ_BYTES);
        if (count < 0) {
            ok = errno == EINTR || errno == EAGAIN ||
                 fail_errno(err, UNKNOWN_SERVER_ERROR, "cannot read standard input");
            continue;
        }
        input.size += (size_t)count;
        production->has_ended = count == 0;
        if (production->has_ended && held > 0)
            buffer_append(&input, "\n", 1);
        ok = send_lines(production, &input, held, err);
    }
    buffer_free(&input);
    return ok;
}

/* The lines before a bad one are delivered. If they are not, that is the earlier failure. */
static bool send_plainly(struct production *production, int64_t *count, struct err *err) {
    bool ok = send_input(production, err);
    ok = producer_flush(production->producer, INT64_MAX, err) && ok;
    *count = producer_delivered_count(production->producer);
    return ok || fail(err, err->code, "%s; records acknowledged: %" PRId64, err->message, *count);
}

static bool send_as_transaction(struct production *production, int64_t patience_ms, int64_t *count,
                                struct err *err) {
    struct producer *producer = production->producer;
    *count = 0;
    if (transaction_begin(producer, err) && send_input(production, err) &&
        (production->has_ended || fail(err, UNKNOWN_SERVER_ERROR, "interrupted")) &&
        producer_flush(producer, INT64_MAX, err) &&
        transaction_commit(producer, deadline_in(patience_ms), err)) {
        *count = producer_delivered_count(producer);
        return true;
    }
    /* If this fails, the coordinator aborts it at transaction.timeout.ms. */
    (void)!transaction_abort(producer, deadline_in(ABORT_PATIENCE_MS), &(struct err){0});
    return fail(err, err->code, "%s; %s", err->message,
                transaction_is_in_doubt(producer) ? "either all records are committed, or none"
                                                  : "no record is committed");
}

static bool produce(struct invocation *call, struct production *production) {
    const struct client_config *config = &call->config;
    struct err *err = &call->err;
    if (!producer_find_topic(production->producer, production->topic, err) ||
        (config->transactional_id &&
         !transaction_init(production->producer, deadline_in(config->max_block_ms), err)))
        return false;
    if (isatty(STDIN_FILENO))
        command_note("each line becomes a record in %s; end with Ctrl-D", production->topic);
    lines_catch_signals();
    int64_t count;
    bool ok = config->transactional_id
                  ? send_as_transaction(production, config->max_block_ms, &count, err)
                  : send_plainly(production, &count, err);
    if (call->wants_json)
        output_json_print_take(json_pack("{so sI}", "topic", json_of_text(production->topic),
                                         "records", (json_int_t)count));
    return ok;
}

int command_produce(int argc, char **argv) {
    struct invocation call = {0};
    struct production production = {.partition = ANY_PARTITION};
    const char *separator = NULL, *null_marker = NULL, *compression = NULL;
    const struct command_option options[] = {
        {"key-separator", 'k', "TEXT", "Each line is a key, TEXT and a value; \\t is a tab.",
         .text = &separator},
        {"null", 0, "TEXT", "A key or value that is TEXT is sent as null.", .text = &null_marker},
        {"partition", 'p', "N", "Send everything to this partition.",
         .number = &production.partition, .max = INT32_MAX},
        {"compression", 0, "CODEC", "none, gzip, snappy, lz4 or zstd.", .text = &compression},
        {0},
    };
    const struct command_syntax syntax = {
        "klamm produce",
        "TOPIC",
        1,
        1,
        "Sends each line of standard input as a record, and succeeds once all are acknowledged.",
        options,
    };
    invocation_parse(&call, syntax, argc, argv);
    invocation_set(&call, "--compression", "compression.type", compression);
    production.topic = argv[0];
    production.separator = lines_separator(syntax.path, separator, &call.arena);
    production.null_marker = bytes_of_text(null_marker);
    if (!invocation_configure(&call))
        return invocation_end(&call, false);
    production.max_line_bytes = (size_t)call.config.max_request_size;
    production.producer = producer_open(&call.config);
    bool ok = produce(&call, &production);
    producer_close(production.producer);
    return invocation_end(&call, ok);
}
