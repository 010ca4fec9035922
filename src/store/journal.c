#include "store/journal_back_end.h"

bool journal_read_head(struct journal *journal, struct journal_head *head, struct err *err) {
    return journal->operations->read_head(journal, head, err);
}

bool journal_claim(struct journal *journal, int32_t epoch, int32_t controller_id, struct err *err) {
    return journal->operations->claim(journal, epoch, controller_id, err);
}

bool journal_load(struct journal *journal, int64_t sequence, journal_visitor *visit, void *context,
                  struct err *err) {
    return journal->operations->load(journal, sequence, visit, context, err);
}

bool journal_append(struct journal *journal, int64_t sequence, struct bytes records,
                    struct err *err) {
    return journal->operations->append(journal, sequence, records, err);
}

bool journal_wants_snapshot(const struct journal *journal, int64_t limit_bytes) {
    return journal->operations->wants_snapshot(journal, limit_bytes);
}

bool journal_snapshot(struct journal *journal, struct bytes records, struct err *err) {
    return journal->operations->snapshot(journal, records, err);
}
