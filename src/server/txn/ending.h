/* server/txn/ending.h: sees a decided transaction through. It waits until the decision is
 * committed, has the marker written to each partition, wherever that is led, and then tells the
 * machine. It tries for as long as that machine lasts; its successor starts over.
 * Threads: the machine's loop. */
#pragma once

#include "server/txn/service.h"

/* Takes one of the machine's new endings. It does nothing with it before it has returned. */
void ending_start(struct txns *txns, const struct coordinator_seat *seat);
