/* server/security/scram_users.h: makes the records of SCRAM credentials. */
#pragma once

#include "config/security.h"
#include "metadata/credentials.h"

/* Appends the record for a password that has been salted so. Fails with UNACCEPTABLE_CREDENTIAL, or
 * with INVALID_CONFIG for want of OpenSSL. */
MUST_USE bool scram_user_write(struct buffer *records, const char *user,
                               enum sasl_mechanism mechanism, int32_t iterations, struct bytes salt,
                               struct bytes salted_password, struct err *err);
/* The records for sasl.scram.initial.users, whose entries are those of `kafka-storage.sh format
 * --add-scram`. Fails with INVALID_CONFIG. */
MUST_USE bool scram_users_write_initial(struct buffer *records, const struct properties *settings,
                                        struct err *err);
