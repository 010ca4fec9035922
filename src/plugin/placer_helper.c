#include "plugin/placer_helper.h"

#include "base/logger.h"
#include "base/text.h"
#include "os/child.h"
#include "os/clock.h"
#include "os/file.h"
#include "plugin/placer_channel.h"
#include "plugin/placer_choice.h"
#include "plugin/placer_host.h"
#include "schema/placer_calls.h"

#include <inttypes.h>
#include <klamm/placer.h>
#include <sys/eventfd.h>

enum {
    MIN_START_MS = 5000, /* Loading a library may wait for a disk. */
    ENDING_MS = 1000,    /* From hanging up until its status is known. */
};

struct placer_helper {
    const char *path;
    struct placer_start start;
    int64_t timeout_ms;
    int interrupt_fd;
    struct arena arena;

    struct child *child;
    struct usable_brokers told; /* As the child has them. */
    struct arena told_arena;
};

static struct placer_channel channel_for(const struct placer_helper *helper, int64_t timeout_ms) {
    return (struct placer_channel){child_channel_fd(helper->child), helper->interrupt_fd,
                                   clock_now_ms() + timeout_ms};
}

static void end_child(struct placer_helper *helper) {
    child_free(helper->child);
    helper->child = NULL;
    helper->told = (struct usable_brokers){0};
    arena_free(&helper->told_arena);
}

/* Words a failure of the channel as what the plug-in did, and yields false. */
static bool blame(struct placer_helper *helper, int64_t timeout_ms, struct err *err) {
    if (err->code == NETWORK_EXCEPTION && child_wait(helper->child, ENDING_MS))
        return fail(err, UNKNOWN_SERVER_ERROR, "it crashed: its process %s",
                    child_ending(helper->child).text);
    return err->code == REQUEST_TIMED_OUT &&
           fail(err, UNKNOWN_SERVER_ERROR, "it did not answer within %" PRId64 " ms (%stimeout.ms)",
                timeout_ms, PLACER_SETTINGS);
}

static bool start_child(struct placer_helper *helper, struct err *err) {
    /* This is the running program even after an upgrade has replaced its file. */
    struct child_options options = {"/proc/self/exe",
                                    (const char *[]){"klamm", PLACER_HOST_COMMAND, NULL},
                                    .has_channel = true};
    if (!(helper->child = child_start(&options, err)))
        return false;
    int64_t timeout_ms = MAX(helper->timeout_ms, MIN_START_MS);
    struct placer_channel channel = channel_for(helper, timeout_ms);
    struct arena arena = {0};
    struct placer_started started;
    bool ok = placer_channel_send(channel, &placer_start_type, &helper->start, err) &&
                      placer_channel_receive(channel, &placer_started_type, &arena, &started, err)
                  ? !started.problem || fail(err, INVALID_CONFIG, "%s", started.problem)
                  : blame(helper, timeout_ms, err);
    arena_free(&arena);
    return ok;
}

static const char **list_settings(const struct properties *settings, const char *prefix,
                                  struct arena *arena, int32_t *count) {
    const char **texts = ARENA_ARRAY(arena, const char *, 2 * settings->entries.count);
    for (size_t i = 0; i < settings->entries.count; i++) {
        const struct property *setting = &settings->entries.items[i];
        if (text_starts_with(setting->key, prefix)) {
            texts[(*count)++] = arena_text(arena, setting->key);
            texts[(*count)++] = arena_text(arena, setting->value);
        }
    }
    return texts;
}

static bool check_settings(const struct placer_start *start, struct err *err) {
    for (int32_t i = 1; i < start->setting_count; i += 2)
        if (strlen(start->settings[i]) > MESSAGE_MAX_STRING_BYTES)
            return fail(err, INVALID_CONFIG, "the value of %s is longer than the limit of %d bytes",
                        start->settings[i - 1], MESSAGE_MAX_STRING_BYTES);
    return strlen(start->path) < MESSAGE_MAX_STRING_BYTES ||
           fail(err, INVALID_CONFIG, "its path is too long");
}

struct placer_helper *placer_helper_open(const char *path, const struct properties *settings,
                                         int64_t timeout_ms, struct err *err) {
    struct placer_helper *helper = NEW(struct placer_helper);
    struct placer_start *start = &helper->start;
    helper->path = arena_text(&helper->arena, path);
    helper->timeout_ms = timeout_ms;
    helper->interrupt_fd = eventfd(0, EFD_CLOEXEC);
    /* Without a slash it would be sought among the system's libraries. */
    start->path = arena_printf(&helper->arena, "%s%s", strchr(path, '/') ? "" : "./", path);
    start->settings =
        list_settings(settings, PLACER_SETTINGS, &helper->arena, &start->setting_count);
    if ((helper->interrupt_fd >= 0 || fail_errno(err, INVALID_CONFIG, "cannot start it")) &&
        check_settings(start, err) && start_child(helper, err))
        return helper;
    err_add_context(err, "cannot use the placer %.150s", path);
    err->code = INVALID_CONFIG;
    end_child(helper);
    placer_helper_close(helper);
    return NULL;
}

void placer_helper_close(struct placer_helper *helper) {
    if (!helper)
        return;
    if (helper->child) {
        child_close_channel(helper->child);
        if (!child_wait(helper->child, helper->timeout_ms))
            LOG_WARN("the placer %s did not close in time, and is killed", helper->path);
    }
    end_child(helper);
    file_close(helper->interrupt_fd);
    arena_free(&helper->arena);
    free(helper);
}

void placer_helper_interrupt(struct placer_helper *helper) {
    ASSERT(eventfd_write(helper->interrupt_fd, 1) == 0);
}

/* Asking */

static bool is_unchanged(const struct usable_broker *was, const struct usable_broker *is) {
    return was && text_equal(was->rack, is->rack) && was->is_fenced == is->is_fenced &&
           was->replica_count == is->replica_count && was->leader_count == is->leader_count &&
           was->size_bytes == is->size_bytes &&
           bytes_equal(uuids_as_bytes(was->directories, was->directory_count),
                       uuids_as_bytes(is->directories, is->directory_count));
}

static void describe_changes(struct placer_helper *helper, struct usable_brokers brokers,
                             struct arena *arena, struct placer_questions *out) {
    out->removed_brokers = ARENA_ARRAY(arena, int32_t, helper->told.count);
    for (int32_t i = 0; i < helper->told.count; i++)
        if (!usable_brokers_find(brokers, helper->told.items[i].id))
            out->removed_brokers[out->removed_broker_count++] = helper->told.items[i].id;
    out->changed_brokers = placer_questions_broker_new(arena, brokers.count);
    for (const struct usable_broker *is = brokers.items; is < brokers.items + brokers.count; is++)
        if (!is_unchanged(usable_brokers_find(helper->told, is->id), is))
            out->changed_brokers[out->changed_broker_count++] =
                (struct placer_questions_broker){is->id,
                                                 is->rack,
                                                 is->is_fenced,
                                                 is->replica_count,
                                                 is->leader_count,
                                                 is->size_bytes,
                                                 (struct uuid *)is->directories,
                                                 is->directory_count};
    arena_free(&helper->told_arena);
    helper->told = usable_brokers_copy(brokers, &helper->told_arena);
}

static void describe_question(const struct placer_question *question, struct arena *arena,
                              struct placer_questions_question *out) {
    const struct placement_spec *spec = &question->spec;
    out->topic = question->topic;
    out->settings = list_settings(question->settings, "", arena, &out->setting_count);
    out->partition_count = spec->partition_count;
    out->replica_count = spec->replica_count;
    out->existing = placer_questions_partition_new(arena, spec->start_partition);
    out->existing_count = spec->start_partition;
    for (int32_t i = 0; i < spec->start_partition; i++)
        out->existing[i] = (struct placer_questions_partition){(int32_t *)spec->existing[i].ids,
                                                               spec->existing[i].count};
}

/* The plug-in may have written anywhere in its process, so not even the shape is taken on trust. */
static bool take_answer(const struct placer_helper *helper,
                        const struct placer_answers_answer *answer, struct usable_brokers brokers,
                        struct placer_question *question, struct arena *arena, struct err *err) {
    const struct placement_spec *spec = &question->spec;
    if (answer->is_misshapen)
        return fail(err, INVALID_REPLICA_ASSIGNMENT, "%s", answer->message);
    if (answer->status != KLAMM_PLACER_OK) {
        question->error_code = answer->status == KLAMM_PLACER_INVALID_REPLICATION_FACTOR
                                   ? INVALID_REPLICATION_FACTOR
                                   : UNKNOWN_SERVER_ERROR;
        question->error_message =
            arena_printf(arena, "the placer %s refused: %s", helper->path, answer->message);
        return true;
    }
    size_t count = (size_t)spec->partition_count * (size_t)spec->replica_count;
    size_t directory_bytes = answer->directories.size;
    if (answer->brokers.size != count * sizeof(int32_t) ||
        (directory_bytes != 0 && directory_bytes != count * sizeof(struct uuid)))
        return fail(err, INVALID_REPLICA_ASSIGNMENT, "it is garbled");
    question->placement = (struct placement){
        spec->partition_count, spec->replica_count,
        arena_copy(arena, answer->brokers.data, answer->brokers.size),
        directory_bytes > 0 ? arena_copy(arena, answer->directories.data, directory_bytes) : NULL};
    return placement_check_answer(spec, brokers, &question->placement, err);
}

static bool ask_child(struct placer_helper *helper, struct usable_brokers brokers,
                      struct placer_question *questions, int32_t count, struct arena *arena,
                      struct err *err) {
    struct arena scratch = {0};
    struct placer_questions out = {.questions = placer_questions_question_new(&scratch, count),
                                   .question_count = count};
    describe_changes(helper, brokers, &scratch, &out);
    for (int32_t i = 0; i < count; i++)
        describe_question(&questions[i], &scratch, &out.questions[i]);
    struct placer_channel channel = channel_for(helper, helper->timeout_ms);
    struct placer_answers in;
    bool is_answered = placer_channel_send(channel, &placer_questions_type, &out, err) &&
                       placer_channel_receive(channel, &placer_answers_type, &scratch, &in, err);
    bool ok = is_answered || blame(helper, helper->timeout_ms, err);
    for (int32_t i = 0; is_answered && ok && i < count; i++)
        ok = (i < in.answer_count
                  ? take_answer(helper, &in.answers[i], brokers, &questions[i], arena, err)
                  : fail(err, INVALID_REPLICA_ASSIGNMENT, "it is missing")) ||
             err_prefix(err, "its answer for '%s' is wrong", questions[i].topic);
    arena_free(&scratch);
    return ok;
}

void placer_helper_ask(struct placer_helper *helper, struct usable_brokers brokers,
                       struct placer_question *questions, size_t count, struct arena *arena) {
    if (helper->child && child_wait(helper->child, 0)) {
        LOG_WARN("the process of the placer %s %s; starting another", helper->path,
                 child_ending(helper->child).text);
        end_child(helper);
    }
    struct err err;
    if ((helper->child || start_child(helper, &err)) &&
        ask_child(helper, brokers, questions, (int32_t)count, arena, &err))
        return;
    end_child(helper);
    const char *message =
        arena_printf(arena, "the placer %s failed: %s", helper->path, err.message);
    for (size_t i = 0; i < count; i++) {
        questions[i].error_code = UNKNOWN_SERVER_ERROR;
        questions[i].error_message = message;
    }
}
