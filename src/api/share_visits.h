/* api/share_visits.h: what ShareFetch and ShareAcknowledge have in common. */
#pragma once

#include "schema/share_fetch.h"
#include "server/share/visit.h"

/* Checks the request and sends it on its way. An acknowledgement is put as a fetch of nothing.
 * `reply` gets a response in the same form, and must end the request. */
void share_visit(struct request *req, const struct share_fetch_request *in, bool is_fetch,
                 void (*reply)(struct request *req, const struct share_fetch_response *out));
