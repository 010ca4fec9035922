/* tier/store/s3/key_source.h: where the keys come from. It is chosen once, in the order of AWS's
 * SDK for Java, so that a passing fault never makes the broker someone else. Threads: any. */
#pragma once

#include "tier/store/s3/profile.h"
#include "tier/store/s3/roles.h"

struct key_source {
    const char *name; /* For messages, as in "the keys from NAME". */
    /* One of these three: */
    struct aws_keys fixed;
    struct profile_files profile;
    role_asker *ask;

    struct role role;
};

/* Reaches no server. Fails with INVALID_CONFIG. */
MUST_USE bool key_source_choose(struct store_settings *settings, const char *region,
                                struct arena *arena, struct key_source *source, struct err *err);
MUST_USE bool key_source_ask(const struct key_source *source, struct connections *connections,
                             const struct store_call *call, struct arena *arena,
                             struct grant *grant, struct err *err);

/* Such as "https://s3.eu-north-1.amazonaws.com". */
NEVER_NULL char *aws_endpoint(const char *service, const char *region, struct arena *arena);
