/* Checks a voter's settings and disk, puts its steward together, and takes it apart. */
#include "base/logger.h"
#include "base/text.h"
#include "net/address.h"
#include "os/child.h"
#include "os/file.h"
#include "os/machine.h"
#include "schema/metadata_record.h"
#include "store/etcd/admission.h"
#include "store/journal_etcd.h"
#include "store/journal_file.h"
#include "store/steward_private.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { PEER_PORT_OFFSET = 1300, MAX_PREFIX_BYTES = 256, MAX_ENDPOINTS = 32 };

static bool check_external(struct steward *steward, struct err *err) {
    const struct broker_config *config = steward->options->config;
    const struct property *endpoints = broker_config_find(config, "metadata.etcd.endpoints");
    struct text_list urls = config->metadata_etcd_endpoints;
    /* The value is not quoted, as it would show the password. */
    if (strchr(endpoints->value, '@'))
        return fail(err, INVALID_CONFIG,
                    "metadata.etcd.endpoints has a user name, but Klamm cannot log in to etcd");
    for (size_t i = 0; i < urls.count; i++) {
        const char *url = urls.items[i], *rest = strstr(url, "://");
        if (urls.count > MAX_ENDPOINTS || !quorum_record_takes(url) || !rest || !rest[3] ||
            !(text_starts_with(url, "http://") || text_starts_with(url, "https://")))
            return setting_reject(endpoints, err, "up to %d URLs, as in http://localhost:2379",
                                  MAX_ENDPOINTS);
    }
    steward->prefix = config->metadata_etcd_prefix;
    return (steward->prefix && *steward->prefix && strlen(steward->prefix) <= MAX_PREFIX_BYTES) ||
           setting_reject(broker_config_find(config, "metadata.etcd.prefix"), err,
                          "from 1 to %d bytes", MAX_PREFIX_BYTES);
}

static bool choose_peer_address(struct steward *steward, struct err *err) {
    const struct broker_config *config = steward->options->config;
    const struct listener_config *listener = config->listeners.items;
    while (!listener->is_controller)
        listener++;
    steward->bind_host = listener->bind.host;
    steward->own_host = listener->advertised.host;
    for (size_t i = 0; i < config->voter_count; i++)
        if (config->voters[i].node_id == config->node_id)
            steward->own_host = config->voters[i].address.host;
    if (config->metadata_etcd_peer_port > 0) {
        steward->peer_port = config->metadata_etcd_peer_port;
        return true;
    }
    steward->peer_port = listener->bind.port + PEER_PORT_OFFSET;
    return (listener->bind.port > 0 && steward->peer_port <= UINT16_MAX) ||
           fail(err, INVALID_CONFIG,
                "etcd's peer port is the controller's plus %d, which cannot be for port %d; set "
                "metadata.etcd.peer.port",
                PEER_PORT_OFFSET, listener->bind.port);
}

/* The other members would go on calling the old address. They may spell it another way. */
static bool check_address_is_kept(const struct steward *steward, struct arena *arena,
                                  struct err *err) {
    const struct broker_config *config = steward->options->config;
    if (text_equal(steward->record.address,
                   host_and_port(steward->own_host, steward->peer_port).text))
        return true;
    const char *url = members_find_url(steward->record.members, steward->record.name, arena);
    for (size_t i = 0; i < config->voter_count; i++) {
        const char *host =
            *config->voters[i].address.host ? config->voters[i].address.host : "localhost";
        if (text_equal(peer_url_address(url), host_and_port(host, steward->peer_port).text))
            return true;
    }
    return fail(err, INVALID_CONFIG,
                "the other voters know this one's etcd as %s, but its host or its peer port (now "
                "%d) has changed. Change it back; or, on one voter at a time, remove "
                "%s/" MEMBER_FOLDER_NAME ", and it will rejoin at the new address",
                url, steward->peer_port, steward->options->folder);
}

static bool check_member(struct steward *steward, struct err *err) {
    const char *name = steward->options->config->metadata_etcd_program;
    steward->program = child_find_program(name);
    if (!steward->program)
        return fail(err, INVALID_CONFIG,
                    "three or more voters keep their metadata in etcd, but there is no program "
                    "'%s'%s. On Debian or Ubuntu, run `apt-get install etcd-server`; elsewhere, "
                    "take 3.4 or later from https://github.com/etcd-io/etcd/releases. "
                    "metadata.etcd.program can name its path, and metadata.etcd.endpoints an etcd "
                    "that is already running",
                    name, strchr(name, '/') ? "" : " on the PATH");
    steward->prefix = "/klamm";
    steward->wants_tls =
        steward->options->config->listeners.of_controllers.protocol != SECURITY_PLAINTEXT;
    struct arena arena = {0};
    bool ok = choose_peer_address(steward, err) && (!member_has_log(steward->options->folder) ||
                                                    check_address_is_kept(steward, &arena, err));
    arena_free(&arena);
    return ok;
}

/* Records follow one another with nothing between, so all of a journal's make a snapshot. */
static bool gather_records(void *context, int64_t sequence, bool is_snapshot, struct bytes records,
                           struct err *err) {
    (void)is_snapshot, (void)err;
    struct steward *steward = context;
    steward->file_sequence = sequence;
    buffer_append(&steward->file_records, records.data, records.size);
    return true;
}

static bool read_record(struct reader *reader, const struct message_type *type, struct arena *arena,
                        void *record) {
    uint32_t key = read_uvarint(reader), version = read_uvarint(reader);
    return key == (uint32_t)type->key && version <= INT16_MAX &&
           message_decode(type, reader, (int)version, arena, record, &(struct err){0});
}

/* A snapshot starts with the cluster's record, and then that of any restore. */
static void read_origin(struct steward *steward) {
    struct reader reader = reader_of(buffer_bytes(&steward->file_records));
    struct arena arena = {0};
    struct cluster_record cluster;
    struct restore_record restore;
    if (read_record(&reader, &cluster_record_type, &arena, &cluster))
        steward->cluster_id = text_copy(cluster.cluster_id);
    if (read_record(&reader, &restore_record_type, &arena, &restore))
        steward->backup_sequence = restore.backup_sequence;
    arena_free(&arena);
}

static bool read_file(struct steward *steward, struct err *err) {
    const struct quorum_options *options = steward->options;
    struct journal *file = journal_file_new(options->folder);
    bool ok = journal_load(file, -1, gather_records, steward, err);
    journal_file_free(file);
    if (!ok)
        return false;
    read_origin(steward);
    if (!steward->cluster_id)
        return fail(err, CORRUPT_MESSAGE, "the journal in %s names no cluster", options->folder);
    return !options->known_cluster_id ||
           text_equal(options->known_cluster_id, steward->cluster_id) ||
           fail(err, INCONSISTENT_CLUSTER_ID,
                "the data folders belong to cluster %s, but the journal in %s to cluster %s",
                options->known_cluster_id, options->folder, steward->cluster_id);
}

static bool open_gateways(struct steward *steward, struct err *err) {
    struct text_list urls = steward->options->config->metadata_etcd_endpoints;
    struct gateway_options options = {urls.items, urls.count};
    if (steward->back_end == BACK_END_MEMBER) {
        /* A socket's path has room for 107 bytes, which the folder's own may exceed. The number is
         * taken now, and pointed at the folder once that exists. */
        steward->folder_fd = file_open("/", O_PATH | O_DIRECTORY, err);
        if (steward->folder_fd < 0)
            return false;
        snprintf(steward->socket_path, sizeof(steward->socket_path),
                 "/proc/self/fd/%d/" MEMBER_FOLDER_NAME "/" MEMBER_SOCKET_NAME, steward->folder_fd);
        options.socket_path = steward->socket_path;
    }
    return (steward->gateway = gateway_new(&options, err)) &&
           (steward->journal_gateway = gateway_new(&options, err));
}

static struct quorum_record copy_record(struct quorum_record record) {
    record.name = text_copy(record.name);
    record.token = text_copy(record.token);
    record.members = text_copy(record.members);
    record.address = text_copy(record.address);
    record.proposed_cluster_id = text_copy(record.proposed_cluster_id);
    return record;
}

static void free_record(struct quorum_record record) {
    free((void *)record.name);
    free((void *)record.token);
    free((void *)record.members);
    free((void *)record.address);
    free((void *)record.proposed_cluster_id);
}

struct steward *steward_open(const struct quorum_options *options, enum back_end back_end,
                             const struct quorum_record *record, struct err *err) {
    struct steward *steward = NEW(struct steward);
    *steward = (struct steward){
        .options = options,
        .back_end = back_end,
        .folder_fd = -1,
        .sponsor = NO_SPONSOR,
        .record = copy_record(*record),
        .file_sequence = -1,
        .backup_sequence = -1,
    };
    struct rng rng = machine_rng();
    steward->run_name = uuid_format(uuid_random(&rng));
    mutex_init(&steward->mutex);
    condition_init(&steward->changed);
    bool is_member = back_end == BACK_END_MEMBER;
    if (!(is_member ? check_member(steward, err) : check_external(steward, err)) ||
        (journal_file_exists(options->folder) && !read_file(steward, err)) ||
        !open_gateways(steward, err) ||
        !(steward->census_taker = census_taker_new(options->config, err))) {
        steward_close(steward);
        return NULL;
    }
    if (!steward->cluster_id)
        steward->cluster_id = text_copy(options->known_cluster_id);
    steward->journal = journal_etcd_new(&(struct journal_etcd_options){
        steward->journal_gateway, steward->prefix, is_member, steward_await_cluster, steward});
    return steward;
}

bool steward_record(struct steward *steward, struct quorum_record record, struct err *err) {
    if (!quorum_record_write(steward->options->folder, &record, err))
        return false;
    struct quorum_record former = steward->record;
    mutex_lock(&steward->mutex);
    steward->record = copy_record(record);
    mutex_unlock(&steward->mutex);
    free_record(former);
    return true;
}

bool steward_start_over(struct steward *steward, struct err *err) {
    const char *folder = steward->options->folder;
    struct arena arena = {0};
    const char *home = arena_printf(&arena, "%s/" MEMBER_FOLDER_NAME, folder);
    const char *aside = arena_printf(&arena, "%s.removed", home);
    struct quorum_record record = {BACK_END_MEMBER,
                                   member_name_new(steward->options->config->node_id, &arena)};
    bool ok = (!member_has_log(folder) ||
               (folder_remove(aside, err) &&
                (rename(home, aside) == 0 ||
                 fail_errno(err, KAFKA_STORAGE_ERROR, "cannot set %s aside", home)) &&
                folder_sync(folder, err))) &&
              steward_record(steward, record, err);
    arena_free(&arena);
    return ok;
}

/* Only a founder that has never run may start without a log. */
static bool prepare_member(struct steward *steward, struct err *err) {
    const char *folder = steward->options->folder;
    const struct quorum_record *record = &steward->record;
    bool has_lost_log =
        record->token && (record->has_run || !record->is_founder) && !member_has_log(folder);
    if (has_lost_log)
        LOG_WARN("this voter's etcd has no data in %s, so it will join as a new member", folder);
    if ((!record->name || has_lost_log) && !steward_start_over(steward, err))
        return false;
    int fd = file_open(folder, O_PATH | O_DIRECTORY, err);
    bool ok = fd >= 0 && (dup3(fd, steward->folder_fd, O_CLOEXEC) >= 0 ||
                          fail_errno(err, KAFKA_STORAGE_ERROR, "cannot open %s", folder));
    file_close(fd);
    return ok;
}

bool steward_start(struct steward *steward, struct err *err) {
    if (steward->back_end == BACK_END_MEMBER &&
        !(prepare_member(steward, err) && steward_open_keyring(steward, err)))
        return false;
    steward->thread = thread_start("klamm-quorum", steward_run, steward);
    steward->has_thread = true;
    return true;
}

void steward_close(struct steward *steward) {
    if (!steward)
        return;
    if (steward->has_thread) {
        steward_interrupt(steward);
        thread_join(steward->thread);
    }
    journal_etcd_free(steward->journal);
    /* First, as etcd waits for its clients' connections. */
    gateway_free(steward->journal_gateway);
    gateway_free(steward->gateway);
    member_stop(steward->member);
    keyring_close(steward->keyring);
    census_taker_free(steward->census_taker);
    file_close(steward->folder_fd);
    for (size_t i = 0; i < COUNT_OF(steward->applications); i++)
        application_clear(&steward->applications[i]);
    free_record(steward->record);
    buffer_free(&steward->file_records);
    free((void *)steward->program);
    free(steward->cluster_id);
    free(steward->rumoured_cluster_id);
    pthread_cond_destroy(&steward->changed);
    mutex_destroy(&steward->mutex);
    free(steward);
}
