/* bench_bare FOLDER: the least that a broker must do, to show the machine's limit. One thread
 * receives each batch, checks its CRC, walks its records and writes it, and answers a fetch with
 * sendfile(). It has one topic, no index on disk and no recovery, and trusts its client: anything
 * unexpected stops it. It prints its loopback port, then serves until it is killed. */
#include "base/text.h"
#include "os/machine.h"
#include "protocol/batch.h"
#include "protocol/frame.h"
#include "schema/fetch.h"
#include "schema/produce.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_PARTITIONS = 1000, RECEIVE_BYTES = 64 * 1024 };

struct client {
    int fd;
    struct buffer in, out;
};

struct fetch {
    struct client *client; /* NULL for none. */
    int version;
    int32_t correlation_id, partition_index, max_bytes;
    int64_t offset;
};

struct stored_batch {
    int64_t base_offset, position;
};

struct bare_log {
    int fd;
    int64_t end_offset, size;
    ARRAY(struct stored_batch) batches;
    struct fetch waiting;
};

struct server {
    const char *folder;
    struct workspace *workspace;
    struct bare_log logs[MAX_PARTITIONS];
};

static void send_all(int fd, const uint8_t *data, size_t size, int flags) {
    for (ssize_t sent; size > 0; data += sent, size -= (size_t)sent)
        ASSERT((sent = send(fd, data, size, flags)) > 0);
}

static struct bare_log *find_log(struct server *server, int32_t index) {
    ASSERT(index >= 0 && index < MAX_PARTITIONS);
    struct bare_log *log = &server->logs[index];
    if (log->fd == 0) {
        char *path = text_printf("%s/%d.log", server->folder, index);
        log->fd = open(path, O_RDWR | O_CREAT | O_EXCL, 0644);
        ASSERT(log->fd > 0);
        free(path);
    }
    return log;
}

static int compare_base_offset(const void *offset, const void *batch) {
    return COMPARE(*(const int64_t *)offset, ((const struct stored_batch *)batch)->base_offset);
}

/* Its client asks only for the first offset of a batch. */
static void answer_fetch(const struct bare_log *log, struct fetch fetch) {
    const struct stored_batch *first = bsearch(
        &fetch.offset, log->batches.items, log->batches.count, sizeof(*first), compare_base_offset);
    ASSERT(first);
    off_t position = first->position;
    size_t size = (size_t)MIN(log->size - position, fetch.max_bytes);
    struct fetch_response_partition partition = fetch_response_partition_defaults;
    partition.partition_index = fetch.partition_index;
    partition.high_watermark = partition.last_stable_offset = log->end_offset;
    partition.records = (struct records){.size = size, .source = &position};
    struct fetch_response_topic topic = {
        .topic = "", .partitions = &partition, .partition_count = 1};
    struct fetch_response response = {.responses = &topic, .response_count = 1};

    struct buffer *out = &fetch.client->out;
    splice_array splices = {0};
    frame_encode_response(&fetch_response_type, &response, fetch.version, fetch.correlation_id, out,
                          &splices);
    ASSERT(splices.count == 1);
    size_t head_size = splices.items[0].position;
    ARRAY_FREE(&splices);
    send_all(fetch.client->fd, out->data, head_size, MSG_MORE);
    for (ssize_t sent; size > 0; size -= (size_t)sent)
        ASSERT((sent = sendfile(fetch.client->fd, log->fd, &position, size)) > 0);
    buffer_drop_front(out, head_size);
}

static void flush(struct client *client) {
    send_all(client->fd, client->out.data, client->out.size, 0);
    client->out.size = 0;
}

static void walk_records(const struct batch *batch, struct workspace *workspace) {
    struct bytes plain;
    struct err err;
    ASSERT(compression_unpack(workspace, batch_codec(batch), batch_payload(batch),
                              BATCH_MAX_PLAIN_BYTES, &plain, &err));
    struct reader records = reader_of(plain);
    for (int32_t i = 0; i < batch->record_count; i++) {
        size_t size = (size_t)read_varint(&records);
        const uint8_t *start = read_raw(&records, size);
        ASSERT(start);
        struct reader record = reader_of((struct bytes){start, size});
        read_i8(&record);
        read_varlong(&record);
        ASSERT(read_varint(&record) == i);
    }
    ASSERT(reader_left(&records) == 0);
}

static int64_t append(struct server *server, const struct produce_request_partition *in) {
    struct bare_log *log = find_log(server, in->index);
    struct batch batch;
    struct err err;
    ASSERT(batch_parse((struct bytes){in->records.data, in->records.size}, &batch, &err));
    ASSERT(batch_check_crc(&batch, &err));
    walk_records(&batch, server->workspace);
    batch_stamp(&batch, log->end_offset, 0);
    ASSERT(pwrite(log->fd, batch.data, (size_t)batch.size_bytes, log->size) == batch.size_bytes);
    ARRAY_PUSH(&log->batches, (struct stored_batch){log->end_offset, log->size});
    log->end_offset += batch.record_count;
    log->size += batch.size_bytes;
    if (log->waiting.client) {
        answer_fetch(log, log->waiting);
        flush(log->waiting.client);
        log->waiting.client = NULL;
    }
    return batch.base_offset;
}

static void handle_produce(struct server *server, struct client *client, struct reader *reader,
                           const struct request_header *header, struct arena *arena) {
    struct produce_request in;
    struct err err;
    ASSERT(produce_request_decode(reader, header->request_api_version, arena, &in, &err));
    const struct produce_request_topic *wanted = &in.topic_data[0];
    struct produce_response_topic topic = {
        .name = "",
        .partition_responses = produce_response_partition_new(arena, wanted->partition_data_count),
        .partition_response_count = wanted->partition_data_count,
    };
    for (int32_t i = 0; i < wanted->partition_data_count; i++) {
        topic.partition_responses[i].index = wanted->partition_data[i].index;
        topic.partition_responses[i].base_offset = append(server, &wanted->partition_data[i]);
    }
    struct produce_response out = {.responses = &topic, .response_count = 1};
    frame_encode_response(&produce_response_type, &out, header->request_api_version,
                          header->correlation_id, &client->out, NULL);
}

static void handle_fetch(struct server *server, struct client *client, struct reader *reader,
                         const struct request_header *header, struct arena *arena) {
    struct fetch_request in;
    struct err err;
    ASSERT(fetch_request_decode(reader, header->request_api_version, arena, &in, &err));
    const struct fetch_request_partition *wanted = &in.topics[0].partitions[0];
    struct fetch fetch = {
        .client = client,
        .version = header->request_api_version,
        .correlation_id = header->correlation_id,
        .partition_index = wanted->partition,
        .max_bytes = wanted->partition_max_bytes,
        .offset = wanted->fetch_offset,
    };
    struct bare_log *log = find_log(server, wanted->partition);
    if (fetch.offset == log->end_offset)
        log->waiting = fetch;
    else
        answer_fetch(log, fetch);
}

static void handle(struct server *server, struct client *client, struct bytes frame) {
    uint64_t scratch[512];
    struct arena arena;
    arena_init(&arena, scratch, sizeof(scratch));
    bool is_produce = load_i16(frame.data) == API_KEY_PRODUCE;
    struct reader reader = reader_of(frame);
    struct request_header header;
    struct err err;
    ASSERT(frame_decode_request_header(is_produce ? &produce_request_type : &fetch_request_type,
                                       &reader, load_i16(frame.data + 2), &arena, &header, &err));
    (is_produce ? handle_produce : handle_fetch)(server, client, &reader, &header, &arena);
    arena_free(&arena);
}

/* Of the frame that starts there, or of its size while that is incomplete. */
static size_t frame_end(const struct buffer *in, size_t start) {
    bool has_size = in->size - start >= FRAME_SIZE_BYTES;
    return start + FRAME_SIZE_BYTES + (has_size ? (size_t)load_i32(in->data + start) : 0);
}

static void receive(struct server *server, struct client *client) {
    /* A frame that has begun is read only to its end, so that little is left over to be moved. */
    struct buffer *in = &client->in;
    size_t wanted = in->size >= FRAME_SIZE_BYTES ? frame_end(in, 0) - in->size : RECEIVE_BYTES;
    ssize_t size = recv(client->fd, buffer_reserve(in, wanted), wanted, 0);
    if (size <= 0) {
        close(client->fd);
        buffer_free(&client->in);
        buffer_free(&client->out);
        free(client);
        return;
    }
    in->size += (size_t)size;
    size_t start = 0;
    for (size_t end; (end = frame_end(in, start)) <= in->size; start = end) {
        start += FRAME_SIZE_BYTES;
        handle(server, client, (struct bytes){in->data + start, end - start});
    }
    if (start > 0)
        buffer_drop_front(in, start);
    flush(client);
}

static void watch(int poller, int fd, struct client *client) {
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = client};
    ASSERT(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event) == 0);
}

static void accept_client(int poller, int listener) {
    struct client *client = NEW(struct client);
    client->fd = accept(listener, NULL, NULL);
    ASSERT(setsockopt(client->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
    watch(poller, client->fd, client);
}

static int listen_on_loopback(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    ASSERT(listener >= 0);
    ASSERT(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 64) == 0);
    ASSERT(getsockname(listener, (struct sockaddr *)&address, &size) == 0);
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    return listener;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: bench_bare FOLDER\n", stderr);
        return 2;
    }
    machine_raise_file_limit();
    struct server *server = NEW(struct server);
    server->folder = argv[1];
    server->workspace = workspace_new();
    int listener = listen_on_loopback(), poller = epoll_create1(0);
    watch(poller, listener, NULL);
    for (;;) {
        struct epoll_event events[64];
        int count = epoll_wait(poller, events, COUNT_OF(events), -1);
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr)
                receive(server, events[i].data.ptr);
            else
                accept_client(poller, listener);
        }
    }
}
