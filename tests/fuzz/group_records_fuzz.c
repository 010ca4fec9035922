/* Replays arbitrary records of __consumer_offsets, then runs what was loaded until it has expired.
 * An input is a run of records: a byte for the key's size, one for the value's, and the two. */
#include "fuzz.h"

#include "group/errand.h"
#include "group/modern/records.h"
#include "group/records.h"
#include "group/streams/streams.h"
#include "metadata/record.h"
#include "metadata/replay.h"

enum { TOMBSTONE = 0xff, MAX_DEADLINES = 10000 };

static void replay_decision(struct groups *groups, struct decision *decision) {
    groups_settle(groups, decision);
    decision_clear_records(decision);
}

static void describe_all(const struct groups *groups) {
    struct arena arena = {0};
    struct list_groups_response list;
    groups_list(groups, &list_groups_request_defaults, &list, &arena);
    for (int32_t i = 0; i < list.group_count; i++) {
        struct describe_groups_response_group group = {.group_id = list.groups[i].group_id};
        struct consumer_group_describe_response_group consumer = {.group_id = group.group_id};
        struct share_group_describe_response_group share = {.group_id = group.group_id};
        struct streams_group_describe_response_group streams = {.group_id = group.group_id};
        struct err err;
        groups_describe(groups, 6, &group, &arena);
        int kind_count = (group.error_code == NO_ERROR) +
                         groups_describe_consumer(groups, &consumer, &arena, &err) +
                         groups_describe_share(groups, &share, &arena, &err) +
                         groups_describe_streams(groups, &streams, &arena, &err);
        ASSERT(kind_count == 1);
    }
    arena_free(&arena);
}

static const struct broker_config *the_config(void) {
    static const struct broker_config *config;
    struct bytes file = bytes_of_text(
        "group.max.size=1\noffsets.retention.minutes=1\n"
        "group.streams.num.standby.replicas=1\ngroup.streams.initial.rebalance.delay.ms=0\n"
        "offsets.retention.check.interval.ms=864000000\noffsets.topic.replication.factor=1");
    struct err err;
    if (!config)
        config = broker_config_load(&(struct config_sources){"fuzz", file}, &err);
    ASSERT(config);
    return config;
}

/* The source and the repartition topic of the seed's topology. */
static const struct image *the_image(void) {
    static struct image image;
    static const char *const names[] = {"the-source-topic", "the-repartition-topic"};
    if (image_find_topic(&image, names[0]))
        return &image;
    struct buffer records = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct uuid id = {{(uint8_t)(1 + i)}};
        WRITE_RECORD(&records, topic_record, .topic_id = id, .name = names[i]);
        for (int32_t index = 0; index < 3; index++)
            WRITE_RECORD(&records, partition_record, .topic_id = id, .partition_index = index,
                         .leader = NO_BROKER, .last_known_leader = NO_BROKER,
                         .replicas = &(int32_t){0}, .replica_count = 1);
    }
    struct err err;
    bool is_sound = image_replay(&image, buffer_bytes(&records), &err);
    ASSERT(is_sound);
    buffer_free(&records);
    return &image;
}

/* With whatever topology the seed's group now has, so that it is laid out and assigned. */
static void join_streams_group(struct groups *groups, struct decision *decision) {
    const struct group *group = groups_find(groups, "k");
    if (!group || group_kind(group) != STREAMS_GROUP || !group->modern->streams->topology)
        return;
    struct arena arena = {0};
    struct streams_group_heartbeat_request in = {
        "k", "z", JOIN_EPOCH, .topology = streams_group_heartbeat_request_topology_new(&arena, 1),
        .process_id = "q"};
    struct streams_heartbeat beat = {&in,
                                     streams_group_heartbeat_response_new(&arena),
                                     &arena,
                                     1,
                                     "client",
                                     "/host",
                                     group->modern->streams->topology};
    struct err err;
    if (groups_streams_heartbeat(groups, &beat, decision, &err))
        ASSERT(beat.out->active_task_count >= 0);
    errand_free(groups_take_errand(groups));
    replay_decision(groups, decision);
    arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct groups *groups = groups_new(the_config());
    struct reader reader = reader_of((struct bytes){data, size});
    while (reader_left(&reader) > 0) {
        uint8_t key_size = (uint8_t)read_i8(&reader), value_size = (uint8_t)read_i8(&reader);
        struct bytes key = {read_raw(&reader, key_size), key_size}, value = NULL_BYTES;
        if (value_size != TOMBSTONE)
            value = (struct bytes){read_raw(&reader, value_size), value_size};
        struct err err;
        if (!reader.failed && !groups_replay(groups, key, value, &err))
            ASSERT(err.code == CORRUPT_MESSAGE);
    }

    struct rng rng = rng_from_seed(1);
    struct decision decision = {.rng = &rng, .max_batch_bytes = MIB};
    groups_observe(groups, the_image(), the_config());
    groups_activate(groups, the_image(), &decision);
    replay_decision(groups, &decision);
    describe_all(groups);
    join_streams_group(groups, &decision);
    for (int round = 0; round < 3; round++) { /* A session lasts 25 days at most. */
        decision.wall_ms = decision.now_ms += 30 * DAY_MS;
        for (int count = 0; deadline_expire_next(groups_deadlines(groups), &decision); count++) {
            ASSERT(count < MAX_DEADLINES);
            replay_decision(groups, &decision);
        }
    }
    struct arena arena = {0};
    struct list_groups_response list;
    groups_list(groups, &list_groups_request_defaults, &list, &arena);
    /* They had no live members, and their offsets have expired. */
    for (int32_t i = 0; i < list.group_count; i++)
        ASSERT(strcmp(list.groups[i].group_type, "share") == 0 &&
               strcmp(list.groups[i].group_state, "Empty") == 0);
    arena_free(&arena);
    decision_free(&decision);
    groups_free(groups);
    return 0;
}

static void emit_modern_group(struct recorder to, struct bytes subscription) {
    struct consumer_group_member_metadata_value_protocol protocol = {"range", subscription};
    struct consumer_group_member_metadata_value_classic classic = {50000, &protocol, 1};
    const char *topics[] = {"t"};
    member_profile profile = {"B", "rack", "client", "/host", topics, 1, "t.*", 1000};
    set_builder builder = {0};
    set_builder_add(&builder, (struct uuid){{1}}, (int32_t[]){0, 2}, 2, 1);
    const struct partition_set *set = set_builder_finish(&builder);
    const struct name_list *matches = name_list_new(topics, 1);
    emit_epoch(to, 3, 7);
    emit_profile(to, "a", &profile);
    emit_target(to, "a", set);
    emit_progress(to, "a", &(struct progress){2, 1, MEMBER_REVOKING, set, set});
    profile.instance_id = NULL;
    profile.classic_member_metadata = &classic;
    emit_profile(to, "b", &profile);
    emit_assignment_epoch(to, 2, 5);
    if (to.kind == CONSUMER_GROUP)
        emit_matches(to, "t.*", matches, 0);
    emit_member_removal(to, "c");
    shared_unref(set);
    shared_unref(matches);
}

static void emit_streams_group(struct decision *decision) {
    const char *source = "the-source-topic", *sink = "the-repartition-topic";
    stored_topic repartition = {sink}, changelog = {source};
    struct streams_group_topology_value_copartition_group join = {&(int16_t){0}, 1};
    stored_subtopology parts[] = {
        {"0", &source, 1, .state_changelog_topics = &changelog, 1, &sink, 1,
         .copartition_groups = &join, 1},
        {"1", .repartition_source_topics = &repartition, 1},
    };
    struct err err;
    struct streams_group streams = {
        topology_new(&(struct streams_group_topology_value){0, parts, COUNT_OF(parts)}, &err)};
    struct recorder to = {decision, STREAMS_GROUP, "k", &streams};
    struct streams_group_member_metadata_value_endpoint endpoint = {"host", 80};
    struct streams_traits traits = {0, "p", &endpoint, &(client_tag){"zone", "a"}, 1};
    set_builder builder = {0};
    ARRAY_PUSH(&builder, (struct set_item){task_key(ACTIVE_TASK, 1, 0), 1});
    ARRAY_PUSH(&builder, (struct set_item){task_key(STANDBY_TASK, 0, 2)});
    const struct partition_set *set = set_builder_finish(&builder);
    emit_topology(to, streams.topology);
    emit_epoch(to, 3, 7);
    emit_assignment_epoch(to, 2, 0);
    emit_profile(to, "a", &(member_profile){"A", "rack", "client", "/host", .traits = &traits});
    emit_target(to, "a", set);
    emit_progress(to, "a", &(struct progress){2, 1, MEMBER_REVOKING, set, set});
    emit_member_removal(to, "c");
    shared_unref(set);
    shared_unref(streams.topology);
}

void fuzz_seeds(void (*add)(struct bytes seed)) {
    struct bytes subscription = {(const uint8_t *)"\0\0\0\0\0\1\0\1t\xff\xff\xff\xff", 13};
    struct group_metadata_value_member members[] = {
        {"a", NULL, "client", "/host", 1000, 1000, subscription, EMPTY_BYTES},
        {"b", "B", "client", "/host", 1000, 9000, subscription, bytes_of_text("assigned")},
    };
    struct group_metadata_value group = {"consumer", 3, "range", "b", 5, members, 2};
    struct offset_commit_value offset = {.offset = 7, .metadata = "m", .expire_timestamp = -1};
    struct decision decision = {0};
    emit_group_record(&decision, "g", &group);
    emit_offset_record(&decision, "g", "t", 0, &offset);
    offset.expire_timestamp = 9;
    emit_offset_record(&decision, "h", "t", 0, &offset);
    emit_offset_record(&decision, "h", "t", 0, NULL);
    emit_group_record(&decision, "h", NULL);
    emit_modern_group((struct recorder){&decision, CONSUMER_GROUP, "i"}, subscription);
    emit_modern_group((struct recorder){&decision, SHARE_GROUP, "j"}, subscription);
    emit_streams_group(&decision);

    struct buffer seed = {0};
    struct bytes key, value;
    for (size_t position = 0; decision_next_record(&decision, &position, &key, &value);) {
        write_i8(&seed, (int8_t)key.size);
        write_i8(&seed, (int8_t)(value.data ? value.size : TOMBSTONE));
        buffer_append(&seed, key.data, key.size);
        if (value.data)
            buffer_append(&seed, value.data, value.size);
        add(buffer_bytes(&seed));
    }
    buffer_free(&seed);
    decision_free(&decision);
}
