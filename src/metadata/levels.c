#include "metadata/levels.h"

int16_t image_transaction_version(const struct image *image) {
    if (image->level < TRANSACTIONS_LEVEL)
        return 0;
    return (int16_t)(LATEST_TRANSACTION_VERSION - image->transaction_version_lag);
}

bool image_check_transactions(const struct image *image, struct err *err) {
    return image->level >= TRANSACTIONS_LEVEL ||
           fail(err, UNSUPPORTED_VERSION,
                "transactions need " LEVEL_FEATURE " %d, and the cluster is at %d; run "
                "kafka-features.sh upgrade --feature " LEVEL_FEATURE "=%d",
                TRANSACTIONS_LEVEL, image->level, TRANSACTIONS_LEVEL);
}
