/* The thread that reads the topic into the inventory. It has the admin client find the topic, and
 * then follows it until the consumer finds it gone or replaced; and so on, for ever. */
#include "base/logger.h"
#include "client/deadline.h"
#include "tier/metadata/catalog_state.h"

#include <inttypes.h>

enum {
    QUIET_MS = 2000, /* At a start, this broker's own cluster takes a moment to answer. */
    REMINDER_INTERVAL_MS = 60 * 1000,
    READ_RETRY_MS = 1000,
    STALL_MS = 2000,
    MAX_LOGGED_IN_FULL = 16,
};

/* What only this thread knows of a shard. */
struct reading {
    int64_t round;        /* The one whose end is being looked for; 0 if none. */
    int64_t round_offset; /* The bookmark when that began. */
    int64_t unreadable_count, later_count;
};

struct follower {
    struct catalog *catalog;
    const struct catalog_settings *settings;
    struct reading *readings;
    bool is_from_snapshot;
    int64_t unready_since_ms, reminder_ms; /* The first is -1 while all is ready. */
};

enum outcome { GO_ON, READ_AGAIN, SET_UP_AGAIN };

static bool pause_for(struct catalog *catalog, int64_t delay_ms) {
    int64_t deadline_ms = deadline_in(MAX(delay_ms, 1));
    mutex_lock(&catalog->mutex);
    while (!catalog->is_interrupted &&
           condition_wait(&catalog->progress, &catalog->mutex, deadline_ms))
        continue;
    bool goes_on = !catalog->is_interrupted;
    mutex_unlock(&catalog->mutex);
    return goes_on;
}

/* Logs, now and then, why not all is ready. */
static void remind(struct follower *follower, const struct err *problem) {
    int64_t now_ms = clock_now_ms(), waited_ms = now_ms - follower->unready_since_ms;
    int64_t limit_ms = follower->settings->init_timeout_ms;
    if (now_ms < follower->reminder_ms)
        return;
    logger_write(waited_ms >= limit_ms ? LOGGER_ERROR : LOGGER_WARN,
                 "the remote log metadata is not ready after %" PRId64 " s: %s; still trying",
                 waited_ms / SECOND_MS, problem->message);
    follower->reminder_ms = now_ms + REMINDER_INTERVAL_MS;
    if (waited_ms < limit_ms)
        follower->reminder_ms = now_ms + MIN(REMINDER_INTERVAL_MS, limit_ms - waited_ms);
}

static void begin_waiting(struct follower *follower) {
    if (follower->unready_since_ms >= 0)
        return;
    follower->unready_since_ms = clock_now_ms();
    follower->reminder_ms = deadline_in(MIN(QUIET_MS, follower->settings->init_timeout_ms));
}

/* Holds the mutex. */
static void make_unready(struct follower *follower, int32_t index) {
    struct shard *shard = &follower->catalog->shards[index];
    follower->catalog->ready_count -= shard->is_ready;
    shard->is_ready = false;
    begin_waiting(follower);
}

/* Nothing is ready, and what is being written must not reach another topic of the same name. */
static void lose_topic(struct follower *follower, const struct err *why) {
    struct catalog *catalog = follower->catalog;
    mutex_lock(&catalog->mutex);
    for (int32_t i = 0; i < follower->settings->partition_count; i++)
        make_unready(follower, i);
    catalog->problem = *why;
    catalog->generation++;
    struct writer *writer = catalog->writer;
    catalog->writer = NULL;
    pthread_cond_broadcast(&catalog->progress);
    mutex_unlock(&catalog->mutex);
    if (writer)
        producer_interrupt(writer->producer, true);
    shared_unref(writer);
    remind(follower, why);
}

static void replace_inventory(struct catalog *catalog, struct inventory *inventory) {
    mutex_lock(&catalog->mutex);
    struct inventory *old = catalog->inventory;
    catalog->inventory = inventory;
    mutex_unlock(&catalog->mutex);
    inventory_free(old);
}

static void disown_snapshot(struct follower *follower) {
    struct catalog *catalog = follower->catalog;
    mutex_lock(&catalog->mutex);
    catalog->is_snapshot_wrong = true;
    pthread_cond_broadcast(&catalog->saver_alarm);
    mutex_unlock(&catalog->mutex);
}

/* Setting up */

static void adopt_topic(struct follower *follower, struct uuid topic_id) {
    struct catalog *catalog = follower->catalog;
    struct uuid old_id = catalog->inventory->topic_id;
    if (uuid_equal(old_id, topic_id))
        return;
    replace_inventory(catalog, inventory_new(topic_id, follower->settings->partition_count));
    if (uuid_is_zero(old_id))
        return;
    if (follower->is_from_snapshot)
        LOG_WARN("setting aside %s: it is of a topic with id %s, but " CATALOG_TOPIC " has id %s",
                 catalog->snapshot_path, uuid_format(old_id).text, uuid_format(topic_id).text);
    else
        LOG_WARN("topic '" CATALOG_TOPIC "' has been made anew, with id %s in place of %s; "
                 "forgetting what the old one held",
                 uuid_format(topic_id).text, uuid_format(old_id).text);
    follower->is_from_snapshot = false;
    disown_snapshot(follower);
}

static void share_admin(struct catalog *catalog, struct client *admin) {
    mutex_lock(&catalog->mutex);
    catalog->admin = admin;
    if (admin && catalog->is_interrupted)
        client_interrupt(admin, true);
    mutex_unlock(&catalog->mutex);
}

static void set_problem(struct catalog *catalog, const struct err *problem) {
    mutex_lock(&catalog->mutex);
    catalog->problem = *problem;
    mutex_unlock(&catalog->mutex);
}

/* False only if it is interrupted. */
static bool set_up(struct follower *follower) {
    struct catalog *catalog = follower->catalog;
    const struct client_config *config = &follower->settings->clients[ADMIN_CLIENT].config;
    struct client *admin = client_new_take(config, loop_new());
    share_admin(catalog, admin);
    struct retry retry = {deadline_in(config->default_api_timeout_ms)};
    struct uuid topic_id;
    struct err err;
    bool ok;
    while (!(ok = catalog_topic_set_up(admin, follower->settings, retry.deadline_ms, &topic_id,
                                       &err)) &&
           !client_is_interrupted(admin)) {
        err_add_context(&err, "the admin client");
        set_problem(catalog, &err);
        remind(follower, &err);
        if (!client_retry(admin, &retry, &err)) {
            pause_for(catalog, follower->settings->init_interval_ms);
            retry = (struct retry){deadline_in(config->default_api_timeout_ms)};
        }
    }
    share_admin(catalog, NULL);
    client_free(admin);
    if (ok)
        adopt_topic(follower, topic_id);
    return ok;
}

/* Records */

static void report_passed_over(struct follower *follower, int32_t index, int64_t offset,
                               const struct err *err) {
    struct reading *reading = &follower->readings[index];
    bool is_later = err->code == UNSUPPORTED_VERSION;
    int64_t count = is_later ? ++reading->later_count : ++reading->unreadable_count;
    if (count > MAX_LOGGED_IN_FULL && (count & (count - 1)) != 0)
        return;
    logger_write(is_later ? LOGGER_ERROR : LOGGER_WARN,
                 "passing over the record at offset %" PRId64 " of " CATALOG_TOPIC "-%d (%" PRId64
                 " like it so far): %s%s",
                 offset, index, count, err->message,
                 is_later ? "; upgrade this broker, which may not know of some segments" : "");
}

static bool check_shard(const struct follower *follower, int32_t index,
                        const struct remote_event *event, struct err *err) {
    int32_t proper = shard_of(event->partition, follower->settings->partition_count);
    return proper == index || event->type == EVENT_SNAPSHOT_ENTRY ||
           fail(err, INVALID_RECORD, "it is about %s-%d, whose records belong in partition %d",
                event->partition.topic, event->partition.index, proper);
}

/* The mutex is taken for each, so that a loop that asks never waits for long. */
static void take_record(struct follower *follower, int32_t index, const struct record *record) {
    struct catalog *catalog = follower->catalog;
    int64_t space[128];
    struct arena arena;
    arena_init(&arena, space, sizeof(space));
    struct remote_event event;
    struct err err;
    bool ok = remote_event_decode(record->value, &arena, &event, &err) &&
              check_shard(follower, index, &event, &err);
    mutex_lock(&catalog->mutex);
    ok = ok && inventory_apply(catalog->inventory, &event, &err);
    struct bookmark *mark = &catalog->inventory->bookmarks[index];
    mark->offset = add_saturating(record->offset, 1);
    mark->leader_epoch = -1;
    mark->has_later_records |= !ok && err.code == UNSUPPORTED_VERSION;
    catalog->unsaved_count++;
    LIST_EACH(&catalog->shards[index].read_backs, struct read_back, wait, link) {
        if (wait->seen_count == wait->count ||
            !bytes_equal(wait->values[wait->seen_count], record->value))
            continue;
        wait->seen_count++;
        if (wait->seen_count == wait->count)
            pthread_cond_broadcast(&catalog->progress);
    }
    mutex_unlock(&catalog->mutex);
    if (!ok)
        report_passed_over(follower, index, record->offset, &err);
    arena_free(&arena);
}

/* Following */

static enum outcome check_topic(struct follower *follower, const struct consumer *consumer,
                                const struct consumed *consumed) {
    struct uuid ours = follower->catalog->inventory->topic_id;
    struct uuid theirs = consumer_progress(consumer, CATALOG_TOPIC, consumed->partition).topic_id;
    struct err why = *consumer_metadata_problem(consumer);
    if (!uuid_is_zero(theirs) && !uuid_is_zero(ours) && !uuid_equal(theirs, ours))
        err_set(&why, UNKNOWN_TOPIC_ID, "topic '" CATALOG_TOPIC "' has id %s, not %s",
                uuid_format(theirs).text, uuid_format(ours).text);
    else if (why.code != UNKNOWN_TOPIC_OR_PARTITION)
        return GO_ON;
    err_set(&why, why.code,
            "the consumer finds that %s: it has been deleted, or the admin client's "
            "bootstrap.servers are of another cluster",
            why.message);
    lose_topic(follower, &why);
    return SET_UP_AGAIN;
}

/* The shard has lost records that were read, so what they said must go too. */
static void forget_shard(struct follower *follower, int32_t index) {
    struct catalog *catalog = follower->catalog;
    LOG_WARN(CATALOG_TOPIC
             "-%d has lost records before offset %" PRId64
             ", to which it was read; setting aside %s and reading the partition again",
             index, catalog->inventory->bookmarks[index].offset, catalog->snapshot_path);
    mutex_lock(&catalog->mutex);
    make_unready(follower, index);
    inventory_forget_shard(catalog->inventory, index);
    catalog->unsaved_count++;
    mutex_unlock(&catalog->mutex);
    disown_snapshot(follower);
}

static enum outcome check_shards(struct follower *follower, const struct consumer *consumer,
                                 const struct consumed *consumed) {
    enum outcome outcome = GO_ON;
    for (int32_t i = 0; i < follower->settings->partition_count; i++) {
        struct consumer_progress progress = consumer_progress(consumer, CATALOG_TOPIC, i);
        const struct reading *reading = &follower->readings[i];
        int64_t next = consumed->count > 0 && consumed->partition == i ? consumed->records[0].offset
                                                                       : progress.position;
        if ((next >= 0 && next < follower->catalog->inventory->bookmarks[i].offset) ||
            (reading->round > 0 && progress.end >= 0 && progress.end < reading->round_offset)) {
            forget_shard(follower, i);
            outcome = READ_AGAIN;
        }
    }
    return outcome;
}

/* These two hold the mutex. */

static void begin_round(struct follower *follower, struct consumer *consumer, int32_t index) {
    struct shard *shard = &follower->catalog->shards[index];
    struct reading *reading = &follower->readings[index];
    if (reading->round > 0 || (shard->is_ready && shard->wanted_round == shard->finished_round))
        return;
    reading->round = ++shard->wanted_round;
    reading->round_offset = follower->catalog->inventory->bookmarks[index].offset;
    consumer_find_end(consumer, CATALOG_TOPIC, index);
}

static void note_progress(struct follower *follower, const struct consumer *consumer,
                          int32_t index) {
    struct catalog *catalog = follower->catalog;
    struct shard *shard = &catalog->shards[index];
    struct reading *reading = &follower->readings[index];
    struct consumer_progress progress = consumer_progress(consumer, CATALOG_TOPIC, index);
    if (progress.position >= 0) {
        catalog->inventory->bookmarks[index].offset = progress.position;
        catalog->inventory->bookmarks[index].leader_epoch = progress.last_epoch;
    }
    const struct err *general = consumer_metadata_problem(consumer);
    shard->problem.code = progress.trouble;
    if (progress.trouble != NO_ERROR)
        err_set(&shard->problem, progress.trouble,
                "the consumer cannot read " CATALOG_TOPIC "-%d: %s", index,
                general->code != NO_ERROR ? general->message : kafka_code_name(progress.trouble));
    if (reading->round == 0 || progress.end < 0 || progress.position < progress.end)
        return;
    shard->finished_round = reading->round;
    reading->round = 0;
    catalog->ready_count += !shard->is_ready;
    shard->is_ready = true;
    pthread_cond_broadcast(&catalog->progress);
}

static void survey(struct follower *follower, struct consumer *consumer) {
    struct catalog *catalog = follower->catalog;
    int32_t count = follower->settings->partition_count;
    struct err problem = {NO_ERROR};
    mutex_lock(&catalog->mutex);
    int32_t ready_before = catalog->ready_count;
    catalog->problem.code = NO_ERROR;
    for (int32_t i = 0; i < count; i++) {
        note_progress(follower, consumer, i);
        begin_round(follower, consumer, i);
        if (!catalog->shards[i].is_ready && problem.code == NO_ERROR)
            problem = catalog->shards[i].problem;
    }
    int32_t ready_count = catalog->ready_count;
    int64_t segment_count = catalog->inventory->segment_count;
    mutex_unlock(&catalog->mutex);
    if (problem.code != NO_ERROR)
        remind(follower, &problem);
    if (ready_count == count && follower->unready_since_ms >= 0) {
        LOG_INFO("the remote log metadata is ready after %" PRId64 " ms, with %" PRId64
                 " segments%s",
                 clock_now_ms() - follower->unready_since_ms, segment_count,
                 follower->is_from_snapshot ? ", from its snapshot" : "");
        follower->unready_since_ms = -1;
        follower->is_from_snapshot = false;
    }
    if (ready_count > ready_before && catalog->options.on_ready)
        catalog->options.on_ready(catalog->options.context);
}

static enum outcome read_some(struct follower *follower, struct consumer *consumer) {
    struct consumed consumed;
    struct err err;
    if (!consumer_poll(consumer, INT64_MAX, &consumed, &err)) {
        catalog_explain_refusal(follower->settings, CONSUMER_CLIENT, "Read", &err);
        err_add_context(&err, "the consumer");
        set_problem(follower->catalog, &err);
        if (pause_for(follower->catalog, READ_RETRY_MS) &&
            clock_now_ms() >= follower->reminder_ms) {
            LOG_ERROR("cannot follow topic '" CATALOG_TOPIC "': %s; still trying", err.message);
            follower->reminder_ms = deadline_in(REMINDER_INTERVAL_MS);
        }
        return READ_AGAIN;
    }
    enum outcome outcome = check_topic(follower, consumer, &consumed);
    if (outcome == GO_ON)
        outcome = check_shards(follower, consumer, &consumed);
    if (outcome != GO_ON)
        return outcome;
    for (size_t i = 0; i < consumed.count; i++)
        take_record(follower, consumed.partition, &consumed.records[i]);
    survey(follower, consumer);
    return GO_ON;
}

static struct consumer *open_consumer(const struct follower *follower) {
    const struct inventory *inventory = follower->catalog->inventory;
    struct consumer_start *starts = NEW_ARRAY(struct consumer_start, inventory->shard_count);
    for (int32_t i = 0; i < inventory->shard_count; i++) {
        struct bookmark mark = inventory->bookmarks[i];
        starts[i] = (struct consumer_start){CATALOG_TOPIC, i,
                                            mark.offset > 0 ? mark.offset : NO_START_OFFSET,
                                            mark.leader_epoch >= 0, mark.leader_epoch};
    }
    struct consumer_options options = {
        .starts = starts,
        .start_count = (size_t)inventory->shard_count,
        .returns_at_news = true,
        .stall_ms = STALL_MS,
    };
    struct consumer *consumer =
        consumer_open(&follower->settings->clients[CONSUMER_CLIENT].config, &options);
    free(starts);
    return consumer;
}

static enum outcome follow(struct follower *follower) {
    struct catalog *catalog = follower->catalog;
    struct consumer *consumer = open_consumer(follower);
    mutex_lock(&catalog->mutex);
    catalog->consumer = consumer;
    consumer_interrupt(consumer, catalog->is_interrupted);
    for (int32_t i = 0; i < follower->settings->partition_count; i++) {
        follower->readings[i].round = 0;
        begin_round(follower, consumer, i);
    }
    mutex_unlock(&catalog->mutex);
    enum outcome outcome;
    do
        outcome = read_some(follower, consumer);
    while (outcome == GO_ON);
    mutex_lock(&catalog->mutex);
    catalog->consumer = NULL;
    mutex_unlock(&catalog->mutex);
    consumer_close(consumer);
    return outcome;
}

void *follower_run(void *argument) {
    struct catalog *catalog = argument;
    struct follower follower = {
        .catalog = catalog,
        .settings = catalog->settings,
        .readings = NEW_ARRAY(struct reading, catalog->settings->partition_count),
        .unready_since_ms = -1,
    };
    begin_waiting(&follower);
    struct inventory *saved = catalog_load_snapshot(catalog);
    follower.is_from_snapshot = saved != NULL;
    if (saved)
        replace_inventory(catalog, saved);
    for (enum outcome outcome = SET_UP_AGAIN; outcome == READ_AGAIN || set_up(&follower);) {
        outcome = follow(&follower);
        if (!pause_for(catalog, follower.settings->init_interval_ms))
            break;
    }
    free(follower.readings);
    return NULL;
}
