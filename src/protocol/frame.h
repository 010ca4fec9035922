/* protocol/frame.h: a request or response as it travels: a 32-bit size, a header, a body. */
#pragma once

#include "protocol/message.h"
#include "schema/header.h"

enum {
    FRAME_SIZE_BYTES = 4,
    API_KEY_LIMIT = 256,
    /* From here on the keys are Klamm's own, for one node to ask another. ApiVersions leaves them
     * out: it is the klamm.version level that says which may be used. */
    FIRST_PRIVATE_API_KEY = 224,
};

/* Both append a whole frame, size included. */
void frame_encode_request(const struct message_type *type, const void *request, int version,
                          int32_t correlation_id, const char *client_id, struct buffer *out);
void frame_encode_response(const struct message_type *type, const void *response, int version,
                           int32_t correlation_id, struct buffer *out, splice_array *splices);

/* Both start after the size and leave the reader at the body. `type` is the body's. */
MUST_USE bool frame_decode_request_header(const struct message_type *type, struct reader *reader,
                                          int version, struct arena *arena,
                                          struct request_header *header, struct err *err);
MUST_USE bool frame_decode_response_header(const struct message_type *type, struct reader *reader,
                                           int version, int32_t *correlation_id, struct err *err);
