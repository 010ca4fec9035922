/* net/openssl_library.h: OpenSSL 3, loaded when first needed. Linking it would add to the memory
 * and start-up of every command and node, with or without TLS. Threads: any. */
#pragma once

#include "base/err.h"

#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/param_build.h>
#include <openssl/pkcs12.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

/* Some of its functions are macros. For those, list and call what they stand for. */
#define OPENSSL_FUNCTIONS(X)                                                                       \
    X(ASN1_INTEGER_set)                                                                            \
    X(ASN1_STRING_to_UTF8)                                                                         \
    X(ASN1_TIME_set_string)                                                                        \
    X(BIO_clear_flags)                                                                             \
    X(BIO_ctrl)                                                                                    \
    X(BIO_free)                                                                                    \
    X(BIO_get_data)                                                                                \
    X(BIO_get_new_index)                                                                           \
    X(BIO_meth_new)                                                                                \
    X(BIO_meth_set_ctrl)                                                                           \
    X(BIO_meth_set_read)                                                                           \
    X(BIO_meth_set_write)                                                                          \
    X(BIO_new)                                                                                     \
    X(BIO_new_mem_buf)                                                                             \
    X(BIO_s_mem)                                                                                   \
    X(BIO_set_data)                                                                                \
    X(BIO_set_flags)                                                                               \
    X(BIO_set_init)                                                                                \
    X(BN_bin2bn)                                                                                   \
    X(BN_free)                                                                                     \
    X(CRYPTO_free)                                                                                 \
    X(CRYPTO_memcmp)                                                                               \
    X(ECDSA_SIG_free)                                                                              \
    X(ECDSA_SIG_new)                                                                               \
    X(ECDSA_SIG_set0)                                                                              \
    X(ERR_clear_error)                                                                             \
    X(ERR_peek_error)                                                                              \
    X(ERR_peek_last_error)                                                                         \
    X(ERR_reason_error_string)                                                                     \
    X(EVP_Digest)                                                                                  \
    X(EVP_DigestVerify)                                                                            \
    X(EVP_DigestVerifyInit)                                                                        \
    X(EVP_MD_CTX_free)                                                                             \
    X(EVP_MD_CTX_new)                                                                              \
    X(EVP_PKEY_CTX_free)                                                                           \
    X(EVP_PKEY_CTX_new_from_name)                                                                  \
    X(EVP_PKEY_CTX_set_rsa_padding)                                                                \
    X(EVP_PKEY_Q_keygen)                                                                           \
    X(EVP_PKEY_free)                                                                               \
    X(EVP_PKEY_fromdata)                                                                           \
    X(EVP_PKEY_fromdata_init)                                                                      \
    X(EVP_PKEY_get_bits)                                                                           \
    X(EVP_sha256)                                                                                  \
    X(EVP_sha384)                                                                                  \
    X(EVP_sha512)                                                                                  \
    X(HMAC)                                                                                        \
    X(OBJ_obj2nid)                                                                                 \
    X(OBJ_obj2txt)                                                                                 \
    X(OPENSSL_cipher_name)                                                                         \
    X(OPENSSL_cleanse)                                                                             \
    X(OPENSSL_init_ssl)                                                                            \
    X(OPENSSL_sk_free)                                                                             \
    X(OPENSSL_sk_num)                                                                              \
    X(OPENSSL_sk_value)                                                                            \
    X(OSSL_PARAM_BLD_free)                                                                         \
    X(OSSL_PARAM_BLD_new)                                                                          \
    X(OSSL_PARAM_BLD_push_BN)                                                                      \
    X(OSSL_PARAM_BLD_push_octet_string)                                                            \
    X(OSSL_PARAM_BLD_push_utf8_string)                                                             \
    X(OSSL_PARAM_BLD_to_param)                                                                     \
    X(OSSL_PARAM_free)                                                                             \
    X(PEM_read_bio_PrivateKey)                                                                     \
    X(PEM_read_bio_X509_AUX)                                                                       \
    X(PEM_write_bio_PrivateKey)                                                                    \
    X(PEM_write_bio_X509)                                                                          \
    X(PKCS12_free)                                                                                 \
    X(PKCS12_parse)                                                                                \
    X(PKCS5_PBKDF2_HMAC)                                                                           \
    X(RAND_bytes)                                                                                  \
    X(SSL_CTX_add_client_CA)                                                                       \
    X(SSL_CTX_check_private_key)                                                                   \
    X(SSL_CTX_ctrl)                                                                                \
    X(SSL_CTX_free)                                                                                \
    X(SSL_CTX_get0_certificate)                                                                    \
    X(SSL_CTX_get0_privatekey)                                                                     \
    X(SSL_CTX_get_cert_store)                                                                      \
    X(SSL_CTX_get_verify_mode)                                                                     \
    X(SSL_CTX_new)                                                                                 \
    X(SSL_CTX_set1_cert_store)                                                                     \
    X(SSL_CTX_set_cipher_list)                                                                     \
    X(SSL_CTX_set_ciphersuites)                                                                    \
    X(SSL_CTX_set_default_read_buffer_len)                                                         \
    X(SSL_CTX_set_default_verify_paths)                                                            \
    X(SSL_CTX_set_num_tickets)                                                                     \
    X(SSL_CTX_set_options)                                                                         \
    X(SSL_CTX_set_verify)                                                                          \
    X(SSL_CTX_use_PrivateKey)                                                                      \
    X(SSL_CTX_use_cert_and_key)                                                                    \
    X(SSL_CTX_use_certificate)                                                                     \
    X(SSL_ctrl)                                                                                    \
    X(SSL_do_handshake)                                                                            \
    X(SSL_free)                                                                                    \
    X(SSL_get0_param)                                                                              \
    X(SSL_get0_peer_certificate)                                                                   \
    X(SSL_get_error)                                                                               \
    X(SSL_get_verify_result)                                                                       \
    X(SSL_has_pending)                                                                             \
    X(SSL_is_init_finished)                                                                        \
    X(SSL_new)                                                                                     \
    X(SSL_read_ex)                                                                                 \
    X(SSL_set1_host)                                                                               \
    X(SSL_set_accept_state)                                                                        \
    X(SSL_set_bio)                                                                                 \
    X(SSL_set_connect_state)                                                                       \
    X(SSL_shutdown)                                                                                \
    X(SSL_write_ex)                                                                                \
    X(TLS_method)                                                                                  \
    X(X509V3_EXT_nconf_nid)                                                                        \
    X(X509_EXTENSION_free)                                                                         \
    X(X509_NAME_ENTRY_get_data)                                                                    \
    X(X509_NAME_ENTRY_get_object)                                                                  \
    X(X509_NAME_ENTRY_set)                                                                         \
    X(X509_NAME_add_entry_by_txt)                                                                  \
    X(X509_NAME_entry_count)                                                                       \
    X(X509_NAME_get_entry)                                                                         \
    X(X509_STORE_add_cert)                                                                         \
    X(X509_STORE_set_flags)                                                                        \
    X(X509_VERIFY_PARAM_set1_ip_asc)                                                               \
    X(X509_add_ext)                                                                                \
    X(X509_check_ca)                                                                               \
    X(X509_free)                                                                                   \
    X(X509_get_issuer_name)                                                                        \
    X(X509_get_serialNumber)                                                                       \
    X(X509_get_subject_name)                                                                       \
    X(X509_getm_notAfter)                                                                          \
    X(X509_getm_notBefore)                                                                         \
    X(X509_new)                                                                                    \
    X(X509_set_pubkey)                                                                             \
    X(X509_set_version)                                                                            \
    X(X509_sign)                                                                                   \
    X(X509_verify_cert_error_string)                                                               \
    X(d2i_PKCS12)                                                                                  \
    X(d2i_PUBKEY)                                                                                  \
    X(i2d_ASN1_PRINTABLE)                                                                          \
    X(i2d_ECDSA_SIG)                                                                               \
    X(i2d_PUBKEY)

struct openssl {
#define MEMBER(name) __typeof__(name) *(name);
    OPENSSL_FUNCTIONS(MEMBER)
#undef MEMBER
};

/* Fails with INVALID_CONFIG, saying how to install it. */
MUST_USE bool openssl_load(struct err *err);
/* Once that has succeeded. */
NEVER_NULL const struct openssl *openssl(void);

/* The first cause of this thread's last failure. It forgets them all. */
NEVER_NULL const char *openssl_take_reason(void);
