#include "server/control/feed.h"

#include "metadata/levels.h"
#include "metadata/record.h"
#include "metadata/replay.h"
#include "os/clock.h"
#include "server/control/liveness.h"

#include <inttypes.h>

enum { MAX_KEPT_ENTRIES = 1024, MAX_FOLLOWERS = 16384 };
#define MAX_KEPT_BYTES (8 * MIB)
#define MAX_POLL_MS (10 * SECOND_MS)
#define FOLLOWER_MEMORY_MS (5 * MINUTE_MS)

struct feed {
    struct control *control;
    struct image image;
    bool has_image;
    ARRAY(struct bytes) entries; /* The last is the image's. */
    int64_t entry_bytes;
    struct list polls;
    struct table followers; /* The one that polled longest ago is first. */
};

struct poll {
    struct link link;
    struct timer timer;
    struct feed *feed;
    struct request *req;
    const struct follow_request *in;
    struct follower *follower;

    /* For the read pool. */
    struct image image;
    struct buffer snapshot;
    struct follow_response_entry *snapshot_entry;
};

struct feed *feed_new(struct control *control) {
    struct feed *feed = NEW(struct feed);
    feed->control = control;
    return feed;
}

static void forget_entries(struct feed *feed, size_t count) {
    for (size_t i = 0; i < count; i++) {
        feed->entry_bytes -= (int64_t)feed->entries.items[i].size;
        bytes_free(feed->entries.items[i]);
    }
    if (count > 0)
        ARRAY_REMOVE(&feed->entries, 0, count);
}

void feed_free(struct feed *feed) {
    ASSERT(list_is_empty(&feed->polls));
    forget_entries(feed, feed->entries.count);
    ARRAY_FREE(&feed->entries);
    TABLE_EACH(&feed->followers, struct follower, follower, entry) {
        table_remove(&feed->followers, &follower->entry);
        free(follower);
    }
    image_free(&feed->image);
    free(feed);
}

const struct image *feed_image(const struct feed *feed) {
    return feed->has_image ? &feed->image : NULL;
}

int64_t feed_sequence(const struct feed *feed) {
    return feed->has_image ? feed->image.sequence : -1;
}

const struct table *feed_followers(const struct feed *feed) { return &feed->followers; }

/* Advancing */

static void keep_entry(struct feed *feed, struct bytes records) {
    if (!feed->control->quorum)
        return;
    ARRAY_PUSH(&feed->entries, bytes_copy(records));
    feed->entry_bytes += (int64_t)records.size;
    while (feed->entries.count > MAX_KEPT_ENTRIES || feed->entry_bytes > MAX_KEPT_BYTES)
        forget_entries(feed, 1);
}

/* A node that has gone back to an older release must not be sent the higher level's records. */
static void note_lowered_level(struct feed *feed) {
    forget_entries(feed, feed->entries.count);
    feed->control->owes_snapshot = true;
}

static void adopt(struct feed *feed, const struct image *image) {
    if (image->level < feed->image.level)
        note_lowered_level(feed);
    image_free(&feed->image);
    feed->image = image_copy(image);
    feed->has_image = true;
    feed_answer_polls(feed);
    control_image_committed(feed->control);
}

void feed_replace(struct feed *feed, const struct image *image) {
    forget_entries(feed, feed->entries.count);
    adopt(feed, image);
}

void feed_extend(struct feed *feed, const struct image *image, struct bytes records) {
    if (image->sequence <= feed_sequence(feed))
        return;
    ASSERT(image->sequence == feed_sequence(feed) + 1);
    keep_entry(feed, records);
    adopt(feed, image);
}

bool feed_replay(struct feed *feed, const struct follow_response_entry *entries, int32_t count,
                 bool starts_with_snapshot, int64_t sequence, struct err *err) {
    int64_t own = feed_sequence(feed), first = sequence - count + 1;
    if (count == 0 || sequence <= own)
        return true;
    bool starts_afresh = starts_with_snapshot && first > own;
    if (!starts_afresh && (first > own + 1 || !feed->has_image))
        return fail(err, CORRUPT_MESSAGE, "entry %" PRId64 " of the metadata came after %" PRId64,
                    first, own);
    struct image image = starts_afresh ? (struct image){0} : image_copy(&feed->image);
    if (starts_afresh)
        forget_entries(feed, feed->entries.count);
    int16_t level = highest_supported_level(feed->control->broker->static_config);
    bool ok = true;
    for (int64_t i = starts_afresh ? 0 : own + 1 - first; ok && i < count; i++) {
        int16_t level_before = image.level;
        ok = image_replay_within(&image, entries[i].records, level, err) ||
             err_prefix(err, "cannot use entry %" PRId64 " of the metadata", first + i);
        if (image.level < level_before)
            note_lowered_level(feed);
        else if (i > 0 || !starts_afresh)
            keep_entry(feed, entries[i].records);
    }
    image.sequence = sequence;
    if (ok)
        adopt(feed, &image);
    else
        forget_entries(feed, feed->entries.count);
    image_free(&image);
    return ok;
}

/* Serving */

static void write_snapshot(void *context) {
    struct poll *poll = context;
    image_write_snapshot(&poll->image, clock_wall_ms(), &poll->snapshot);
    poll->snapshot_entry->records = buffer_bytes(&poll->snapshot);
}

static void free_snapshot(void *context) {
    struct poll *poll = context;
    image_free(&poll->image);
    buffer_free(&poll->snapshot);
}

static void attach_records(struct poll *poll, struct follow_response *out) {
    const struct feed *feed = poll->feed;
    struct request *req = poll->req;
    int64_t lacking = feed->image.sequence - poll->in->sequence;
    out->is_snapshot = poll->in->sequence < 0 || lacking > (int64_t)feed->entries.count;
    out->entry_count = out->is_snapshot ? 1 : (int32_t)lacking;
    out->entries = follow_response_entry_new(req->arena, out->entry_count);
    if (out->is_snapshot) {
        poll->image = image_copy(&feed->image);
        poll->snapshot_entry = out->entries;
        arena_defer(req->arena, free_snapshot, poll);
        request_add_blocking_part(req, write_snapshot, poll);
        return;
    }
    /* Borrowed, since the reply is encoded at once. */
    const struct bytes *first = feed->entries.items + feed->entries.count - lacking;
    for (int32_t i = 0; i < out->entry_count; i++)
        out->entries[i].records = first[i];
}

static void attach_voters(const struct broker_config *config, struct arena *arena,
                          struct follow_response *out) {
    out->voter_count = (int32_t)config->voter_count;
    out->voters = follow_response_voter_new(arena, out->voter_count);
    for (size_t i = 0; i < config->voter_count; i++) {
        const struct voter *voter = &config->voters[i];
        out->voters[i] = (struct follow_response_voter){voter->node_id, voter->address.host,
                                                        voter->address.port};
    }
}

static bool has_records_for(const struct poll *poll) {
    return poll->feed->control->role == VOTER_ACTIVE &&
           poll->in->sequence < feed_sequence(poll->feed);
}

static bool has_news_for(const struct poll *poll) {
    const struct control *control = poll->feed->control;
    return has_records_for(poll) || poll->in->known_role != control->role ||
           poll->in->known_epoch != control->epoch;
}

static void answer(struct poll *poll) {
    struct feed *feed = poll->feed;
    const struct control *control = feed->control;
    struct loop *loop = control->broker->control_loop;
    list_remove(&feed->polls, &poll->link);
    timer_stop(loop, &poll->timer);
    poll->req->hurry = NULL;
    poll->follower->parked_count--;
    poll->follower->answered_ms = loop_now_ms(loop);

    struct follow_response *out = follow_response_new(poll->req->arena);
    out->node_id = control->broker->node_id;
    out->role = (int8_t)control->role;
    out->epoch = control->epoch;
    out->sequence = feed_sequence(feed);
    if (poll->in->known_role != control->role)
        attach_voters(control->broker->static_config, poll->req->arena, out);
    if (has_records_for(poll))
        attach_records(poll, out);
    request_reply_when_done(poll->req, out);
}

void feed_answer_polls(struct feed *feed) {
    LIST_EACH(&feed->polls, struct poll, poll, link) {
        if (has_news_for(poll))
            answer(poll);
    }
}

static void time_out(struct timer *timer) { answer(CONTAINER_OF(timer, struct poll, timer)); }

static void hurry(void *context, bool may_hear) {
    (void)may_hear;
    struct poll *poll = context;
    struct control *control = poll->feed->control;
    poll->follower->has_hung_up = true;
    timer_start(control->broker->control_loop, &poll->timer, 0, time_out);
    liveness_look_soon(control->liveness);
}

static struct follower *note_follower(struct feed *feed, const struct follow_request *in,
                                      struct err *err) {
    int64_t now_ms = loop_now_ms(feed->control->broker->control_loop);
    TABLE_EACH(&feed->followers, struct follower, old, entry) {
        if (old->parked_count > 0 || now_ms - old->answered_ms < FOLLOWER_MEMORY_MS)
            break;
        table_remove(&feed->followers, &old->entry);
        free(old);
    }
    struct follower *follower =
        TABLE_FIND(&feed->followers, &in->node_id, sizeof(in->node_id), struct follower, entry);
    if (follower) {
        table_move_last(&feed->followers, &follower->entry);
    } else if (table_count(&feed->followers) == MAX_FOLLOWERS) {
        fail(err, POLICY_VIOLATION, "a controller serves at most %d nodes", MAX_FOLLOWERS);
        return NULL;
    } else {
        follower = NEW(struct follower);
        follower->node_id = in->node_id;
        follower->caught_up_wall_ms = -1;
        table_add(&feed->followers, &follower->entry, &follower->node_id, sizeof(in->node_id));
    }
    follower->has_hung_up = false;
    follower->sequence = in->sequence;
    follower->polled_wall_ms = clock_wall_ms();
    follower->lacks_journal = in->lacks_journal;
    if (in->sequence >= feed_sequence(feed) && !in->lacks_journal)
        follower->caught_up_wall_ms = follower->polled_wall_ms;
    return follower;
}

void feed_serve(struct feed *feed, struct request *req, const struct follow_request *in) {
    struct control *control = feed->control;
    struct follower *follower = NULL;
    struct err err;
    if (!request_authorize(req, ACL_CLUSTER_ACTION, CLUSTER_RESOURCE, &err) ||
        !control_check_cluster(control, in->cluster_id, &err) ||
        !(follower = note_follower(feed, in, &err))) {
        struct follow_response *out = follow_response_new(req->arena);
        out->error_code = (int16_t)err.code;
        out->error_message = err.message;
        request_reply(req, out);
        return;
    }
    if (in->cluster_id && !feed->has_image)
        quorum_note_cluster(control->quorum, in->cluster_id);
    struct poll *poll = ARENA_NEW(req->arena, struct poll);
    *poll = (struct poll){.feed = feed, .req = req, .in = in, .follower = follower};
    follower->parked_count++;
    list_append(&feed->polls, &poll->link);
    if (has_news_for(poll)) {
        answer(poll);
        return;
    }
    req->hurry = hurry;
    req->hurry_context = poll;
    timer_start(control->broker->control_loop, &poll->timer,
                MIN(MAX(in->max_wait_ms, 0), MAX_POLL_MS), time_out);
}
