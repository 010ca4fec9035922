#include "store/etcd/member.h"

#include "base/logger.h"
#include "base/text.h"
#include "net/address.h"
#include "os/child.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/thread.h"
#include "store/etcd/keyring.h"
#include "store/etcd/member_output.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MIN_BACKOFF_MS = 100,
    MAX_BACKOFF_MS = 10000, /* One that ran for this long is not failing to start. */
    STOP_MS = 1000,         /* With no peer left to hand over to, etcd would wait much longer. */
};

struct member {
    struct member_options options;
    struct quorum_record record;
    const char *home;
    pthread_t thread;
    int stop_fd;
    struct arena arena;
};

bool member_has_log(const char *folder) {
    char *path = text_printf("%s/" MEMBER_FOLDER_NAME "/data/member/wal", folder);
    bool exists = file_exists(path);
    free(path);
    return exists;
}

/* etcd binds only numbers. Like Go's other servers, it takes 0.0.0.0 for both families. */
static const char *listening_url(const struct member_options *options, struct arena *arena,
                                 struct err *err) {
    struct address_list list;
    const char *host = *options->bind_host ? options->bind_host : "0.0.0.0";
    if (!address_resolve(host, options->peer_port, &list, err))
        return NULL;
    const struct address *address = &list.items[0];
    for (int i = 1; i < list.count && address->any.sa_family != AF_INET; i++)
        if (list.items[i].any.sa_family == AF_INET)
            address = &list.items[i];
    return arena_printf(arena, "--listen-peer-urls=%s",
                        peer_url(options->record->has_tls, address_format(address).text, arena));
}

/* Only what finds programs and names is passed on: ETCD_* would clash with the arguments, and a
 * proxy would come between the members. */
static const char *const *environment_for(struct arena *arena) {
    static const char *const kept[] = {"PATH", "LD_LIBRARY_PATH", "LOCALDOMAIN", "RES_OPTIONS"};
    static const char *const set[] = {
        "GOMAXPROCS=2", /* Go would start a thread and a cache for each core of the machine. */
#ifdef __aarch64__
        "ETCD_UNSUPPORTED_ARCH=arm64", /* Before 3.5. */
#endif
    };
    const char **environment = ARENA_ARRAY(arena, const char *, COUNT_OF(kept) + COUNT_OF(set) + 1);
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(set); i++)
        environment[count++] = set[i];
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        if (getenv(kept[i]))
            environment[count++] = arena_printf(arena, "%s=%s", kept[i], getenv(kept[i]));
    return environment;
}

/* A killed etcd leaves its socket, which it cannot bind again. What it leaves of a first start,
 * before there was a log, would only confuse the next. The folder's mode guards the socket, and a
 * copy or a restored backup may have lost it. */
static bool prepare_home(const struct member *member, struct arena *arena, struct err *err) {
    unlink(arena_printf(arena, "%s/" MEMBER_SOCKET_NAME, member->home));
    return (member_has_log(member->options.folder) ||
            folder_remove(arena_printf(arena, "%s/data", member->home), err)) &&
           folder_create(member->home, err) &&
           (chmod(member->home, S_IRWXU) == 0 ||
            fail_errno(err, KAFKA_STORAGE_ERROR, "cannot make %s private", member->home));
}

static const char *keyring_argument(const char *flag, const char *folder, const char *name,
                                    struct arena *arena) {
    return folder ? arena_printf(arena, "--%s=%s/%s", flag, folder, name) : NULL;
}

static struct child *launch(const struct member *member, struct arena *arena, struct err *err) {
    const struct quorum_record *record = &member->record;
    const char *listening = listening_url(&member->options, arena, err);
    if (!listening || !prepare_home(member, arena, err))
        return NULL;
    const char *keys = member->options.keyring_folder;
    const char *arguments[] = {
        member->options.program,
        arena_printf(arena, "--name=%s", record->name),
        "--data-dir=data",
        listening,
        ("--listen-client-urls=unix://" MEMBER_SOCKET_NAME),
        ("--advertise-client-urls=unix://" MEMBER_SOCKET_NAME),
        arena_printf(arena, "--initial-advertise-peer-urls=%s",
                     members_find_url(record->members, record->name, arena)),
        arena_printf(arena, "--initial-cluster=%s", record->members),
        arena_printf(arena, "--initial-cluster-token=%s", record->token),
        record->is_founder ? "--initial-cluster-state=new" : "--initial-cluster-state=existing",
        /* A needless election delays a commit, but does not depose the controller. */
        "--heartbeat-interval=50",
        "--election-timeout=300",
        "--pre-vote=true",
        /* Its check refuses to replace one member while another is down; see admission.h. */
        "--strict-reconfig-check=false",
        /* It keeps this many entries in memory. */
        "--snapshot-count=1000",
        "--max-snapshots=2",
        "--max-wals=2",
        "--logger=zap",
        "--log-outputs=stderr",
        /* Without keys, the list ends here. */
        keys ? "--peer-client-cert-auth=true" : NULL,
        keyring_argument("peer-key-file", keys, KEYRING_KEY_NAME, arena),
        keyring_argument("peer-cert-file", keys, KEYRING_MEMBER_NAME, arena),
        keyring_argument("peer-trusted-ca-file", keys, KEYRING_TRUSTED_NAME, arena),
        /* The key says who calls. Its packets may well come from another address than it has. */
        "--experimental-peer-skip-client-san-verification=true",
        NULL,
    };
    struct child_options options = {
        .program = member->options.program,
        .arguments = arguments,
        .environment = environment_for(arena),
        .folder = member->home,
        .captures_output = true,
    };
    return child_start(&options, err);
}

static bool is_told_to_stop(const struct member *member, int64_t within_ms) {
    return poll(&(struct pollfd){member->stop_fd, POLLIN}, 1, (int)within_ms) > 0;
}

/* Until its output ends, or it has had its time to stop. */
static void follow(const struct member *member, struct child *child, struct member_output *output) {
    struct pollfd watched[] = {{child_output_fd(child), POLLIN}, {member->stop_fd, POLLIN}};
    while (poll(watched, COUNT_OF(watched), -1) >= 0 && !watched[1].revents)
        if (!member_output_drain(output, watched[0].fd))
            return;
    child_signal(child, SIGTERM);
    int64_t deadline_ms = clock_now_ms() + STOP_MS;
    for (int64_t left_ms = STOP_MS; left_ms > 0; left_ms = deadline_ms - clock_now_ms())
        if (poll(watched, 1, (int)left_ms) > 0 && !member_output_drain(output, watched[0].fd))
            return;
}

/* Returns whether it was removed from etcd, and says in `why` how it ended. */
static bool run_once(const struct member *member, struct err *why) {
    struct arena arena = {0};
    struct child *child = launch(member, &arena, why);
    arena_free(&arena);
    if (!child)
        return false;
    LOG_INFO("started etcd as process %d, with the peer port %d%s", (int)child_id(child),
             member->options.peer_port, member->record.has_tls ? ", for voters' keys only" : "");
    struct member_output output;
    member_output_open(&output, member->options.folder);
    follow(member, child, &output);
    if (!is_told_to_stop(member, 0))
        child_wait(child, STOP_MS);
    child_signal(child, SIGKILL);
    child_wait(child, INT64_MAX);
    fail(why, UNKNOWN_SERVER_ERROR, "etcd %s%s%s", child_ending(child).text,
         *output.last_words ? ", saying: " : "", output.last_words);
    child_free(child);
    member_output_close(&output);
    return output.was_removed;
}

static bool lacks_port(const struct err *why) {
    return strstr(why->message, "address already in use") != NULL;
}

static const char *advice_for(const struct member *member, const struct err *why) {
    if (lacks_port(why))
        return " Free that port, or set metadata.etcd.peer.port.";
    return member_has_log(member->options.folder)
               ? " If its data is damaged and the other voters are well, remove the folder "
                 "`" MEMBER_FOLDER_NAME "` beside it, and this voter will rejoin them."
               : "";
}

static void *supervise(void *argument) {
    const struct member *member = argument;
    const struct member_options *options = &member->options;
    bool has_run = false;
    for (int64_t backoff_ms = 0; !is_told_to_stop(member, backoff_ms);) {
        /* Without its log it would vote again in elections that it has forgotten. */
        if (has_run && !member_has_log(options->folder)) {
            options->lost(options->context);
            break;
        }
        int64_t start_ms = clock_now_ms();
        struct err why;
        bool was_removed = run_once(member, &why);
        if (is_told_to_stop(member, 0))
            break;
        if (was_removed) {
            options->lost(options->context);
            break;
        }
        /* The members that a newcomer was told of may have changed, so it applies anew. */
        has_run = has_run || member_has_log(options->folder) || member->record.has_run ||
                  (!member->record.is_founder && !lacks_port(&why));
        bool is_failing = backoff_ms > 0 && clock_now_ms() - start_ms < MAX_BACKOFF_MS;
        backoff_ms = is_failing ? MIN(2 * backoff_ms, MAX_BACKOFF_MS) : MIN_BACKOFF_MS;
        LOG_WARN("%s; starting it again in %" PRId64 " ms. Its output is in %s/etcd.log.%s",
                 why.message, backoff_ms, options->folder,
                 is_failing ? advice_for(member, &why) : "");
    }
    return NULL;
}

struct member *member_start(const struct member_options *options, struct err *err) {
    struct member *member = NEW(struct member);
    struct arena *arena = &member->arena;
    member->options = *options;
    member->options.program = arena_text(arena, options->program);
    member->options.folder = arena_text(arena, options->folder);
    member->options.bind_host = arena_text(arena, options->bind_host);
    member->options.keyring_folder = arena_text(arena, options->keyring_folder);
    member->options.record = &member->record;
    member->record = *options->record;
    member->record.name = arena_text(arena, options->record->name);
    member->record.token = arena_text(arena, options->record->token);
    member->record.members = arena_text(arena, options->record->members);
    member->home = arena_printf(arena, "%s/" MEMBER_FOLDER_NAME, options->folder);
    member->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (member->stop_fd < 0) {
        fail_errno(err, KAFKA_STORAGE_ERROR, "cannot start etcd");
        arena_free(arena);
        free(member);
        return NULL;
    }
    member->thread = thread_start("klamm-etcd", supervise, member);
    return member;
}

void member_stop(struct member *member) {
    if (!member)
        return;
    ASSERT(eventfd_write(member->stop_fd, 1) == 0);
    thread_join(member->thread);
    file_close(member->stop_fd);
    arena_free(&member->arena);
    free(member);
}
