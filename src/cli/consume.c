/* klamm consume: each record becomes a line of standard output. A record is confirmed, and so may
 * be committed, only once its whole line has been written. */
#include "cli/invocation.h"
#include "cli/lines.h"
#include "cli/output.h"
#include "client/consumer.h"
#include "client/deadline.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

/* How soon a closed pipe is noticed when there is nothing to write to it. */
enum { POLL_TIMEOUT_MS = 200 };
enum { ALL_PARTITIONS = -1 };

struct consumption {
    struct consumer *consumer;
    const char *topic;
    bool wants_json;
    struct bytes separator, null_marker; /* Each may be null. */
    int64_t records_left;
    bool has_lost_reader;
    struct buffer text;
    ARRAY(size_t) line_ends;
};

static json_t *record_json(const char *topic, int32_t partition, const struct record *record) {
    json_t *object =
        json_pack("{so si sI sI}", "topic", json_of_text(topic), "partition", partition, "offset",
                  (json_int_t)record->offset, "timestamp", (json_int_t)record->timestamp);
    output_json_set_bytes(object, "key", record->key);
    output_json_set_bytes(object, "value", record->value);
    json_t *headers = json_array();
    struct bytes rest = record->headers;
    for (struct record_header header; record_header_next(&rest, &header);) {
        json_t *pair = json_object();
        output_json_set_bytes(pair, "key", header.key);
        output_json_set_bytes(pair, "value", header.value);
        json_array_append_new(headers, pair);
    }
    json_object_set_new(object, "headers", headers);
    return object;
}

static void append_or_null(struct consumption *consumption, struct bytes bytes) {
    if (!bytes.data)
        bytes = consumption->null_marker;
    buffer_append(&consumption->text, bytes.data, bytes.size);
}

static void format_line(struct consumption *consumption, int32_t partition,
                        const struct record *record) {
    struct buffer *text = &consumption->text;
    if (consumption->wants_json) {
        output_json_append_take(text, record_json(consumption->topic, partition, record));
        return;
    }
    if (consumption->separator.data) {
        append_or_null(consumption, record->key);
        buffer_append(text, consumption->separator.data, consumption->separator.size);
    }
    append_or_null(consumption, record->value);
    buffer_append(text, "\n", 1);
}

/* Stops early, without failing, at a signal or a closed pipe. */
static bool write_text(struct consumption *consumption, size_t *written, struct err *err) {
    const struct buffer *text = &consumption->text;
    while (*written < text->size && !consumption->has_lost_reader &&
           lines_wait(STDOUT_FILENO, POLLOUT)) {
        ssize_t count = write(STDOUT_FILENO, text->data + *written, text->size - *written);
        if (count >= 0)
            *written += (size_t)count;
        else if (errno == EPIPE)
            consumption->has_lost_reader = true;
        else if (errno != EINTR && errno != EAGAIN)
            return fail_errno(err, UNKNOWN_SERVER_ERROR, "cannot write to standard output");
    }
    return true;
}

static bool print_records(struct consumption *consumption, const struct consumed *consumed,
                          struct err *err) {
    consumption->text.size = consumption->line_ends.count = 0;
    for (size_t i = 0; i < consumed->count && (int64_t)i < consumption->records_left; i++) {
        format_line(consumption, consumed->partition, &consumed->records[i]);
        ARRAY_PUSH(&consumption->line_ends, consumption->text.size);
    }
    size_t written = 0, count = consumption->line_ends.count;
    bool ok = write_text(consumption, &written, err);
    while (count > 0 && consumption->line_ends.items[count - 1] > written)
        count--;
    consumer_confirm(consumption->consumer, count);
    consumption->records_left -= (int64_t)count;
    return ok;
}

static bool has_reader(const struct consumption *consumption) {
    struct pollfd output = {.fd = STDOUT_FILENO};
    return !consumption->has_lost_reader && poll(&output, 1, 0) <= 0;
}

static bool print_all(struct consumption *consumption, struct err *err) {
    struct consumed consumed = {0};
    while (!consumed.is_finished && consumption->records_left > 0 && !lines_interrupted() &&
           has_reader(consumption)) {
        if (!consumer_poll(consumption->consumer, POLL_TIMEOUT_MS, &consumed, err))
            return lines_interrupted();
        if (!print_records(consumption, &consumed, err))
            return false;
    }
    return true;
}

static void interrupt_consumer(void *consumer) { consumer_interrupt(consumer, true); }

static bool consume(struct invocation *call, struct consumption *consumption) {
    lines_on_signal(interrupt_consumer, consumption->consumer);
    lines_catch_signals();
    bool ok = print_all(consumption, &call->err);
    lines_on_signal(NULL, NULL);
    consumer_interrupt(consumption->consumer, false);
    /* After a failure too, unless the cluster is out of reach and a commit would only wait. */
    bool is_cut_off =
        !ok && (call->err.code == NETWORK_EXCEPTION || call->err.code == REQUEST_TIMED_OUT);
    struct err second_failure;
    if (call->config.enable_auto_commit && !is_cut_off)
        ok =
            consumer_commit(consumption->consumer, deadline_in(call->config.default_api_timeout_ms),
                            ok ? &call->err : &second_failure) &&
            ok;
    return ok;
}

int command_consume(int argc, char **argv) {
    struct invocation call = {0};
    struct consumption consumption = {.records_left = INT64_MAX};
    const char *separator = NULL, *null_marker = NULL, *group = NULL;
    int64_t partition = ALL_PARTITIONS, offset = NO_START_OFFSET;
    bool from_beginning = false, until_end = false;
    const struct command_option options[] = {
        {"from-beginning", 0, NULL, "Start at the oldest record, where no offset is committed.",
         .flag = &from_beginning},
        {"until-end", 'e', NULL, "Read what the topic holds now, and stop.", .flag = &until_end},
        {"max-messages", 'n', "N", "Stop after N records.", .number = &consumption.records_left,
         .min = 1, .max = INT64_MAX},
        {"group", 'g', "GROUP", "Share the topic with a group, and commit what is printed.",
         .text = &group},
        {"partition", 'p', "N", "Read only this partition.", .number = &partition,
         .max = INT32_MAX},
        {"offset", 'o', "N", "Start that partition at this offset.", .number = &offset,
         .max = INT64_MAX},
        {"key-separator", 'k', "TEXT", "Print the key and TEXT before the value; \\t is a tab.",
         .text = &separator},
        {"null", 0, "TEXT", "Print TEXT for a null key or value.", .text = &null_marker},
        {0},
    };
    const struct command_syntax syntax = {
        "klamm consume",
        "TOPIC",
        1,
        1,
        "Prints each record's value as a line. It starts with new records and runs until Ctrl-C.",
        options,
    };
    invocation_parse(&call, syntax, argc, argv);
    bool has_offset = offset != NO_START_OFFSET;
    if (has_offset && (partition == ALL_PARTITIONS || from_beginning))
        command_usage_error(syntax.path, "--offset needs --partition, and no --from-beginning");
    if (group && !*group)
        command_usage_error(syntax.path, "--group needs a name");
    consumption.topic = argv[0];
    consumption.wants_json = call.wants_json;
    consumption.separator = lines_separator(syntax.path, separator, &call.arena);
    consumption.null_marker = bytes_of_text(null_marker);

    properties_set(&call.properties, "allow.auto.create.topics", "false");
    if (has_offset || until_end)
        properties_set(&call.properties, "auto.offset.reset", has_offset ? "none" : "earliest");
    invocation_set(&call, "--from-beginning", "auto.offset.reset",
                   from_beginning ? "earliest" : NULL);
    invocation_set(&call, "--group", "group.id", group);
    if (!invocation_configure(&call))
        return invocation_end(&call, false);

    struct consumer_options wanted = {
        .topics = {&consumption.topic, 1},
        .starts = &(struct consumer_start){consumption.topic, (int32_t)partition, offset},
        .start_count = partition != ALL_PARTITIONS,
        .stops_at_end = until_end,
    };
    consumption.consumer = consumer_open(&call.config, &wanted);
    bool ok = consume(&call, &consumption);
    consumer_close(consumption.consumer);
    buffer_free(&consumption.text);
    ARRAY_FREE(&consumption.line_ends);
    return invocation_end(&call, ok);
}
