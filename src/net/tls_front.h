/* net/tls_front.h: speaks TLS at a listening socket, for a server that cannot. Each client that
 * completes its handshake is relayed to one end of a new socket pair, so the server never hears
 * from any other, and has no port of its own. The front has a thread, which also keeps its
 * certificates current. */
#pragma once

#include "net/address.h"
#include "net/tls_source.h"

struct tls_front;

/* Takes the descriptor, which is non-blocking. It is called on the front's thread. */
typedef void tls_front_handover(void *context, int fd, const struct address *peer);

/* Takes the listening descriptor, also on failure, and holds the source. */
MUST_USE struct tls_front *tls_front_open(int listening_fd, struct tls_source *source,
                                          int max_connections, tls_front_handover *hand_over,
                                          void *context, struct err *err);
/* Ends every connection. Takes NULL. */
void tls_front_close(struct tls_front *front);
