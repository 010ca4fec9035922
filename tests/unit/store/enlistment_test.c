#include "store/enlistment.h"
#include "store/quorum_record.h"
#include "support/test.h"

#define FOUNDERS "a=http://h1:1,b=http://[::2]:2,c=http://h3:3"

/* Voters 1 to 3, named a to c, with empty disks. */
static struct census *three_voters(struct test *t) {
    struct census *census = ARENA_NEW(t->arena, struct census);
    for (int id = 1; id <= 3; id++) {
        struct census_entry *entry = &census->entries[census->count++];
        *entry = (struct census_entry){{id == 2 ? "::2" : arena_printf(t->arena, "h%d", id), 9093},
                                       arena_printf(t->arena, "voter %d", id),
                                       .has_answered = true,
                                       voter_status_response_defaults};
        entry->status.node_id = id;
        entry->status.back_end = BACK_END_MEMBER;
        entry->status.name = arena_printf(t->arena, "%c", 'a' + id - 1);
        entry->status.peer_port = (uint16_t)id;
    }
    return census;
}

static struct voter_status_response *voter(struct census *census, int id) {
    return &census->entries[id - 1].status;
}

static void silence(struct census *census, int id) {
    census->entries[id - 1].has_answered = false;
    census->entries[id - 1].problem = "refused";
    *voter(census, id) = voter_status_response_defaults;
}

static void make_founder(struct census *census, int id) {
    voter(census, id)->token = "token";
    voter(census, id)->founders = FOUNDERS;
    voter(census, id)->cluster_id = "X";
}

static bool find_place(struct test *t, struct census *census, int id, struct enlistment *place) {
    return enlistment_find_place(census, voter(census, id), place->sponsor, t->arena, place,
                                 t->err);
}

#define NO_PLACE (&(struct enlistment){.sponsor = NO_SPONSOR})

TEST(enlistment, the_lowest_id_founds_and_the_others_follow_its_list) {
    struct census *census = three_voters(t);
    struct enlistment *place = NO_PLACE;
    EXPECT_ERROR(find_place(t, census, 2, place), REQUEST_TIMED_OUT, "for voter 1 to found");
    EXPECT_OK(find_place(t, census, 1, place));
    EXPECT_TEXT(place->members, FOUNDERS);
    EXPECT(place->is_founder && !place->token);

    make_founder(census, 1);
    silence(census, 3);
    EXPECT_OK(find_place(t, census, 2, NO_PLACE) && find_place(t, census, 2, place));
    EXPECT(place->is_founder);
    EXPECT_TEXT(place->token, "token");
}

TEST(enlistment, nothing_is_founded_while_there_is_any_doubt) {
    for (int doubt = 0; doubt < 6; doubt++) {
        struct census *census = three_voters(t);
        struct voter_status_response own = *voter(census, 1);
        const char *expected[] = {"waiting for voter 3 (refused)",
                                  "voter 3 belongs to cluster X",
                                  "has heard from a node of cluster X",
                                  "the same node.id",
                                  "voter 3 to use the etcd of metadata.etcd.endpoints",
                                  "answers at none of the voters' addresses"};
        switch (doubt) {
        case 0: silence(census, 3); break;
        case 1: voter(census, 3)->cluster_id = "X"; break;
        case 2: voter(census, 3)->rumoured_cluster_id = "X"; break;
        case 3: voter(census, 3)->node_id = 2; break;
        case 4: voter(census, 3)->back_end = BACK_END_EXTERNAL; break;
        default: own.name = "a-namesake";
        }
        EXPECT_ERROR(enlistment_find_place(census, &own, NO_SPONSOR, t->arena, NO_PLACE, t->err),
                     REQUEST_TIMED_OUT, expected[doubt]);
        EXPECT_ERROR(enlistment_may_create_journal(census, &own, t->err), REQUEST_TIMED_OUT,
                     expected[doubt]);
    }
}

TEST(enlistment, the_newest_file_of_one_cluster_seeds_the_journal) {
    struct census *census = three_voters(t);
    voter(census, 2)->cluster_id = voter(census, 3)->cluster_id = "X";
    voter(census, 2)->file_sequence = 0;
    voter(census, 3)->file_sequence = 9;
    EXPECT_OK(find_place(t, census, 1, NO_PLACE));
    for (int id = 1; id <= 2; id++)
        EXPECT_ERROR(enlistment_may_create_journal(census, voter(census, id), t->err),
                     REQUEST_TIMED_OUT, "waiting for voter 3 to move its journal");
    EXPECT_OK(enlistment_may_create_journal(census, voter(census, 3), t->err));
    voter(census, 2)->cluster_id = "Y";
    EXPECT_ERROR(find_place(t, census, 1, NO_PLACE), REQUEST_TIMED_OUT,
                 "voter 2 belongs to cluster Y, but voter 3 to cluster X");
}

TEST(enlistment, files_that_were_restored_from_different_backups_seed_nothing) {
    struct census *census = three_voters(t);
    for (int id = 2; id <= 3; id++) {
        voter(census, id)->cluster_id = "X";
        voter(census, id)->file_sequence = 9000 + id;
        voter(census, id)->backup_sequence = 500;
    }
    EXPECT_OK(enlistment_may_create_journal(census, voter(census, 3), t->err));
    voter(census, 3)->backup_sequence = 400;
    EXPECT_ERROR(enlistment_may_create_journal(census, voter(census, 3), t->err), REQUEST_TIMED_OUT,
                 "entry 500, but voter 3 from one of entry 400");
}

TEST(enlistment, a_founder_does_not_give_remote_voters_a_loopback_address) {
    struct census *census = three_voters(t);
    census->entries[0].address.host = "localhost";
    EXPECT_ERROR(find_place(t, census, 1, NO_PLACE), INVALID_CONFIG, "cannot reach each other");
    census->entries[1].address.host = "::1";
    census->entries[2].address.host = "127.0.0.3";
    EXPECT_OK(find_place(t, census, 1, NO_PLACE));
}

static struct census *with_first_wiped(struct test *t) {
    struct census *census = three_voters(t);
    voter(census, 1)->name = "a2";
    make_founder(census, 2);
    make_founder(census, 3);
    return census;
}

TEST(enlistment, a_new_disk_applies_to_one_member_after_another) {
    struct census *census = with_first_wiped(t);
    struct enlistment *place = NO_PLACE;
    for (int round = 0; round < 2; round++) {
        EXPECT_ERROR(find_place(t, census, 1, place), REQUEST_TIMED_OUT, "to be admitted");
        EXPECT_INT(place->sponsor, 1);
    }
    voter(census, 2)->refusal = "busy";
    EXPECT_ERROR(find_place(t, census, 1, place), REQUEST_TIMED_OUT, "did not admit");
    EXPECT_INT(place->sponsor, 2);
    voter(census, 3)->members = "a2=http://h1:1";
    EXPECT_OK(find_place(t, census, 1, place));
    EXPECT(!place->is_founder);
    EXPECT_TEXT(place->members, "a2=http://h1:1");
}

TEST(enlistment, a_new_disk_applies_only_to_a_majority_of_its_own_cluster) {
    struct enlistment *place = NO_PLACE;
    struct census *census = with_first_wiped(t);
    silence(census, 3);
    EXPECT_ERROR(find_place(t, census, 1, place), REQUEST_TIMED_OUT, "waiting for voter 3");
    EXPECT_INT(place->sponsor, NO_SPONSOR);

    census = with_first_wiped(t);
    voter(census, 2)->token = voter(census, 2)->founders = NULL;
    EXPECT_ERROR(find_place(t, census, 1, place), REQUEST_TIMED_OUT, "2 of the 3 voters have lost");

    census = with_first_wiped(t);
    voter(census, 1)->cluster_id = "Y";
    EXPECT_ERROR(find_place(t, census, 1, place), INCONSISTENT_CLUSTER_ID, "belong to cluster Y");
    voter(census, 1)->file_sequence = 3;
    EXPECT_ERROR(find_place(t, census, 1, place), REQUEST_TIMED_OUT, "has a journal file");
    EXPECT_INT(place->sponsor, NO_SPONSOR);
}

TEST(enlistment, a_member_of_a_former_etcd_is_told_so) {
    struct census *census = with_first_wiped(t);
    voter(census, 1)->token = "former";
    enlistment_explain_silence(census, voter(census, 1), t->err);
    EXPECT_CONTAINS(t->err->message, "have founded another etcd");
}
