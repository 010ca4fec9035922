/* config/setting.h: one row of a table of settings, and the parsing of its values. The tables are
 * broker.def, topic.def and group.def. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "config/properties.h"

/* Numbered as DescribeConfigs numbers them. */
enum setting_type {
    SETTING_UNKNOWN,
    SETTING_BOOLEAN,
    SETTING_STRING,
    SETTING_INT,
    SETTING_SHORT,
    SETTING_LONG,
    SETTING_DOUBLE,
    SETTING_LIST,
    SETTING_CLASS,
    SETTING_PASSWORD,
};

enum setting_support {
    SETTING_HONOURED,
    SETTING_IGNORED, /* It means nothing here. */
    SETTING_REFUSED, /* Any value but the default promises what Klamm cannot give. */
};

struct text_list {
    const char **items;
    size_t count;
};

/* The C type of a field of each type. */
#define SETTING_FIELD_BOOLEAN bool
#define SETTING_FIELD_STRING const char *
#define SETTING_FIELD_INT int32_t
#define SETTING_FIELD_SHORT int16_t
#define SETTING_FIELD_LONG int64_t
#define SETTING_FIELD_DOUBLE double
#define SETTING_FIELD_LIST struct text_list

/* A word that a setting allows, and the enum value, or for a list the flag, that it stands for. */
struct setting_choice {
    const char *word;
    int value;
};

/* A broker setting that gives a topic's or a group's setting its default. */
struct setting_synonym {
    const char *name;
    int64_t unit_ms; /* 0 if it needs no conversion. */
};

struct setting {
    const char *name;
    enum setting_type type;
    const char *default_value; /* May be null. */
    const char *doc;           /* For one that is ignored or refused, the reason. */
    enum setting_support support;
    bool is_dynamic;  /* A broker setting that may change while the node runs. */
    bool is_internal; /* Described only when it is set. */
    bool has_range;
    int64_t min, max;
    const struct setting_choice *choices; /* Ends with a null word. */
    /* A further rule for the trimmed value, and a phrase for all that is allowed. */
    bool (*is_valid)(const char *value);
    const char *expected;
    struct setting_synonym synonyms[3];  /* Strongest first. */
    const char *floor_key, *ceiling_key; /* The broker settings that bound a group's. */
    bool has_field;
    size_t offset;
};

struct setting_table {
    const struct setting *rows;
    size_t count;
};

extern const struct setting_table broker_settings, topic_settings, group_settings;

const struct setting *setting_find(const struct setting_table *table, const char *name);
/* The row whose name is a few slips of the finger away, or NULL. */
const struct setting *setting_find_nearest(const struct setting_table *table, const char *name);
/* Only such a one may be shown: a line that lost its backslash makes a key of a piece of a secret.
 */
bool looks_like_a_key(const char *key);
/* Logs that no row has the property's key. */
void setting_report_unknown(const struct setting_table *table, const struct property *entry);

/* Checks a value's type and range. Fails with INVALID_CONFIG, naming its origin, its key and what
 * is allowed. */
MUST_USE bool setting_check(const struct setting *setting, const struct property *property,
                            struct err *err);
/* Fails as setting_check() does and yields false, for a value that breaks some other rule. The
 * format completes "expected ...". */
#define setting_reject(property, err, ...)                                                         \
    err_failed((setting_set_error(property, err, __VA_ARGS__), 0))
PRINTF_LIKE(3, 4)
void setting_set_error(const struct property *property, struct err *err, const char *format, ...);
/* Stores a checked value, or null, in the setting's field of `config`. Only strings and lists
 * without choices use the arena. */
void setting_store(const struct setting *setting, const char *value, void *config,
                   struct arena *arena);
/* A checked value as Kafka prints it: "TRUE" is "true" and "a, b" is "a,b". Null stays null. */
const char *setting_normalize(const struct setting *setting, const char *value,
                              struct arena *arena);
/* Appends a phrase such as "a whole number from 1 to 17". */
void setting_print_allowed(const struct setting *setting, struct buffer *out);

/* Splits at commas and trims each item. Null or blank text has no items. */
struct text_list text_list_split(const char *text, struct arena *arena);
NEVER_NULL char *text_list_join(struct text_list list, struct arena *arena);
bool text_list_holds(struct text_list list, const char *item);
/* A copy without the space at either end. */
NEVER_NULL char *text_trimmed(const char *text, size_t length, struct arena *arena);
