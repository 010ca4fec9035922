#include "fixture.h"

#include "metadata/record.h"
#include "metadata/replay.h"
#include "schema/consumer_protocol.h"

#include <inttypes.h>
#include <stdio.h>

enum { UUID_SUFFIX_LENGTH = 37, MAX_WORDS = 8, PARTITION_COUNT = 4 };

/* A JoinGroup or SyncGroup that has yet to be answered. */
struct asked {
    struct call call;
    struct link link;
    struct client *client;
    struct join_group_response *join;
    struct sync_group_response *sync;
};

static bool is_uuid_suffix(const char *text) {
    return text[0] == '-' && strspn(text, "-0123456789abcdef") >= UUID_SUFFIX_LENGTH;
}

static void append_without_uuids(struct buffer *out, const char *text) {
    while (*text) {
        if (is_uuid_suffix(text))
            text += UUID_SUFFIX_LENGTH;
        else
            buffer_append(out, text++, 1);
    }
}

static void trace(struct fixture *f, const char *line) {
    buffer_printf(&f->trace, "%" PRId64 " ", f->decision.now_ms);
    append_without_uuids(&f->trace, strncmp(line, "group g: ", 9) == 0 ? line + 9 : line);
    buffer_append(&f->trace, "\n", 1);
}

void forget_trace(struct fixture *f) { f->trace.size = 0; }

static void receive_join(struct client *c, const struct join_group_response *out,
                         struct buffer *line) {
    c->last_code = out->error_code;
    if (out->error_code == NO_ERROR || out->error_code == MEMBER_ID_REQUIRED)
        snprintf(c->member_id, sizeof(c->member_id), "%s", out->member_id);
    if (out->error_code != NO_ERROR) {
        buffer_printf(line, "join %s", kafka_code_name(out->error_code));
        return;
    }
    c->generation = out->generation_id;
    c->is_leader = strcmp(out->leader, out->member_id) == 0;
    buffer_printf(line, "join generation %d", out->generation_id);
    if (c->is_leader)
        buffer_printf(line, ", leads");
    for (int32_t i = 0; i < out->member_count; i++)
        buffer_printf(line, " %s", out->members[i].member_id);
    if (out->skip_assignment)
        buffer_printf(line, ", skips assignment");
}

static void receive_sync(struct client *c, const struct sync_group_response *out,
                         struct buffer *line) {
    c->last_code = out->error_code;
    if (out->error_code != NO_ERROR)
        buffer_printf(line, "sync %s", kafka_code_name(out->error_code));
    else
        buffer_printf(line, "sync '%.*s'", (int)out->assignment.size, out->assignment.data);
}

static void forget_asked(struct fixture *f, struct asked *asked) {
    asked->client->waiting_count--;
    list_remove(&f->waiting, &asked->link);
    arena_free(&asked->call.arena);
    free(asked);
}

void settle(struct fixture *f) {
    struct test *t = f->t;
    struct decision *decision = &f->decision;
    struct bytes key, value;
    for (size_t position = 0; decision_next_record(decision, &position, &key, &value);) {
        EXPECT_OK(groups_replay(f->groups, key, value, t->err));
        ARRAY_PUSH(&f->log, (struct stored_record){arena_bytes(t->arena, key),
                                                   arena_bytes(t->arena, value)});
    }
    decision_drop_records(decision);

    const char *notes = (const char *)decision->notes.data;
    for (size_t start = 0; start < decision->notes.size; start += strlen(notes + start) + 1)
        trace(f, notes + start);
    decision->notes.size = 0;

    LIST_EACH(&decision->answered, struct asked, asked, call.link) {
        struct buffer line = {0};
        buffer_printf(&line, "%s <- ", asked->client->name);
        if (asked->join)
            receive_join(asked->client, asked->join, &line);
        else
            receive_sync(asked->client, asked->sync, &line);
        trace(f, buffer_text(&line));
        buffer_free(&line);
        list_remove(&decision->answered, &asked->call.link);
        forget_asked(f, asked);
    }
}

static void set_time(struct fixture *f, int64_t now_ms) {
    f->decision.now_ms = now_ms;
    f->decision.wall_ms = START_WALL_MS + now_ms;
}

void advance_ms(struct fixture *f, int64_t duration_ms) {
    int64_t end_ms = f->decision.now_ms + duration_ms;
    struct heap *deadlines = groups_deadlines(f->groups);
    for (const struct heap_node *first;
         (first = heap_first(deadlines)) && first->deadline <= end_ms;) {
        set_time(f, first->deadline);
        EXPECT(deadline_expire_next(deadlines, &f->decision));
        settle(f);
    }
    set_time(f, end_ms);
}

struct groups *replay_log(struct fixture *f, bool is_compacted) {
    struct test *t = f->t;
    struct arena arena = {0};
    struct table later_keys = {0};
    bool *is_superseded = ARENA_ARRAY(&arena, bool, f->log.count);
    for (size_t i = f->log.count; is_compacted && i-- > 0;) {
        struct bytes key = f->log.items[i].key;
        is_superseded[i] = table_find(&later_keys, key.data, key.size) != NULL;
        if (!is_superseded[i])
            table_add(&later_keys, ARENA_NEW(&arena, struct table_entry), key.data, key.size);
    }
    struct groups *groups = groups_new(&f->config);
    for (size_t i = 0; i < f->log.count; i++)
        if (!is_superseded[i])
            EXPECT_OK(groups_replay(groups, f->log.items[i].key, f->log.items[i].value, t->err));
    table_clear(&later_keys);
    arena_free(&arena);
    return groups;
}

static void stop(struct fixture *f) {
    groups_free(f->groups);
    LIST_EACH(&f->waiting, struct asked, asked, link)
        forget_asked(f, asked);
}

void restart(struct fixture *f) {
    stop(f);
    f->groups = replay_log(f, false);
    groups_activate(f->groups, &f->image, &f->decision);
    settle(f);
}

static void change_image(struct fixture *f, struct buffer *records) {
    struct test *t = f->t;
    EXPECT_OK(image_replay(&f->image, buffer_bytes(records), t->err));
    buffer_free(records);
}

void create_topic(struct fixture *f, const char *name) {
    struct buffer records = {0};
    struct uuid id = uuid_random(f->t->rng);
    int32_t broker = 1;
    WRITE_RECORD(&records, topic_record, .topic_id = id, .name = name);
    for (int32_t i = 0; i < PARTITION_COUNT; i++)
        WRITE_RECORD(&records, partition_record, .topic_id = id, .partition_index = i,
                     .leader = NO_BROKER, .last_known_leader = NO_BROKER, .replicas = &broker,
                     .replica_count = 1);
    change_image(f, &records);
}

void delete_topic_unseen(struct fixture *f, const char *name) {
    struct buffer records = {0};
    WRITE_RECORD(&records, remove_topic_record, .topic_id = image_find_topic(&f->image, name)->id);
    change_image(f, &records);
}

void delete_topic(struct fixture *f, const char *name) {
    delete_topic_unseen(f, name);
    groups_topic_deleted(f->groups, name, &f->decision);
    settle(f);
}

static void fixture_free(void *subject) {
    struct fixture *f = subject;
    stop(f);
    image_free(&f->image);
    decision_free(&f->decision);
    ARRAY_FREE(&f->log);
    buffer_free(&f->trace);
}

struct fixture *fixture_new(struct test *t) {
    struct fixture *f = ARENA_NEW(t->arena, struct fixture);
    arena_defer(t->arena, fixture_free, f);
    f->t = t;
    f->config.group_min_session_timeout_ms = 6000;
    f->config.group_max_session_timeout_ms = 30 * MINUTE_MS;
    f->config.group_max_size = INT32_MAX;
    f->config.offset_metadata_max_bytes = 4096;
    f->config.offsets_retention_minutes = 60;
    f->config.offsets_retention_check_interval_ms = 10 * MINUTE_MS;
    f->decision.rng = t->rng;
    f->decision.max_batch_bytes = MIB;
    set_time(f, 0);
    for (int i = 0; i < CLIENT_COUNT; i++)
        f->clients[i] = (struct client){
            .name = {(char)('a' + i)},
            .generation = -1,
            .group_id = "g",
            .protocol_type = "consumer",
            .protocols = "range",
            .topics = "t",
            .session_timeout_ms = 10000,
            .rebalance_timeout_ms = 60000,
            .join_version = 9,
        };
    create_topic(f, "t");
    create_topic(f, "u");
    restart(f);
    return f;
}

struct client *client(struct fixture *f, const char *name) { return &f->clients[name[0] - 'a']; }

static struct asked *ask(struct fixture *f, struct client *c) {
    struct asked *asked = NEW(struct asked);
    asked->client = c;
    c->waiting_count++;
    list_append(&f->waiting, &asked->link);
    return asked;
}

static int32_t split_words(const char *text, struct arena *arena, const char *words[MAX_WORDS]) {
    int32_t count = 0;
    for (size_t length; (length = strcspn(text, " ")) > 0; text += length + (text[length] == ' '))
        words[count++] = arena_text_n(arena, text, length);
    return count;
}

/* The request is freed before the function returns, to show that the machine keeps none of it. */
void join_once(struct fixture *f, const char *name) {
    struct client *c = client(f, name);
    struct arena arena = {0};
    struct buffer metadata = {0};
    const char *words[MAX_WORDS];
    write_i16(&metadata, 0);
    if (c->topics) {
        struct consumer_protocol_subscription subscription = {
            .topics = words, .topic_count = split_words(c->topics, &arena, words)};
        consumer_protocol_subscription_encode(&subscription, 0, &metadata);
    }
    struct join_group_request_protocol protocols[MAX_WORDS];
    struct join_group_request in = {
        .group_id = c->group_id,
        .session_timeout_ms = c->session_timeout_ms,
        .rebalance_timeout_ms = c->join_version == 0 ? -1 : c->rebalance_timeout_ms,
        .member_id = c->member_id,
        .group_instance_id = c->instance_id,
        .protocol_type = c->protocol_type,
        .protocols = protocols,
        .protocol_count = split_words(c->protocols, &arena, words),
    };
    for (int32_t i = 0; i < in.protocol_count; i++)
        protocols[i] = (struct join_group_request_protocol){words[i], buffer_bytes(&metadata)};
    struct asked *asked = ask(f, c);
    asked->join = join_group_response_new(&asked->call.arena);
    struct join_call call = {&asked->call, &in, asked->join, c->join_version, c->name, "/host"};
    groups_join(f->groups, call, &f->decision);
    buffer_free(&metadata);
    arena_free(&arena);
    settle(f);
}

void join(struct fixture *f, const char *name) {
    size_t trace_size = f->trace.size;
    client(f, name)->last_code = NO_ERROR;
    join_once(f, name);
    if (client(f, name)->last_code != MEMBER_ID_REQUIRED)
        return;
    f->trace.size = trace_size;
    join_once(f, name);
}

void sync_group(struct fixture *f, const char *name, const char *assigned) {
    struct client *c = client(f, name);
    struct sync_group_request_assignment assignments[CLIENT_COUNT];
    struct sync_group_request in = {
        .group_id = c->group_id,
        .generation_id = c->generation,
        .member_id = c->member_id,
        .group_instance_id = c->instance_id,
        .protocol_type = c->protocol_type,
        .assignments = assignments,
    };
    for (; *assigned; assigned++)
        assignments[in.assignment_count++] = (struct sync_group_request_assignment){
            client(f, assigned)->member_id, bytes_of_text(client(f, assigned)->name)};
    struct asked *asked = ask(f, c);
    asked->sync = sync_group_response_new(&asked->call.arena);
    groups_sync(f->groups, (struct sync_call){&asked->call, &in, asked->sync}, &f->decision);
    settle(f);
}

enum kafka_code heartbeat(struct fixture *f, const char *name) {
    const struct client *c = client(f, name);
    struct heartbeat_request in = {c->group_id, c->generation, c->member_id, c->instance_id};
    enum kafka_code code = groups_heartbeat(f->groups, &in, &f->decision);
    settle(f);
    return code;
}

enum kafka_code leave(struct fixture *f, const char *name) {
    const struct client *c = client(f, name);
    struct leave_group_request_member member = {c->member_id, c->instance_id, NULL};
    struct leave_group_response_member result = {0};
    groups_leave(f->groups, c->group_id, &member, 1, &result, &f->decision);
    settle(f);
    return result.error_code;
}

void form_group(struct fixture *f, const char *names) {
    for (const char *name = names; *name; name++)
        join(f, name);
    if (names[1])
        join(f, names);
    for (const char *name = names; *name; name++) {
        sync_group(f, name, names);
        EXPECT_CODE(client(f, name)->last_code, NO_ERROR);
    }
    forget_trace(f);
}

struct fixture *stable_group(struct test *t, const char *names) {
    struct fixture *f = fixture_new(t);
    form_group(f, names);
    return f;
}

enum kafka_code commit_offset(struct fixture *f, const char *name, struct commit commit) {
    const struct client *c = client(f, name);
    struct offset_commit_request_partition partition = {commit.partition, commit.offset,
                                                        commit.leader_epoch, commit.metadata};
    struct offset_commit_request_topic topic = {
        .name = commit.topic ? commit.topic : "t", .partitions = &partition, .partition_count = 1};
    struct offset_commit_request in = {
        .group_id = c->group_id,
        .generation_id_or_member_epoch = c->generation,
        .member_id = c->member_id,
        .group_instance_id = c->instance_id,
        .retention_time_ms = commit.retention_ms ? commit.retention_ms : -1,
        .topics = &topic,
        .topic_count = 1,
    };
    struct offset_commit_response_partition result = {0};
    struct offset_commit_response_topic results = {.partitions = &result, .partition_count = 1};
    struct offset_commit_response out = {.topics = &results, .topic_count = 1};
    groups_commit_offsets(f->groups, &f->image, &in, commit.version ? commit.version : 9, &out,
                          &f->decision);
    settle(f);
    return result.error_code;
}

enum kafka_code delete_offset(struct fixture *f, const char *topic, int32_t partition) {
    struct offset_delete_response_partition result = {.partition_index = partition};
    struct offset_delete_response_topic results = {topic, &result, 1};
    struct offset_delete_response out = {.topics = &results, .topic_count = 1};
    enum kafka_code code = groups_delete_offsets(f->groups, "g", &out, &f->decision);
    settle(f);
    return code != NO_ERROR ? code : result.error_code;
}

enum kafka_code delete_group(struct fixture *f, const char *group_id) {
    enum kafka_code code = groups_delete(f->groups, group_id, &f->decision);
    settle(f);
    return code;
}

const char *offsets(struct fixture *f) {
    struct arena *arena = f->t->arena;
    struct offset_fetch_response_group out = {.group_id = "g"};
    groups_fetch_all_offsets(f->groups, &f->image, &out, arena);
    const char *text = "";
    for (int32_t t = 0; t < out.topic_count; t++)
        for (int32_t p = 0; p < out.topics[t].partition_count; p++)
            text = arena_printf(arena, "%s%s%s-%d=%" PRId64, text, text[0] ? " " : "",
                                out.topics[t].name, out.topics[t].partitions[p].partition_index,
                                out.topics[t].partitions[p].committed_offset);
    return text;
}

const char *describe(struct fixture *f) {
    struct arena *arena = f->t->arena;
    struct describe_groups_response_group out = {.group_id = "g"};
    groups_describe(f->groups, 5, &out, arena);
    const char *text = out.group_state;
    for (int32_t i = 0; i < out.member_count; i++)
        text = arena_printf(arena, "%s %s", text, out.members[i].client_id);
    return text;
}
