#include "server/publisher.h"

#include "os/pool.h"
#include "server/broadcast.h"

struct publisher {
    struct broker *broker;
    void (*published)(void *context, const struct view *view);
    void (*stopped)(void *context);
    void *context, *stopped_context;
    struct pool *pool;
    const struct view *view;
    struct image offered;

    bool is_publishing;
    struct job job;
    struct image next_image;
    const struct view *next_view;
    bool wants_refresh;
};

struct publisher *publisher_new(struct broker *broker,
                                void (*published)(void *context, const struct view *view),
                                void *context) {
    struct publisher *publisher = NEW(struct publisher);
    publisher->broker = broker;
    publisher->published = published;
    publisher->context = context;
    publisher->pool = pool_new("klamm-hosting", 1);
    publisher->view = view_new(broker->static_config);
    return publisher;
}

void publisher_stop(struct publisher *publisher, void (*stopped)(void *context), void *context) {
    publisher->stopped = stopped;
    publisher->stopped_context = context;
    if (!publisher->is_publishing)
        stopped(context);
}

void publisher_free(struct publisher *publisher) {
    if (!publisher)
        return;
    ASSERT(!publisher->is_publishing);
    pool_free(publisher->pool);
    image_free(&publisher->offered);
    shared_unref(publisher->view);
    free(publisher);
}

const struct view *publisher_view(const struct publisher *publisher) { return publisher->view; }

static void publish_offered(struct publisher *publisher);

static void shards_have_view(void *context) {
    struct publisher *publisher = context;
    shared_unref(publisher->view);
    publisher->view = publisher->next_view;
    publisher->is_publishing = false;
    if (publisher->stopped) {
        publisher->stopped(publisher->stopped_context);
        return;
    }
    publisher->published(publisher->context, publisher->view);
    publish_offered(publisher);
}

static void give_view(void *context, struct shard *shard, struct task *finished) {
    shard_set_view(shard, ((const struct publisher *)context)->next_view);
    finished->run(finished);
}

static void build_view(struct job *job) {
    struct publisher *publisher = CONTAINER_OF(job, struct publisher, job);
    publisher->next_view =
        hosting_advance(publisher->broker->hosting, publisher->view, &publisher->next_image);
    image_free(&publisher->next_image);
}

static void view_built(struct job *job) {
    struct publisher *publisher = CONTAINER_OF(job, struct publisher, job);
    broadcast(publisher->broker, give_view, shards_have_view, publisher);
}

static void publish_offered(struct publisher *publisher) {
    if (publisher->is_publishing || publisher->stopped)
        return;
    if (publisher->offered.sequence == 0 && publisher->wants_refresh)
        publisher->offered = image_copy(&publisher->view->image);
    if (publisher->offered.sequence == 0)
        return;
    publisher->wants_refresh = false;
    publisher->is_publishing = true;
    publisher->next_image = publisher->offered;
    publisher->offered = (struct image){0};
    pool_submit(publisher->pool, &publisher->job, build_view, publisher->broker->control_loop,
                view_built);
}

void publisher_offer(struct publisher *publisher, const struct image *image) {
    ASSERT(image->sequence > 0);
    image_free(&publisher->offered);
    publisher->offered = image_copy(image);
    publish_offered(publisher);
}

void publisher_refresh(struct publisher *publisher) {
    publisher->wants_refresh = true;
    publish_offered(publisher);
}
