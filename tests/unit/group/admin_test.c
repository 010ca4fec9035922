#include "fixture.h"

static const char *list(struct fixture *f, const char *state, const char *type) {
    struct list_groups_request in = {&state, state != NULL, &type, type != NULL};
    struct list_groups_response out;
    groups_list(f->groups, &in, &out, f->t->arena);
    const char *text = "";
    for (int32_t i = 0; i < out.group_count; i++)
        text = arena_printf(f->t->arena, "%s%s:%s:%s ", text, out.groups[i].group_id,
                            out.groups[i].protocol_type, out.groups[i].group_state);
    return text;
}

TEST(admin, list_is_filtered_by_state_and_type_in_any_case) {
    struct fixture *f = stable_group(t, "a");
    client(f, "z")->group_id = "h";
    COMMIT(f, "z", .offset = 1);
    EXPECT_TEXT(list(f, NULL, NULL), "g:consumer:Stable h::Empty ");
    EXPECT_TEXT(list(f, " eMpty ", "CLASSIC"), "h::Empty ");
    EXPECT_TEXT(list(f, "Stables", NULL), "");
    EXPECT_TEXT(list(f, NULL, "consumer"), "");
}

static struct describe_groups_response_group describe_in_full(struct fixture *f) {
    struct describe_groups_response_group out = describe_groups_response_group_defaults;
    out.group_id = "g";
    groups_describe(f->groups, 6, &out, f->t->arena);
    return out;
}

TEST(admin, description_has_the_protocol_and_metadata_only_while_stable) {
    struct fixture *f = fixture_new(t);
    EXPECT_CODE(describe_in_full(f).error_code, GROUP_ID_NOT_FOUND);
    form_group(f, "ab");
    struct describe_groups_response_group out = describe_in_full(f);
    EXPECT_TEXT(out.protocol_data, "range");
    EXPECT_TEXT(out.members[1].member_id, client(f, "b")->member_id);
    EXPECT_TEXT(out.members[1].client_host, "/host");
    EXPECT(out.members[1].member_metadata.size > 0);
    join(f, "a");
    out = describe_in_full(f);
    EXPECT_TEXT(out.protocol_data, "");
    EXPECT_INT(out.members[1].member_metadata.size, 0);
    EXPECT(bytes_equal(out.members[1].member_assignment, bytes_of_text("b")));
}
