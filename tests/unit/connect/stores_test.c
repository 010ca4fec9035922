#include "connect/services.h"
#include "connect/store/config_state.h"
#include "os/file.h"
#include "support/test.h"

static const struct patience for_ever = {INT64_MAX};

/* The config topic. A line is "KEY VALUE", or only the key of a removal. */

static void free_state(void *state) { config_state_free(state); }

static struct config_state *replayed(struct test *t, const char *const *lines, size_t count) {
    struct config_state *state = ARENA_NEW(t->arena, struct config_state);
    arena_defer(t->arena, free_state, state);
    for (size_t i = 0; i < count; i++) {
        char *key = arena_text(t->arena, lines[i]), *space = strchr(key, ' ');
        json_t *value = space ? json_of_bytes(bytes_of_text(space)) : NULL;
        if (space)
            *space = '\0';
        EXPECT(config_state_replay(state, key, value, (int64_t)i + 1));
        json_decref(value);
    }
    return state;
}

#define REPLAYED(...)                                                                              \
    replayed(t, (const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__})))
#define HAS(value) " {\"properties\":{\"v\":\"" value "\"}}"
#define COMMIT(count) "commit-a-1 {\"tasks\":" #count "}"
#define FENCED(count) "tasks-fencing-a-1 {\"task-count\":" #count "}"
#define CONNECTOR "connector-a-1" HAS("c")
#define STOP "target-state-a-1 {\"state\":\"PAUSED\",\"state.v2\":\"STOPPED\"}"

/* The connector's value, and then each task's. */
static const char *values(struct test *t, const struct config_state *state) {
    const char *text = "";
    const struct stored_settings *settings;
    for (struct unit unit = {"a-1", NO_TASK}; (settings = config_view_settings(&state->view, unit));
         unit.task++)
        text = arena_printf(t->arena, "%s%s", text, properties_get(&settings->properties, "v"));
    return text;
}

TEST(configs, tasks_take_effect_together_at_their_commit) {
    EXPECT_TEXT(values(t, REPLAYED(CONNECTOR, "task-a-1-0" HAS("x"))), "c");
    EXPECT_TEXT(values(t, REPLAYED(CONNECTOR, "task-a-1-1" HAS("y"), "task-a-1-0" HAS("x"),
                                   COMMIT(2), "task-a-1-0" HAS("z"))),
                "cxy");
    EXPECT_TEXT(
        values(t, REPLAYED(CONNECTOR, "task-a-1-0" HAS("x"), "task-a-1-1" HAS("y"), COMMIT(1))),
        "cx");
}

TEST(configs, what_compaction_leaves_reads_the_same) {
    EXPECT_TEXT(values(t, REPLAYED("task-a-1-0" HAS("x"), COMMIT(1), CONNECTOR)), "cx");
    EXPECT_TEXT(values(t, REPLAYED(STOP, "task-a-1-0" HAS("x"), COMMIT(1), CONNECTOR)), "c");
    EXPECT_TEXT(values(t, REPLAYED(CONNECTOR, "task-a-1-1" HAS("y"), COMMIT(2))), "c");
}

TEST(configs, a_namesake_inherits_no_tasks) {
    EXPECT_TEXT(values(t, REPLAYED(CONNECTOR, "task-a-1-0" HAS("x"), COMMIT(1), "connector-a-1")),
                "");
    EXPECT_TEXT(values(t, REPLAYED(CONNECTOR, "task-a-1-0" HAS("x"), COMMIT(1), "connector-a-1",
                                   CONNECTOR)),
                "c");
    EXPECT_INT(
        REPLAYED(CONNECTOR, COMMIT(0), STOP, "connector-a-1", "target-state-a-1", "commit-a-1")
            ->remnants.count,
        0);
}

TEST(configs, only_a_change_of_units_asks_for_a_rebalance) {
    const struct config_state *state =
        REPLAYED(CONNECTOR, "task-a-1-0" HAS("x"), COMMIT(1), CONNECTOR, "task-a-1-0" HAS("x"),
                 COMMIT(1), "target-state-a-1 {\"state\":\"PAUSED\"}", "session-key {}", FENCED(1));
    EXPECT_INT(state->view.units_position, 3);
    EXPECT_INT(config_view_find(&state->view, "a-1")->target, TARGET_PAUSED);
}

TEST(configs, every_commit_awaits_a_fencing_of_the_tasks_that_the_last_one_counted) {
    const char *task = "task-a-1-0" HAS("x");
    const struct connector *connector =
        config_state_find(REPLAYED(CONNECTOR, task, COMMIT(1), FENCED(1)), "a-1");
    EXPECT(!connector_awaits_fencing(connector));
    connector =
        config_state_find(REPLAYED(CONNECTOR, task, COMMIT(1), FENCED(1), task, COMMIT(1)), "a-1");
    EXPECT(connector_awaits_fencing(connector));
    connector = config_state_find(
        REPLAYED(CONNECTOR, FENCED(3), "connector-a-1", "commit-a-1", CONNECTOR, task, COMMIT(1)),
        "a-1");
    EXPECT(connector_awaits_fencing(connector));
    EXPECT_INT(connector->unfenced_count, 3);
}

/* The offsets file */

static void free_offsets(void *offsets) { source_offsets_free(offsets); }

static struct source_offsets *open_offsets(struct test *t, const char *path) {
    struct source_offsets *offsets = source_offsets_new_take(local_log_new(path));
    arena_defer(t->arena, free_offsets, offsets);
    return source_offsets_start(offsets, t->err) ? offsets : NULL;
}

static void write_offsets(struct test *t, struct source_offsets *offsets, const char *name,
                          const char *text) {
    json_t *entries = json_of_bytes(bytes_of_text(text));
    EXPECT_OK(source_offsets_write(offsets, name, entries, NULL, for_ever, t->err));
    json_decref(entries);
}

static struct bytes contents_of(struct test *t, const char *path) {
    struct buffer file = {0};
    EXPECT_OK(file_read_all(path, MIB, &file, t->err));
    struct bytes bytes = arena_bytes(t->arena, buffer_bytes(&file));
    buffer_free(&file);
    return bytes;
}

TEST(offsets, the_file_has_the_bytes_that_kafkas_worker_writes) {
    const char *path = arena_printf(t->arena, "%s/offsets", test_folder(t)), *hex = "";
    write_offsets(t, open_offsets(t, path), "s",
                  "[{\"partition\":{\"filename\":\"a\"},\"offset\":{\"position\":1}},"
                  " {\"partition\":{\"filename\":\"b\"},\"offset\":{\"position\":22}}]");
    struct bytes file = contents_of(t, path);
    for (size_t i = 0; i < file.size; i++)
        hex = arena_printf(t->arena, "%s%02x", hex, file.data[i]);
    EXPECT_TEXT(hex,
                "aced0005737200116a6176612e7574696c2e486173684d61700507dac1c31660d103000246000a6c6f"
                "6164466163746f724900097468726573686f6c6478703f4000000000000c7708000000100000000275"
                "7200025b42acf317f8060854e00200007870000000165b2273222c7b2266696c656e616d65223a2261"
                "227d5d7571007e00020000000e7b22706f736974696f6e223a317d7571007e0002000000165b227322"
                "2c7b2266696c656e616d65223a2262227d5d7571007e00020000000f7b22706f736974696f6e223a32"
                "327d78");
}

TEST(offsets, a_damaged_file_is_refused_and_left_as_it_is) {
    const char *path = arena_printf(t->arena, "%s/offsets", test_folder(t));
    write_offsets(t, open_offsets(t, path), "s", "[{\"partition\":{},\"offset\":{\"n\":1}}]");
    struct bytes whole = contents_of(t, path);
    for (struct bytes part = {whole.data, 1}; part.size < whole.size; part.size++) {
        EXPECT_OK(file_replace(path, part, UNSYNCED, t->err));
        EXPECT_ERROR(open_offsets(t, path), CORRUPT_MESSAGE, "restore it");
        EXPECT(bytes_equal(contents_of(t, path), part));
    }
}

TEST(offsets, a_partition_keeps_its_key_in_whatever_order_it_is_named) {
    const char *path = arena_printf(t->arena, "%s/offsets", test_folder(t));
    struct source_offsets *offsets = open_offsets(t, path);
    write_offsets(t, offsets, "s", "[{\"partition\":{\"z\":1,\"a\":2},\"offset\":{\"n\":1}}]");
    write_offsets(t, offsets, "other", "[{\"partition\":{\"z\":1,\"a\":2},\"offset\":{\"n\":5}}]");
    write_offsets(t, offsets, "s",
                  "[{\"partition\":{\"a\":2,\"z\":1},\"offset\":{\"n\":9007199254740993}}]");
    struct bytes file = contents_of(t, path);
    EXPECT(!memmem(file.data, file.size, "{\"a\"", 4));
    offsets = open_offsets(t, path);
    EXPECT_TEXT(json_text_take(source_offsets_list(offsets, "s"), t->arena),
                "[{\"partition\":{\"a\":2,\"z\":1},\"offset\":{\"n\":9007199254740993}}]");
    write_offsets(t, offsets, "s", "[{\"partition\":{\"a\":2,\"z\":1}}]");
    offsets = open_offsets(t, path);
    EXPECT_TEXT(json_text_take(source_offsets_list(offsets, "s"), t->arena), "[]");
    EXPECT_CONTAINS(json_text_take(source_offsets_list(offsets, "other"), t->arena), "\"n\":5");
}
