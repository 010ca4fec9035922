/* connect/setup/spec.h: a connector's or task's settings, with their secrets filled in, taken apart
 * and checked. Validating a connector and starting one both begin here, so they cannot disagree.
 * Threads: any number of readers. */
#pragma once

#include "connect/sdk/config.h"
#include "connect/setup/classes.h"
#include "connect/setup/common_keys.h"
#include "connect/setup/worker_config.h"

/* The settings under one prefix, as one class reads them. */
struct section {
    const char *prefix;
    const char *group;              /* For user interfaces. May be null. */
    const struct key_style *styles; /* May be null. */
    klamm_config *config;           /* Its complaints are the spec's. */
};

struct transform_spec {
    const klamm_config *transform;
    const klamm_config *predicate; /* May be null. */
    bool is_negated;
};

/* Each config knows its class. But for the sections, it is whole only if nothing is amiss. */
struct spec {
    struct properties properties;
    ARRAY(const char *) secrets; /* What the providers gave for them. */
    ARRAY(struct section) sections;
    klamm_config *common;    /* The keys of common_keys.def. */
    klamm_config *connector; /* Those of its class. */
    const klamm_config *converters[KLAMM_PART_HEADER + 1];
    ARRAY(struct transform_spec) transforms;
    ARRAY(const klamm_config *) topic_groups; /* The default is last. None: topics are not made. */
    const struct confinement *confinement;    /* The worker's. */
    struct arena arena;
};

/* Fails, with INVALID_CONFIG, only if the class or a secret cannot be found. */
MUST_USE struct spec *spec_new(const struct worker_config *worker, const struct classes *classes,
                               const struct properties *typed, struct err *err);
/* Takes NULL. */
void spec_free(struct spec *spec);

/* Appends each complaint, after a line break, and returns how many there are. */
size_t spec_print_complaints(const struct spec *spec, struct buffer *out);
/* Puts "[hidden]" in place of any of its secrets. */
void spec_hide_secrets(const struct spec *spec, struct buffer *text);

/* Checks the converters and clients that the worker gives its connectors. */
MUST_USE bool spec_check_worker(const struct worker_config *worker, const struct classes *classes,
                                struct err *err);
