/* server/monitor/load_sheet.h: what clients did while somebody watched. Nothing is counted at other
 * times. A zeroed sheet is empty. Threads: one at a time. */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "schema/load_calls.h"

enum { LOAD_MAX_CLIENTS = 1000, LOAD_MAX_TOPICS = 10000, LOAD_MAX_NAME_BYTES = 255 };

struct load_sheet {
    struct link link; /* In a shard's list of those that are being filled in. */
    struct table clients, topics;
    struct arena arena;
};

/* Each adds to the row of those names. Beyond the limit, new client ids share their user's row
 * "(other)", so a user who invents ids hides nobody else; beyond twice it, so do new users. */
void load_sheet_add_client(struct load_sheet *sheet,
                           const struct measure_load_response_client *more);
void load_sheet_add_topic(struct load_sheet *sheet, const struct measure_load_response_topic *more);
void load_sheet_merge(struct load_sheet *sheet, const struct load_sheet *other);
/* The rows last as long as the sheet. */
void load_sheet_report(struct load_sheet *sheet, struct measure_load_response *out);
void load_sheet_free(struct load_sheet *sheet);

static inline void load_sheets_add_topic(const struct list *sheets, const char *name,
                                         int64_t produced_bytes, int64_t fetched_bytes) {
    LIST_EACH(sheets, struct load_sheet, sheet, link)
        load_sheet_add_topic(
            sheet, &(struct measure_load_response_topic){name, produced_bytes, fetched_bytes});
}
