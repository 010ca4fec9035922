#include "metadata/levels.h"

int16_t image_transaction_version(const struct image *image) {
    if (image->level < TRANSACTIONS_LEVEL)
        return 0;
    return (int16_t)(LATEST_TRANSACTION_VERSION - image->transaction_version_lag);
}

bool image_check_level(const struct image *image, int level, const char *what, struct err *err) {
    return image->level >= level ||
           fail(err, UNSUPPORTED_VERSION,
                "%s need " LEVEL_FEATURE " %d, and the cluster is at %d; run "
                "kafka-features.sh upgrade --feature " LEVEL_FEATURE "=%d",
                what, level, image->level, level);
}
