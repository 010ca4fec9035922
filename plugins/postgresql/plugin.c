#include "classes.h"

static const klamm_class *const classes[] = {&pg_source_class.base, &pg_sink_class.base};

const klamm_connect_plugin postgresql_plugin = {sizeof(klamm_connect_plugin),
                                                KLAMM_CONNECT_ABI_VERSION, classes,
                                                sizeof(classes) / sizeof(classes[0])};
