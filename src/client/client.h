/* client/client.h: connections to a cluster, and what is known of its brokers.
 *
 * A client has an event loop but no thread: the loop runs while its caller waits. So the code above
 * it reads from top to bottom, and requests can still overlap.
 * Threads: one at a time, but for client_wake() and client_interrupt(). */
#pragma once

#include "client/config.h"
#include "net/outbound.h"
#include "schema/metadata.h"

enum { ANY_BROKER = -1 };

struct client;

/* Connects to nothing yet. The config is borrowed. */
struct client *client_new_take(const struct client_config *config, struct loop *loop);
/* Fails the exchanges still under way. Takes NULL. */
void client_free(struct client *client);

/* Runs the loop until the deadline, an exchange's `done` or another thread calls client_wake(), or
 * sooner. A deadline that has passed takes in what has happened already. */
void client_wait(struct client *client, int64_t deadline_ms);
/* These two may be called from any thread, or a signal handler. */
void client_wake(struct client *client);
/* While it is set, client_call() and client_retry() fail at once. */
void client_interrupt(struct client *client, bool is_interrupted);
bool client_is_interrupted(const struct client *client);

/* One attempt, which waits for the response. An exchange without a timeout gets request.timeout.ms;
 * either starts after any throttle, and is cut short by the deadline. A client that has never
 * reached a broker soon stops hoping, unless it is patient: it then fails with
 * BROKER_NOT_AVAILABLE, which is not retriable. */
MUST_USE bool client_call(struct client *client, int32_t broker_id, struct exchange *exchange,
                          int64_t deadline_ms, struct err *err);
/* Starts an exchange with a known broker, on a connection that client_call() never waits behind. */
void client_send(struct client *client, int32_t broker_id, struct exchange *exchange);

/* After trouble with a broker, or with what the metadata said of it: calls to any broker go to the
 * next, and not to that one, since the last may be hung or cut off from its controller. */
void client_turn_away(struct client *client, int32_t broker_id);

bool client_knows_broker(const struct client *client, int32_t broker_id);
void client_learn_broker(struct client *client, int32_t broker_id, const char *host, int port);

/* One attempt at the metadata of some topics, or of all if `names` is null. It learns the brokers,
 * sorts the topics by name, and puts each topic's partitions at their indexes. */
MUST_USE bool client_metadata(struct client *client, const struct text_list *names, bool may_create,
                              struct arena *arena, int64_t deadline_ms,
                              struct metadata_response *metadata, struct err *err);
/* Fails with the topic's own error, and with UNKNOWN_TOPIC_OR_PARTITION if it is not listed. */
MUST_USE const struct metadata_response_topic *
client_find_topic(const struct metadata_response *metadata, const char *name, struct err *err);

/*     struct retry retry = {deadline_ms};
 *     while (!attempt(..., err))
 *         if (!client_retry(client, &retry, err))
 *             return false;
 */
struct retry {
    int64_t deadline_ms;
    int attempts;
};

/* Backs off, or returns false if the error is not retriable or there is no time for another try. */
MUST_USE bool client_retry(struct client *client, struct retry *retry, struct err *err);
/* The pause after this many failed attempts. */
int64_t client_backoff_ms(struct client *client, int attempts);

/* True for NO_ERROR. Otherwise fails with the code, and the broker's message if it sent one. */
MUST_USE bool client_check_code(int code, const char *message, struct err *err);
