#include "config/setting.h"

#include "base/logger.h"
#include "base/text.h"
#include "base/utf8.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

enum { MAX_NAME_BYTES = 96, MAX_QUOTED_BYTES = 120 };

const struct setting *setting_find(const struct setting_table *table, const char *name) {
    for (size_t i = 0; i < table->count; i++) {
        if (table->rows[i].name[0] == name[0] && strcmp(table->rows[i].name, name) == 0)
            return &table->rows[i];
    }
    return NULL;
}

static int fold(char c) { return c == '_' || c == '-' ? '.' : tolower((unsigned char)c); }

/* Levenshtein's, blind to case and to the kind of separator. */
static size_t edit_distance(const char *a, const char *b, size_t b_length) {
    size_t row[MAX_NAME_BYTES + 1];
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_length; j++) {
            size_t replaced = diagonal + (fold(*a) != fold(b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b_length];
}

const struct setting *setting_find_nearest(const struct setting_table *table, const char *name) {
    size_t length = strlen(name), best = MIN(length / 3, 6) + 1;
    const struct setting *nearest = NULL;
    for (size_t i = 0; length <= MAX_NAME_BYTES && i < table->count; i++) {
        size_t other = strlen(table->rows[i].name);
        if (MAX(length, other) - MIN(length, other) >= best)
            continue;
        size_t distance = edit_distance(table->rows[i].name, name, length);
        if (distance < best) {
            best = distance;
            nearest = &table->rows[i];
        }
    }
    return nearest;
}

bool looks_like_a_key(const char *key) {
    return strchr(key, '.') && !key[strspn(key, "abcdefghijklmnopqrstuvwxyz0123456789._-")];
}

void setting_report_unknown(const struct setting_table *table, const struct property *entry) {
    const struct setting *nearest = setting_find_nearest(table, entry->key);
    if (nearest)
        LOG_WARN("%s: ignoring the unknown setting %s; did you mean %s?", entry->origin, entry->key,
                 nearest->name);
    else if (looks_like_a_key(entry->key))
        LOG_WARN("%s: ignoring the unknown setting %s", entry->origin, entry->key);
    else
        LOG_WARN("%s: ignoring text that is not a setting", entry->origin);
}

struct range {
    int64_t min, max;
};

static int64_t type_max(enum setting_type type) {
    return type == SETTING_SHORT ? INT16_MAX : type == SETTING_INT ? INT32_MAX : INT64_MAX;
}

static struct range allowed_range(const struct setting *setting) {
    int64_t max = type_max(setting->type);
    return setting->has_range ? (struct range){setting->min, MIN(setting->max, max)}
                              : (struct range){-max - 1, max};
}

static bool parse_double(const char *text, double *value) {
    char *end;
    *value = strtod(text, &end);
    return end > text && *end == '\0' && !strpbrk(text, "xX") && isfinite(*value);
}

static const struct setting_choice *find_choice(const struct setting *setting, const char *word) {
    const struct setting_choice *choice = setting->choices;
    while (choice->word && !text_equal(choice->word, word))
        choice++;
    return choice->word ? choice : NULL;
}

static bool has_allowed_form(const struct setting *setting, const char *value,
                             struct arena *arena) {
    struct range range = allowed_range(setting);
    switch (setting->type) {
    case SETTING_BOOLEAN: return strcasecmp(value, "true") == 0 || strcasecmp(value, "false") == 0;
    case SETTING_SHORT:
    case SETTING_INT:
    case SETTING_LONG: {
        int64_t number;
        return text_to_i64(value, &number) && number >= range.min && number <= range.max;
    }
    case SETTING_DOUBLE: {
        double number;
        return parse_double(value, &number) && number >= (double)range.min &&
               (range.max == INT64_MAX || number <= (double)range.max);
    }
    case SETTING_LIST: {
        struct text_list list = text_list_split(value, arena);
        for (size_t i = 0; setting->choices && i < list.count; i++) {
            if (!find_choice(setting, list.items[i]))
                return false;
        }
        return true;
    }
    default: return !setting->choices || find_choice(setting, value);
    }
}

void setting_print_allowed(const struct setting *setting, struct buffer *out) {
    struct range range = allowed_range(setting);
    if (setting->expected) {
        buffer_printf(out, "%s", setting->expected);
        return;
    }
    if (setting->choices) {
        buffer_printf(out, "%s of ", setting->type == SETTING_LIST ? "a list" : "one");
        for (const struct setting_choice *choice = setting->choices; choice->word; choice++)
            buffer_printf(out, "%s%s", choice > setting->choices ? ", " : "", choice->word);
        return;
    }
    switch (setting->type) {
    case SETTING_BOOLEAN: buffer_printf(out, "true or false"); break;
    case SETTING_LIST: buffer_printf(out, "a list"); break;
    case SETTING_SHORT:
    case SETTING_INT:
    case SETTING_LONG:
    case SETTING_DOUBLE:
        buffer_printf(out, "a %snumber", setting->type == SETTING_DOUBLE ? "" : "whole ");
        if (setting->has_range)
            buffer_printf(out, " from %" PRId64, range.min);
        if (range.max < INT64_MAX)
            buffer_printf(out, " %sto %" PRId64, setting->has_range ? "" : "up ", range.max);
        else if (setting->has_range)
            buffer_printf(out, " up");
        break;
    default: buffer_printf(out, "text");
    }
}

/* Habits from other formats, which here become part of the value. */
static const char *syntax_hint(const char *value) {
    if (strstr(value, " #") || strstr(value, "\t#"))
        return " (a comment needs a line of its own)";
    return value[0] == '"' || value[0] == '\'' ? " (write it without quotes)" : "";
}

void setting_set_error(const struct property *property, struct err *err, const char *format, ...) {
    struct buffer expected = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&expected, format, arguments);
    va_end(arguments);
    const char *value = property->value;
    int length = utf8_prefix_length(value, MAX_QUOTED_BYTES);
    if (property->is_secret)
        err_set(err, INVALID_CONFIG, "%s has a bad value from a config provider; expected %s",
                property->key, buffer_text(&expected));
    else
        err_set(err, INVALID_CONFIG, "%s is '%.*s%s'; expected %s%s", property->key, length, value,
                value[length] ? "..." : "", buffer_text(&expected), syntax_hint(value));
    if (property->origin)
        err_add_context(err, "%s", property->origin);
    buffer_free(&expected);
}

bool setting_check(const struct setting *setting, const struct property *property,
                   struct err *err) {
    struct arena arena = {0};
    struct buffer allowed = {0};
    const char *value = text_trimmed(property->value, strlen(property->value), &arena);
    const char *initial = setting->default_value ? setting->default_value : "";
    bool ok = has_allowed_form(setting, value, &arena) &&
              (!setting->is_valid || setting->is_valid(value));
    if (!ok) {
        setting_print_allowed(setting, &allowed);
        setting_set_error(property, err, "%s", buffer_text(&allowed));
    } else if (setting->support == SETTING_REFUSED && *value && strcasecmp(value, initial) != 0) {
        ok = setting_reject(property, err, "it to be left unset. %s", setting->doc);
    }
    buffer_free(&allowed);
    arena_free(&arena);
    return ok;
}

static int choice_value(const struct setting *setting, const char *value, struct arena *arena) {
    struct text_list words = text_list_split(value, arena);
    int flags = 0;
    for (size_t i = 0; i < words.count; i++) {
        const struct setting_choice *choice = find_choice(setting, words.items[i]);
        ASSERT(choice);
        flags |= choice->value;
    }
    return flags;
}

void setting_store(const struct setting *setting, const char *value, void *config,
                   struct arena *arena) {
    ASSERT(setting->has_field);
    void *field = (char *)config + setting->offset;
    _Alignas(max_align_t) char first_block[256];
    struct arena scratch;
    arena_init(&scratch, first_block, sizeof(first_block));
    value = value ? text_trimmed(value, strlen(value), &scratch) : "";
    long long number = strtoll(value, NULL, 10);
    if (setting->choices) {
        int choice = choice_value(setting, value, &scratch);
        memcpy(field, &choice, sizeof(choice));
    } else {
        switch (setting->type) {
        case SETTING_BOOLEAN: *(bool *)field = strcasecmp(value, "true") == 0; break;
        case SETTING_SHORT: *(int16_t *)field = (int16_t)number; break;
        case SETTING_INT: *(int32_t *)field = (int32_t)number; break;
        case SETTING_LONG: *(int64_t *)field = number; break;
        case SETTING_DOUBLE: *(double *)field = strtod(value, NULL); break;
        case SETTING_LIST: *(struct text_list *)field = text_list_split(value, arena); break;
        default: *(const char **)field = *value ? arena_text(arena, value) : NULL;
        }
    }
    arena_free(&scratch);
}

/* As Java prints one: the fewest digits that read back, with an exponent outside [0.001, 1e7). */
static const char *format_double(double number, struct arena *arena) {
    char text[32];
    int decimals = 0;
    do
        snprintf(text, sizeof(text), "%.*e", ++decimals, number);
    while (decimals < 16 && strtod(text, NULL) != number);
    char *mark = strchr(text, 'e');
    int exponent = (int)strtol(mark + 1, NULL, 10);
    if (exponent < -3 || exponent >= 7)
        return arena_printf(arena, "%.*sE%d", (int)(mark - text), text, exponent);
    decimals -= mark[-1] == '0';
    return arena_printf(arena, "%.*f", MAX(decimals - exponent, 1), number);
}

const char *setting_normalize(const struct setting *setting, const char *value,
                              struct arena *arena) {
    if (!value)
        return NULL;
    value = text_trimmed(value, strlen(value), arena);
    switch (setting->type) {
    case SETTING_BOOLEAN: return strcasecmp(value, "true") == 0 ? "true" : "false";
    case SETTING_SHORT:
    case SETTING_INT:
    case SETTING_LONG: return arena_printf(arena, "%lld", strtoll(value, NULL, 10));
    case SETTING_DOUBLE: return format_double(strtod(value, NULL), arena);
    case SETTING_LIST: return text_list_join(text_list_split(value, arena), arena);
    default: return value;
    }
}
