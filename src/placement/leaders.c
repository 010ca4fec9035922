/* The broker with the most leaders passes one to a broker with at least two fewer, if need be along
 * a chain of brokers that each pass another on. One that reaches no such broker is done, and so are
 * all that it reaches. */
#include "placement/leaders.h"

struct visit {
    int64_t search; /* The last that came here. */
    int32_t from;
    size_t place; /* Of the partition that led here, in that broker's `movable`. */
    bool is_done;
};

struct evening {
    struct draft *draft;
    struct visit *visits;
    int32_t *queue;
    int64_t search;
};

static bool is_in_leader_racks(const struct draft *draft, const struct draft_partition *partition,
                               int32_t broker) {
    return partition->is_leader_rack && partition->is_leader_rack[draft->brokers[broker].rack];
}

static bool may_lead(const struct draft *draft, const struct draft_partition *partition,
                     int32_t broker) {
    if (!partition->is_leader_rack || is_in_leader_racks(draft, partition, broker))
        return draft->brokers[broker].is_open;
    for (int32_t i = 0; i < partition->count; i++)
        if (is_in_leader_racks(draft, partition, partition->now[i]))
            return false;
    return draft->brokers[broker].is_open;
}

static void put_first(struct draft_partition *partition, int32_t broker) {
    for (int32_t i = partition->count - 1; i > 0; i--) {
        if (partition->now[i] == broker) {
            partition->now[i] = partition->now[i - 1];
            partition->now[i - 1] = broker;
        }
    }
}

static void count_leaders(struct draft *draft) {
    for (int32_t i = 0; i < draft->broker_count; i++)
        draft->brokers[i].load = (int64_t)(draft->brokers[i].movable.count = 0);
    for (int32_t i = 0; i < draft->partition_count; i++) {
        struct draft_partition *partition = &draft->partitions[i];
        bool is_movable = !partition->is_held && draft->brokers[partition->now[0]].is_open;
        int32_t first = 0;
        while (is_movable && first < partition->count &&
               !may_lead(draft, partition, partition->now[first]))
            first++;
        if (first < partition->count)
            put_first(partition, partition->now[first]);
        draft->brokers[partition->now[0]].load++;
        if (is_movable && first < partition->count)
            ARRAY_PUSH(&draft->brokers[partition->now[0]].movable, i);
    }
}

/* Breadth first, so that few leaders change. It returns the emptiest of the first few brokers that
 * will do, or -1. */
static int32_t find_taker(struct evening *evening, int32_t giver) {
    enum { MORE_PARTITIONS = 32 };
    struct draft *draft = evening->draft;
    int32_t count = 0, taker = -1;
    int64_t enough = draft->brokers[giver].load - 2;
    evening->visits[evening->queue[count++] = giver].search = ++evening->search;
    for (int32_t i = 0; i < count && taker < 0; i++) {
        struct draft_broker *broker = &draft->brokers[evening->queue[i]];
        for (size_t step = 0, more = 0; step < broker->movable.count && more < MORE_PARTITIONS;
             step++) {
            size_t place = broker->cursor = (broker->cursor + 1) % broker->movable.count;
            const struct draft_partition *partition =
                &draft->partitions[broker->movable.items[place]];
            for (int32_t j = 1; j < partition->count; j++) {
                int32_t next = partition->now[j];
                struct visit *visit = &evening->visits[next];
                if (visit->search == evening->search || visit->is_done ||
                    !may_lead(draft, partition, next))
                    continue;
                *visit = (struct visit){evening->search, evening->queue[i], place};
                evening->queue[count++] = next;
                if (draft->brokers[next].load <= enough)
                    enough = draft->brokers[taker = next].load - 1;
            }
            more += taker >= 0;
        }
    }
    for (int32_t i = 0; taker < 0 && i < count; i++)
        evening->visits[evening->queue[i]].is_done = true;
    return taker;
}

static void pass_along(struct evening *evening, int32_t giver, int32_t taker) {
    struct draft *draft = evening->draft;
    draft->brokers[giver].load--;
    draft->brokers[taker].load++;
    for (int32_t to = taker; to != giver; to = evening->visits[to].from) {
        struct visit visit = evening->visits[to];
        struct draft_broker *from = &draft->brokers[visit.from];
        int32_t partition = from->movable.items[visit.place];
        from->movable.items[visit.place] = from->movable.items[--from->movable.count];
        ARRAY_PUSH(&draft->brokers[to].movable, partition);
        put_first(&draft->partitions[partition], to);
    }
}

void draft_even_leaders(struct draft *draft) {
    count_leaders(draft);
    struct evening evening = {draft, ARENA_ARRAY(&draft->arena, struct visit, draft->broker_count),
                              ARENA_ARRAY(&draft->arena, int32_t, draft->broker_count)};
    for (;;) {
        int32_t giver = -1;
        for (int32_t i = 0; i < draft->broker_count; i++)
            if (draft->brokers[i].is_open && !evening.visits[i].is_done &&
                (giver < 0 || draft->brokers[i].load > draft->brokers[giver].load))
                giver = i;
        if (giver < 0)
            return;
        int32_t taker = find_taker(&evening, giver);
        if (taker >= 0)
            pass_along(&evening, giver, taker);
    }
}
