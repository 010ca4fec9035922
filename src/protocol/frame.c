#include "protocol/frame.h"

#include "schema/api_versions.h"

static int request_header_version(const struct message_type *type, int version) {
    return version_in(type->flexible, version) ? 2 : 1;
}

/* A client must be able to read the ApiVersions header before it knows which versions we have. */
static int response_header_version(const struct message_type *type, int version) {
    return type->key != API_KEY_API_VERSIONS && version_in(type->flexible, version) ? 1 : 0;
}

static void set_size(struct buffer *out, size_t start, size_t spliced_bytes) {
    size_t size = out->size - start - FRAME_SIZE_BYTES + spliced_bytes;
    ASSERT(size <= INT32_MAX);
    store_i32(out->data + start, (int32_t)size);
}

void frame_encode_request(const struct message_type *type, const void *request, int version,
                          int32_t correlation_id, const char *client_id, struct buffer *out) {
    struct request_header header = {
        .request_api_key = type->key,
        .request_api_version = (int16_t)version,
        .correlation_id = correlation_id,
        .client_id = client_id,
    };
    size_t start = out->size;
    write_i32(out, 0);
    request_header_encode(&header, request_header_version(type, version), out);
    message_encode(type, request, version, out, NULL);
    set_size(out, start, 0);
}

void frame_encode_response(const struct message_type *type, const void *response, int version,
                           int32_t correlation_id, struct buffer *out, splice_array *splices) {
    size_t start = out->size, first_splice = splices ? splices->count : 0, spliced_bytes = 0;
    write_i32(out, 0);
    response_header_encode(&(struct response_header){correlation_id},
                           response_header_version(type, version), out);
    message_encode(type, response, version, out, splices);
    for (size_t i = first_splice; splices && i < splices->count; i++)
        spliced_bytes += splices->items[i].size;
    set_size(out, start, spliced_bytes);
}

bool frame_decode_request_header(const struct message_type *type, struct reader *reader,
                                 int version, struct arena *arena, struct request_header *header,
                                 struct err *err) {
    return request_header_decode(reader, request_header_version(type, version), arena, header, err);
}

bool frame_decode_response_header(const struct message_type *type, struct reader *reader,
                                  int version, int32_t *correlation_id, struct err *err) {
    struct response_header header; /* It has nothing that needs an arena. */
    if (!response_header_decode(reader, response_header_version(type, version), NULL, &header, err))
        return false;
    *correlation_id = header.correlation_id;
    return true;
}
