/* Turns quotas into partitions. The replicas are first written down the columns of a grid that has
 * a row for each partition, one broker after another and rack by rack. No broker then appears twice
 * in a row, and each rack's share of every row is within one of its mean. The rest is swaps between
 * rows that keep both true. Such rows are the bases of a matroid, so any replica has a swap with
 * any other row. */
#include "placement/balanced.h"

#include "placement/quotas.h"

enum { SCATTERED_FOLLOWERS = 4 }; /* The later ones hardly ever lead. */

struct cell {
    int16_t broker; /* Its place in the quotas. */
    bool leads;
};

struct rack_share {
    int32_t least, most;
    int32_t in_row[2]; /* During a swap. */
};

struct grid {
    struct quotas quotas;
    int32_t row_count, width;
    struct cell *cells;
    struct rack_share *racks;
    bool (*is_in_row)[2]; /* By broker, during a swap. */
    struct rng *rng;
};

static struct cell *row_at(const struct grid *grid, int32_t row) {
    return grid->cells + (size_t)row * (size_t)grid->width;
}

static struct rack_share *rack_of(const struct grid *grid, struct cell cell) {
    return &grid->racks[grid->quotas.brokers[cell.broker].rack];
}

static void write_columns(struct grid *grid, struct arena *arena) {
    int64_t *totals = ARENA_ARRAY(arena, int64_t, grid->quotas.rack_count);
    int32_t row = 0, column = 0;
    for (int32_t i = 0; i < grid->quotas.broker_count; i++) {
        const struct broker_quota *quota = &grid->quotas.brokers[i];
        totals[quota->rack] += quota->replica_count;
        for (int32_t j = 0; j < quota->replica_count; j++) {
            row_at(grid, row)[column] = (struct cell){(int16_t)i, j < quota->leader_count};
            row = row + 1 < grid->row_count ? row + 1 : 0;
            column += row == 0;
        }
    }
    for (int32_t i = 0; i < grid->quotas.rack_count; i++) {
        grid->racks[i].least = (int32_t)(totals[i] / grid->row_count);
        grid->racks[i].most = (int32_t)((totals[i] + grid->row_count - 1) / grid->row_count);
    }
}

static void count_row(struct grid *grid, const struct cell *row, int side, bool is_in) {
    for (int32_t i = 0; i < grid->width; i++) {
        grid->is_in_row[row[i].broker][side] = is_in;
        rack_of(grid, row[i])->in_row[side] += is_in ? 1 : -1;
    }
}

static bool may_swap(const struct grid *grid, struct cell ours, struct cell theirs) {
    const struct rack_share *out = rack_of(grid, ours), *in = rack_of(grid, theirs);
    if (grid->is_in_row[ours.broker][1] || grid->is_in_row[theirs.broker][0])
        return ours.broker == theirs.broker;
    return out == in || (out->in_row[0] > out->least && out->in_row[1] < out->most &&
                         in->in_row[1] > in->least && in->in_row[0] < in->most);
}

/* With a follower of the other row. That can fail only if its leader is the one that would do. */
static bool swap_out(struct grid *grid, struct cell *row, int32_t column, struct cell *other) {
    count_row(grid, row, 0, true);
    count_row(grid, other, 1, true);
    struct cell *found = NULL;
    for (int32_t i = 0; i < grid->width && !found; i++) {
        struct cell *cell = &other[column + i - (column + i < grid->width ? 0 : grid->width)];
        found = !cell->leads && may_swap(grid, row[column], *cell) ? cell : NULL;
    }
    count_row(grid, row, 0, false);
    count_row(grid, other, 1, false);
    if (found) {
        struct cell ours = row[column];
        row[column] = *found;
        *found = ours;
    }
    return found != NULL;
}

/* The width if there is none. */
static int32_t find_leader(const struct grid *grid, const struct cell *row, int32_t from) {
    while (from < grid->width && !row[from].leads)
        from++;
    return from;
}

static void give_each_row_one_leader(struct grid *grid) {
    int32_t lacking = 0;
    for (int32_t i = 0; i < grid->row_count; i++) {
        struct cell *row = row_at(grid, i);
        for (int32_t spare = find_leader(grid, row, find_leader(grid, row, 0) + 1);
             spare < grid->width; spare = find_leader(grid, row, spare + 1)) {
            while (find_leader(grid, row_at(grid, lacking), 0) < grid->width)
                lacking++;
            bool is_swapped = swap_out(grid, row, spare, row_at(grid, lacking));
            ASSERT(is_swapped);
        }
    }
}

static void swap_cells(struct cell *a, struct cell *b) {
    struct cell former = *a;
    *a = *b;
    *b = former;
}

static void scatter_followers(struct grid *grid) {
    for (int32_t i = 0; i < grid->row_count; i++) {
        struct cell *row = row_at(grid, i);
        swap_cells(&row[0], &row[find_leader(grid, row, 0)]);
        for (int32_t column = 1; column < MIN(grid->width, 1 + SCATTERED_FOLLOWERS); column++) {
            struct cell *other =
                row_at(grid, (int32_t)rng_below(grid->rng, (uint64_t)grid->row_count));
            if (other != row)
                swap_out(grid, row, column, other);
        }
    }
}

/* The second replica leads when the first is gone, so it is the follower that has least often been
 * that leader's heir. Pairs share a counter in a large cluster, where few come round twice. */
static void choose_heirs(struct grid *grid, struct arena *arena) {
    size_t brokers = (size_t)grid->quotas.broker_count;
    size_t size = MIN(brokers * brokers, 4 * (size_t)grid->row_count + 1);
    int32_t *inherited = ARENA_ARRAY(arena, int32_t, size);
    for (int32_t i = 0; i < grid->row_count; i++) {
        struct cell *row = row_at(grid, i), *heir = NULL;
        int32_t followers = grid->width - 1, *fewest = NULL;
        int32_t first = (int32_t)rng_below(grid->rng, (uint64_t)followers);
        for (int32_t j = 0; j < followers; j++) {
            struct cell *cell = &row[1 + (first + j) % followers];
            int32_t *count =
                &inherited[((size_t)row->broker * brokers + (size_t)cell->broker) % size];
            if (!grid->quotas.brokers[cell->broker].is_fenced && (!heir || *count < *fewest)) {
                heir = cell;
                fewest = count;
            }
        }
        if (heir) {
            ++*fewest;
            swap_cells(&row[1], heir);
        }
    }
}

/* In a random order, as neighbouring rows still have the same leader. */
static void write_placement(const struct grid *grid, struct placement *placement) {
    size_t row_bytes = (size_t)grid->width * sizeof(*placement->brokers);
    for (int32_t i = 0; i < grid->row_count; i++) {
        int32_t *ids =
            placement_replicas(placement, (int32_t)rng_below(grid->rng, (uint64_t)i + 1));
        memmove(placement_replicas(placement, i), ids, row_bytes);
        for (int32_t j = 0; j < grid->width; j++)
            ids[j] = grid->quotas.brokers[row_at(grid, i)[j].broker].id;
    }
}

bool balanced_place(const struct placement_spec *spec, struct usable_brokers brokers,
                    enum placement_priority priority, struct rng *rng, struct arena *arena,
                    struct placement *placement, struct err *err) {
    ASSERT(brokers.count <= INT16_MAX && spec->partition_count > 0);
    if (!placement_check_question(spec, brokers, err))
        return false;
    struct arena scratch = {0};
    struct quotas quotas = quotas_choose(spec, brokers, priority, rng, &scratch);
    struct grid grid = {
        .quotas = quotas,
        .row_count = spec->partition_count,
        .width = spec->replica_count,
        .cells = ARENA_ARRAY(&scratch, struct cell,
                             (size_t)spec->partition_count * (size_t)spec->replica_count),
        .racks = ARENA_ARRAY(&scratch, struct rack_share, quotas.rack_count),
        .is_in_row = arena_zeroed(&scratch, (size_t)quotas.broker_count, sizeof(*grid.is_in_row)),
        .rng = rng,
    };
    write_columns(&grid, &scratch);
    give_each_row_one_leader(&grid);
    scatter_followers(&grid);
    if (grid.width > 2)
        choose_heirs(&grid, &scratch);
    *placement = placement_new(arena, spec->partition_count, spec->replica_count);
    write_placement(&grid, placement);
    arena_free(&scratch);
    return true;
}
