#include "controller/partition_change.h"

#include "base/logger.h"
#include "controller/leader_racks.h"
#include "metadata/record.h"

void partition_change_begin(struct partition_change *change, const struct controller *controller,
                            const struct topic_state *topic,
                            const struct partition_state *partition) {
    *change = (struct partition_change){
        .controller = controller,
        .topic = topic,
        .before = partition,
        .leader = partition->leader,
        .last_known_leader =
            partition->leader != NO_BROKER ? partition->leader : partition->last_known_leader,
        .distrusted = NO_BROKER,
        .awaits_log_ends = partition->awaits_log_ends,
    };
    struct arena *arena = &change->arena;
    arena_init(arena, change->scratch, sizeof(change->scratch));
    change->replicas = broker_set_of(arena, partition->replicas, partition->replica_count);
    change->isr = broker_set_of(arena, partition->isr, partition->isr_count);
    change->elr = broker_set_of(arena, partition->elr, partition->elr_count);
    change->adding = broker_set_of(arena, partition->adding, partition->adding_count);
    change->removing = broker_set_of(arena, partition->removing, partition->removing_count);
    change->offline = broker_set_of(arena, partition->offline, partition->offline_count);
    for (int32_t i = 0; i < partition->log_end_count; i++)
        ARRAY_PUSH(&change->log_ends, partition->log_ends[i]);
}

static void forget_log_end(struct partition_change *change, int32_t broker_id) {
    for (size_t i = 0; i < change->log_ends.count; i++) {
        if (change->log_ends.items[i].broker_id == broker_id) {
            ARRAY_REMOVE(&change->log_ends, i, 1);
            change->raises_partition_epoch = true;
            return;
        }
    }
}

void partition_change_distrust(struct partition_change *change, int32_t broker_id) {
    change->distrusted = broker_id;
    broker_set_remove(&change->isr, broker_id);
    forget_log_end(change, broker_id);
}

void partition_change_note_emptied(struct partition_change *change, int32_t broker_id) {
    partition_change_distrust(change, broker_id);
    if (change->last_known_leader == broker_id && change->replicas.count > 1)
        change->last_known_leader = NO_BROKER;
}

void partition_change_note_log_end(struct partition_change *change, struct log_end end) {
    forget_log_end(change, end.broker_id);
    ARRAY_PUSH(&change->log_ends, end);
    change->raises_partition_epoch = true;
}

bool replica_can_serve(const struct image *image, const struct partition_state *partition,
                       int32_t broker_id) {
    return image_broker_is_active(image, broker_id) &&
           !brokers_include(partition->offline, partition->offline_count, broker_id);
}

static bool can_serve(const struct partition_change *change, int32_t broker_id) {
    return image_broker_is_active(&change->controller->image, broker_id) &&
           !broker_set_has(&change->offline, broker_id);
}

/* Who is in sync, and who is eligible */

static void drop_those_that_cannot_serve(struct partition_change *change) {
    for (int32_t i = change->isr.count; i-- > 0;)
        if (!can_serve(change, change->isr.ids[i]))
            broker_set_remove(&change->isr, change->isr.ids[i]);
}

static void drop_former_replicas(struct partition_change *change) {
    const struct partition_state *before = change->before;
    for (int32_t i = 0; i < before->replica_count; i++) {
        int32_t id = before->replicas[i];
        if (broker_set_has(&change->replicas, id))
            continue;
        broker_set_remove(&change->isr, id);
        broker_set_remove(&change->elr, id);
        broker_set_remove(&change->offline, id);
        if (change->awaits_log_ends)
            forget_log_end(change, id);
        if (change->last_known_leader == id)
            change->last_known_leader = NO_BROKER;
        /* It deletes its log, so if it is added again, nothing known of it may count. */
        change->raises_leader_epoch = true;
    }
}

static void update_elr(struct partition_change *change) {
    for (int32_t i = 0; i < change->before->isr_count; i++)
        broker_set_add(&change->elr, change->before->isr[i]);
    broker_set_keep_only(&change->elr, &change->replicas);
    broker_set_remove_all(&change->elr, &change->isr);
    broker_set_remove(&change->elr, change->distrusted);
}

/* Elections */

/* In the order of the assignment. */
static int32_t first_that_can_serve(const struct partition_change *change,
                                    const struct broker_set *candidates) {
    for (int32_t i = 0; i < change->replicas.count; i++) {
        int32_t id = change->replicas.ids[i];
        if (broker_set_has(candidates, id) && can_serve(change, id))
            return id;
    }
    return NO_BROKER;
}

static int32_t choose_by_rack(const struct partition_change *change, const int32_t *brokers,
                              int32_t count) {
    return leader_racks_choose(&change->controller->image, &change->topic->settings, brokers, count,
                               change->isr.ids, change->isr.count);
}

static int32_t choose_clean(const struct partition_change *change) {
    int32_t preferred = choose_by_rack(change, change->replicas.ids, change->replicas.count);
    if (preferred != NO_BROKER && choose_by_rack(change, &change->leader, 1) == NO_BROKER)
        return preferred;
    preferred = preferred != NO_BROKER ? preferred : change->replicas.ids[0];
    if (change->election == ELECT_PREFERRED && broker_set_has(&change->isr, preferred))
        return preferred;
    if (broker_set_has(&change->isr, change->leader))
        return change->leader;
    return first_that_can_serve(change, change->isr.count > 0 ? &change->isr : &change->elr);
}

static int compare_log_ends(const struct log_end *a, const struct log_end *b) {
    return a->last_epoch != b->last_epoch ? COMPARE(a->last_epoch, b->last_epoch)
                                          : COMPARE(a->end_offset, b->end_offset);
}

/* With `settles`, the best of those that have reported and can serve; else the best of all. */
static int32_t choose_longest_log(struct partition_change *change, bool settles) {
    struct broker_set reported = broker_set_of(&change->arena, NULL, 0), longest = reported;
    const struct log_end *best = NULL;
    for (size_t i = 0; i < change->log_ends.count; i++) {
        const struct log_end *end = &change->log_ends.items[i];
        broker_set_add(&reported, end->broker_id);
        int order = best ? compare_log_ends(end, best) : 1;
        if (order < 0 || (settles && !can_serve(change, end->broker_id)))
            continue;
        if (order > 0)
            longest.count = 0;
        broker_set_add(&longest, end->broker_id);
        best = end;
    }
    for (int32_t i = 0; !settles && i < change->replicas.count; i++) {
        int32_t id = change->replicas.ids[i];
        if (!broker_set_has(&reported, id) && image_find_broker(&change->controller->image, id))
            return NO_BROKER;
    }
    return first_that_can_serve(change, &longest);
}

/* For when no replica that can serve is known to have every committed record. */
static int32_t choose_unproven(struct partition_change *change, bool allows_unclean) {
    const char *name = change->topic->name;
    int32_t index = change->before->index, leader = choose_longest_log(change, false);
    if (leader != NO_BROKER) {
        LOG_INFO("%s-%d: broker %d leads, having the longest log", name, index, leader);
        return leader;
    }
    if (change->elr.count == 0 && can_serve(change, change->last_known_leader)) {
        if (change->replicas.count > 1)
            LOG_WARN("%s-%d: broker %d leads as the last known leader, although it did not shut "
                     "down cleanly; what it had not flushed before a loss of power is lost",
                     name, index, change->last_known_leader);
        return change->last_known_leader;
    }
    if (change->election != ELECT_UNCLEAN && (!allows_unclean || change->awaits_log_ends))
        return NO_BROKER;
    leader = choose_longest_log(change, true);
    if (leader == NO_BROKER)
        leader = first_that_can_serve(change, &change->replicas);
    if (leader != NO_BROKER)
        LOG_WARN(
            "%s-%d: broker %d leads by an unclean election, %s; records that it lacks are lost",
            name, index, leader,
            change->election == ELECT_UNCLEAN ? "on request"
                                              : "as unclean.leader.election.enable allows");
    return leader;
}

static bool has_lost_last_leader(const struct partition_change *change) {
    return change->last_known_leader == NO_BROKER ||
           (change->replicas.count > 1 &&
            broker_set_has(&change->offline, change->last_known_leader));
}

static void elect(struct partition_change *change, bool allows_unclean) {
    change->leader = choose_clean(change);
    if (change->leader == NO_BROKER) {
        change->leader = choose_unproven(change, allows_unclean);
        if (change->leader != NO_BROKER)
            change->elr.count = 0;
    }
    if (change->leader != NO_BROKER) {
        broker_set_add(&change->isr, change->leader);
        broker_set_remove(&change->elr, change->leader);
        change->last_known_leader = NO_BROKER;
        change->awaits_log_ends = false;
    } else if (change->elr.count == 0 && !allows_unclean && has_lost_last_leader(change)) {
        change->awaits_log_ends = true;
    }
}

/* Reassignments */

static bool reassignment_is_complete(const struct partition_change *change, int32_t min_isr) {
    const struct broker_set *isr = &change->isr, *adding = &change->adding,
                            *removing = &change->removing;
    int32_t target_count = change->replicas.count - removing->count;
    int32_t staying_count = isr->count - broker_set_count_of(isr, removing->ids, removing->count);
    /* Giving up the old replicas must not leave the partition worse off than it need be. */
    int32_t needed_count =
        removing->count > adding->count ? target_count : MIN(min_isr, target_count);
    return broker_set_count_of(isr, adding->ids, adding->count) == adding->count &&
           staying_count >= needed_count;
}

static void complete_reassignment(struct partition_change *change) {
    broker_set_remove_all(&change->replicas, &change->removing);
    change->adding.count = change->removing.count = 0;
    drop_former_replicas(change);
    change->leader = choose_clean(change);
}

/* The record */

static bool has_changed(const struct partition_change *change) {
    const struct partition_state *before = change->before;
    return change->raises_partition_epoch || change->raises_leader_epoch ||
           change->last_known_leader != before->last_known_leader ||
           change->awaits_log_ends != before->awaits_log_ends ||
           !broker_set_equals(&change->replicas, before->replicas, before->replica_count) ||
           !broker_set_equals(&change->isr, before->isr, before->isr_count) ||
           !broker_set_equals(&change->elr, before->elr, before->elr_count) ||
           !broker_set_equals(&change->adding, before->adding, before->adding_count) ||
           !broker_set_equals(&change->removing, before->removing, before->removing_count) ||
           !broker_set_equals(&change->offline, before->offline, before->offline_count);
}

static void emit(struct partition_change *change, struct controller_step *step) {
    const struct partition_state *before = change->before;
    struct partition_record record = {
        .topic_id = change->topic->id,
        .partition_index = before->index,
        .leader = change->leader,
        .leader_epoch = before->leader_epoch + change->raises_leader_epoch,
        .partition_epoch = before->partition_epoch + 1,
        .replicas = change->replicas.ids,
        .replica_count = change->replicas.count,
        .isr = change->isr.ids,
        .isr_count = change->isr.count,
        .elr = change->elr.ids,
        .elr_count = change->elr.count,
        .last_known_leader = change->last_known_leader,
        .adding_replicas = change->adding.ids,
        .adding_replica_count = change->adding.count,
        .removing_replicas = change->removing.ids,
        .removing_replica_count = change->removing.count,
        .offline_replicas = change->offline.ids,
        .offline_replica_count = change->offline.count,
        .awaits_log_ends = change->awaits_log_ends,
        .log_ends = partition_record_log_end_new(&change->arena, (int32_t)change->log_ends.count),
    };
    for (size_t i = 0; i < change->log_ends.count; i++) {
        const struct log_end *end = &change->log_ends.items[i];
        if (change->awaits_log_ends)
            record.log_ends[record.log_end_count++] =
                (struct partition_record_log_end){end->broker_id, end->last_epoch, end->end_offset};
        else /* That log may have been written after another restore of the same backup. */
            record.leader_epoch = MAX(record.leader_epoch, end->last_epoch + 1);
    }
    partition_record_keep_folder_choices(&record, before, &change->arena);
    metadata_record_write(step->records, &partition_record_type, &record);
}

int32_t partition_change_end(struct partition_change *change, struct controller_step *step) {
    struct topic_config config =
        topic_config_resolve(change->controller->config, &change->topic->settings);
    drop_those_that_cannot_serve(change);
    drop_former_replicas(change);
    update_elr(change);
    elect(change, config.unclean_leader_election_enable);
    if (change->adding.count + change->removing.count > 0 &&
        reassignment_is_complete(change, config.min_insync_replicas))
        complete_reassignment(change);
    if (change->isr.count >= MIN(config.min_insync_replicas, change->replicas.count))
        change->elr.count = 0;
    change->raises_leader_epoch |= change->leader != change->before->leader;
    if (has_changed(change))
        emit(change, step);
    ARRAY_FREE(&change->log_ends);
    arena_free(&change->arena);
    return change->leader;
}

void controller_elect_where_needed(const struct controller *controller,
                                   struct controller_step *step) {
    TREE_EACH(&controller->image.topics, struct topic_state, topic) {
        TREE_EACH(&topic->partitions, struct partition_state, partition) {
            if (partition->leader != NO_BROKER)
                continue;
            struct partition_change change;
            partition_change_begin(&change, controller, topic, partition);
            partition_change_end(&change, step);
        }
    }
}
