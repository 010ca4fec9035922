#include "server/monitor/load_sheet.h"
#include "support/test.h"

static void add(struct load_sheet *sheet, const char *user, const char *client_id) {
    load_sheet_add_client(sheet, &(struct measure_load_response_client){user, client_id, 1});
}

TEST(load_sheet, invented_names_neither_grow_it_nor_hide_another_user) {
    struct load_sheet sheet = {0};
    for (int i = 0; i < 5000; i++)
        add(&sheet, "User:mallory", arena_printf(t->arena, "%d", i));
    add(&sheet, "User:alice", "app");
    for (int i = 0; i < 5000; i++)
        add(&sheet, arena_printf(t->arena, "User:%d", i), "app");
    struct measure_load_response out = {0};
    load_sheet_report(&sheet, &out);
    EXPECT_INT(out.client_count, 2 * LOAD_MAX_CLIENTS + 1);
    EXPECT_TEXT(out.clients[LOAD_MAX_CLIENTS].client_id, "(other)");
    EXPECT_INT(out.clients[LOAD_MAX_CLIENTS].request_count, 5000 - LOAD_MAX_CLIENTS);
    EXPECT_TEXT(out.clients[LOAD_MAX_CLIENTS + 1].user, "User:alice");
    int64_t total = 0;
    for (int32_t i = 0; i < out.client_count; i++)
        total += out.clients[i].request_count;
    EXPECT_INT(total, 10001);
    load_sheet_free(&sheet);
}
