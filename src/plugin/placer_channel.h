/* plugin/placer_channel.h: the socket between a node and its placer's process. Both calls block.
 * They fail with NETWORK_EXCEPTION once the other end has gone, and else with REQUEST_TIMED_OUT,
 * CORRUPT_MESSAGE or MESSAGE_TOO_LARGE. */
#pragma once

#include "protocol/message.h"

struct placer_channel {
    int fd;
    int interrupt_fd;    /* Once it can be read, waiting fails; or -1. */
    int64_t deadline_ms; /* Monotonic. */
};

MUST_USE bool placer_channel_send(struct placer_channel channel, const struct message_type *type,
                                  const void *message, struct err *err);
MUST_USE bool placer_channel_receive(struct placer_channel channel, const struct message_type *type,
                                     struct arena *arena, void *message, struct err *err);
