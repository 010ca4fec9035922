#include "server/share/line.h"

#include "server/share/session.h"

static void come_home(struct task *task) {
    struct line *line = CONTAINER_OF(task, struct line, task);
    struct shard *shard = line->shard;
    shared_unref(line);
    shard_release(shard);
}

/* The news goes from shard to shard. */
static void visit_shard(struct task *task) {
    struct line *line = CONTAINER_OF(task, struct line, task);
    const struct broker *broker = line->shard->broker;
    LIST_EACH(&share_home_on(broker->shards[line->visited_count])->sessions, struct share_session,
              session, link) {
        if (session->line == line)
            session_close(session);
    }
    if (++line->visited_count < broker->shard_count)
        loop_post(broker->shards[line->visited_count]->loop, task, visit_shard);
    else
        loop_post(line->shard->loop, task, come_home);
}

void line_close(struct line *line) {
    if (atomic_exchange(&line->is_closed, true))
        return;
    shared_ref(line);
    shard_hold(line->shard);
    loop_post(line->shard->broker->shards[0]->loop, &line->task, visit_shard);
}

static void connection_closed(struct attachment *attachment) {
    struct line *line = CONTAINER_OF(attachment, struct line, attachment);
    line_close(line);
    shared_unref(line);
}

struct line *line_of(struct request *req) {
    struct attachment **slot = peer_attachment(req->peer);
    if (!*slot) {
        struct line *line = NEW(struct line);
        shared_init(&line->shared, free);
        line->shard = req->shard;
        line->attachment.closed = connection_closed;
        *slot = &line->attachment;
    }
    return shared_ref(CONTAINER_OF(*slot, struct line, attachment));
}
