/* os/crash.h: says what is needed to find a bug, when one ends the process. */
#pragma once

/* From now on a fault or an abort, as after a failed ASSERT, logs the build id and a backtrace. The
 * process then dies of the signal as it would have, core dump and all. A signal that already has a
 * handler, such as a sanitizer's, is left to it. Call it once, before there are threads. */
void crash_report_from_now(void);
