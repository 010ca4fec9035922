#include "server/folder_moves.h"

#include "base/logger.h"
#include "log/relocate.h"
#include "os/clock.h"
#include "os/pool.h"
#include "os/thread.h"

#include <unistd.h>

/* It belongs to its job. */
struct move {
    struct job job;
    struct table_entry entry;
    struct folder_moves *moves;
    struct partition *partition;
    int from, to;
    char *copy_path; /* NULL once it has been cancelled in the queue. */
    atomic_bool is_cancelled;
    _Atomic int64_t size_bytes, offset_lag;
    int64_t paced_us; /* Until when the rate has been used up. */
};

struct folder_moves {
    struct partition_folders *folders;
    struct pool *pool;
    struct job resumption;
    const struct view *first_view;
    atomic_bool is_stopping;
    _Atomic int64_t bytes_per_second;

    pthread_mutex_t request_mutex; /* Held while a move is begun or cancelled. It is taken first. */
    pthread_mutex_t mutex;         /* Guards the rest, and is never held for long. */
    pthread_cond_t move_ended;
    struct table by_partition;
    const struct move *running;
};

static struct move *find(const struct folder_moves *moves, const struct partition *partition) {
    return TABLE_FIND(&moves->by_partition, (const void *)&partition, sizeof(void *), struct move,
                      entry);
}

/* The rate is read anew after each nap, so that raising it takes effect at once. */
static bool pace(void *context, size_t bytes) {
    enum { LONGEST_NAP_US = 50 * 1000 };
    struct move *move = context;
    struct folder_moves *moves = move->moves;
    for (double owed_bytes = (double)bytes; !move->is_cancelled && !moves->is_stopping;) {
        int64_t now_us = clock_now_us();
        double bytes_per_us = (double)moves->bytes_per_second / 1e6;
        owed_bytes -= (double)(now_us - move->paced_us) * bytes_per_us;
        move->paced_us = now_us;
        if (owed_bytes <= 0 || bytes_per_us >= owed_bytes)
            return true;
        usleep(owed_bytes < bytes_per_us * (double)LONGEST_NAP_US
                   ? (useconds_t)(owed_bytes / bytes_per_us)
                   : LONGEST_NAP_US);
    }
    return false;
}

static void note_progress(void *context, int64_t size_bytes, int64_t offset_lag) {
    struct move *move = context;
    move->size_bytes = size_bytes;
    move->offset_lag = offset_lag;
}

static void carry_out(struct move *move) {
    struct partition_folders *folders = move->moves->folders;
    struct data_folder *items = partition_folders_data(folders)->items;
    const char *name = partition_name(move->partition);
    char *path = partition_folders_path(folders, move->to, name);
    struct relocation relocation = {move->copy_path, path, pace, note_progress, move};
    struct log *log = partition_log(move->partition);
    struct err err = {KAFKA_STORAGE_ERROR, "it is offline"};
    bool is_moved = false;
    move->paced_us = clock_now_us();
    bool ok = log && log_relocate(log, &relocation, &is_moved, &err);
    if (!ok && err.code != UNKNOWN_TOPIC_OR_PARTITION) {
        LOG_ERROR("cannot move %s to %s: %s", name, items[move->to].path, err.message);
        items[move->from].is_suspect = items[move->to].is_suspect = true;
    }
    if (is_moved)
        partition_set_folder_index(move->partition, move->to);
    if (is_moved && ok) {
        partition_folders_finish_move(folders, move->copy_path, name, move->from, move->to);
        LOG_INFO("moved %s from %s to %s", name, items[move->from].path, items[move->to].path);
    } else if (is_moved || (ok && !move->is_cancelled)) {
        free(move->copy_path); /* The next run finds out what is left to do. */
    } else {
        partition_folders_abandon_move(folders, move->copy_path, move->to);
    }
    free(path);
}

static void run(struct job *job) {
    struct move *move = CONTAINER_OF(job, struct move, job);
    struct folder_moves *moves = move->moves;
    mutex_lock(&moves->mutex);
    if (move->copy_path) {
        moves->running = move;
        mutex_unlock(&moves->mutex);
        carry_out(move);
        mutex_lock(&moves->mutex);
        moves->running = NULL;
        table_remove(&moves->by_partition, &move->entry);
        pthread_cond_broadcast(&moves->move_ended);
    }
    mutex_unlock(&moves->mutex);
    shared_unref(move->partition);
    free(move);
}

static void cancel(struct folder_moves *moves, struct partition *partition) {
    char *copy_path = NULL;
    int to = 0;
    mutex_lock(&moves->mutex);
    struct move *move = find(moves, partition);
    if (move && move != moves->running) {
        table_remove(&moves->by_partition, &move->entry);
        copy_path = move->copy_path;
        to = move->to;
        move->copy_path = NULL;
    } else if (move) {
        move->is_cancelled = true;
        while (find(moves, partition))
            pthread_cond_wait(&moves->move_ended, &moves->mutex);
    }
    mutex_unlock(&moves->mutex);
    if (copy_path)
        partition_folders_abandon_move(moves->folders, copy_path, to);
}

void folder_moves_cancel(struct folder_moves *moves, struct partition *partition) {
    mutex_lock(&moves->request_mutex);
    cancel(moves, partition);
    mutex_unlock(&moves->request_mutex);
}

static bool begin(struct folder_moves *moves, struct partition *partition, int to,
                  struct err *err) {
    if (folder_moves_progress(moves, partition).folder_index == to)
        return true;
    cancel(moves, partition);
    int from = partition_folder_index(partition);
    if (from == to)
        return true;
    char *copy_path =
        partition_folders_begin_move(moves->folders, partition_name(partition), from, to, err);
    if (!copy_path) {
        LOG_ERROR("cannot move %s: %s", partition_name(partition), err->message);
        return false;
    }
    struct move *move = NEW(struct move);
    *move = (struct move){.moves = moves,
                          .partition = shared_ref(partition),
                          .from = from,
                          .to = to,
                          .copy_path = copy_path,
                          .offset_lag = MAX(partition_get_condition(partition).end_offset, 0)};
    mutex_lock(&moves->mutex);
    table_add(&moves->by_partition, &move->entry, (const void *)&move->partition, sizeof(void *));
    mutex_unlock(&moves->mutex);
    pool_submit(moves->pool, &move->job, run, NULL, NULL);
    return true;
}

bool folder_moves_request(struct folder_moves *moves, struct partition *partition, int folder_index,
                          struct err *err) {
    mutex_lock(&moves->request_mutex);
    bool ok = moves->pool ? begin(moves, partition, folder_index, err)
                          : fail(err, KAFKA_STORAGE_ERROR, "the broker is stopping");
    mutex_unlock(&moves->request_mutex);
    return ok;
}

struct move_progress folder_moves_progress(struct folder_moves *moves,
                                           struct partition *partition) {
    struct move_progress progress = {.folder_index = -1};
    mutex_lock(&moves->mutex);
    const struct move *move = find(moves, partition);
    if (move && move->to != partition_folder_index(partition))
        progress = (struct move_progress){move->to, move->size_bytes, move->offset_lag};
    mutex_unlock(&moves->mutex);
    return progress;
}

static void resume_partition(void *context, struct partition *partition) {
    struct folder_moves *moves = context;
    int to = partition_folders_take_unfinished_move(moves->folders, partition_name(partition));
    struct err ignored; /* It has been logged. */
    if (to >= 0)
        (void)!folder_moves_request(moves, partition, to, &ignored);
}

static void resume(struct job *job) {
    struct folder_moves *moves = CONTAINER_OF(job, struct folder_moves, resumption);
    view_each_partition(moves->first_view, resume_partition, moves);
    shared_unref(moves->first_view);
}

struct folder_moves *folder_moves_start(struct partition_folders *folders,
                                        const struct view *view) {
    struct folder_moves *moves = NEW(struct folder_moves);
    moves->folders = folders;
    moves->pool = pool_new("klamm-move", 1);
    moves->first_view = shared_ref(view);
    moves->bytes_per_second = view->config->replica_alter_log_dirs_io_max_bytes_per_second;
    mutex_init(&moves->request_mutex);
    mutex_init(&moves->mutex);
    ASSERT(pthread_cond_init(&moves->move_ended, NULL) == 0);
    pool_submit(moves->pool, &moves->resumption, resume, NULL, NULL);
    return moves;
}

void folder_moves_stop(struct folder_moves *moves) {
    moves->is_stopping = true;
    mutex_lock(&moves->request_mutex);
    struct pool *pool = moves->pool;
    moves->pool = NULL;
    mutex_unlock(&moves->request_mutex);
    pool_free(pool);
}

void folder_moves_free(struct folder_moves *moves) {
    pthread_cond_destroy(&moves->move_ended);
    mutex_destroy(&moves->mutex);
    mutex_destroy(&moves->request_mutex);
    free(moves);
}

void folder_moves_set_rate(struct folder_moves *moves, int64_t bytes_per_second) {
    moves->bytes_per_second = bytes_per_second;
}
