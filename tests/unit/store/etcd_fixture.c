#include "etcd_fixture.h"

#include "net/socket.h"
#include "os/child.h"
#include "os/file.h"
#include "os/thread.h"
#include "store/etcd/member.h"

#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

/* It takes one request from each connection, and closes that after the reply. */
struct relay {
    const char *path, *etcd_path;
    int fd;
    pthread_t thread;
    pthread_mutex_t mutex;
    enum fault fault;
    int after_count;
    struct buffer lost_request;
};

static struct sockaddr_un address_of(const char *path) {
    struct sockaddr_un address = {AF_UNIX};
    ASSERT(snprintf(address.sun_path, sizeof(address.sun_path), "%s", path) <
           (int)sizeof(address.sun_path));
    return address;
}

static bool receive_more(int fd, struct buffer *out) {
    enum { READ_BYTES = 65536 };
    ssize_t count = read(fd, buffer_reserve(out, READ_BYTES), READ_BYTES);
    out->size += (size_t)MAX(count, 0);
    return count > 0;
}

/* The body is JSON that has braces only as its own, so it ends when they are balanced. */
static bool receive_request(int fd, struct buffer *request) {
    int depth = 0;
    for (size_t at = 0; at < request->size || receive_more(fd, request); at++) {
        depth += request->data[at] == '{';
        if (request->data[at] == '}' && --depth == 0)
            return true;
    }
    return false;
}

static void send_all(int fd, const void *data, size_t size) {
    (void)!send(fd, data, size, MSG_NOSIGNAL);
}

static void ask_etcd(const struct relay *relay, struct buffer *request, struct buffer *reply) {
    static const char closing[] = "Connection: close\r\n";
    struct sockaddr_un address = address_of(relay->etcd_path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0) {
        size_t first_line = strcspn(buffer_text(request), "\n") + 1;
        send_all(fd, request->data, first_line);
        send_all(fd, closing, strlen(closing));
        send_all(fd, request->data + first_line, request->size - first_line);
        while (receive_more(fd, reply))
            continue;
    }
    close(fd);
}

static enum fault fault_for(struct relay *relay, struct buffer *request) {
    mutex_lock(&relay->mutex);
    bool is_struck = strstr(buffer_text(request), "/kv/txn") && relay->after_count-- <= 0;
    enum fault fault = is_struck ? relay->fault : NO_FAULT;
    if (fault == LOSE_ONE_REPLY)
        relay->fault = NO_FAULT;
    if (fault == LOSE_REQUESTS) {
        relay->lost_request.size = 0;
        buffer_append(&relay->lost_request, request->data, request->size);
    }
    mutex_unlock(&relay->mutex);
    return fault;
}

static void *run_relay(void *argument) {
    struct relay *relay = argument;
    for (int fd; (fd = accept4(relay->fd, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd)) {
        struct buffer request = {0}, reply = {0};
        if (receive_request(fd, &request)) {
            enum fault fault = fault_for(relay, &request);
            if (fault != LOSE_REQUESTS)
                ask_etcd(relay, &request, &reply);
            if (fault == NO_FAULT)
                send_all(fd, reply.data, reply.size);
        }
        buffer_free(&request);
        buffer_free(&reply);
    }
    return NULL;
}

static void stop_relay(void *subject) {
    struct relay *relay = subject;
    shutdown(relay->fd, SHUT_RDWR);
    thread_join(relay->thread);
    close(relay->fd);
    mutex_destroy(&relay->mutex);
    buffer_free(&relay->lost_request);
}

static struct relay *start_relay(struct test *t, const char *etcd_path) {
    struct relay *relay = ARENA_NEW(t->arena, struct relay);
    relay->path = arena_printf(t->arena, "%s/relay", test_folder(t));
    relay->etcd_path = etcd_path;
    relay->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = address_of(relay->path);
    EXPECT(relay->fd >= 0 && bind(relay->fd, (struct sockaddr *)&address, sizeof(address)) == 0);
    EXPECT(listen(relay->fd, SOMAXCONN) == 0);
    mutex_init(&relay->mutex);
    relay->thread = thread_start("relay", run_relay, relay);
    arena_defer(t->arena, stop_relay, relay);
    return relay;
}

void set_fault(struct etcd_fixture *f, enum fault fault, int after_count) {
    mutex_lock(&f->relay->mutex);
    f->relay->fault = fault;
    f->relay->after_count = after_count;
    mutex_unlock(&f->relay->mutex);
}

void deliver_lost_request(struct etcd_fixture *f) {
    struct buffer reply = {0};
    mutex_lock(&f->relay->mutex);
    struct buffer request = f->relay->lost_request;
    f->relay->lost_request = (struct buffer){0};
    mutex_unlock(&f->relay->mutex);
    ask_etcd(f->relay, &request, &reply);
    buffer_free(&request);
    EXPECT_CONTAINS(buffer_text(&reply), "200 OK");
    buffer_free(&reply);
}

static void stop_member(void *member) { member_stop(member); }
static void free_gateway(void *gateway) { gateway_free(gateway); }
static void free_journal(void *journal) { journal_etcd_free(journal); }

static void start_etcd(struct test *t) {
    struct address bound;
    int fd = socket_listen("127.0.0.1", 0, 1, (struct socket_options){0}, &bound, t->err);
    EXPECT_OK(fd >= 0);
    file_close(fd);
    char *program = child_find_program("etcd");
    if (!program)
        FAIL_TEST("these tests need etcd; run `apt-get install etcd-server`");
    const char *members = arena_printf(t->arena, "only=http://%s", address_format(&bound).text);
    struct quorum_record record = {BACK_END_MEMBER, "only", "token", members, .is_founder = true};
    struct member *member =
        member_start(&(struct member_options){program, test_folder(t), &record, "127.0.0.1",
                                              address_port(&bound)},
                     t->err);
    free(program);
    EXPECT_OK(member);
    arena_defer(t->arena, stop_member, member);
}

static struct gateway *new_gateway(struct test *t, const char *path) {
    struct gateway *gateway = gateway_new(&(struct gateway_options){.socket_path = path}, t->err);
    EXPECT_OK(gateway);
    arena_defer(t->arena, free_gateway, gateway);
    return gateway;
}

struct etcd_fixture *etcd_with_journal(struct test *t) {
    start_etcd(t);
    const char *path =
        arena_printf(t->arena, "%s/" MEMBER_FOLDER_NAME "/" MEMBER_SOCKET_NAME, test_folder(t));
    struct etcd_fixture *f = ARENA_NEW(t->arena, struct etcd_fixture);
    *f = (struct etcd_fixture){t, new_gateway(t, path), start_relay(t, path)};
    EXPECT_OK(PATIENTLY(t, journal_etcd_create(f->gateway, PREFIX,
                                               (struct journal_summary){CLUSTER_ID, 0},
                                               bytes_of_text("base"), t->err)));
    return f;
}

static const char *await_cluster(void *context, struct err *err) {
    (void)context, (void)err;
    return CLUSTER_ID;
}

struct journal *new_journal(struct etcd_fixture *f) {
    struct journal *journal = journal_etcd_new(&(struct journal_etcd_options){
        new_gateway(f->t, f->relay->path), PREFIX, .may_compact = true, await_cluster});
    arena_defer(f->t->arena, free_journal, journal);
    return journal;
}
