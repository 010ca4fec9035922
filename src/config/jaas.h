/* config/jaas.h: Java's login configuration, in a setting or a file.
 *
 *     KafkaServer {
 *         org.apache.kafka.common.security.plain.PlainLoginModule required
 *             username="admin" password="secret" user_admin="secret";
 *     };
 *
 * A setting holds one module without the section around it. No message quotes any of the text. */
#pragma once

#include "config/security.h"

/* Both add the options of the module for that mechanism, and fail with INVALID_CONFIG. */
MUST_USE bool jaas_read_setting(const char *text, enum sasl_mechanism mechanism,
                                struct properties *options, struct err *err);
/* From the section of that name, in any case. `has_section` is false, and no failure, without one.
 */
MUST_USE bool jaas_read_file(const char *text, const char *section, enum sasl_mechanism mechanism,
                             struct properties *options, bool *has_section, struct err *err);
/* The same, from a section that must be there and hold nothing but Kafka's module of that name. */
MUST_USE bool jaas_read_sole_module(const char *text, const char *section, const char *module,
                                    struct properties *options, struct err *err);
