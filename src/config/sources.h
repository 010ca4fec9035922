/* config/sources.h: gathers settings from a file, the environment and the command line, and fills
 * in the ${PROVIDER:PATH:KEY} references of Kafka's file, directory and env config providers. */
#pragma once

#include "base/buffer.h"
#include "config/properties.h"
#include "config/setting.h"

/* The world outside, as config providers see it. */
struct config_host {
    const char *const *environment; /* "NAME=VALUE" strings and then NULL. May be NULL. */
    /* Appends a file to `out`, or fails if it is longer than the limit. May be NULL. */
    bool (*read_file)(const char *path, size_t limit_bytes, struct buffer *out, struct err *err);
    /* The same, but fails with POLICY_VIOLATION if links lead it outside the folders. May be NULL.
     */
    bool (*read_file_within)(const char *const *folders, size_t folder_count, const char *path,
                             size_t limit_bytes, struct buffer *out, struct err *err);
};

/* A zeroed one has no sources. */
struct config_sources {
    const char *file_name; /* NULL when there is no file. */
    struct bytes file_contents;
    struct config_host host;
    const char *const *overrides; /* Each is "KEY=VALUE". */
    size_t override_count;
    bool ignores_variables;        /* The KAFKA_* ones are then only for providers. */
    struct text_list java_options; /* Keys that KAFKA_OPTS may set even so, below the file. */
    bool is_quiet;                 /* The keys that do nothing are not logged. */
    /* May be null. It sees the settings before anything is checked or logged about them. */
    void (*gathered)(const struct properties *properties);
};

/* Adds, weakest first, the file, the KAFKA_* variables and the overrides, then resolves references.
 * Fails with INVALID_CONFIG. */
MUST_USE bool config_sources_gather(const struct config_sources *sources,
                                    struct properties *properties, struct err *err);

/* Replaces the references to each provider that config.providers names. One that cannot be resolved
 * fails with INVALID_CONFIG; ${...} that names no provider is plain text. */
MUST_USE bool config_providers_resolve(struct properties *properties,
                                       const struct config_host *host, struct err *err);
/* The same, with the providers that other properties name. Unless `supplied` is NULL, it gets
 * each text that a provider gave, with its zero byte. */
MUST_USE bool config_providers_resolve_by(const struct properties *declarations,
                                          struct properties *properties,
                                          const struct config_host *host, struct buffer *supplied,
                                          struct err *err);
