/* A placer for tests. What it does depends on the word before the first dash of a topic's name, and
 * it writes what it is told to the file replica.placer.diary. */
#include <klamm/placer.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef ABI_VERSION
#define ABI_VERSION KLAMM_PLACER_ABI_VERSION
#endif

static const klamm_placer_host *klamm;
static char gate[4096]; /* "wait-" topics are answered once this file exists. */

static bool is_mood(const klamm_placement_spec *spec, const char *mood) {
    return strncmp(spec->topic, mood, strlen(mood)) == 0;
}

static klamm_placer_status configure(const klamm_placer_setting *settings, size_t count,
                                     void **state, klamm_placer_error *error) {
    for (size_t i = 0; i < count && !*state; i++) {
        if (strcmp(settings[i].key, "replica.placer.diary") == 0) {
            *state = fopen(settings[i].value, "a");
            snprintf(gate, sizeof(gate), "%s.gate", settings[i].value);
        }
    }
    if (!*state) {
        snprintf(error->message, sizeof(error->message), "it needs a diary");
        return KLAMM_PLACER_FAILED;
    }
    fprintf(*state, "{\"event\": \"configure\", \"pid\": %d, \"settings\": {", (int)getpid());
    for (size_t i = 0; i < count; i++)
        fprintf(*state, "%s\"%s\": \"%s\"", i ? ", " : "", settings[i].key, settings[i].value);
    fputs("}}\n", *state);
    fflush(*state);
    return KLAMM_PLACER_OK;
}

static void write_question(FILE *diary, const klamm_placement_spec *spec,
                           const klamm_cluster_describer *cluster) {
    fprintf(diary, "{\"event\": \"place\", \"pid\": %d, \"topic\": \"%s\", \"spec\": [%d, %d, %d]",
            (int)getpid(), spec->topic, spec->start_partition, spec->partition_count,
            spec->replica_count);
    fputs(", \"settings\": {", diary);
    for (size_t i = 0; i < spec->setting_count; i++)
        fprintf(diary, "%s\"%s\": \"%s\"", i ? ", " : "", spec->settings[i].key,
                spec->settings[i].value);
    fputs("}, \"existing\": [", diary);
    for (int32_t i = 0; i < spec->start_partition; i++)
        fprintf(diary, "%s%d", i ? ", " : "", spec->existing[i].replicas[0]);
    fputs("], \"brokers\": {", diary);
    for (size_t i = 0; i < cluster->broker_count; i++) {
        const klamm_usable_broker *broker = &cluster->brokers[i];
        fprintf(diary,
                "%s\"%d\": {\"rack\": \"%s\", \"fenced\": %d, \"load\": [%" PRId64 ", %" PRId64
                "], \"bytes\": %" PRId64 "}",
                i ? ", " : "", broker->id, broker->rack ? broker->rack : "", broker->is_fenced,
                broker->replica_count, broker->leader_count, broker->size_bytes);
    }
    fputs("}}\n", diary);
    fflush(diary);
}

/* The brokers with the highest ids, the highest first, whether they run or not. */
static klamm_partition_assignment assign(const klamm_placement_spec *spec,
                                         const klamm_cluster_describer *cluster) {
    size_t count = (size_t)spec->replica_count;
    int32_t *ids = klamm->allocate(count, sizeof(*ids));
    klamm_directory_id *folders = klamm->allocate(count, sizeof(*folders));
    for (size_t i = 0; i < count; i++) {
        const klamm_usable_broker *broker = &cluster->brokers[cluster->broker_count - 1 - i];
        ids[i] = is_mood(spec, "twice-") && i > 0 ? ids[0] : broker->id;
        folders[i] =
            is_mood(spec, "last.folder-")
                ? broker->directories[broker->directory_count - 1]
                : cluster->directories->default_directory(cluster->directories, broker->id);
    }
    ids[0] = is_mood(spec, "stranger-") ? 99 : ids[0];
    folders[0].bytes[0] ^= is_mood(spec, "odd.folder-") ? 1 : 0;
    return (klamm_partition_assignment){spec->replica_count - is_mood(spec, "short-"), ids,
                                        folders};
}

static klamm_placer_status place(void *state, const klamm_placement_spec *spec,
                                 const klamm_cluster_describer *cluster,
                                 klamm_topic_assignment *assignment, klamm_placer_error *error) {
    write_question(state, spec, cluster);
    if (is_mood(spec, "crash-") || is_mood(spec, "__"))
        abort();
    while (is_mood(spec, "hang-") || (is_mood(spec, "wait-") && access(gate, F_OK) != 0))
        usleep(1000);
    if (is_mood(spec, "refuse-") || is_mood(spec, "fail-")) {
        snprintf(error->message, sizeof(error->message), "not in the mood");
        return is_mood(spec, "fail-") ? KLAMM_PLACER_FAILED
                                      : KLAMM_PLACER_INVALID_REPLICATION_FACTOR;
    }
    klamm_partition_assignment *partitions =
        klamm->allocate((size_t)spec->partition_count, sizeof(*partitions));
    for (int32_t i = 0; i < spec->partition_count; i++)
        partitions[i] = assign(spec, cluster);
    *assignment =
        (klamm_topic_assignment){spec->partition_count - is_mood(spec, "few-"), partitions};
    return KLAMM_PLACER_OK;
}

static void close_diary(void *state) {
    fprintf(state, "{\"event\": \"close\", \"pid\": %d}\n", (int)getpid());
    fclose(state);
}

const klamm_replica_placer *klamm_placer_entry(const klamm_placer_host *host) {
    static const klamm_replica_placer placer = {ABI_VERSION, configure, place, close_diary};
    klamm = host;
    return &placer;
}
