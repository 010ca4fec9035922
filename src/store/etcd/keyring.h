/* store/etcd/keyring.h: the keys by which the voters' etcd members know each other. Each voter
 * makes a key of its own, and trusts the public keys that it is told of when it calls the other
 * voters' controller listeners. So no secret travels, nothing that a caller says is believed, and
 * no authority's certificate makes anyone a peer.
 *
 *     FOLDER/etcd-tls/key.pem       this voter's private key, made once
 *     FOLDER/etcd-tls/voter-N.der   the public key of the Nth voter in the settings, from 0
 *     FOLDER/etcd-tls/member.pem    its member's certificate
 *     FOLDER/etcd-tls/trusted.pem   a certificate for each voter's key, as etcd takes no bare keys
 *
 * All but the first are written anew before a member starts, which is the only time that etcd reads
 * whom to trust. Threads: one. */
#pragma once

#include "base/bytes.h"
#include "base/err.h"

#define KEYRING_FOLDER_NAME "etcd-tls"
#define KEYRING_KEY_NAME "key.pem"
#define KEYRING_MEMBER_NAME "member.pem"
#define KEYRING_TRUSTED_NAME "trusted.pem"

struct keyring;

bool keyring_exists(const char *folder);
/* Reads this voter's key, or makes one. It trusts whom it did, so that etcd can start even if
 * voters need the metadata to let each other in. */
MUST_USE struct keyring *keyring_open(const char *folder, size_t voter_count, struct err *err);
/* Takes NULL. */
void keyring_close(struct keyring *keyring);

/* Absolute. This and the next last as long as the keyring. */
const char *keyring_folder(const struct keyring *keyring);
/* In DER. */
struct bytes keyring_public_key(const struct keyring *keyring);

/* Replaces the key of the voter at that index in the settings; what is no key leaves it with none.
 * Returns whether that changes who is trusted. */
bool keyring_trust(struct keyring *keyring, size_t index, struct bytes public_key);
/* The other members call this voter's at `host`. */
MUST_USE bool keyring_write_certificates(const struct keyring *keyring, const char *host,
                                         struct err *err);
