#include "config/principal_rules.h"

#include "base/arena.h"
#include "base/array.h"
#include "base/text.h"

#include <ctype.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define SPACES " \t\r\n"

enum { MAX_RULES = 1000, MAX_STEPS = 100000 };

struct rule {
    pcre2_code *pattern; /* NULL for DEFAULT. */
    const char *replacement;
    char letter_case; /* 'L', 'U' or 0. */
};

struct principal_rules {
    ARRAY(struct rule) items;
    pcre2_match_context *limits;
    struct arena arena;
};

/* Up to and past the next slash that is not escaped. NULL if there is none. */
static const char *take_part(const char **text, struct arena *arena) {
    const char *start = *text, *end = start;
    while (*end && *end != '/')
        end += end[0] == '\\' && end[1] ? 2 : 1;
    *text = end + (*end == '/');
    return *end ? arena_text_n(arena, start, (size_t)(end - start)) : NULL;
}

static bool parse_rule(struct principal_rules *rules, const char **text, struct err *err) {
    size_t number = rules->items.count + 1;
    if (text_starts_with(*text, "DEFAULT")) {
        *text += strlen("DEFAULT");
        ARRAY_PUSH(&rules->items, (struct rule){0});
        return true;
    }
    bool is_rule = text_starts_with(*text, "RULE:");
    *text += is_rule ? strlen("RULE:") : 0;
    const char *pattern = take_part(text, &rules->arena);
    struct rule rule = {.replacement = take_part(text, &rules->arena)};
    if (!is_rule || !pattern || !rule.replacement)
        return fail(
            err, INVALID_CONFIG,
            "rule %zu is neither DEFAULT nor RULE:PATTERN/REPLACEMENT/, with L or U after it "
            "to change the case",
            number);
    if (**text == 'L' || **text == 'U')
        rule.letter_case = *(*text)++;
    int code;
    size_t position;
    rule.pattern =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                      PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_UTF, &code, &position, NULL);
    if (!rule.pattern) {
        PCRE2_UCHAR reason[120];
        pcre2_get_error_message(code, reason, sizeof(reason));
        return fail(err, INVALID_CONFIG, "the pattern of rule %zu has a fault at byte %zu: %s",
                    number, position, reason);
    }
    ARRAY_PUSH(&rules->items, rule);
    return true;
}

struct principal_rules *principal_rules_parse(const char *text, struct err *err) {
    struct principal_rules *rules = NEW(struct principal_rules);
    rules->limits = pcre2_match_context_create(NULL);
    ASSERT(rules->limits && pcre2_set_match_limit(rules->limits, MAX_STEPS) == 0);
    bool ok = true;
    for (text = text ? text : "DEFAULT"; ok && *(text += strspn(text, SPACES ","));) {
        ok = rules->items.count < MAX_RULES
                 ? parse_rule(rules, &text, err)
                 : fail(err, INVALID_CONFIG, "there may be %d rules", MAX_RULES);
        text += strspn(text, SPACES);
        if (ok && *text && *text != ',')
            ok = fail(err, INVALID_CONFIG, "expected a comma after rule %zu", rules->items.count);
    }
    if (ok)
        return rules;
    principal_rules_free(rules);
    return NULL;
}

void principal_rules_free(struct principal_rules *rules) {
    if (!rules)
        return;
    for (size_t i = 0; i < rules->items.count; i++)
        pcre2_code_free(rules->items.items[i].pattern);
    ARRAY_FREE(&rules->items);
    pcre2_match_context_free(rules->limits);
    arena_free(&rules->arena);
    free(rules);
}

/* As in Java, $N takes as many digits as name a group. One that names none stays as it is. */
static void substitute(const char *replacement, const char *subject, pcre2_match_data *match,
                       struct buffer *name) {
    const size_t *bounds = pcre2_get_ovector_pointer(match);
    size_t group_count = pcre2_get_ovector_count(match);
    for (const char *next = replacement; *next; next++) {
        size_t group = 0, digits = 0;
        while (*next == '$' && isdigit((unsigned char)next[digits + 1]) &&
               group * 10 + (size_t)(next[digits + 1] - '0') < group_count)
            group = group * 10 + (size_t)(next[++digits] - '0');
        next += digits + (next[0] == '\\' && next[1]);
        if (digits == 0)
            buffer_append(name, next, 1);
        else if (bounds[2 * group] < bounds[2 * group + 1])
            buffer_append(name, subject + bounds[2 * group],
                          bounds[2 * group + 1] - bounds[2 * group]);
    }
}

bool principal_rules_apply(const struct principal_rules *rules, const char *subject,
                           struct buffer *name) {
    for (size_t i = 0; i < rules->items.count; i++) {
        const struct rule *rule = &rules->items.items[i];
        if (!rule->pattern) {
            buffer_printf(name, "%s", subject);
            return true;
        }
        pcre2_match_data *match = pcre2_match_data_create_from_pattern(rule->pattern, NULL);
        ASSERT(match);
        int result = pcre2_match(rule->pattern, (PCRE2_SPTR)subject, PCRE2_ZERO_TERMINATED, 0, 0,
                                 match, rules->limits);
        size_t start = name->size;
        if (result > 0)
            substitute(rule->replacement, subject, match, name);
        pcre2_match_data_free(match);
        for (size_t at = start; rule->letter_case && at < name->size; at++)
            name->data[at] = (uint8_t)(rule->letter_case == 'L' ? tolower(name->data[at])
                                                                : toupper(name->data[at]));
        /* A rule that could not be decided must not pass the subject on to a later one. */
        if (result != PCRE2_ERROR_NOMATCH)
            return result > 0;
    }
    return false;
}
