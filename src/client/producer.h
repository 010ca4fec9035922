/* client/producer.h: batches records and sends them from a thread of its own, idempotently unless
 * the config says otherwise.
 *
 * The first record that cannot be delivered stops the producer, and every later call reports why.
 * So with acks=all a partition gets its records in order, once each, and without gaps.
 * Threads: any. */
#pragma once

#include "client/config.h"
#include "protocol/record.h"

enum { ANY_PARTITION = -1 };

struct producer;

/* The config is borrowed. */
struct producer *producer_open(const struct client_config *config);
/* Drops what has not been delivered, so flush first. Takes NULL. */
void producer_close(struct producer *producer);

/* Waits until the topic is known, which has the broker create it if it will. */
MUST_USE bool producer_find_topic(struct producer *producer, const char *topic, struct err *err);
/* Copies the record into a batch. It waits up to max.block.ms for the topic, or for room. With
 * ANY_PARTITION, a key decides as it does in Java; records without one fill a batch at a time. */
MUST_USE bool producer_send(struct producer *producer, const char *topic, int32_t partition,
                            const struct record *record, struct err *err);
/* Waits until no record is left to deliver. */
MUST_USE bool producer_flush(struct producer *producer, struct err *err);
/* Records that brokers have acknowledged or, with acks=0, that have been sent. */
int64_t producer_delivered_count(struct producer *producer);
