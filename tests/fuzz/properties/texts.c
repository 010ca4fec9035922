#include "properties/texts.h"

#include "base/time_text.h"
#include "cli/plan_file.h"
#include "client/config.h"
#include "config/group_config.h"
#include "connect/setup/worker_config.h"
#include "log/swap.h"
#include "protocol/acl.h"
#include "scratch.h"
#include "server/clean_shutdown.h"
#include "server/folder_names.h"
#include "store/quorum_record.h"

/* With these, a file of settings names other files, which would be opened. */
static bool is_secured(const struct properties *properties) {
    for (size_t i = 0; i < properties->entries.count; i++) {
        const char *key = properties->entries.items[i].key;
        if (strstr(key, "security.protocol") || strstr(key, "ssl.") || strstr(key, "sasl."))
            return true;
    }
    return false;
}

static void read_client(struct bytes input, struct arena *arena) {
    struct properties properties = {0};
    struct client_config config;
    struct err err;
    if (properties_parse(&properties, "fuzz", input, &err) && !is_secured(&properties))
        ASSERT(client_config_parse(&properties, arena, &config, &err)
                   ? config.bootstrap_servers.count > 0
                   : err.code == INVALID_CONFIG);
    properties_free(&properties);
}

static void read_worker(struct bytes input, struct arena *arena) {
    (void)arena;
    struct properties properties = {0};
    struct err err;
    if (properties_parse(&properties, "fuzz", input, &err) && !is_secured(&properties)) {
        struct worker_config *config =
            worker_config_load(&(struct config_sources){"fuzz", input}, &err);
        ASSERT(config || err.code == INVALID_CONFIG);
        worker_config_free(config);
    }
    properties_free(&properties);
}

static void read_plan(struct bytes input, struct arena *arena) {
    struct plan_file plan;
    struct err err;
    bool ok = plan_file_read(scratch_write("plan.json", input), arena, &plan, &err);
    ASSERT(ok || err.code == INVALID_REQUEST);
    for (size_t i = 0; ok && i < plan.count; i++)
        ASSERT(plan.steps[i].topic && plan.steps[i].partition >= 0 &&
               plan.steps[i].replica_count > 0);
}

static void read_quorum_record(struct bytes input, struct arena *arena) {
    const char *folder = scratch_empty();
    scratch_write(QUORUM_RECORD_NAME, input);
    struct quorum_record record;
    struct err err;
    if (quorum_record_read(folder, arena, &record, &err) && record.back_end == BACK_END_MEMBER)
        ASSERT(record.name &&
               (!record.members || members_find_url(record.members, record.name, arena)));
}

static void read_move_note(struct bytes input, struct arena *arena) {
    (void)arena;
    const char *folder = scratch_empty();
    scratch_write(MOVE_FILE, input);
    struct move_note note;
    ASSERT(!move_note_read(folder, &note) ||
           strlen(note.partition.text) < sizeof(note.partition.text));
}

/* The input is both the folder's identity and its proof of a clean shutdown. */
static void read_data_folder(struct bytes input, struct arena *arena) {
    (void)arena;
    const char *folder = scratch_empty();
    scratch_write("klamm.properties", input);
    scratch_write("klamm.clean-shutdown", input);
    struct broker_config config = {
        .node_id = 1, .log_dirs = {&folder, 1}, .metadata_log_dir = folder};
    struct err err;
    struct data_folders *folders = data_folders_inspect(&config, &err);
    ASSERT(folders ? folders->items[0].cluster_id && clean_shutdown_read(folders) >= -1
                   : err.code != KAFKA_STORAGE_ERROR);
    data_folders_close(folders);
}

/* As an option's or a setting's value, and as a file's name. */
static void read_word(struct bytes input, struct arena *arena) {
    const char *text = arena_text_n(arena, (const char *)input.data, input.size);
    int64_t number;
    struct share_reset reset;
    struct uuid id, again;
    struct swap swap;
    struct host_port address;
    ASSERT(!time_text_to_moment(text, &number) || number >= 0);
    ASSERT(!time_text_to_duration(text, &number) || number >= 0);
    ASSERT(!share_reset_parse(text, &reset) || reset.duration_ms >= 0);
    ASSERT(!uuid_parse(text, &id) ||
           (uuid_parse(uuid_format(id).text, &again) && uuid_equal(id, again)));
    ASSERT(!file_name_parse(text, &number) || number >= 0);
    ASSERT(!swap_parse_name(text, &swap) || swap.base_offset >= 0);
    ASSERT(!host_port_parse(text, arena, &address) || (address.host && address.port >= 0));
    ASSERT(address_range_parse(text).size_bytes <= 16);
}

static const struct {
    uint8_t letter;
    void (*read)(struct bytes input, struct arena *arena);
} readers[] = {{'c', read_client},        {'w', read_worker},    {'p', read_plan},
               {'q', read_quorum_record}, {'m', read_move_note}, {'t', read_word},
               {'d', read_data_folder}};

bool texts_read(struct bytes input) {
    for (size_t i = 0; input.size >= 2 && input.data[0] == '#' && i < COUNT_OF(readers); i++) {
        if (input.data[1] != readers[i].letter)
            continue;
        struct arena arena = {0};
        readers[i].read((struct bytes){input.data + 2, input.size - 2}, &arena);
        arena_free(&arena);
        return true;
    }
    return false;
}

void texts_add_seeds(void (*add)(struct bytes seed)) {
    static const char *const seeds[] = {
        "#cbootstrap.servers=a:1,[::1]:2\nacks=-1\nlinger.ms=5\ncompression.type=zstd\n",
        ("#wbootstrap.servers=a:1\nlisteners=http://:1\nkey.converter=StringConverter\n"
         "value.converter=JsonConverter\noffset.storage.file.filename=f\n"),
        ("#p{\"version\":1,\"partitions\":[{\"topic\":\"t\",\"partition\":0,\"replicas\":[1,2],"
         "\"log_dirs\":[\"any\"]}]}"),
        "#qformat.version=1\nback.end=member\nname=a\ntoken=t\nmembers=a=http://h:1,b=c\n",
        "#mversion=0\npartition=t-0\nfrom.directory.id=3Jk2wzN7S0m1uCbQ9yXl5A\n",
        ("#dformat.version=1\ncluster.id=c\nnode.id=1\ndirectory.id=3Jk2wzN7S0m1uCbQ9yXl5A\n"
         "restored.at.ms=5\nversion=0\nbroker.epoch=7\n"),
        "#t2024-02-29T12:30:00.001+05:30",
        "#tP999999999DT2H3M4S",
        "#tby_duration:P1DT2H3M4.5S",
        "#t3Jk2wzN7S0m1uCbQ9yXl5A",
        "#t00000000000000000001.00000000000000000002.swap",
        "#t[::ffff:10.0.0.1]:9092",
        "#t::ffff:10.0.0.0/104",
    };
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        add(bytes_of_text(seeds[i]));
}
