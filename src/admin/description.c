#include "admin/description.h"

#include "base/text.h"
#include "base/utf8.h"

#include <stdio.h>

/* Reading */

const char *klamm_member_id(const klamm_member *member) { return member->id; }

const char *klamm_member_instance_id(const klamm_member *member) { return member->instance_id; }

const char *klamm_member_rack_id(const klamm_member *member) { return member->rack_id; }

const char *klamm_member_client_id(const klamm_member *member) { return member->client_id; }

const char *klamm_member_host(const klamm_member *member) { return member->host; }

int32_t klamm_member_epoch(const klamm_member *member) { return member->epoch; }

int klamm_member_is_classic(const klamm_member *member) { return member->is_classic; }

const char *klamm_member_pattern(const klamm_member *member) { return member->pattern; }

const char *const *klamm_member_topics(const klamm_member *member, size_t *count) {
    *count = member->topics.count;
    return member->topics.items;
}

const klamm_topic_partition *klamm_member_partitions(const klamm_member *member,
                                                     klamm_holding holding, size_t *count) {
    bool is_known = (unsigned)holding < HOLDING_COUNT;
    *count = is_known ? member->holdings[holding].count : 0;
    return is_known ? member->holdings[holding].items : NULL;
}

const char *klamm_member_process_id(const klamm_member *member) { return member->process_id; }

const char *klamm_member_endpoint(const klamm_member *member) { return member->endpoint; }

const klamm_tag *klamm_member_tags(const klamm_member *member, size_t *count) {
    *count = member->tag_count;
    return member->tags;
}

const char *klamm_group_type_name(klamm_group_type type) {
    static const char *const names[] = {"unknown", "classic", "consumer", "share", "streams"};
    return names[(unsigned)type < COUNT_OF(names) ? type : KLAMM_GROUP_UNKNOWN];
}

const char *klamm_group_id(const klamm_group *group) { return group->id; }

const klamm_error *klamm_group_error(const klamm_group *group) { return group->error; }

klamm_group_type klamm_group_type_of(const klamm_group *group) { return group->type; }

const char *klamm_group_state(const klamm_group *group) { return group->state; }

const char *klamm_group_protocol_type(const klamm_group *group) { return group->protocol_type; }

const char *klamm_group_assignor(const klamm_group *group) { return group->assignor; }

int32_t klamm_group_coordinator(const klamm_group *group) { return group->coordinator; }

int32_t klamm_group_epoch(const klamm_group *group) { return group->epoch; }

int32_t klamm_group_assignment_epoch(const klamm_group *group) { return group->assignment_epoch; }

size_t klamm_group_member_count(const klamm_group *group) { return group->members.count; }

const klamm_member *klamm_group_member(const klamm_group *group, size_t index) {
    return index < group->members.count ? group->members.items[index] : NULL;
}

const klamm_subtopology *klamm_group_subtopology(const klamm_group *group, size_t index) {
    return index < group->subtopology_count ? &group->subtopologies[index] : NULL;
}

const char *klamm_subtopology_id(const klamm_subtopology *subtopology) { return subtopology->id; }

const char *const *klamm_subtopology_topics(const klamm_subtopology *subtopology,
                                            klamm_topic_use use, size_t *count) {
    bool is_known = (unsigned)use < TOPIC_USE_COUNT;
    *count = is_known ? subtopology->topics[use].count : 0;
    return is_known ? subtopology->topics[use].items : NULL;
}

/* Printing and comparing. The printed form leaves nothing out and is never ambiguous, so two
 * descriptions are equal exactly when they print alike. */

static void print_text(struct buffer *out, const char *label, const char *text) {
    buffer_printf(out, "%s%s", label, text ? "\"" : "null");
    for (struct bytes rest = bytes_of_text(text); rest.size > 0;) {
        size_t size = utf8_character_size(rest);
        uint8_t first = rest.data[0];
        if (first == '"' || first == '\\')
            buffer_printf(out, "\\%c", first);
        else if (size == 0 || first < ' ' || first == 0x7f)
            buffer_printf(out, "\\x%02x", first);
        else
            buffer_append(out, rest.data, size);
        size = MAX(size, 1);
        rest = (struct bytes){rest.data + size, rest.size - size};
    }
    if (text)
        buffer_printf(out, "\"");
}

static void print_names(struct buffer *out, const char *label, struct text_list names) {
    buffer_printf(out, ", %s=[", label);
    for (size_t i = 0; i < names.count; i++)
        print_text(out, i > 0 ? ", " : "", names.items[i]);
    buffer_printf(out, "]");
}

static void print_process(struct buffer *out, const klamm_member *member) {
    print_text(out, ", process_id=", member->process_id);
    print_text(out, ", endpoint=", member->endpoint);
    buffer_printf(out, ", tags=[");
    for (size_t i = 0; i < member->tag_count; i++) {
        print_text(out, i > 0 ? ", " : "", member->tags[i].key);
        print_text(out, ":", member->tags[i].value);
    }
    buffer_printf(out, "]");
}

static void print_subtopology(struct buffer *out, const klamm_subtopology *subtopology) {
    static const char *const use_names[TOPIC_USE_COUNT] = {"sources", "repartition_sources",
                                                           "repartition_sinks", "changelogs"};
    print_text(out, ", subtopology=(id=", subtopology->id);
    for (int use = 0; use < TOPIC_USE_COUNT; use++)
        print_names(out, use_names[use], subtopology->topics[use]);
    buffer_printf(out, ")");
}

static void print_member(struct buffer *out, const void *subject) {
    static const char *const holding_names[HOLDING_COUNT] = {"assigned", "target", "active_tasks",
                                                             "standby_tasks", "warmup_tasks"};
    const klamm_member *member = subject;
    print_text(out, "(id=", member->id);
    print_text(out, ", instance_id=", member->instance_id);
    print_text(out, ", rack_id=", member->rack_id);
    print_text(out, ", client_id=", member->client_id);
    print_text(out, ", host=", member->host);
    buffer_printf(out, ", epoch=%d, classic=%s", member->epoch,
                  member->is_classic ? "true" : "false");
    print_names(out, "topics", member->topics);
    print_text(out, ", pattern=", member->pattern);
    for (int holding = 0; holding < HOLDING_COUNT; holding++) {
        size_t count = member->holdings[holding].count;
        if (count == 0 && holding != KLAMM_HOLDING_ASSIGNED)
            continue;
        buffer_printf(out, ", %s=[", holding_names[holding]);
        for (size_t i = 0; i < count; i++) {
            print_text(out, i > 0 ? ", " : "", member->holdings[holding].items[i].topic);
            buffer_printf(out, ":%d", member->holdings[holding].items[i].partition);
        }
        buffer_printf(out, "]");
    }
    if (member->process_id)
        print_process(out, member);
    buffer_printf(out, ")");
}

static void print_group(struct buffer *out, const void *subject) {
    const klamm_group *group = subject;
    print_text(out, "(id=", group->id);
    if (group->error)
        buffer_printf(out, ", error=%d", group->error->err.code);
    buffer_printf(out, ", type=%s", klamm_group_type_name(group->type));
    print_text(out, ", state=", group->state);
    print_text(out, ", protocol_type=", group->protocol_type);
    print_text(out, ", assignor=", group->assignor);
    buffer_printf(out, ", coordinator=%d, epoch=%d, assignment_epoch=%d, members=[",
                  group->coordinator, group->epoch, group->assignment_epoch);
    for (size_t i = 0; i < group->members.count; i++) {
        buffer_printf(out, "%s", i > 0 ? ", " : "");
        print_member(out, group->members.items[i]);
    }
    buffer_printf(out, "]");
    for (size_t i = 0; i < group->subtopology_count; i++)
        print_subtopology(out, &group->subtopologies[i]);
    buffer_printf(out, ")");
}

typedef void printer(struct buffer *out, const void *subject);

static size_t format(printer *print, const void *subject, char *text, size_t size) {
    struct buffer out = {0};
    print(&out, subject);
    size_t length = out.size;
    if (size > 0)
        snprintf(text, size, "%s", buffer_text(&out));
    buffer_free(&out);
    return length;
}

static bool print_alike(printer *print, const void *a, const void *b) {
    if (!a || !b)
        return a == b;
    struct buffer left = {0}, right = {0};
    print(&left, a);
    print(&right, b);
    bool is_equal = bytes_equal(buffer_bytes(&left), buffer_bytes(&right));
    buffer_free(&left);
    buffer_free(&right);
    return is_equal;
}

size_t klamm_member_format(const klamm_member *member, char *text, size_t size) {
    return format(print_member, member, text, size);
}

size_t klamm_group_format(const klamm_group *group, char *text, size_t size) {
    return format(print_group, group, text, size);
}

int klamm_member_equal(const klamm_member *a, const klamm_member *b) {
    return print_alike(print_member, a, b);
}

int klamm_group_equal(const klamm_group *a, const klamm_group *b) {
    return print_alike(print_group, a, b);
}

/* Building */

static const char *copy_or_empty(klamm_group *group, const char *text) {
    return text ? arena_text(&group->arena, text) : "";
}

klamm_group *description_new(const klamm_group_options *options) {
    klamm_group *group = NEW(klamm_group);
    group->type = (klamm_group_type)options->type;
    group->id = copy_or_empty(group, options->id);
    group->state = copy_or_empty(group, options->state);
    group->protocol_type = copy_or_empty(group, options->protocol_type);
    group->assignor = copy_or_empty(group, options->assignor);
    group->coordinator = (int32_t)options->coordinator;
    group->epoch = options->epoch;
    group->assignment_epoch = options->assignment_epoch;
    return group;
}

void klamm_group_free(klamm_group *group) {
    if (!group)
        return;
    for (size_t i = 0; i < group->members.count; i++) {
        for (int holding = 0; holding < HOLDING_COUNT; holding++)
            ARRAY_FREE(&group->members.items[i]->holdings[holding]);
    }
    ARRAY_FREE(&group->members);
    arena_free(&group->arena);
    free(group);
}

struct text_list description_names(klamm_group *group, const char *const *names, size_t count) {
    struct text_list copy = {ARENA_ARRAY(&group->arena, const char *, count), count};
    for (size_t i = 0; i < count; i++)
        copy.items[i] = arena_text(&group->arena, names[i]);
    array_sort(copy.items, count, sizeof(const char *), text_compare_indirect);
    return copy;
}

klamm_member *description_add_member(klamm_group *group, const klamm_member_options *options) {
    struct arena *arena = &group->arena;
    klamm_member *member = ARENA_NEW(arena, klamm_member);
    *member = (klamm_member){
        .id = copy_or_empty(group, options->id),
        .instance_id = arena_text(arena, options->instance_id),
        .rack_id = arena_text(arena, options->rack_id),
        .client_id = copy_or_empty(group, options->client_id),
        .host = copy_or_empty(group, options->host),
        .pattern = arena_text(arena, options->pattern),
        .epoch = options->epoch,
        .is_classic = options->flags & KLAMM_MEMBER_CLASSIC,
        .topics = description_names(group, options->topics, options->topic_count),
    };

    size_t low = 0, high = group->members.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(group->members.items[middle]->id, member->id) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    ARRAY_PUSH(&group->members, member);
    for (size_t i = group->members.count - 1; i > low; i--)
        group->members.items[i] = group->members.items[i - 1];
    group->members.items[low] = member;
    return member;
}

void description_add_partitions(klamm_group *group, klamm_member *member, klamm_holding holding,
                                const char *topic, const int32_t *partitions, int32_t count) {
    const char *copy = arena_text(&group->arena, topic);
    for (int32_t i = 0; i < count; i++)
        ARRAY_PUSH(&member->holdings[holding], (klamm_topic_partition){copy, partitions[i]});
}

static int compare_partitions(const void *a, const void *b) {
    const klamm_topic_partition *left = a, *right = b;
    int order = strcmp(left->topic, right->topic);
    return order ? order : COMPARE(left->partition, right->partition);
}

void description_sort_partitions(klamm_member *member) {
    for (int holding = 0; holding < HOLDING_COUNT; holding++)
        ARRAY_SORT(&member->holdings[holding], compare_partitions);
}

klamm_error *klamm_group_new(const klamm_group_options *options, klamm_group **group) {
    struct operation operation = {0};
    klamm_group_options ours;
    if (group)
        *group = NULL;
    bool ok = operation_check_pointer(&operation, "the place for the group", group) &&
              operation_read_options(&operation, options, &ours, sizeof(ours)) &&
              operation_check_text(&operation, "the group's id", ours.id) &&
              ((ours.type >= 0 && ours.type <= KLAMM_GROUP_STREAMS) ||
               fail(&operation.err, INVALID_REQUEST, "there is no klamm_group_type %d", ours.type));
    if (ok)
        *group = description_new(&ours);
    return operation_end(&operation, ok);
}

static bool check_partitions(struct operation *operation, const klamm_topic_partition *partitions,
                             size_t count) {
    bool ok = operation_check_array(operation, "an array of partitions", partitions, count);
    for (size_t i = 0; ok && i < count; i++)
        ok = operation_check_text(operation, "a topic's name", partitions[i].topic);
    return ok;
}

klamm_error *klamm_group_add_member(klamm_group *group, const klamm_member_options *options) {
    struct operation operation = {0};
    klamm_member_options ours;
    bool ok =
        operation_check_pointer(&operation, "the group", group) &&
        operation_read_options(&operation, options, &ours, sizeof(ours)) &&
        operation_check_text(&operation, "the member's id", ours.id) &&
        check_partitions(&operation, ours.assigned, ours.assigned_count) &&
        check_partitions(&operation, ours.target, ours.target_count) &&
        operation_check_array(&operation, "the array of topics", ours.topics, ours.topic_count);
    for (size_t i = 0; ok && i < ours.topic_count; i++)
        ok = operation_check_text(&operation, "a topic's name", ours.topics[i]);
    if (!ok)
        return operation_end(&operation, false);
    klamm_member *member = description_add_member(group, &ours);
    for (size_t i = 0; i < ours.assigned_count; i++)
        description_add_partitions(group, member, KLAMM_HOLDING_ASSIGNED, ours.assigned[i].topic,
                                   &ours.assigned[i].partition, 1);
    for (size_t i = 0; i < ours.target_count; i++)
        description_add_partitions(group, member, KLAMM_HOLDING_TARGET, ours.target[i].topic,
                                   &ours.target[i].partition, 1);
    description_sort_partitions(member);
    return operation_end(&operation, true);
}
