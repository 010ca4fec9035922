/* MirrorMaker 2's connectors. docs/mirroring.md is their manual. */
#include "classes.h"

static const klamm_class *const classes[] = {
    &mirror_source_class.base, &mirror_checkpoint_class.base, &mirror_heartbeat_class.base};

const klamm_connect_plugin mirror_plugin = {sizeof(klamm_connect_plugin), KLAMM_CONNECT_ABI_VERSION,
                                            classes, sizeof(classes) / sizeof(classes[0])};
