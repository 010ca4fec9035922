#include "net/sasl/signon.h"

struct signon *signon_new(const struct credentials *credentials, const char *token,
                          void (*done)(struct exchange *exchange)) {
    struct signon *signon = NEW(struct signon);
    signon->client.credentials = credentials;
    signon->client.token = arena_text(&signon->client.arena, token);
    signon->handshake.mechanism = sasl_mechanism_name(credentials->mechanism);
    signon->exchange =
        (struct exchange){EXCHANGE(sasl_handshake, 1, 1, &signon->handshake, &signon->offer),
                          .arena = &signon->client.arena, .done = done};
    return signon;
}

void signon_free(struct signon *signon) {
    if (signon)
        arena_free(&signon->client.arena);
    free(signon);
}

static bool check_offer(struct signon *signon, struct err *err) {
    const struct sasl_handshake_response *offer = &signon->offer;
    if (offer->error_code == UNSUPPORTED_SASL_MECHANISM)
        return fail(
            err, SASL_AUTHENTICATION_FAILED, "its listener does not take %s, only %s",
            signon->handshake.mechanism,
            text_list_join((struct text_list){offer->mechanisms, (size_t)offer->mechanism_count},
                           &signon->client.arena));
    return offer->error_code == NO_ERROR ||
           fail(err, SASL_AUTHENTICATION_FAILED,
                "its listener expects no SASL (%s); check security.protocol",
                kafka_code_name(offer->error_code));
}

bool signon_go_on(struct signon *signon, bool *is_over, struct err *err) {
    const struct sasl_authenticate_response *response = &signon->response;
    if (response->error_code != NO_ERROR)
        return fail(err, SASL_AUTHENTICATION_FAILED, "%s",
                    response->error_message ? response->error_message
                                            : kafka_code_name(response->error_code));
    if (!check_offer(signon, err) ||
        !sasl_client_step(&signon->client, response->auth_bytes, &signon->request.auth_bytes, err))
        return false;
    *is_over = !signon->request.auth_bytes.data;
    signon->exchange =
        (struct exchange){EXCHANGE(sasl_authenticate, 0, 2, &signon->request, &signon->response),
                          .arena = &signon->client.arena, .done = signon->exchange.done};
    return true;
}
