/* client/producer.h: batches records and sends them from a thread of its own, idempotently unless
 * the config says otherwise.
 *
 * The first record that cannot be delivered stops the producer, and every later call reports why.
 * So with acks=all a partition gets its records in order, once each, and without gaps. With a
 * transactional.id, see client/transaction.h too.
 * Threads: any. */
#pragma once

#include "client/config.h"
#include "protocol/record.h"

enum { ANY_PARTITION = -1 };

struct producer;

/* A record that was sent with a receipt has been delivered. */
struct delivery {
    void *receipt;
    int64_t record_offset; /* The `offset` that it was sent with. */
    int32_t partition;
    int64_t offset; /* -1 if the broker did not say. */
};
typedef ARRAY(struct delivery) delivery_array;

/* The config is borrowed. */
struct producer *producer_open(const struct client_config *config);
/* While it is set, a record that a broker will never take is dropped and logged; the rest go on. */
void producer_drop_refused(struct producer *producer, bool drops_refused);
/* Drops what has not been delivered, so flush first. Takes NULL. */
void producer_close(struct producer *producer);

/* Waits until the topic is known, which has the broker create it if it will. */
MUST_USE bool producer_find_topic(struct producer *producer, const char *topic, struct err *err);
/* Copies the record into a batch. It waits up to max.block.ms for the topic, or for room. With
 * ANY_PARTITION, a key decides as it does in Java; records without one fill a batch at a time.
 * The receipt may be NULL. A record that is too large fails without stopping the producer. */
MUST_USE bool producer_send(struct producer *producer, const char *topic, int32_t partition,
                            const struct record *record, void *receipt, struct err *err);
/* Waits until no record is left to deliver. Each is held to delivery.timeout.ms in any case. */
MUST_USE bool producer_flush(struct producer *producer, int64_t deadline_ms, struct err *err);
/* Fails if it has stopped, or its transaction can only be aborted. */
MUST_USE bool producer_check(struct producer *producer, struct err *err);
/* Replaces the array's contents with the deliveries since the last call. */
void producer_take_deliveries(struct producer *producer, delivery_array *deliveries);
/* While it is set, calls fail instead of waiting. Delivery goes on. */
void producer_interrupt(struct producer *producer, bool is_interrupted);
/* Records that brokers have acknowledged or, with acks=0, that have been sent. */
int64_t producer_delivered_count(struct producer *producer);
