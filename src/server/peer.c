#include "server/peer.h"

#include "base/logger.h"
#include "net/outbox.h"
#include "os/clock.h"
#include "protocol/frame.h"
#include "schema/sasl_authenticate.h"
#include "server/append_run.h"
#include "server/dispatch.h"
#include "server/limits/throttling.h"
#include "server/monitor/tally.h"
#include "server/security/login.h"
#include "server/turnaways.h"

enum {
    MAX_PARKED_REQUESTS = 64,
    MAX_READS_PER_TURN = 4,        /* Then the loop's other connections have theirs. */
    MAX_GATHERED_BYTES = 32 * 1024 /* Replies to pipelined requests share a send up to this. */
};

struct peer {
    struct shard *shard;
    struct admission *admission; /* NULL once closed. */
    struct link link;
    struct channel channel;
    struct login *login; /* NULL on a plaintext listener. */
    struct watch *watch;
    struct inbox inbox;
    struct outbox outbox;
    struct principal principal;
    struct attachment *attachment;
    struct list requests; /* Started and not yet answered, oldest first. */
    int request_count;
    int64_t active_ms;
    struct holding holding;
    struct timer mute;
    struct gauge inflation;
    struct turnaways turnaways;
    struct tally tally;
    /* While there are quotas: the time of its turns that no request has been charged yet, and in a
     * turn the moment up to which that goes. */
    int64_t work_us, clocked_us;
    struct task resume; /* Its `run` is null unless it is posted. */
    bool is_working;    /* It is in its turn. */
    bool is_send_blocked;
    bool has_hung_up;     /* The client will send nothing beyond what is on its way. */
    bool input_has_ended; /* And all of that has been read. */
    bool is_refused;
    char host[];
};

static void hurry_requests(struct peer *peer) {
    LIST_EACH(&peer->requests, struct request, req, link) {
        if (req->hurry && !req->has_ended)
            req->hurry(req->hurry_context, peer->admission != NULL);
    }
}

/* The struct itself stays until its last request has ended. */
static void peer_close(struct peer *peer) {
    struct admission *admission = peer->admission;
    if (!admission)
        return;
    peer->admission = NULL;
    list_remove(&peer->shard->peers, &peer->link);
    watch_free(peer->watch);
    timer_stop(peer->shard->loop, &peer->mute);
    holding_set(peer->shard, &peer->holding, 0);
    channel_close(&peer->channel);
    inbox_free(&peer->inbox);
    outbox_free(&peer->outbox);
    admission->closed(admission);
    hurry_requests(peer);
    if (peer->attachment)
        peer->attachment->closed(peer->attachment);
}

struct attachment **peer_attachment(struct peer *peer) {
    ASSERT(peer->admission);
    return &peer->attachment;
}

struct gauge *peer_inflation(struct peer *peer) { return &peer->inflation; }

struct turnaways *peer_turnaways(struct peer *peer) { return &peer->turnaways; }

struct login *peer_login(const struct peer *peer) { return peer->login; }

void peer_refuse(struct peer *peer, const char *reason) {
    if (peer->admission && !peer->is_refused)
        LOG_WARN("closing the connection from %s: %s",
                 address_format(&peer->admission->address).text, reason);
    peer->is_refused = true;
}

static void encode_reply(struct peer *peer, const struct request *req) {
    if (req->version == BARE_VERSION) {
        struct bytes message =
            ((const struct sasl_authenticate_response *)req->response)->auth_bytes;
        write_i32(&peer->outbox.buffer, (int32_t)message.size);
        buffer_append(&peer->outbox.buffer, message.data, message.size);
        return;
    }
    splice_array splices = {0};
    frame_encode_response(req->api->response_type, req->response, req->version, req->correlation_id,
                          &peer->outbox.buffer, &splices);
    for (size_t i = 0; i < splices.count; i++)
        outbox_insert(&peer->outbox, splices.items[i].position,
                      *(const struct file_range *)splices.items[i].source);
    ARRAY_FREE(&splices);
}

static void send_replies(struct peer *peer) {
    if (outbox_is_sent(&peer->outbox, &peer->channel))
        return;
    int64_t sent_bytes = 0;
    enum send_result result = outbox_send(&peer->outbox, &peer->channel, &sent_bytes);
    counter_add(&peer->shard->sent_bytes, sent_bytes);
    if (sent_bytes > 0)
        peer->active_ms = loop_now_ms(peer->shard->loop);
    peer->is_send_blocked = result == SENT_SOME;
    if (result == SEND_FAILED)
        peer_close(peer);
}

static bool may_start(const struct peer *peer, struct bytes frame) {
    const struct request *newest = LIST_ITEM(peer->requests.last, struct request, link);
    if (peer->is_send_blocked || timer_is_running(&peer->mute))
        return false;
    return !newest || (newest->api->streams && !newest->bars_way &&
                       peer->request_count < MAX_PARKED_REQUESTS && frame.size >= 2 &&
                       load_i16(frame.data) == newest->api->request_type->key);
}

static void start_request(struct peer *peer, struct bytes frame) {
    struct request *req = request_new(peer->shard);
    req->peer = peer;
    req->principal = peer->principal;
    req->listener = peer->admission->listener;
    req->size_bytes = (int32_t)frame.size;
    holding_renew(peer->shard, &peer->holding);
    list_append(&peer->requests, &req->link);
    peer->request_count++;
    inbox_consume(&peer->inbox, frame);
    counter_add(&peer->shard->received_bytes, FRAME_SIZE_BYTES + (int64_t)frame.size);
    dispatch(req, frame);
}

/* Returns whether more may be waiting. */
static bool receive(struct peer *peer) {
    struct err err;
    enum receive_result result =
        inbox_receive(&peer->inbox, &peer->channel, &peer->shard->spares, &err);
    if (result == RECEIVE_FAILED && err.code == SASL_AUTHENTICATION_FAILED)
        peer_refuse(peer, err.message);
    peer->active_ms = loop_now_ms(peer->shard->loop);
    /* Even after a reset, what arrived whole is carried out: acks=0 waits for nothing. */
    if (result == RECEIVED_END || result == RECEIVE_FAILED)
        peer->input_has_ended = peer->has_hung_up = true;
    return result == RECEIVED_SOME || channel_has_unread(&peer->channel);
}

static bool has_much_to_send(const struct peer *peer) {
    return !peer->is_send_blocked &&
           (peer->outbox.buffer.size > MAX_GATHERED_BYTES || peer->outbox.ranges.count > 0);
}

/* Starts all the requests that it may. Returns whether it is more input that it lacks. */
static bool start_requests(struct peer *peer, bool is_readable) {
    int32_t limit_bytes = peer->shard->view->config->socket_request_max_bytes;
    struct append_run *run = peer->shard->run;
    for (int reads = 0; peer->admission && !peer->is_refused;) {
        struct bytes frame;
        struct err err;
        if (!inbox_peek(&peer->inbox,
                        peer->login ? login_limit_frame(peer->login, limit_bytes) : limit_bytes,
                        &frame, &err)) {
            peer_refuse(peer, err.message);
        } else if (frame.data && !has_much_to_send(peer) && may_start(peer, frame)) {
            start_request(peer, frame);
        } else if (append_run_finish(run)) {
            continue;
        } else if (has_much_to_send(peer)) {
            send_replies(peer);
        } else if (frame.data) {
            const struct request *newest = LIST_ITEM(peer->requests.last, struct request, link);
            if (newest && newest->yields)
                hurry_requests(peer);
            break;
        } else if (!is_readable || peer->input_has_ended || reads++ == MAX_READS_PER_TURN) {
            return true;
        } else {
            is_readable = receive(peer);
        }
    }
    append_run_finish(run);
    return false;
}

static void wait_for_events(struct peer *peer, bool lacks_input, bool was_readable) {
    bool has_more_to_start = !peer->is_refused && !(lacks_input && peer->input_has_ended);
    if (!has_more_to_start && peer->request_count == 0 &&
        outbox_is_sent(&peer->outbox, &peer->channel)) {
        peer_close(peer);
        return;
    }
    if (peer->has_hung_up)
        hurry_requests(peer);
    inbox_rest(&peer->inbox, &peer->shard->spares);
    /* Changing a watch costs system calls, so reading is switched off only once it is a bother. */
    bool reads = lacks_input ? !peer->input_has_ended
                             : !was_readable && (watch_events(peer->watch) & WATCH_READ);
    watch_set(peer->watch, (reads ? WATCH_READ : 0) | (peer->has_hung_up ? 0 : WATCH_HANGUP) |
                               (peer->is_send_blocked ? WATCH_WRITE : 0));
}

static int64_t held_bytes(const struct peer *peer) {
    size_t size = peer->inbox.buffer.capacity + outbox_held_bytes(&peer->outbox, &peer->channel);
    LIST_EACH(&peer->requests, struct request, req, link) {
        size += req->arena->size_bytes;
    }
    return (int64_t)size;
}

static void clock_work(struct peer *peer, bool goes_on) {
    int64_t now_us = goes_on || peer->clocked_us > 0 ? clock_now_us() : 0;
    peer->work_us += peer->clocked_us > 0 ? now_us - peer->clocked_us : 0;
    peer->clocked_us = goes_on ? now_us : 0;
}

/* Runs everything that can be done for the peer now, and may free it. */
static void take_turn(struct peer *peer, int events) {
    peer->is_working = true;
    tally_begin_turn(&peer->tally, peer->shard);
    clock_work(peer, shard_has_quotas(peer->shard));
    peer->has_hung_up |= (events & WATCH_HANGUP) != 0;
    if (peer->admission && (events & WATCH_WRITE))
        send_replies(peer);
    bool lacks_input =
        start_requests(peer, (events & WATCH_READ) || channel_has_unread(&peer->channel));
    if (peer->admission && !peer->is_send_blocked)
        send_replies(peer);
    if (peer->admission)
        wait_for_events(peer, lacks_input, events & WATCH_READ);
    else /* A request may have begun to wait since it closed. */
        hurry_requests(peer);
    if (peer->admission)
        holding_set(peer->shard, &peer->holding, held_bytes(peer));
    clock_work(peer, false);
    tally_end_turn(&peer->tally, peer->shard);
    peer->is_working = false;
    if (lacks_input && !peer->input_has_ended && channel_has_unread(&peer->channel))
        peer_resume_soon(peer);
    if (!peer->admission && peer->request_count == 0 && !peer->resume.run) {
        struct shard *shard = peer->shard;
        login_free(peer->login);
        ARRAY_FREE(&peer->turnaways.list);
        tally_free(&peer->tally);
        free(peer);
        shard_release(shard);
    }
}

static void resume(struct task *task) {
    task->run = NULL;
    take_turn(CONTAINER_OF(task, struct peer, resume), 0);
}

void peer_resume_soon(struct peer *peer) {
    if (!peer->is_working && !peer->resume.run)
        loop_post(peer->shard->loop, &peer->resume, resume);
}

static void unmute(struct timer *timer) { take_turn(CONTAINER_OF(timer, struct peer, mute), 0); }

void peer_mute(struct peer *peer, int32_t delay_ms) {
    if (peer->admission &&
        (!timer_is_running(&peer->mute) || timer_remaining_ms(&peer->mute) < delay_ms))
        timer_start(peer->shard->loop, &peer->mute, delay_ms, unmute);
}

static void socket_ready(void *peer, int events) { take_turn(peer, events); }

void peer_end_request(struct peer *peer, struct request *req) {
    ASSERT(!req->has_ended);
    req->has_ended = true;
    if (req->throttle_ms > 0 || shard_has_quotas(peer->shard)) {
        clock_work(peer, peer->clocked_us > 0);
        request_settle_quotas(req, peer->work_us);
        peer->work_us = 0;
    }
    LIST_EACH(&peer->requests, struct request, oldest, link) {
        if (!oldest->has_ended)
            break;
        if (oldest->response && peer->admission)
            encode_reply(peer, oldest);
        tally_add(&peer->tally, oldest);
        list_remove(&peer->requests, &oldest->link);
        peer->request_count--;
        request_free(oldest);
    }
    peer_resume_soon(peer);
}

static void close_from_outside(struct peer *peer) {
    peer_close(peer);
    peer_resume_soon(peer);
}

static bool is_due(struct holding *holding) {
    const struct peer *peer = CONTAINER_OF(holding, struct peer, holding);
    return peer->resume.run || watch_is_ready(peer->watch);
}

static void evict(struct holding *holding, const char *reason) {
    struct peer *peer = CONTAINER_OF(holding, struct peer, holding);
    if (reason)
        peer_refuse(peer, reason);
    close_from_outside(peer);
}

void peer_open(struct shard *shard, struct admission *admission) {
    struct address_text host = address_host(&admission->address);
    size_t host_size = strlen(host.text) + 1;
    struct peer *peer = memory_zeroed(1, sizeof(*peer) + host_size);
    memcpy(peer->host, host.text, host_size);
    peer->shard = shard;
    peer->admission = admission;
    peer->principal = (struct principal){ANONYMOUS_PRINCIPAL, peer->host};
    peer->channel.fd = admission->fd;
    peer->holding = (struct holding){is_due, evict};
    const struct gate *gate = gates_find(shard->broker->gates, admission->listener);
    if (gate)
        peer->login = login_new(gate, &peer->channel);
    if (gate && gate->tls)
        channel_secure(&peer->channel, gate->tls, NULL);
    peer->active_ms = loop_now_ms(shard->loop);
    peer->watch = watch_new(shard->loop, admission->fd, socket_ready, peer);
    watch_set(peer->watch, WATCH_READ | WATCH_HANGUP);
    list_append(&shard->peers, &peer->link);
    shard_hold(shard);
}

void peers_close_all(struct shard *shard) {
    LIST_EACH(&shard->peers, struct peer, peer, link) {
        close_from_outside(peer);
    }
}

void peers_close_idle(struct shard *shard, int64_t idle_ms) {
    int64_t now_ms = loop_now_ms(shard->loop);
    LIST_EACH(&shard->peers, struct peer, peer, link) {
        if (peer->request_count == 0 && now_ms - peer->active_ms >= idle_ms)
            close_from_outside(peer);
    }
}
