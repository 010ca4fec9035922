#include "server/monitor/load_sheet.h"

#include "base/utf8.h"

#define OTHERS "(other)"

struct client_row {
    struct table_entry entry;
    struct measure_load_response_client counts;
};

struct topic_row {
    struct table_entry entry;
    struct measure_load_response_topic counts;
};

static size_t put_name(char *key, const char *name) {
    size_t length = (size_t)utf8_prefix_length(name, LOAD_MAX_NAME_BYTES);
    memcpy(key, name, length);
    key[length] = '\0';
    return length + 1;
}

/* NULL if it is new, and the sheet has that many. */
static struct client_row *client_row(struct load_sheet *sheet, const char *user,
                                     const char *client_id, size_t limit) {
    char key[2 * (LOAD_MAX_NAME_BYTES + 1)];
    size_t user_size = put_name(key, user), size = user_size + put_name(key + user_size, client_id);
    struct client_row *row = TABLE_FIND(&sheet->clients, key, size, struct client_row, entry);
    if (row || table_count(&sheet->clients) >= limit)
        return row;
    const char *kept = arena_copy(&sheet->arena, key, size);
    row = ARENA_NEW(&sheet->arena, struct client_row);
    row->counts = (struct measure_load_response_client){kept, kept + user_size};
    table_add(&sheet->clients, &row->entry, kept, size);
    return row;
}

void load_sheet_add_client(struct load_sheet *sheet,
                           const struct measure_load_response_client *more) {
    struct client_row *row = client_row(sheet, more->user, more->client_id, LOAD_MAX_CLIENTS);
    if (!row)
        row = client_row(sheet, more->user, OTHERS, (size_t)2 * LOAD_MAX_CLIENTS);
    if (!row)
        row = client_row(sheet, OTHERS, OTHERS, SIZE_MAX);
    ASSERT(row);
    row->counts.request_count += more->request_count;
    row->counts.received_bytes += more->received_bytes;
    row->counts.sent_bytes += more->sent_bytes;
    row->counts.busy_us += more->busy_us;
    row->counts.throttled_ms += more->throttled_ms;
}

void load_sheet_add_topic(struct load_sheet *sheet,
                          const struct measure_load_response_topic *more) {
    if (more->produced_bytes == 0 && more->fetched_bytes == 0)
        return;
    const char *name = more->name;
    struct topic_row *row = TABLE_FIND_TEXT(&sheet->topics, name, struct topic_row, entry);
    if (!row && table_count(&sheet->topics) >= LOAD_MAX_TOPICS) {
        name = OTHERS;
        row = TABLE_FIND_TEXT(&sheet->topics, name, struct topic_row, entry);
    }
    if (!row) {
        row = ARENA_NEW(&sheet->arena, struct topic_row);
        row->counts.name = arena_text(&sheet->arena, name);
        table_add(&sheet->topics, &row->entry, row->counts.name, strlen(name));
    }
    row->counts.produced_bytes += more->produced_bytes;
    row->counts.fetched_bytes += more->fetched_bytes;
}

void load_sheet_merge(struct load_sheet *sheet, const struct load_sheet *other) {
    TABLE_EACH(&other->clients, struct client_row, row, entry)
        load_sheet_add_client(sheet, &row->counts);
    TABLE_EACH(&other->topics, struct topic_row, row, entry)
        load_sheet_add_topic(sheet, &row->counts);
}

void load_sheet_report(struct load_sheet *sheet, struct measure_load_response *out) {
    out->clients =
        measure_load_response_client_new(&sheet->arena, (int32_t)table_count(&sheet->clients));
    out->topics =
        measure_load_response_topic_new(&sheet->arena, (int32_t)table_count(&sheet->topics));
    TABLE_EACH(&sheet->clients, struct client_row, row, entry)
        out->clients[out->client_count++] = row->counts;
    TABLE_EACH(&sheet->topics, struct topic_row, row, entry)
        out->topics[out->topic_count++] = row->counts;
}

void load_sheet_free(struct load_sheet *sheet) {
    table_clear(&sheet->clients);
    table_clear(&sheet->topics);
    arena_free(&sheet->arena);
}
