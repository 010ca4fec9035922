/* server/limits/meters.h: what clients have lately used of their quotas on this node.
 * Threads: any. */
#pragma once

#include "base/gauge.h"
#include "metadata/quotas.h"

/* Past the first the meter that was used longest ago is dropped, and names that agree in their
 * first bytes share one. */
enum { MAX_METERS = 100 * 1000, MAX_METERED_NAME_BYTES = 255 };

/* For how long a kind of quota may be saved up. */
double quota_burst_seconds(const struct broker_config *config, enum quota_kind kind);
/* A quota is for the user's name, without the type of the principal. */
struct quota_entity quota_entity_of_client(const char *principal, const char *client_id);

struct meters;

NEVER_NULL struct meters *meters_new(void);
/* Takes NULL. */
void meters_free(struct meters *meters);

/* The same as gauge_charge(), on the gauge of those who share the allowance. 0 without a limit. */
int32_t meters_charge(struct meters *meters, const struct broker_config *config,
                      enum quota_kind kind, const struct allowance *allowance, double amount,
                      int64_t now_ms);
