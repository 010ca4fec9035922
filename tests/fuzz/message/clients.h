/* Our own client, talking to a broker whose replies are made up. No socket is opened. */
#pragma once

#include "protocol/message.h"

/* Gives each array that many elements, each string some text and each run of records a batch, at
 * every depth. With one element it is a reply that our client accepts. */
void sample_fill(const struct layout *layout, void *message, int32_t count, struct arena *arena);
/* Makes the calls that get a reply of this type, and gives them that body. Any other reply that
 * they need is a sample. */
void clients_hear(const struct message_type *type, int version, struct bytes body);
