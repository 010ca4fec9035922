#include "plugin/placer_host.h"

#include "base/array.h"
#include "os/child.h"
#include "plugin/placer_channel.h"
#include "plugin/placer_choice.h"
#include "schema/placer_calls.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <klamm/placer.h>
#include <stdio.h>

struct host {
    const klamm_replica_placer *placer;
    void *state;
    struct usable_brokers brokers; /* As the parent last told of them. */
    struct arena broker_arena;
};

/* What the plug-in is shown during one request. */
struct showing {
    klamm_default_dir_provider provider;
    struct usable_brokers brokers; /* With its answers so far. */
    klamm_usable_broker *shown;
};

static const struct placer_channel channel = {CHILD_CHANNEL_FD, -1, INT64_MAX};

/* The plug-in's call has no argument to carry it. */
static struct arena answer_arena;

static void *allocate(size_t count, size_t size) {
    enum { ALIGNMENT = _Alignof(max_align_t) };
    size_t bytes;
    ASSERT(!__builtin_mul_overflow(count, size, &bytes) && bytes < SIZE_MAX / 2);
    char *memory = arena_zeroed(&answer_arena, 1, bytes + ALIGNMENT);
    return memory + (ALIGNMENT - (uintptr_t)memory % ALIGNMENT);
}

static klamm_placer_setting *pair_up(const char *const *texts, int32_t count, struct arena *arena) {
    klamm_placer_setting *settings = ARENA_ARRAY(arena, klamm_placer_setting, count / 2);
    for (int32_t i = 0; i + 1 < count; i += 2)
        settings[i / 2] = (klamm_placer_setting){texts[i], texts[i + 1]};
    return settings;
}

static const char *reason_in(klamm_placer_error *error, struct arena *arena) {
    error->message[sizeof(error->message) - 1] = '\0';
    return *error->message ? arena_text(arena, error->message) : "it gave no reason";
}

/* Starting */

static bool load(struct host *host, const char *path, struct err *err) {
    static const klamm_placer_host services = {KLAMM_PLACER_ABI_VERSION, allocate};
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fail(err, INVALID_CONFIG, "%.180s", dlerror());
    __typeof__(klamm_placer_entry) *entry;
    *(void **)&entry = dlsym(library, "klamm_placer_entry");
    if (!entry)
        return fail(err, INVALID_CONFIG, "it has no function klamm_placer_entry");
    host->placer = entry(&services);
    if (host->placer && host->placer->abi_version != KLAMM_PLACER_ABI_VERSION)
        return fail(err, INVALID_CONFIG, "it has ABI version %u, and this release has %d",
                    host->placer->abi_version, KLAMM_PLACER_ABI_VERSION);
    return (host->placer && host->placer->place) ||
           fail(err, INVALID_CONFIG, "its klamm_placer_entry gave no function to place with");
}

static const char *configure(struct host *host, const struct placer_start *start,
                             struct arena *arena) {
    struct err err;
    if (!load(host, start->path, &err))
        return arena_printf(arena, "%s; expected " PLACER_CHOICES, err.message);
    klamm_placer_error error = {0};
    if (host->placer->configure &&
        host->placer->configure(pair_up(start->settings, start->setting_count, arena),
                                (size_t)start->setting_count / 2, &host->state,
                                &error) != KLAMM_PLACER_OK)
        return arena_printf(arena, "it refused its settings: %s", reason_in(&error, arena));
    return NULL;
}

static bool start(struct host *host) {
    struct arena arena = {0};
    struct placer_start in;
    struct placer_started out = {"nobody asked"};
    struct err err;
    bool ok = fcntl(channel.fd, F_SETFD, FD_CLOEXEC) == 0 &&
              placer_channel_receive(channel, &placer_start_type, &arena, &in, &err);
    if (ok)
        out.problem = configure(host, &in, &arena);
    ok = ok && placer_channel_send(channel, &placer_started_type, &out, &err) && !out.problem;
    arena_free(&arena);
    return ok;
}

/* The cluster */

static int compare_ids(const void *a, const void *b) {
    return COMPARE(((const struct usable_broker *)a)->id, ((const struct usable_broker *)b)->id);
}

static void apply_changes(struct host *host, const struct placer_questions *in,
                          struct arena *arena) {
    bool *is_replaced = ARENA_ARRAY(arena, bool, host->brokers.count);
    struct usable_brokers next = {
        ARENA_ARRAY(arena, struct usable_broker, host->brokers.count + in->changed_broker_count)};
    for (int32_t i = 0; i < in->removed_broker_count + in->changed_broker_count; i++) {
        int32_t id = i < in->removed_broker_count
                         ? in->removed_brokers[i]
                         : in->changed_brokers[i - in->removed_broker_count].id;
        const struct usable_broker *former = usable_brokers_find(host->brokers, id);
        if (former)
            is_replaced[former - host->brokers.items] = true;
    }
    for (int32_t i = 0; i < host->brokers.count; i++)
        if (!is_replaced[i])
            next.items[next.count++] = host->brokers.items[i];
    for (int32_t i = 0; i < in->changed_broker_count; i++) {
        const struct placer_questions_broker *is = &in->changed_brokers[i];
        next.items[next.count++] = (struct usable_broker){
            is->id,           is->rack,       is->is_fenced,   is->replica_count,
            is->leader_count, is->size_bytes, is->directories, is->directory_count};
    }
    array_sort(next.items, (size_t)next.count, sizeof(*next.items), compare_ids);
    struct arena kept = {0};
    host->brokers = usable_brokers_copy(next, &kept);
    arena_free(&host->broker_arena);
    host->broker_arena = kept;
}

static klamm_directory_id default_directory(const klamm_default_dir_provider *provider,
                                            int32_t broker_id) {
    const struct usable_broker *broker =
        usable_brokers_find(CONTAINER_OF(provider, struct showing, provider)->brokers, broker_id);
    klamm_directory_id id = KLAMM_DIRECTORY_UNASSIGNED;
    if (broker && broker->directory_count == 1)
        memcpy(&id, broker->directories, sizeof(id));
    return id;
}

static klamm_cluster_describer show_cluster(struct showing *showing) {
    for (int32_t i = 0; i < showing->brokers.count; i++) {
        const struct usable_broker *is = &showing->brokers.items[i];
        showing->shown[i] = (klamm_usable_broker){
            .id = is->id,
            .rack = is->rack,
            .is_fenced = is->is_fenced,
            .replica_count = is->replica_count,
            .leader_count = is->leader_count,
            .size_bytes = is->size_bytes,
            .directories = (const klamm_directory_id *)is->directories,
            .directory_count = (size_t)is->directory_count,
        };
    }
    return (klamm_cluster_describer){showing->shown, (size_t)showing->brokers.count,
                                     &showing->provider};
}

/* Answering */

static klamm_placement_spec show_question(const struct placer_questions_question *in) {
    klamm_partition_assignment *existing =
        ARENA_ARRAY(&answer_arena, klamm_partition_assignment, in->existing_count);
    for (int32_t i = 0; i < in->existing_count; i++)
        existing[i] =
            (klamm_partition_assignment){in->existing[i].replica_count, in->existing[i].replicas};
    return (klamm_placement_spec){
        .start_partition = in->existing_count,
        .partition_count = in->partition_count,
        .replica_count = in->replica_count,
        .topic = in->topic,
        .settings = pair_up(in->settings, in->setting_count, &answer_arena),
        .setting_count = (size_t)in->setting_count / 2,
        .existing = existing,
    };
}

static bool flatten(const klamm_topic_assignment *given, const klamm_placement_spec *spec,
                    struct arena *arena, struct placement *placement, struct err *err) {
    int32_t count = given->partitions ? given->partition_count : 0, width = spec->replica_count;
    if (count != spec->partition_count)
        return fail(err, INVALID_REPLICA_ASSIGNMENT, "it has %d partitions, not %d", count,
                    spec->partition_count);
    *placement = placement_new(arena, count, width);
    for (int32_t i = 0; i < count; i++) {
        const klamm_partition_assignment *partition = &given->partitions[i];
        int32_t length = partition->replicas ? partition->replica_count : 0;
        if (length != width || !partition->replicas)
            return fail(err, INVALID_REPLICA_ASSIGNMENT, "partition %d has %d replicas, not %d",
                        spec->start_partition + i, length, width);
        memcpy(placement_replicas(placement, i), partition->replicas,
               (size_t)width * sizeof(int32_t));
        if (!partition->directories)
            continue;
        size_t total = (size_t)count * (size_t)width;
        if (!placement->directories) {
            placement->directories = ARENA_ARRAY(arena, struct uuid, total);
            for (size_t j = 0; j < total; j++)
                placement->directories[j] = UNASSIGNED_DIRECTORY;
        }
        memcpy(placement->directories + (size_t)i * (size_t)width, partition->directories,
               (size_t)width * sizeof(struct uuid));
    }
    return true;
}

static void answer(const struct host *host, struct showing *showing,
                   const struct placer_questions_question *question, struct arena *arena,
                   struct placer_answers_answer *out) {
    klamm_placement_spec spec = show_question(question);
    klamm_cluster_describer cluster = show_cluster(showing);
    klamm_topic_assignment assignment = {0};
    klamm_placer_error error = {0};
    struct placement placement = {0};
    struct err err;
    out->status = host->placer->place(host->state, &spec, &cluster, &assignment, &error);
    if (out->status != KLAMM_PLACER_OK) {
        out->message = reason_in(&error, arena);
    } else if (flatten(&assignment, &spec, arena, &placement, &err)) {
        size_t count = (size_t)placement.partition_count * (size_t)placement.replica_count;
        out->brokers = (struct bytes){(uint8_t *)placement.brokers, count * sizeof(int32_t)};
        out->directories =
            uuids_as_bytes(placement.directories, placement.directories ? (int64_t)count : 0);
        usable_brokers_add(showing->brokers, &placement);
    } else {
        out->is_misshapen = true;
        out->message = arena_text(arena, err.message);
    }
    arena_free(&answer_arena);
}

static bool serve_request(struct host *host, struct arena *arena) {
    struct placer_questions in;
    struct err err;
    if (!placer_channel_receive(channel, &placer_questions_type, arena, &in, &err))
        return false;
    apply_changes(host, &in, arena);
    struct showing showing = {{default_directory},
                              usable_brokers_copy(host->brokers, arena),
                              ARENA_ARRAY(arena, klamm_usable_broker, host->brokers.count)};
    struct placer_answers out = {placer_answers_answer_new(arena, in.question_count)};
    for (bool is_sound = true; is_sound && out.answer_count < in.question_count;
         out.answer_count++) {
        struct placer_answers_answer *next = &out.answers[out.answer_count];
        answer(host, &showing, &in.questions[out.answer_count], arena, next);
        is_sound = !next->is_misshapen;
    }
    fflush(stdout);
    return placer_channel_send(channel, &placer_answers_type, &out, &err);
}

int placer_host_run(void) {
    struct host host = {0};
    if (!start(&host))
        return EXIT_FAILURE;
    for (bool is_wanted = true; is_wanted;) {
        struct arena arena = {0};
        is_wanted = serve_request(&host, &arena);
        arena_free(&arena);
    }
    if (host.placer->close)
        host.placer->close(host.state);
    arena_free(&host.broker_arena);
    arena_free(&answer_arena);
    return EXIT_SUCCESS;
}
