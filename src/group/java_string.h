/* group/java_string.h: what Java computes from a string, where Kafka's behaviour rests on it. Java
 * holds UTF-16, and reads malformed UTF-8 as replacement characters. */
#pragma once

#include "base/base.h"

/* String.hashCode(). */
int32_t java_string_hash(const char *text);
/* String.length(). */
size_t java_string_length(const char *text);
