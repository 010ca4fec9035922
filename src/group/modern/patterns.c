#include "group/modern/patterns.h"

#include "group/errand.h"
#include "group/group.h"
#include "group/modern/epoch.h"
#include "group/modern/matcher.h"
#include "group/modern/records.h"

enum {
    /* Where topics come and go all the time, matching takes a small share of one worker. */
    MATCHES_PER_MS_OF_REST = 10,
    LONGEST_REST_MS = 10 * 1000,
    MAX_UNICODE_CLASSES = 32, /* Each takes RE2 up to a millisecond to read. */
};

bool pattern_check(const char *text, struct err *err) {
    int class_count = 0;
    for (const char *next = text; (next = strchr(next, '\\')) && next[1]; next += 2)
        class_count += next[1] == 'p' || next[1] == 'P';
    if (class_count > MAX_UNICODE_CLASSES)
        return fail(
            err, INVALID_REGULAR_EXPRESSION,
            "the pattern has %d Unicode classes; the limit is %d, and topics' names are ASCII",
            class_count, MAX_UNICODE_CLASSES);
    char fault[200];
    struct matcher *matcher = matcher_new(text, fault, sizeof(fault));
    bool is_sound = matcher != NULL;
    matcher_free(matcher);
    return is_sound || fail(err, INVALID_REGULAR_EXPRESSION,
                            "'%.200s' is not a valid RE2 regular expression: %s", text, fault);
}

struct matching {
    struct errand errand;
    struct found {
        const char *pattern;
        const struct name_list *matches;
    } *found;
    size_t count;
    int64_t names_version;
};

static const struct name_list *match(const char *pattern, const struct image *image,
                                     struct topic_gate gate) {
    char fault[1];
    struct matcher *matcher = matcher_new(pattern, fault, sizeof(fault));
    ARRAY(const char *) names = {0};
    TREE_EACH(&image->topic_names, struct topic_name, topic) {
        if (matcher && matcher_accepts(matcher, topic->name) &&
            gate.admits(gate.context, image, topic->name))
            ARRAY_PUSH(&names, topic->name);
    }
    const struct name_list *matches = name_list_new(names.items, (int32_t)names.count);
    ARRAY_FREE(&names);
    matcher_free(matcher);
    return matches;
}

static void work(struct errand *errand, struct topic_gate gate) {
    const struct matching *matching = (struct matching *)errand;
    for (struct found *found = matching->found; found < matching->found + matching->count;
         found++) {
        found->matches = match(found->pattern, &errand->image, gate);
        arena_hold(&errand->arena, found->matches);
    }
}

/* One that matches more than a record holds keeps what it had, so as not to stall the group. */
static void record_matches(struct modern_group *modern, const struct found *found, int64_t sequence,
                           struct decision *decision) {
    const struct pattern *pattern =
        subscriptions_find_pattern(&modern->subscriptions, found->pattern);
    if (!pattern || name_list_equal(pattern->matches, found->matches))
        return;
    struct err err;
    emit_matches(recorder_of(modern, decision), found->pattern, found->matches, sequence);
    if (groups_try_settle(modern->group->set, modern->group->id, decision, &err) ||
        pattern->matches)
        return;
    const struct name_list *none = name_list_new(NULL, 0);
    emit_matches(recorder_of(modern, decision), found->pattern, none, sequence);
    groups_settle(modern->group->set, decision);
    shared_unref(none);
}

static void apply(struct errand *errand, struct modern_group *modern, struct decision *decision) {
    const struct matching *matching = (struct matching *)errand;
    modern->matched_at_ms = decision->now_ms;
    modern->matched_names_version = matching->names_version;
    for (size_t i = 0; i < matching->count; i++)
        record_matches(modern, &matching->found[i], errand->image.sequence, decision);
    modern_advance(modern, decision);
}

static bool is_due(const struct modern_group *modern, const struct decision *decision) {
    const struct surroundings *now = &modern->group->set->now;
    int64_t count = (int64_t)table_count(&modern->subscriptions.patterns);
    int64_t age_ms = decision->now_ms - modern->matched_at_ms;
    int64_t rest_ms = count * (int64_t)now->image.topic_names.count / MATCHES_PER_MS_OF_REST;
    if (count == 0 || modern->subscriptions.unmatched_pattern_count > 0)
        return count > 0;
    return age_ms >= (modern->matched_names_version == now->names_version
                          ? now->config->group_consumer_regex_refresh_interval_ms
                          : MIN(rest_ms, LONGEST_REST_MS));
}

void patterns_match_if_due(struct modern_group *modern, struct decision *decision) {
    if (!is_due(modern, decision) || !errand_may_start(modern))
        return;
    const struct table *patterns = &modern->subscriptions.patterns;
    struct matching *matching = errand_new(modern, sizeof(*matching));
    struct arena *arena = &matching->errand.arena;
    matching->errand.work = work;
    matching->errand.apply = apply;
    matching->names_version = modern->group->set->now.names_version;
    matching->found = ARENA_ARRAY(arena, struct found, table_count(patterns));
    TABLE_EACH(patterns, struct pattern, pattern, entry)
        matching->found[matching->count++].pattern = arena_text(arena, pattern->text);
    errand_start(&matching->errand, modern, decision);
}

void patterns_drop_unused(struct modern_group *modern, struct decision *decision) {
    if (modern->subscriptions.unused_pattern_count == 0)
        return;
    TABLE_EACH(&modern->subscriptions.patterns, struct pattern, pattern, entry) {
        if (pattern->user_count == 0)
            emit_matches(recorder_of(modern, decision), pattern->text, NULL, 0);
    }
    groups_settle(modern->group->set, decision);
}
