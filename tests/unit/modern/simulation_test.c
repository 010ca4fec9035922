/* Members come, go, dawdle and lose answers, while topics change and the coordinator fails over. */
#include "fixture.h"

static uint64_t below(struct fixture *f, uint64_t bound) { return rng_below(f->t->rng, bound); }

static void expect_no_two_owners(const struct fixture *f) {
    for (int a = 0; a < MEMBER_COUNT; a++)
        for (int b = 0; b < a; b++)
            EXPECT(!sets_meet(f->members[a].owned, f->members[b].owned));
}

static void act_as_member(struct fixture *f, struct consumer *member) {
    static const char *const racks[] = {"r0", "r1", "r2"}, *const topics[] = {"t", "u", "v"};
    uint64_t choice = below(f, 100);
    if (choice < 55) {
        if (beat(f, member, below(f, 8) == 0) != NO_ERROR)
            forget_all(member);
        take_gains(member);
    } else if (choice < 88) {
        obey(member);
    } else if (choice < 91) {
        leave(f, member, member->instance_id && below(f, 2) ? STATIC_LEAVE_EPOCH : LEAVE_EPOCH);
        member->id[1] = (char)('a' + below(f, 26));
    } else if (choice < 94) {
        member->rack = racks[below(f, 3)];
    } else if (choice < 98) {
        member->topics[1] = topics[below(f, 3)];
        member->topic_count = (int32_t)below(f, 3);
    } else {
        member->pattern = below(f, 2) ? "[uv]" : "";
    }
}

/* The last decision's answer never left, and any part of its records may have been lost. */
static void crash_in_a_heartbeat(struct fixture *f, struct consumer *member) {
    size_t safe_count = f->log.count;
    beat(f, member, true);
    f->log.count = safe_count + below(f, f->log.count - safe_count + 1);
    restart(f, below(f, 2));
}

static void take_step(struct fixture *f) {
    struct consumer *member = &f->members[below(f, MEMBER_COUNT)];
    const char *topic = below(f, 2) ? "u" : "v";
    uint64_t choice = below(f, 100);
    if (choice < 80)
        act_as_member(f, member);
    else if (choice < 88)
        pass_time(f);
    else if (choice < 91)
        crash_in_a_heartbeat(f, member);
    else if (choice < 93)
        grow_topic(f, topic, 1 + (int32_t)below(f, 9));
    else if (choice < 94 && image_find_topic(&f->image, topic))
        delete_topic(f, topic);
    else if (f->errand)
        run_errand(f);
}

TEST(simulation, no_partition_ever_has_two_owners_and_each_ends_with_one) {
    for (int round = 0; round < 60; round++) {
        struct fixture *f = fixture_new(t, "");
        f->holds_errands = true;
        f->members[0].instance_id = "first";
        f->members[1].instance_id = "second";
        for (int step = 0; step < 1000; step++) {
            take_step(f);
            expect_no_two_owners(f);
        }
        f->holds_errands = false;
        for (int i = 0; i < MEMBER_COUNT; i++) {
            f->members[i].topic_count = 1;
            f->members[i].pattern = "";
        }
        for (int second = 0; second <= SESSION_MS / 1000;
             second++) { /* Those that are gone expire. */
            for (struct consumer *member = f->members; member < f->members + MEMBER_COUNT;
                 member++) {
                if (beat(f, member, false) != NO_ERROR)
                    forget_all(member);
                obey(member);
            }
            advance_ms(f, 1000);
        }
        settle_down(f, MEMBER_COUNT);
        expect_no_two_owners(f);
        for (int i = 0; i < MEMBER_COUNT; i++)
            EXPECT_INT(set_count(f->members[i].owned), 1);
    }
}
