#include "schema/sasl_handshake.h"

#include "api/handlers.h"
#include "server/peer.h"
#include "server/security/login.h"

void handle_sasl_handshake(struct request *req, const struct sasl_handshake_request *in) {
    struct login *login = peer_login(req->peer);
    struct login_answer answer = {0};
    struct sasl_handshake_response *out = sasl_handshake_response_new(req->arena);
    if (!login_begin(login, req, in->mechanism, &answer))
        out->error_code = (int16_t)answer.err.code;
    out->mechanisms = answer.mechanisms.items;
    out->mechanism_count = (int32_t)answer.mechanisms.count;
    if (answer.must_close)
        login_turn_away(login, req, out);
    else
        request_reply(req, out);
}
