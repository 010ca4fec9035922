#include "server/control/control.h"

#include "os/pool.h"
#include "server/control/controller_runtime.h"
#include "server/control/feed.h"
#include "server/control/liveness.h"
#include "server/control/placing.h"
#include "server/control/router.h"
#include "server/control/succession.h"
#include "server/control/voter_links.h"

#include <inttypes.h>

enum { MAX_LOOKUP_THREADS = 4 };

struct control *control_new(struct broker *broker, const char *cluster_id, int64_t seen_sequence,
                            struct quorum *quorum, struct control_observer observer) {
    struct control *control = NEW(struct control);
    *control = (struct control){
        .broker = broker,
        .observer = observer,
        .cluster_id = cluster_id,
        .seen_sequence = seen_sequence,
        .quorum = quorum,
        .placing = broker->placing,
        .lookup_pool = pool_new("klamm-lookup", MAX_LOOKUP_THREADS),
    };
    control->feed = feed_new(control);
    control->links = voter_links_new(control);
    control->router = router_new(control);
    if (quorum) {
        control->runtime = controller_runtime_new(control);
        control->succession = succession_new(control);
        control->liveness = liveness_new(control);
    }
    return control;
}

void control_start(struct control *control, const struct image *image) {
    if (image)
        feed_replace(control->feed, image);
    voter_links_start(control->links);
    if (control->succession)
        succession_consider(control->succession);
}

void control_stop(struct control *control) {
    control->is_stopping = true;
    if (control->quorum) {
        controller_runtime_resign(control->runtime, NULL);
        succession_stop(control->succession);
        quorum_interrupt(control->quorum);
        placing_interrupt(control->placing);
    }
    voter_links_stop(control->links);
    router_stop(control->router);
}

void control_join(struct control *control) {
    if (control->runtime)
        controller_runtime_join(control->runtime);
    placing_join(control->placing);
    pool_free(control->lookup_pool);
    control->lookup_pool = NULL;
}

void control_free(struct control *control) {
    if (!control)
        return;
    control_join(control);
    liveness_free(control->liveness);
    succession_free(control->succession);
    controller_runtime_free(control->runtime);
    router_free(control->router);
    voter_links_free(control->links);
    feed_free(control->feed);
    free(control);
}

int32_t control_active_id(const struct control *control) {
    if (control->role == VOTER_ACTIVE)
        return control->broker->node_id;
    const struct voter_link *active = voter_links_active(control->links);
    return active ? active->node_id : NO_BROKER;
}

bool control_quorum_is_down(const struct control *control) {
    return voter_links_most_refuse(control->links) &&
           control->broker->static_config->metadata_etcd_endpoints.count == 0;
}

void control_view_published(struct control *control, int64_t sequence) {
    router_note_visible(control->router, VISIBLE_TO_SHARDS, sequence);
}

bool check_journal_is_whole(int64_t sequence, int64_t seen_sequence, struct err *err) {
    return sequence >= seen_sequence ||
           fail(err, CORRUPT_MESSAGE,
                "the metadata journal ends at entry %" PRId64 ", but this node has seen entry "
                "%" PRId64 ", so an old copy has been put back. Stop the voters, and run `klamm "
                "cluster restore --force` with the newest __klamm_metadata/snapshot of any node",
                sequence, seen_sequence);
}

const char *control_cluster_id(const struct control *control) {
    const struct image *image = feed_image(control->feed);
    return image ? image->cluster_id : control->cluster_id;
}

bool control_check_cluster(const struct control *control, const char *cluster_id, struct err *err) {
    const char *own = control_cluster_id(control);
    return !own || !cluster_id || strcmp(own, cluster_id) == 0 ||
           fail(err, INCONSISTENT_CLUSTER_ID, "controller %d is of cluster %s, not of cluster %s",
                control->broker->node_id, own, cluster_id);
}

void control_set_role(struct control *control, enum voter_role role) {
    control->role = role;
    if (role == VOTER_ACTIVE)
        liveness_start(control->liveness);
    else
        liveness_stop(control->liveness);
    feed_answer_polls(control->feed);
    router_dispatch(control->router);
}

void control_image_committed(struct control *control) {
    const struct image *image = feed_image(control->feed);
    control->observer.committed(control->observer.context, image);
    router_note_visible(control->router, VISIBLE_TO_CONTROL_LOOP, image->sequence);
}

void control_voters_changed(struct control *control) {
    if (control->succession)
        succession_consider(control->succession);
    router_dispatch(control->router);
}

void control_fail(struct control *control, const struct err *err) {
    control->observer.failed(control->observer.context, err);
}
