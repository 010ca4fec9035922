/* Stores that are closed when the test ends. */
#pragma once

#include "support/test.h"
#include "tier/store/object_store.h"

#define CLASS_KEY "remote.log.storage.manager.class.name="

/* From the lines of a properties file. NULL, with t->err, on failure. */
struct broker_config *config_of(struct test *t, const char *lines);
struct object_store *store_of(struct test *t, const char *lines);
