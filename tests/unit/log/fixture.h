/* A log in a folder of its own, with a clock that the test moves. */
#pragma once

#include "disk.h"
#include "log/cleaner.h"
#include "log/flush.h"
#include "log/read.h"
#include "log/replicate.h"
#include "log/retention.h"
#include "log/transactions.h"
#include "protocol/batch_builder.h"
#include "support/test.h"

#define START_MS INT64_C(1700000000000)

struct fixture {
    struct test *t;
    const char *path;
    struct log *log;
    struct log_config config;
    pthread_mutex_t mutex;
    struct descriptor_budget budget;
    struct workspace *workspace;
    struct buffer buffer;
    struct log_appended appended;
    int64_t now_ms;
};

/* With Kafka's defaults, and not yet open. The disk is healthy again. */
struct fixture *fixture_new(struct test *t);
/* Closes the log if it is open, as kill -9 would, and opens it with the fixture's config. */
MUST_USE bool try_reopen(struct fixture *f);
void reopen(struct fixture *f);
/* The same after a clean shutdown. */
void restart(struct fixture *f);

/* All is optional. `records` is words such as "k=v", "k=" for a tombstone and "v" for no key, each
 * perhaps followed by "@MS", a time relative to now. */
struct batch_spec {
    const char *records;
    size_t padding; /* Adds a record with a value of this size. */
    enum codec codec;
    int64_t producer; /* 0 for none. */
    int16_t epoch;
    int32_t sequence;
    int attributes; /* With BATCH_CONTROL it is a marker. */
    bool is_commit;
    const struct txn_guard *guard;
    /* Appended as a follower does, with this leader epoch, after a gap of so many offsets. */
    bool is_copied;
    int32_t leader_epoch;
    int64_t gap;
};
MUST_USE bool try_append_spec(struct fixture *f, struct batch_spec spec);
#define TRY_APPEND(f, ...) try_append_spec(f, (struct batch_spec){__VA_ARGS__})
#define APPEND(f, ...) EXPECT_OK(TRY_APPEND(f, __VA_ARGS__))
void append_marker(struct fixture *f, int64_t producer, int16_t epoch, bool is_commit);
/* Makes the next append start a segment. */
void roll(struct fixture *f);

/* As the server does it: log_read(), and log_read_cold() if need be. */
MUST_USE bool try_fetch(struct fixture *f, struct log_query query, struct log_range *range);
/* The range's bytes, in the test's arena. Releases the range. */
struct bytes take_range(struct fixture *f, struct log_range *range);
/* Batches as "[OFFSET:WORD OFFSET:WORD]", with COMMIT and ABORT for markers. */
const char *describe_batches(struct fixture *f, struct bytes batches);
/* One fetch, or as many as a consumer needs for the whole log. */
const char *fetch(struct fixture *f, int64_t offset, int32_t max_bytes);
const char *consume(struct fixture *f);

void enforce_retention(struct fixture *f);
MUST_USE bool try_clean(struct fixture *f, size_t max_map_bytes);
void clean(struct fixture *f);

/* The folder's files that end in `suffix`, with their leading zeroes left out. */
const char *list_files(struct fixture *f, const char *suffix);
const char *path_of(struct fixture *f, int64_t offset, const char *suffix);
const char *path_named(struct fixture *f, const char *name);
struct bytes read_file(struct fixture *f, const char *path);
void write_file(struct fixture *f, const char *path, struct bytes contents);
void flip_byte(struct fixture *f, const char *path, size_t position);
