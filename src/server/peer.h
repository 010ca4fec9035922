/* server/peer.h: one client's connection. It starts requests in the order they arrived and sends
 * their replies in that order. While a request is parked, or the client is throttled or is not
 * reading its replies, no other is started and at most one more is read, which pushes back on it.
 * Threads: its shard's loop. */
#pragma once

#include "net/address.h"
#include "server/request.h"

/* A new connection, on its way to a shard and back. */
struct admission {
    int fd;
    struct address address;
    const struct listener_config *listener;
    void (*closed)(struct admission *admission); /* On the shard's loop, after closing `fd`. */
};

void peer_open(struct shard *shard, struct admission *admission);
void peers_close_all(struct shard *shard);
/* Closes those that have neither sent nor taken a byte for that long, and wait for nothing. */
void peers_close_idle(struct shard *shard, int64_t idle_ms);

/* What a handler keeps for as long as the connection is open. */
struct attachment {
    void (*closed)(struct attachment *attachment);
};

/* A connection has room for one. It may be set while a handler is being called. */
struct attachment **peer_attachment(struct peer *peer);

/* What its batches have lately grown by as they were decompressed. */
struct gauge *peer_inflation(struct peer *peer);
struct turnaways *peer_turnaways(struct peer *peer);

/* NULL on a plaintext listener. */
struct login *peer_login(const struct peer *peer);

/* For server/request.c: the request has ended, with or without a response. */
void peer_end_request(struct peer *peer, struct request *req);
/* It starts no request for at least that long. */
void peer_mute(struct peer *peer, int32_t delay_ms);
/* Starts what requests it may, once control has returned to the loop. */
void peer_resume_soon(struct peer *peer);
/* Logs why, starts no more requests, and closes once the earlier ones are answered. */
void peer_refuse(struct peer *peer, const char *reason);
