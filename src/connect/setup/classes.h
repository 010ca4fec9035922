/* connect/setup/classes.h: the classes that a worker has: the built-in ones, and those of the
 * shared libraries on its plugin.path. Threads: any number of readers. */
#pragma once

#include "config/setting.h"

#include <klamm/connector.h>

struct classes;

/* A set of kinds. */
#define KIND(name) (1u << KLAMM_KIND_##name)
#define CONNECTOR_KINDS (KIND(SOURCE) | KIND(SINK))
#define ALL_KINDS (~0u)

/* What on the path cannot be loaded is logged and left out. Libraries are never unloaded. */
NEVER_NULL struct classes *classes_load(struct text_list plugin_path);
/* Takes NULL. */
void classes_free(struct classes *classes);

/* Sorted by name; NULL past the end. Each is the start of its kind's whole struct, as this release
 * defines it, and has a version. */
const klamm_class *classes_at(const struct classes *classes, size_t index);
/* By its name or an alias. Fails with INVALID_CONFIG, saying where a Java class can run. */
MUST_USE const klamm_class *classes_find(const struct classes *classes, const char *name,
                                         unsigned kinds, struct err *err);

/* Of a source or a sink. */
const klamm_planner *class_planner(const klamm_class *class);
