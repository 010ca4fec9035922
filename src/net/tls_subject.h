/* net/tls_subject.h: a certificate's subject as Java's X500Principal writes it (RFC 2253), since
 * that is what ACLs and mapping rules from Kafka hold. OpenSSL's own form knows more keywords, and
 * escapes fewer characters. */
#pragma once

#include "base/buffer.h"
#include "net/openssl_library.h"

void tls_subject_write(const X509_NAME *name, struct buffer *out);
