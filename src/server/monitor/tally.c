#include "server/monitor/tally.h"

#include "base/logger.h"
#include "base/text.h"
#include "os/clock.h"
#include "server/monitor/load_sheet.h"

#include <inttypes.h>

static void time_requests(struct tally *tally, struct shard *shard, int64_t now_us) {
    struct histogram *durations = shard->durations[tally->api_key];
    if (UNLIKELY(!durations))
        shard->durations[tally->api_key] = durations = NEW(struct histogram);
    histogram_add(durations, now_us - tally->began_us, tally->untimed_count);
    tally->untimed_count = 0;
}

static void charge(struct tally *tally, const struct shard *shard, int64_t busy_us,
                   int64_t sent_bytes) {
    struct measure_load_response_client more = {
        tally->user, tally->client_id, tally->request_count, tally->received_bytes,
        sent_bytes,  busy_us,          tally->throttled_ms,
    };
    LIST_EACH(&shard->load_sheets, struct load_sheet, sheet, link)
        load_sheet_add_client(sheet, &more);
    tally->request_count = tally->received_bytes = tally->throttled_ms = 0;
}

static void add_cost(struct tally *tally, const struct request *req) {
    if (!text_equal(tally->client_id, req->client_id) ||
        !text_equal(tally->user, req->principal.name)) {
        if (tally->request_count > 0)
            charge(tally, req->shard, 0, 0);
        text_replace(&tally->client_id, req->client_id);
        text_replace(&tally->user, req->principal.name);
    }
    tally->request_count++;
    tally->received_bytes += FRAME_SIZE_BYTES + (int64_t)req->size_bytes;
    tally->throttled_ms += req->throttle_ms;
}

void tally_begin_turn(struct tally *tally, struct shard *shard) {
    if (list_is_empty(&shard->load_sheets))
        return;
    tally->turn_began_us = loop_callback_begins_us(shard->loop);
    tally->sent_bytes_before = counter_read(&shard->sent_bytes);
}

void tally_add(struct tally *tally, const struct request *req) {
    if (!req->client_id) /* It could not be decoded. */
        return;
    int api_key = req->api->request_type->key;
    if (tally->untimed_count > 0 && (api_key != tally->api_key || req->began_us != tally->began_us))
        time_requests(tally, req->shard, clock_now_us());
    tally->api_key = api_key;
    tally->began_us = req->began_us;
    tally->untimed_count++;
    if (UNLIKELY(!list_is_empty(&req->shard->load_sheets)))
        add_cost(tally, req);
    if (UNLIKELY(logger_is_enabled(REQUEST_LOGGER, LOGGER_DEBUG)))
        LOG_DEBUG("%s v%d of %d bytes from %s at %s took %" PRId64
                  " us and is throttled for %d ms; its client id is '%.255s'",
                  req->api->name, req->version, req->size_bytes, req->principal.name,
                  req->principal.host, clock_now_us() - req->began_us, req->throttle_ms,
                  req->client_id);
}

void tally_end_turn(struct tally *tally, struct shard *shard) {
    if (tally->untimed_count == 0 && tally->turn_began_us == 0)
        return;
    int64_t now_us = loop_callback_ends_us(shard->loop);
    if (tally->untimed_count > 0)
        time_requests(tally, shard, now_us);
    if (tally->turn_began_us > 0 && tally->user)
        charge(tally, shard, now_us - tally->turn_began_us,
               counter_read(&shard->sent_bytes) - tally->sent_bytes_before);
    tally->turn_began_us = tally->request_count = tally->received_bytes = tally->throttled_ms = 0;
}

void tally_free(struct tally *tally) {
    free(tally->user);
    free(tally->client_id);
}

void request_note_fetched(const struct request *req, const char *topic_name, struct uuid topic_id,
                          size_t size_bytes) {
    if (list_is_empty(&req->shard->load_sheets) || size_bytes == 0)
        return;
    const struct topic_state *topic = image_find_topic_by_id(&request_view(req)->image, topic_id);
    const char *name = topic ? topic->name : topic_name;
    if (name && *name)
        load_sheets_add_topic(&req->shard->load_sheets, name, 0, (int64_t)size_bytes);
}
