/* log/trim.h: the files' part of a truncation, ordered so that a crash at any point leaves the log
 * either as it was or truncated.
 *
 *   1. A checkpoint marked `is_truncation` describes what is to be left. That commits it, and
 *      recovery finishes the steps that follow.
 *   2. All else is removed or cut off.
 *   3. A checkpoint without the mark replaces it, and only then may the log grow again. */
#pragma once

#include "log/checkpoint.h"

/* Step 2, durably. */
MUST_USE bool trim_files(const struct directory *directory, const struct checkpoint *checkpoint,
                         struct err *err);
