#include "server/publisher.h"

#include "os/pool.h"
#include "server/broadcast.h"

struct publisher {
    struct broker *broker;
    struct hosting *hosting;
    struct pool *pool;
    const struct view *view;
    struct list waits;
    struct image offered;

    bool is_publishing;
    struct job job;
    struct image next_image;
    const struct view *next_view;
};

struct publisher *publisher_new(struct broker *broker, struct hosting *hosting) {
    struct publisher *publisher = NEW(struct publisher);
    publisher->broker = broker;
    publisher->hosting = hosting;
    publisher->pool = pool_new("klamm-hosting", 1);
    publisher->view = view_new(broker->static_config);
    return publisher;
}

void publisher_free(struct publisher *publisher) {
    if (!publisher)
        return;
    ASSERT(!publisher->is_publishing && list_is_empty(&publisher->waits));
    pool_free(publisher->pool);
    shared_unref(publisher->view);
    free(publisher);
}

const struct view *publisher_view(const struct publisher *publisher) { return publisher->view; }

static void release_waits(struct publisher *publisher) {
    LIST_EACH(&publisher->waits, struct publication_wait, wait, link) {
        if (wait->sequence > publisher->view->image.sequence)
            break;
        list_remove(&publisher->waits, &wait->link);
        loop_post(wait->loop, &wait->task, wait->task.run);
    }
}

static void publish_offered(struct publisher *publisher);

static void shards_have_view(void *context) {
    struct publisher *publisher = context;
    shared_unref(publisher->view);
    publisher->view = publisher->next_view;
    publisher->is_publishing = false;
    release_waits(publisher);
    publish_offered(publisher);
}

static void give_view(void *context, struct shard *shard, struct task *finished) {
    shard_set_view(shard, ((const struct publisher *)context)->next_view);
    finished->run(finished);
}

static void build_view(struct job *job) {
    struct publisher *publisher = CONTAINER_OF(job, struct publisher, job);
    publisher->next_view =
        hosting_advance(publisher->hosting, publisher->view, &publisher->next_image);
    image_free(&publisher->next_image);
}

static void view_built(struct job *job) {
    struct publisher *publisher = CONTAINER_OF(job, struct publisher, job);
    broadcast(publisher->broker, give_view, shards_have_view, publisher);
}

static void publish_offered(struct publisher *publisher) {
    if (publisher->is_publishing || publisher->offered.sequence == 0)
        return;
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

void publisher_wait(struct publisher *publisher, struct publication_wait *wait, int64_t sequence,
                    struct loop *loop, void (*run)(struct task *task)) {
    *wait = (struct publication_wait){.sequence = sequence, .loop = loop, .task.run = run};
    list_append(&publisher->waits, &wait->link);
    release_waits(publisher);
}
