/* log/scan.h: reads a segment or an index from outside, for the tools that look at files. It opens
 * them only for reading and takes no lock, so a node may be writing meanwhile. Where a cursor stops
 * at bad bytes, a scan tells of them and goes on at the next good batch. */
#pragma once

#include "log/repair.h"

enum { SCAN_MAX_FAULTS = 100 }; /* The last takes in the rest of the file. */

struct segment_file {
    const char *name;
    int64_t base_offset;
    bool has_own_name; /* N.log, so the indexes and the checkpoint speak of it. */
};

typedef ARRAY(struct segment_file) segment_file_array;

/* Adds a partition's segments, in order. Returns whether one is a swap, which stands for others. */
bool scan_list_segments(struct folder_listing listing, segment_file_array *segments);

enum scan_step { SCAN_BATCH, SCAN_BAD_BYTES, SCAN_UNREADABLE, SCAN_END };

struct scan {
    struct cursor cursor;
    bool allows_gaps; /* True at first. The caller may change it, and cursor.end_offset. */
    bool is_at_rest;  /* Set it if nothing can be writing to the file. */
    bool is_adrift;   /* After bad bytes, whose offsets are not known. */
    int fault_count;

    /* What the last step found. */
    struct span span;
    struct batch batch;
    struct finding finding; /* Of bad bytes. */
    struct err cause;
};

/* The base offset is the one that the file's name starts with, or else the first batch's. Fails
 * with errno set. Close it only after a success. */
MUST_USE bool scan_open(struct scan *scan, const char *path, struct err *err);
void scan_close(struct scan *scan);
/* A batch has a good CRC and lies in order. A last one that is still being written is the end. */
MUST_USE enum scan_step scan_next(struct scan *scan);

/* Reads a whole file into an index that has only its kind and base offset. `count` gets the number
 * of its whole entries, less the zeroes with which a running Kafka pads it. */
MUST_USE bool scan_index(const char *path, struct index *index, size_t *count, struct err *err);
/* Gives a running node the time to finish what it may have been in the middle of. */
void scan_pause(void);
