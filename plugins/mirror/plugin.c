#include <klamm/connector.h>

const klamm_connect_plugin mirror_plugin = {sizeof(klamm_connect_plugin),
                                            KLAMM_CONNECT_ABI_VERSION};
