/* Of a family of n units, each of w workers gets n / w, and n % w of them one extra. So all that is
 * to be chosen is who gets each family's extras. An extra saves a move if its worker holds more of
 * the family than the base, and the totals are within one if the counts of extras are.
 *
 * That is a least-cost flow. Each family first puts its extras where they save most, whatever that
 * does to the totals. Then extras are passed from the fullest workers to the emptiest, each time
 * along the chain of workers that costs the fewest moves. Passing along cheapest chains keeps the
 * choice the best for its totals, so when no pass would help it is the best of all. */
#include "connect/herder/balance.h"

#include "base/arena.h"
#include "base/array.h"

enum { HAS_EXTRA = 1, SAVES_MOVE = 2 };
enum { NO_WAY = 2 }; /* A pass costs -1, 0 or 1. */

struct family {
    struct placed_unit *units;
    size_t count;
    uint8_t *cells; /* One for each worker; null if it has no extras. */
};

struct board {
    size_t worker_count;
    ARRAY(struct family) families;
    int32_t *loads; /* Each worker's extras. */
    int32_t (
        *ways)[3]; /* For each pair of workers and cost, the families that could pass an extra. */
    int32_t *distances, *sources, *scratch;
    struct arena arena;
};

/* The cost of passing the family's extra from one worker to another. */
static int cost_of_pass(const uint8_t *cells, size_t from, size_t to) {
    if (!(cells[from] & HAS_EXTRA) || (cells[to] & HAS_EXTRA))
        return NO_WAY;
    return !!(cells[from] & SAVES_MOVE) - !!(cells[to] & SAVES_MOVE);
}

static void count_way(struct board *board, const uint8_t *cells, size_t from, size_t to,
                      int change) {
    int cost = cost_of_pass(cells, from, to);
    if (cost != NO_WAY)
        board->ways[from * board->worker_count + to][cost + 1] += change;
}

static void count_ways_at(struct board *board, const uint8_t *cells, size_t worker, int change) {
    for (size_t other = 0; other < board->worker_count; other++) {
        count_way(board, cells, worker, other, change);
        count_way(board, cells, other, worker, change);
    }
}

static void toggle_extra(struct board *board, uint8_t *cells, size_t worker) {
    count_ways_at(board, cells, worker, -1);
    cells[worker] ^= HAS_EXTRA;
    board->loads[worker] += cells[worker] & HAS_EXTRA ? 1 : -1;
    count_ways_at(board, cells, worker, 1);
}

static int cheapest_pass(const struct board *board, size_t from, size_t to) {
    const int32_t *ways = board->ways[from * board->worker_count + to];
    return ways[0] ? -1 : ways[1] ? 0 : ways[2] ? 1 : NO_WAY;
}

static void place_extras_greedily(struct board *board, struct family *family) {
    size_t workers = board->worker_count, base = family->count / workers;
    int32_t *held = memset(board->scratch, 0, workers * sizeof(*held));
    for (size_t i = 0; i < family->count; i++) {
        if (family->units[i].holder != NO_WORKER)
            held[family->units[i].holder]++;
    }
    uint8_t *cells = family->cells = ARENA_ARRAY(&board->arena, uint8_t, workers);
    for (size_t i = 0; i < workers; i++)
        cells[i] = (size_t)held[i] > base ? SAVES_MOVE : 0;
    for (size_t left = family->count % workers; left > 0; left--) {
        size_t best = workers;
        for (size_t i = 0; i < workers; i++) {
            if (!(cells[i] & HAS_EXTRA) &&
                (best == workers || cells[i] > cells[best] ||
                 (cells[i] == cells[best] && board->loads[i] < board->loads[best])))
                best = i;
        }
        toggle_extra(board, cells, best);
    }
}

/* Bellman and Ford's, from all the fullest workers at once. No cycle has a negative cost. */
static void find_chains(struct board *board, int32_t greatest_load) {
    size_t workers = board->worker_count;
    int32_t *is_due = board->scratch;
    for (size_t i = 0; i < workers; i++) {
        is_due[i] = board->loads[i] == greatest_load;
        board->distances[i] = is_due[i] ? 0 : INT32_MAX;
        board->sources[i] = NO_WORKER;
    }
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (size_t from = 0; from < workers; from++) {
            for (size_t to = 0; is_due[from] && to < workers; to++) {
                int cost = cheapest_pass(board, from, to);
                if (cost == NO_WAY || board->distances[from] + cost >= board->distances[to])
                    continue;
                board->distances[to] = board->distances[from] + cost;
                board->sources[to] = (int32_t)from;
                is_due[to] = has_changed = true;
            }
            is_due[from] = false;
        }
    }
}

/* Where a pass would even the totals, or else keep them as even and save a move. */
static int32_t choose_receiver(const struct board *board, int32_t greatest_load) {
    int32_t best = NO_WORKER;
    for (int32_t i = 0; i < (int32_t)board->worker_count; i++) {
        int32_t gap = greatest_load - board->loads[i];
        if ((gap >= 2 || (gap == 1 && board->distances[i] < 0)) &&
            (best == NO_WORKER || board->loads[i] < board->loads[best]))
            best = i;
    }
    return best;
}

static bool pass_an_extra(struct board *board) {
    int32_t greatest_load = 0;
    for (size_t i = 0; i < board->worker_count; i++)
        greatest_load = MAX(greatest_load, board->loads[i]);
    find_chains(board, greatest_load);
    int32_t to = choose_receiver(board, greatest_load);
    if (to == NO_WORKER)
        return false;
    for (int32_t from; (from = board->sources[to]) != NO_WORKER; to = from) {
        int cost = board->distances[to] - board->distances[from];
        const struct family *family = board->families.items;
        while (!family->cells || cost_of_pass(family->cells, (size_t)from, (size_t)to) != cost)
            family++;
        toggle_extra(board, family->cells, (size_t)from);
        toggle_extra(board, family->cells, (size_t)to);
    }
    return true;
}

/* Each worker keeps what it holds, up to its share, and the rest are dealt out. */
static void deal(struct board *board, const struct family *family) {
    size_t workers = board->worker_count;
    int32_t *room = board->scratch;
    for (size_t i = 0; i < workers; i++)
        room[i] =
            (int32_t)(family->count / workers) + (family->cells && family->cells[i] & HAS_EXTRA);
    for (struct placed_unit *unit = family->units; unit < family->units + family->count; unit++) {
        bool stays = unit->holder != NO_WORKER && room[unit->holder] > 0;
        unit->worker = stays ? unit->holder : NO_WORKER;
        if (stays)
            room[unit->holder]--;
    }
    size_t next = 0;
    for (struct placed_unit *unit = family->units; unit < family->units + family->count; unit++) {
        for (; unit->worker == NO_WORKER; next = (next + 1) % workers) {
            if (room[next] > 0) {
                room[next]--;
                unit->worker = (int32_t)next;
            }
        }
    }
}

void balance(struct placed_unit *units, size_t count, int32_t worker_count) {
    ASSERT(worker_count > 0 && worker_count <= MAX_WORKERS);
    size_t workers = (size_t)worker_count;
    struct board board = {workers};
    board.ways = arena_zeroed(&board.arena, workers * workers, sizeof(*board.ways));
    board.loads = ARENA_ARRAY(&board.arena, int32_t, workers);
    board.distances = ARENA_ARRAY(&board.arena, int32_t, workers);
    board.sources = ARENA_ARRAY(&board.arena, int32_t, workers);
    board.scratch = ARENA_ARRAY(&board.arena, int32_t, workers);
    for (size_t start = 0, end; start < count; start = end) {
        for (end = start; end < count && units[end].family == units[start].family;)
            end++;
        struct family family = {&units[start], end - start};
        if (family.count % workers > 0)
            place_extras_greedily(&board, &family);
        ARRAY_PUSH(&board.families, family);
    }
    while (pass_an_extra(&board))
        continue;
    for (size_t i = 0; i < board.families.count; i++)
        deal(&board, &board.families.items[i]);
    ARRAY_FREE(&board.families);
    arena_free(&board.arena);
}
