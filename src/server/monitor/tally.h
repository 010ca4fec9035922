/* server/monitor/tally.h: one connection's account of its requests: how long they took, and while a
 * load sheet is open, what they cost. It is settled once a turn, after the replies have been sent,
 * so requests that were pipelined share one reading of the clock. A zeroed one is ready. Threads:
 * its shard's loop. */
#pragma once

#include "server/request.h"

struct tally {
    /* Requests of one API that began together and have been answered. */
    int api_key;
    int64_t began_us, untimed_count;

    /* Only while a sheet is open. The names are those of the last request. */
    char *user, *client_id;
    int64_t request_count, received_bytes, throttled_ms;
    int64_t turn_began_us, sent_bytes_before;
};

void tally_begin_turn(struct tally *tally, struct shard *shard);
/* As its reply is queued. A turn must follow, unless one is under way. */
void tally_add(struct tally *tally, const struct request *req);
void tally_end_turn(struct tally *tally, struct shard *shard);
void tally_free(struct tally *tally);

/* Tells any open sheets of records that a consumer is sent. The topic has a name, or else an id. */
void request_note_fetched(const struct request *req, const char *topic_name, struct uuid topic_id,
                          size_t size_bytes);
