#include "connect/builtin.h"

const klamm_connect_plugin builtin_transforms = {sizeof(klamm_connect_plugin),
                                                 KLAMM_CONNECT_ABI_VERSION};
