/* connect/transforms/transform.h: what the built-in transforms share.
 *
 * One named ID is a `struct ID` that starts with a `struct transform`, a table ID_keys, and
 *
 *     bool ID_configure(struct ID *, const klamm_config *);
 *     klamm_error *ID_apply(struct ID *, struct job *);
 *
 * from which DEFINE_TRANSFORM makes its class. ID_configure serves validation too, so that a fault
 * in a setting shows before any task starts. Schemas are made anew for each record, which costs
 * less than telling whether one has been seen before. */
#pragma once

#include "connect/data/check.h"

struct transform {
    klamm_arena *arena;
    bool uses_defaults;
    const char *faulty_key, *fault;
};

struct job {
    klamm_record *record;
    klamm_data *data; /* Its key or its value. */
    klamm_kind connector_kind;
    klamm_arena *arena;
    bool uses_defaults;
};

#define DEFAULTS_KEY                                                                               \
    {"replace.null.with.default", KLAMM_KEY_BOOLEAN, "true",                                       \
     "Whether a field that is null becomes its schema's default."}

/* For ID_configure, which returns what they do: false if they find fault with the setting. */
PRINTF_LIKE(3, 4)
bool transform_reject(struct transform *transform, const char *key, const char *format, ...);
bool transform_check_take(struct transform *transform, const char *key, klamm_error *error);

/* The rest is for the macros. */
typedef bool transform_configure(void *state, const klamm_config *config);
klamm_error *transform_open(size_t size, transform_configure *configure, const klamm_config *config,
                            void **state);
void transform_check(size_t size, transform_configure *configure, klamm_config *config);
void transform_close(void *state);

#define TRANSFORM_SETUP(id)                                                                        \
    static bool id##_configure_any(void *state, const klamm_config *config) {                      \
        return id##_configure(state, config);                                                      \
    }                                                                                              \
    static klamm_error *id##_open(const klamm_config *config, void **state) {                      \
        return transform_open(sizeof(struct id), id##_configure_any, config, state);               \
    }                                                                                              \
    static void id##_check(klamm_config *config) {                                                 \
        transform_check(sizeof(struct id), id##_configure_any, config);                            \
    }

#define TRANSFORM_CLASS(id, class, name, part)                                                     \
    static klamm_error *class##_run(void *state, klamm_record *record, klamm_kind kind,            \
                                    klamm_arena *arena) {                                          \
        bool uses_defaults = ((struct transform *)state)->uses_defaults;                           \
        return id##_apply(state,                                                                   \
                          &(struct job){record, &record->part, kind, arena, uses_defaults});       \
    }                                                                                              \
    const klamm_transform_class class = {{sizeof(klamm_transform_class), KLAMM_KIND_TRANSFORM,     \
                                          TRANSFORM_PACKAGE name, NULL, id##_keys,                 \
                                          COUNT_OF(id##_keys), id##_check},                        \
                                         id##_open,                                                \
                                         class##_run,                                              \
                                         transform_close}

#define TRANSFORM_PACKAGE "org.apache.kafka.connect.transforms."

/* Defines ID_transform. */
#define DEFINE_TRANSFORM(id, name)                                                                 \
    TRANSFORM_SETUP(id)                                                                            \
    TRANSFORM_CLASS(id, id##_transform, name, value)

/* Defines ID_key_transform and ID_value_transform. */
#define DEFINE_KEY_AND_VALUE_TRANSFORMS(id, name)                                                  \
    TRANSFORM_SETUP(id)                                                                            \
    TRANSFORM_CLASS(id, id##_key_transform, name "$Key", key);                                     \
    TRANSFORM_CLASS(id, id##_value_transform, name "$Value", value)
