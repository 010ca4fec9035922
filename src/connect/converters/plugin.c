#include "connect/builtin.h"

const klamm_connect_plugin builtin_converters = {sizeof(klamm_connect_plugin),
                                                 KLAMM_CONNECT_ABI_VERSION};
