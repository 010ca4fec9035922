#include "reader.h"

#include <inttypes.h>

static klamm_error *find_end(struct mirror_reader *reader) {
    klamm_offset query = {reader->topic, 0, KLAMM_OFFSET_LATEST};
    klamm_outcome_list *list;
    klamm_error *error =
        klamm_admin_list_offsets(reader->flow->admins[reader->side], &query, 1, NULL, &list);
    if (error)
        return error;
    const klamm_outcome *outcome = klamm_outcome_list_get(list, 0);
    const klamm_error *trouble = klamm_outcome_error(outcome);
    if (trouble)
        error = (klamm_error_is_retriable(trouble) ? klamm_fail_for_now : klamm_fail)(
            "%s", klamm_error_message(trouble));
    reader->end_offset = klamm_outcome_offset(outcome);
    reader->has_end = !error;
    klamm_outcome_list_free(list);
    return error;
}

static klamm_error *begin_pass(struct mirror_reader *reader) {
    klamm_error *error = find_end(reader);
    if (error)
        return error;
    if (reader->consumer && klamm_consumer_position(reader->consumer, 0) > reader->end_offset)
        mirror_reader_close(reader); /* The topic has been made again. */
    if (reader->consumer)
        return NULL;
    error = mirror_flow_lend_consumer(reader->flow, reader->side, true,
                                      &(klamm_offset){reader->topic, 0, 0}, 1, &reader->consumer);
    reader->has_end = !error;
    return error;
}

static bool is_at_end(const struct mirror_reader *reader) {
    return klamm_consumer_position(reader->consumer, 0) >= reader->end_offset;
}

static klamm_error *read_some(struct mirror_reader *reader) {
    const klamm_fetched *fetched;
    klamm_error *error =
        klamm_consumer_poll(reader->consumer, reader->flow->poll_timeout_ms, &fetched);
    if (error)
        return error;
    for (size_t i = 0; i < fetched->count; i++) {
        const klamm_record *record = fetched->records[i];
        if (reader->take(reader->state, record) || reader->has_warned)
            continue;
        klamm_log(reader->flow->context, KLAMM_WARN,
                  "passing over offset %" PRId64 " of %s, and any others that are not in "
                  "MirrorMaker's format",
                  record->offset, reader->topic);
        reader->has_warned = true;
    }
    /* Without records the end may no longer be there to reach, so it is asked for again. */
    reader->has_end = fetched->count > 0;
    return NULL;
}

klamm_error *mirror_reader_step(struct mirror_reader *reader, bool *is_done) {
    klamm_error *error = reader->has_end ? NULL : begin_pass(reader);
    if (!error && !is_at_end(reader))
        error = read_some(reader);
    *is_done = !error && is_at_end(reader);
    if (*is_done)
        reader->has_end = false;
    return mirror_flow_blame(reader->flow, reader->side,
                             klamm_error_within(error, "reading %s", reader->topic));
}

void mirror_reader_close(struct mirror_reader *reader) {
    klamm_consumer_close(reader->consumer);
    reader->consumer = NULL;
}
