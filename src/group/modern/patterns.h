/* group/modern/patterns.h: keeps the topics that members' patterns match up to date. Matching is an
 * errand, done in the name of the member whose request found it due. */
#pragma once

#include "group/modern/modern.h"

/* It may take long, so it is for a worker. Fails with INVALID_REGULAR_EXPRESSION. */
MUST_USE bool pattern_check(const char *text, struct err *err);
/* Starts matching, if a pattern is new or topics have come or gone. */
void patterns_match_if_due(struct modern_group *modern, struct decision *decision);
void patterns_drop_unused(struct modern_group *modern, struct decision *decision);
