/* tier/store/s3/roles.h: temporary keys, from the services that hand them to a role. */
#pragma once

#include "tier/store/s3/transfer.h"

struct grant {
    struct aws_keys keys;
    int64_t expires_wall_ms; /* INT64_MAX for never. */
};

struct role {
    const char *url;
    const char *token, *token_file; /* What proves who asks. The file is read each time. */
    const char *arn, *session_name; /* For a web identity. */
};

typedef bool role_asker(const struct role *role, struct connections *connections,
                        const struct store_call *call, struct arena *arena, struct grant *grant,
                        struct err *err);

/* STS's AssumeRoleWithWebIdentity; the agent of ECS or of EKS Pod Identity; EC2's IMDSv2. */
MUST_USE role_asker role_ask_sts, role_ask_container, role_ask_instance;

/* From the reply of STS, and from that of the other two. */
MUST_USE bool grant_from_xml(struct bytes reply, struct arena *arena, struct grant *grant,
                             struct err *err);
MUST_USE bool grant_from_json(struct bytes reply, struct arena *arena, struct grant *grant,
                              struct err *err);

/* Fails unless there are an id and a secret, and all can stand in a header. */
MUST_USE bool aws_keys_check(const struct aws_keys *keys, struct err *err);
/* A server's words, unless they repeat the secret, which may be NULL. */
NEVER_NULL const char *unless_it_quotes(const char *words, const char *secret);
