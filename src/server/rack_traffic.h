/* server/rack_traffic.h: bytes of records that this broker has sent, by the rack of their reader.
 *
 * Clients choose their racks' names, so the first RACK_TRAFFIC_MAX_RACKS get counters of their own
 * and the rest share one. Followers have a table apart, which clients cannot fill.
 * Threads: any. Counting takes no lock: a search of the names and one atomic addition a reply. */
#pragma once

#include "base/buffer.h"

enum { RACK_TRAFFIC_MAX_RACKS = 64, RACK_TRAFFIC_MAX_NAME_BYTES = 128 };

enum reader_kind { READER_CONSUMER, READER_FOLLOWER, READER_KIND_COUNT };

struct rack_traffic;

struct rack_traffic *rack_traffic_new(void);
/* Takes NULL. */
void rack_traffic_free(struct rack_traffic *traffic);

/* Once for each reply. The rack is null or empty for a reader that has none. */
void rack_traffic_count(struct rack_traffic *traffic, enum reader_kind kind, const char *rack,
                        int64_t size_bytes);
/* In Prometheus's text format. The broker's rack may be null. */
void rack_traffic_write(const struct rack_traffic *traffic, const char *broker_rack,
                        struct buffer *out);
/* The part of that for which both racks are named, and differ. */
void rack_traffic_write_crossings(const struct rack_traffic *traffic, const char *broker_rack,
                                  struct buffer *out);
