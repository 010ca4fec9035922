#include "schema/sasl_authenticate.h"

#include "api/handlers.h"
#include "server/peer.h"
#include "server/security/login.h"

void handle_sasl_authenticate(struct request *req, const struct sasl_authenticate_request *in) {
    struct login *login = peer_login(req->peer);
    struct login_answer answer = {0};
    struct sasl_authenticate_response *out = sasl_authenticate_response_new(req->arena);
    if (login_go_on(login, req, in->auth_bytes, &answer)) {
        out->auth_bytes = answer.message;
        out->session_lifetime_ms = answer.lifetime_ms;
    } else {
        out->error_code = (int16_t)answer.err.code;
        out->error_message = arena_text(req->arena, answer.err.message);
    }
    if (answer.must_close)
        login_turn_away(login, req, out);
    else
        request_reply(req, out);
}
