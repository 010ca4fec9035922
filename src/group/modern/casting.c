#include "group/modern/casting.h"

#include "base/table.h"
#include "base/text.h"

/* Gives each distinct key the next number. */
struct numbered {
    struct table_entry entry;
    int32_t number;
};

static int32_t find_number(const struct table *table, const void *key, size_t size) {
    const struct numbered *found = TABLE_FIND(table, key, size, struct numbered, entry);
    return found ? found->number : -1;
}

/* The key is borrowed. */
static int32_t add_number(struct table *table, const void *key, size_t size, struct arena *arena) {
    struct numbered *added = ARENA_NEW(arena, struct numbered);
    added->number = (int32_t)table_count(table);
    table_add(table, &added->entry, key, size);
    return added->number;
}

struct casting {
    const struct image *image;
    struct arena arena;
    struct table topic_numbers, subscription_numbers, rack_numbers, rack_set_numbers;
    ARRAY(const struct topic_state *) topic_states;
    ARRAY(struct number_list) subscriptions, rack_sets;
    struct assignor_member *members;
    struct assignor_topic *topics;
    struct assignor_partition *partitions;
    int32_t partition_count;
};

static struct number_list sort_distinct(int32_t *numbers, int32_t count) {
    array_sort(numbers, (size_t)count, sizeof(*numbers), compare_i32);
    int32_t kept = 0;
    for (int32_t i = 0; i < count; i++)
        if (kept == 0 || numbers[kept - 1] != numbers[i])
            numbers[kept++] = numbers[i];
    return (struct number_list){numbers, kept};
}

static int32_t topic_number(struct casting *casting, const struct topic_state *topic) {
    int32_t number = find_number(&casting->topic_numbers, &topic->id, sizeof(topic->id));
    if (number >= 0)
        return number;
    ARRAY_PUSH(&casting->topic_states, topic);
    return add_number(&casting->topic_numbers, &topic->id, sizeof(topic->id), &casting->arena);
}

static int32_t subscription_number(struct casting *casting, const struct candidate *candidate) {
    const struct name_list *const *lists = candidate->lists;
    int32_t number = find_number(&casting->subscription_numbers, lists, sizeof(candidate->lists));
    if (number >= 0)
        return number;
    int32_t *topics =
        ARENA_ARRAY(&casting->arena, int32_t,
                    (lists[0] ? lists[0]->count : 0) + (lists[1] ? lists[1]->count : 0));
    int32_t count = 0;
    for (size_t which = 0; which < COUNT_OF(candidate->lists); which++) {
        for (int32_t i = 0; lists[which] && i < lists[which]->count; i++) {
            const struct topic_state *topic =
                image_find_topic(casting->image, lists[which]->names[i]);
            if (topic)
                topics[count++] = topic_number(casting, topic);
        }
    }
    ARRAY_PUSH(&casting->subscriptions, sort_distinct(topics, count));
    return add_number(&casting->subscription_numbers, lists, sizeof(candidate->lists),
                      &casting->arena);
}

static void number_members(struct casting *casting, const struct candidate *candidates,
                           int32_t count) {
    casting->members = ARENA_ARRAY(&casting->arena, struct assignor_member, count);
    for (int32_t i = 0; i < count; i++) {
        const char *name = candidates[i].rack;
        int32_t rack = name ? find_number(&casting->rack_numbers, name, strlen(name)) : NO_RACK;
        if (name && rack < 0)
            rack = add_number(&casting->rack_numbers, name, strlen(name), &casting->arena);
        casting->members[i] = (struct assignor_member){subscription_number(casting, &candidates[i]),
                                                       rack, NO_PARTITION};
    }
}

/* Racks in which there is no member make no difference. */
static int32_t rack_set_number(struct casting *casting, const struct partition_state *partition) {
    int32_t racks[MAX_BROKERS], count = 0;
    int32_t replica_count = casting->rack_numbers.first ? partition_target_count(partition) : 0;
    for (int32_t i = 0; i < MIN(replica_count, MAX_BROKERS); i++) {
        const struct broker_state *broker =
            image_find_broker(casting->image, partition->replicas[i]);
        const char *name = broker ? broker->rack : NULL;
        racks[count] = name ? find_number(&casting->rack_numbers, name, strlen(name)) : -1;
        count += racks[count] >= 0;
    }
    struct number_list set = sort_distinct(racks, count);
    size_t size = (size_t)set.count * sizeof(*racks);
    int32_t number = find_number(&casting->rack_set_numbers, racks, size);
    if (number >= 0)
        return number;
    set.items = arena_copy(&casting->arena, racks, size);
    ARRAY_PUSH(&casting->rack_sets, set);
    return add_number(&casting->rack_set_numbers, set.items, size, &casting->arena);
}

static void number_partitions(struct casting *casting) {
    casting->topics =
        ARENA_ARRAY(&casting->arena, struct assignor_topic, casting->topic_states.count);
    for (size_t t = 0; t < casting->topic_states.count; t++) {
        int32_t count = topic_partition_count(casting->topic_states.items[t]);
        casting->topics[t] = (struct assignor_topic){casting->partition_count, count};
        casting->partition_count += count;
    }
    struct assignor_partition *next = casting->partitions =
        ARENA_ARRAY(&casting->arena, struct assignor_partition, casting->partition_count);
    for (size_t t = 0; t < casting->topic_states.count; t++) {
        TREE_EACH(&casting->topic_states.items[t]->partitions, struct partition_state, partition)
            *next++ = (struct assignor_partition){NOBODY, rack_set_number(casting, partition)};
    }
}

static void note_owner(struct casting *casting, int32_t member,
                       const struct partition_set *target) {
    SET_EACH(target, item) {
        int32_t topic =
            find_number(&casting->topic_numbers, &item->key.topic_id, sizeof(struct uuid));
        if (topic < 0 || item->key.index < 0 ||
            item->key.index >= casting->topics[topic].partition_count)
            continue;
        int32_t partition = casting->topics[topic].first_partition + item->key.index;
        casting->partitions[partition].owner = member;
        casting->members[member].held_partition = partition;
    }
}

static void read_answer(struct casting *casting, const struct assignment *answer,
                        struct candidate *candidates, int32_t count, struct arena *arena) {
    set_builder *builders = ARENA_ARRAY(&casting->arena, set_builder, count);
    struct set_item *items =
        ARENA_ARRAY(&casting->arena, struct set_item, casting->partition_count);
    for (size_t t = 0; t < casting->topic_states.count; t++) {
        for (int32_t index = 0; index < casting->topics[t].partition_count; index++) {
            int32_t partition = casting->topics[t].first_partition + index;
            items[partition].key =
                (struct partition_key){casting->topic_states.items[t]->id, index};
            ARRAY_PUSH(&builders[answer->owners[partition]], items[partition]);
        }
    }
    for (int32_t member = 0; member < count; member++) {
        if (answer->shared_partitions[member] != NO_PARTITION)
            ARRAY_PUSH(&builders[member], items[answer->shared_partitions[member]]);
        candidates[member].next = set_builder_finish_in(&builders[member], arena);
    }
}

/* Static members come first, so that their places outlast their ids. */
static int compare_candidates(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    if (a->instance_id && b->instance_id)
        return strcmp(a->instance_id, b->instance_id);
    return a->instance_id ? -1 : b->instance_id ? 1 : strcmp(a->id, b->id);
}

static void casting_free(struct casting *casting) {
    table_clear(&casting->topic_numbers);
    table_clear(&casting->subscription_numbers);
    table_clear(&casting->rack_numbers);
    table_clear(&casting->rack_set_numbers);
    ARRAY_FREE(&casting->topic_states);
    ARRAY_FREE(&casting->subscriptions);
    ARRAY_FREE(&casting->rack_sets);
    arena_free(&casting->arena);
}

void cast(const struct assignor *assignor, struct candidate *candidates, int32_t count,
          const struct image *image, struct arena *arena) {
    struct casting casting = {.image = image};
    array_sort(candidates, (size_t)count, sizeof(*candidates), compare_candidates);
    number_members(&casting, candidates, count);
    number_partitions(&casting);
    struct assignment answer = {ARENA_ARRAY(&casting.arena, int32_t, casting.partition_count),
                                ARENA_ARRAY(&casting.arena, int32_t, count)};
    for (int32_t member = 0; member < count; member++) {
        note_owner(&casting, member, candidates[member].target);
        answer.shared_partitions[member] = NO_PARTITION;
    }
    struct assignment_problem problem = {
        .members = casting.members,
        .subscriptions = casting.subscriptions.items,
        .topics = casting.topics,
        .partitions = casting.partitions,
        .rack_sets = casting.rack_sets.items,
        .member_count = count,
        .subscription_count = (int32_t)casting.subscriptions.count,
        .topic_count = (int32_t)casting.topic_states.count,
        .partition_count = casting.partition_count,
    };
    assignor->assign(&problem, &answer);
    read_answer(&casting, &answer, candidates, count, arena);
    casting_free(&casting);
}
