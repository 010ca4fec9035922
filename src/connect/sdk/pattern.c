/* On PCRE2, whose dialect has what Connect's users write and RE2 lacks, such as ^(?!internal).*.
 * A limit on steps takes the place of RE2's linear time. */
#include "connect/sdk/pattern.h"

#include "base/array.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { MAX_EXPRESSION_BYTES = 32 * 1024, MAX_STEPS = 100000 };

struct klamm_pattern {
    ARRAY(pcre2_code *) codes;
    pcre2_match_context *limits;
};

static size_t count_captures(const pcre2_code *code) {
    uint32_t count = 0;
    pcre2_pattern_info(code, PCRE2_INFO_CAPTURECOUNT, &count);
    return (size_t)count + 1;
}

/* In Java, [a-z&&[^x]] and [a[0-9]] combine sets. PCRE2 would read them, but as something else. */
static bool combines_sets(const char *expression) {
    bool is_in_set = false;
    for (const char *next = expression; *next; next++) {
        if (next[0] == '\\' && next[1] == 'Q') {
            if (!(next = strstr(next, "\\E")))
                break;
            next++;
        } else if (next[0] == '\\' && next[1])
            next++;
        else if (is_in_set && (next[0] == '[' || (next[0] == '&' && next[1] == '&')))
            return true;
        else if (next[0] == '[' || next[0] == ']')
            is_in_set = next[0] == '[';
    }
    return false;
}

static klamm_error *add_expression(klamm_pattern *pattern, const char *expression) {
    size_t size = strlen(expression);
    if (size > MAX_EXPRESSION_BYTES)
        return klamm_fail("a regular expression has %zu bytes; the limit is %d", size,
                          MAX_EXPRESSION_BYTES);
    if (combines_sets(expression))
        return klamm_fail(
            "Invalid regex: a set within a set, or && between sets, is not supported; "
            "use | or (?!...), or escape the bracket");
    int fault;
    PCRE2_SIZE position;
    uint32_t options = PCRE2_ANCHORED | PCRE2_UTF | PCRE2_MATCH_INVALID_UTF;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)expression, size, options, &fault, &position, NULL);
    if (!code) {
        PCRE2_UCHAR reason[128];
        pcre2_get_error_message(fault, reason, sizeof(reason));
        return klamm_fail("Invalid regex: %s, at character %zu", (const char *)reason, position);
    }
    ARRAY_PUSH(&pattern->codes, code);
    if (count_captures(code) > PATTERN_MAX_CAPTURES)
        return klamm_fail("a regular expression has more than %d groups", PATTERN_MAX_CAPTURES - 1);
    return NULL;
}

klamm_error *klamm_pattern_new(const char *const *expressions, size_t count,
                               klamm_pattern **pattern) {
    *pattern = NEW(klamm_pattern);
    (*pattern)->limits = pcre2_match_context_create(NULL);
    ASSERT((*pattern)->limits);
    pcre2_set_match_limit((*pattern)->limits, MAX_STEPS);
    klamm_error *error = NULL;
    for (size_t i = 0; !error && i < count; i++)
        error = add_expression(*pattern, expressions[i]);
    if (error) {
        klamm_pattern_free(*pattern);
        *pattern = NULL;
    }
    return error;
}

void klamm_pattern_free(klamm_pattern *pattern) {
    if (!pattern)
        return;
    for (size_t i = 0; i < pattern->codes.count; i++)
        pcre2_code_free(pattern->codes.items[i]);
    ARRAY_FREE(&pattern->codes);
    pcre2_match_context_free(pattern->limits);
    free(pattern);
}

static bool match(const klamm_pattern *pattern, const pcre2_code *code, const char *text,
                  uint32_t options, struct bytes *captures) {
    size_t count = captures ? count_captures(code) : 0;
    pcre2_match_data *found = pcre2_match_data_create((uint32_t)count, NULL);
    ASSERT(found);
    bool is_match =
        pcre2_match(code, (PCRE2_SPTR)text, strlen(text), 0, options, found, pattern->limits) >= 0;
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(found);
    for (size_t i = 0; is_match && i < count; i++) {
        PCRE2_SIZE start = ends[2 * i], end = ends[2 * i + 1];
        captures[i] = start == PCRE2_UNSET || end < start
                          ? NULL_BYTES
                          : (struct bytes){(const uint8_t *)text + start, end - start};
    }
    pcre2_match_data_free(found);
    return is_match;
}

bool klamm_pattern_matches(const klamm_pattern *pattern, const char *text) {
    for (size_t i = 0; i < pattern->codes.count; i++) {
        if (match(pattern, pattern->codes.items[i], text, PCRE2_ENDANCHORED, NULL))
            return true;
    }
    return false;
}

size_t pattern_capture_count(const klamm_pattern *pattern) {
    return count_captures(pattern->codes.items[0]);
}

int pattern_find_capture(const klamm_pattern *pattern, const char *name) {
    int number = pcre2_substring_number_from_name(pattern->codes.items[0], (PCRE2_SPTR)name);
    return MAX(number, -1);
}

bool pattern_capture(const klamm_pattern *pattern, const char *text, struct bytes *captures) {
    return klamm_pattern_matches(pattern, text) &&
           match(pattern, pattern->codes.items[0], text, 0, captures);
}
