#include "server/folder_survey.h"

#include "log/log.h"
#include "os/file.h"
#include "os/pool.h"

#include <inttypes.h>

static bool list_folder(struct folder_survey *survey, int folder_index, struct err *err) {
    struct data_folder *folder = &survey->data->items[folder_index];
    struct arena *arena = &survey->arena;
    struct folder_listing listing = {0};
    if (!folder->has_failed && file_exists(folder->path) &&
        !folder_list(folder->path, arena, &listing, err))
        return data_folder_fail(survey->data, folder, err);
    for (size_t i = 0; i < listing.count; i++) {
        const char *name = listing.names[i];
        struct finding finding = {.name = name, .folder_index = folder_index};
        struct leftover leftover = {.name = name, .folder_index = folder_index};
        struct move_note note;
        bool is_future = folder_is_marked(name, FUTURE_MARK);
        if (is_future && move_note_read(arena_printf(arena, "%s/%s", folder->path, name), &note))
            leftover.moving_partition = arena_text(arena, note.partition.text);
        if (is_future || folder_is_marked(name, DELETE_MARK))
            ARRAY_PUSH(&survey->leftovers, leftover);
        else if (partition_folder_is_at(folder->path, name, arena, &finding.topic, &finding.index))
            ARRAY_PUSH(&survey->findings, finding);
    }
    return true;
}

static void examine(void *context, size_t index) {
    struct folder_survey *survey = context;
    struct finding *finding = &survey->findings.items[index];
    struct arena arena = {0};
    const char *path = arena_printf(&arena, "%s/%s",
                                    survey->data->items[finding->folder_index].path, finding->name);
    struct err ignored;
    struct move_note note;
    if (!log_read_topic_id(path, &finding->topic_id, &ignored))
        finding->topic_id = (struct uuid){{0}};
    if (survey->data->log_dir_count > 1 && move_note_read(path, &note))
        finding->moved_from_id = note.source_id;
    finding->is_at_rest = survey->is_at_rest && log_is_at_rest(path);
    arena_free(&arena);
}

bool folder_survey_take(struct folder_survey *survey, struct data_folders *data, bool checks_rest,
                        int max_threads, struct err *err) {
    survey->data = data;
    survey->is_at_rest = checks_rest;
    for (int i = 0; i < data->log_dir_count; i++)
        if (!list_folder(survey, i, err))
            return false;
    parallel_each(survey->findings.count, max_threads, examine, survey);
    return true;
}

void folder_survey_free(struct folder_survey *survey) {
    table_clear(&survey->kept);
    ARRAY_FREE(&survey->findings);
    ARRAY_FREE(&survey->leftovers);
    arena_free(&survey->arena);
}

/* A folder whose id cannot be read is kept if its name is wanted: opening it will say what is
 * wrong. Nothing is discarded but on the word of a committed deletion or reassignment, and metadata
 * that has just been restored may be older than the reassignment that brought a replica here. */
static enum verdict judge(const struct folder_survey *survey, const struct finding *finding,
                          const struct image *image) {
    bool has_id = !uuid_is_zero(finding->topic_id);
    const struct topic_state *topic = image_find_topic(image, finding->topic);
    const struct partition_state *partition =
        topic && (!has_id || uuid_equal(finding->topic_id, topic->id))
            ? topic_find_partition(topic, finding->index)
            : NULL;
    if (partition &&
        brokers_include(partition->replicas, partition->replica_count, survey->data->node_id))
        return KEEP;
    bool is_reassigned = partition && survey->data->items[finding->folder_index].restored_at_ms ==
                                          image->restored_at_ms;
    return has_id && (is_reassigned || image_has_removed_topic(image, finding->topic_id))
               ? DISCARD
               : SET_ASIDE;
}

static bool was_moved_from(const struct folder_survey *survey, const struct finding *copy,
                           const struct finding *original) {
    return !uuid_is_zero(copy->moved_from_id) &&
           uuid_equal(copy->moved_from_id, survey->data->items[original->folder_index].id);
}

static bool keep(struct folder_survey *survey, struct finding *finding, struct err *err) {
    struct finding *twin = TABLE_FIND_TEXT(&survey->kept, finding->name, struct finding, entry);
    if (twin) {
        bool is_later = was_moved_from(survey, finding, twin);
        if (is_later == was_moved_from(survey, twin, finding)) {
            finding->verdict = SET_ASIDE;
            return fail(err, KAFKA_STORAGE_ERROR,
                        "the partition %s is in both %s and %s; move one of the two away",
                        finding->name, survey->data->items[twin->folder_index].path,
                        survey->data->items[finding->folder_index].path);
        }
        (is_later ? twin : finding)->verdict = DISCARD;
        if (!is_later)
            return true;
        table_remove(&survey->kept, &twin->entry);
    }
    table_add(&survey->kept, &finding->entry, finding->name, strlen(finding->name));
    return true;
}

/* One that the controller does not count on may never have been opened here. */
static void account_for(struct folder_survey *survey, const struct topic_state *topic,
                        const struct partition_state *partition) {
    int32_t id = survey->data->node_id;
    if (!brokers_include(partition->replicas, partition->replica_count, id))
        return;
    struct partition_folder_name name = partition_folder_name(topic->name, partition->index);
    const struct finding *finding =
        TABLE_FIND_TEXT(&survey->kept, name.text, struct finding, entry);
    bool is_alone = partition->replica_count - partition->adding_count == 1 &&
                    !brokers_include(partition->adding, partition->adding_count, id);
    if (!is_alone && !brokers_include(partition->isr, partition->isr_count, id) &&
        !brokers_include(partition->elr, partition->elr_count, id) &&
        partition->last_known_leader != id)
        return;
    survey->missing_count += !finding;
    survey->lost_count += !finding && is_alone;
    survey->is_at_rest &= finding && finding->is_at_rest;
}

bool folder_survey_judge(struct folder_survey *survey, const struct image *image, struct err *err) {
    bool ok = true;
    table_clear(&survey->kept);
    for (size_t i = 0; i < survey->findings.count; i++) {
        struct finding *finding = &survey->findings.items[i];
        if ((finding->verdict = judge(survey, finding, image)) == KEEP)
            ok &= keep(survey, finding, err);
    }
    survey->missing_count = survey->lost_count = 0;
    TREE_EACH(&image->topics, struct topic_state, topic) {
        TREE_EACH(&topic->partitions, struct partition_state, partition) {
            account_for(survey, topic, partition);
        }
    }
    return ok;
}

static bool accepts_loss(struct folder_survey *survey) {
    for (int i = 0; i < survey->data->count; i++)
        if (file_exists(
                arena_printf(&survey->arena, "%s/" ACCEPT_LOSS_FILE, survey->data->items[i].path)))
            return true;
    return false;
}

bool folder_survey_check_losses(struct folder_survey *survey, const struct image *image,
                                struct err *err) {
    const struct data_folder *usable = survey->data->items;
    while (usable->has_failed)
        usable++;
    const struct broker_state *broker = image_find_broker(image, survey->data->node_id);
    bool may_be_namesake = true;
    for (int i = 0; i < survey->data->count; i++)
        may_be_namesake &= !survey->data->items[i].cluster_id;
    for (int32_t i = 0; survey->lost_count > 0 && broker && i < broker->directory_count; i++)
        if (data_folders_find_id(survey->data, broker->directories[i]) < 0 && !accepts_loss(survey))
            return fail(err, KAFKA_STORAGE_ERROR,
                        "%s%" PRId64
                        " partitions with no other replica are missing, as is the data folder with "
                        "directory.id %s; mount it and list it in log.dirs, or, to start them "
                        "empty, create the file %s/" ACCEPT_LOSS_FILE,
                        may_be_namesake ? "this node has none of the folders that its node.id is "
                                          "known by, so check that the id is its own. If it is: "
                                        : "",
                        survey->lost_count, uuid_format(broker->directories[i]).text, usable->path);
    return true;
}
