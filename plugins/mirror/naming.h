/* mirror/naming.h: what topics are called on each side of a mirror, as by MirrorMaker's default and
 * identity replication policies. Pure. */
#pragma once

#include <klamm/data.h>

struct mirror_naming {
    const char *source_alias, *target_alias;
    const char *separator;          /* Between an alias and a topic. It may be empty. */
    const char *internal_separator; /* Within the names of the mirror's own topics. */
    bool is_identity;
};

#define MIRROR_HEARTBEATS_TOPIC "heartbeats"

/* It may borrow `topic`. */
const char *mirror_target_topic(const struct mirror_naming *naming, const char *topic,
                                klamm_arena *arena);
/* The topic is named for the cluster that it is not on. */
const char *mirror_syncs_topic(const struct mirror_naming *naming, bool is_on_target,
                               klamm_arena *arena);
const char *mirror_checkpoints_topic(const struct mirror_naming *naming, klamm_arena *arena);

/* A broker's or a mirror's own topic, which no setting has copied. */
bool mirror_is_internal(const struct mirror_naming *naming, const char *topic);
/* The heartbeats of any cluster, however many mirrors they have come through. */
bool mirror_is_heartbeats(const struct mirror_naming *naming, const char *topic);
/* Whether its name says that it has been on the cluster with this alias. */
bool mirror_has_been_on(const struct mirror_naming *naming, const char *topic, const char *alias);

/* A task's settings list its work with commas. */

/* "orders-3". False if the text is not of that form. */
bool mirror_parse_partition(const char *text, klamm_arena *arena, klamm_topic_partition *parsed);
/* A group's id may hold anything, so commas, blanks and percent signs are written as in a URL. */
const char *mirror_escape_group(const char *id, klamm_arena *arena);
const char *mirror_unescape_group(const char *text, klamm_arena *arena);
