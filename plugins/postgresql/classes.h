/* postgresql/classes.h: the two connectors. docs/connect-postgresql.md is their manual. */
#pragma once

#include <klamm/connector.h>

extern const klamm_source_class pg_source_class;
extern const klamm_sink_class pg_sink_class;
