/* The settings of security that have a syntax of their own, and a certificate's subject. The first
 * byte chooses which. */
#include "fuzz.h"

#include "config/jaas.h"
#include "config/principal_rules.h"
#include "net/basic_auth.h"
#include "net/tls_stores.h"
#include "net/tls_subject.h"
#include "os/confinement.h"
#include "server/security/scram_users.h"

#include <dlfcn.h>

#define MODULE "org.apache.kafka.common.security.plain.PlainLoginModule"

static bool read_jaas(const char *text, struct properties *found, struct err *err) {
    bool has_section;
    return jaas_read_setting(text, SASL_PLAIN, found, err) ||
           jaas_read_file(text, "KafkaServer", SASL_PLAIN, found, &has_section, err) ||
           jaas_read_sole_module(text, "KafkaConnect", "PropertyFileLoginModule", found, err);
}

static bool read_rules(const char *text, struct err *err) {
    struct principal_rules *rules = principal_rules_parse(text, err);
    struct buffer name = {0};
    ASSERT(!rules || principal_rules_apply(rules, "CN=Ann,OU=Ops", &name) || name.size == 0);
    buffer_free(&name);
    principal_rules_free(rules);
    return rules != NULL;
}

static bool read_users(const char *text, struct properties *settings, struct err *err) {
    struct buffer records = {0};
    properties_set(settings, "sasl.scram.initial.users", text);
    /* Salting a password would take most of the time. */
    bool ok = strstr(text, "[password") || strstr(text, ",password") ||
              scram_users_write_initial(&records, settings, err);
    buffer_free(&records);
    return ok;
}

static bool read_pem(const char *text, struct properties *settings, struct err *err) {
    struct tls_store store = {0};
    properties_set(settings, "ssl.truststore.certificates", text);
    bool ok = openssl_load(err) && tls_store_read_trust(&store, settings, err);
    tls_store_free(&store);
    return ok;
}

/* Klamm itself never reads a name apart from its certificate, so it has not loaded these two. */
static void write_subject(struct bytes der) {
    static X509_NAME *(*decode)(X509_NAME **, const uint8_t **, long);
    static void (*release)(X509_NAME *);
    if (!decode) {
        struct err err;
        void *library = openssl_load(&err) ? dlopen("libcrypto.so.3", RTLD_NOW) : NULL;
        ASSERT(library && (*(void **)&decode = dlsym(library, "d2i_X509_NAME")) &&
               (*(void **)&release = dlsym(library, "X509_NAME_free")));
    }
    X509_NAME *name = decode(NULL, &der.data, (long)der.size);
    struct buffer text = {0};
    if (name)
        tls_subject_write(name, &text);
    ASSERT(strlen(buffer_text(&text)) == text.size);
    buffer_free(&text);
    release(name);
}

/* The first line is an Authorization header, and the rest a file of users. */
static bool read_login(const char *text, struct arena *arena, struct err *err) {
    size_t length = strcspn(text, "\n");
    struct basic_auth *auth = basic_auth_parse("users", bytes_of_text(text + length), 0, err);
    if (!auth)
        return false;
    char *own = basic_auth_own_header(auth);
    ASSERT(basic_auth_judge(auth, own, NULL) == LOGIN_ACCEPTED);
    ASSERT(basic_auth_judge(auth, arena_text_n(arena, text, length), NULL) != LOGIN_MISSING);
    free(own);
    basic_auth_close(auth);
    return true;
}

/* Nothing is opened. Whatever is allowed must have named the folder. */
static bool read_path(const char *text, struct arena *arena) {
    struct confinement confinement = confinement_of(&(const char *){"/klamm-fuzz/in"}, 1, arena);
    ASSERT(!confinement_allows(&confinement, text) ||
           (strstr(text, "klamm-fuzz/") && strstr(text, "/in")));
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return 0;
    if (data[0] == 's') {
        write_subject((struct bytes){data + 1, size - 1});
        return 0;
    }
    struct arena arena = {0};
    struct properties properties = {0};
    struct err err;
    const char *text = arena_text_n(&arena, (const char *)data + 1, size - 1);
    bool ok = data[0] == 'j'   ? read_jaas(text, &properties, &err)
              : data[0] == 'b' ? read_login(text, &arena, &err)
              : data[0] == 'c' ? read_path(text, &arena)
              : data[0] == 'r' ? read_rules(text, &err)
              : data[0] == 'u' ? read_users(text, &properties, &err)
                               : read_pem(text, &properties, &err);
    ASSERT(ok || err.code == INVALID_CONFIG);
    properties_free(&properties);
    arena_free(&arena);
    return 0;
}

void fuzz_seeds(void (*add)(struct bytes seed)) {
    add(bytes_of_text("j" MODULE " required username=a user_a='b\\'c' /* d */ e=\"f\\n\";"));
    add(bytes_of_text("j// a\nKafkaServer { B optional; " MODULE " required c=\"d\"; };\nE {};"));
    /* CN=" a,", and then O=b with a serial number beside it. */
    add(bytes_of_text("s\x30\x24\x31\x0c\x30\x0a\x06\x03\x55\x04\x03\x0c\x03 a,\x31\x14"
                      "\x30\x08\x06\x03\x55\x04\x0a\x0c\x01\x62"
                      "\x30\x08\x06\x03\x55\x04\x05\x13\x01\x37"));
    add(bytes_of_text("jKafkaConnect { PropertyFileLoginModule required file=a; }; KafkaServer { B "
                      "optional; };"));
    add(bytes_of_text("bBasic YW5uOnM6MQ== \nann: s:1\r\nbob=\\u00e9\n"));
    add(bytes_of_text("c/klamm-fuzz/./out/..//in/a/../b"));
    add(bytes_of_text("rRULE:^CN=(.*?),OU=(D)?(.*)$/$1@$2$31\\/$9/L,\n RULE:a\\/b//U, DEFAULT"));
    add(bytes_of_text(
        "uSCRAM-SHA-256=[name=\"a\",salt=YWJj,saltedpassword=\"ZGVm\",iterations=4096]; "
        "SCRAM-SHA-512=[name=b,salt=,saltedpassword=]"));
    add(bytes_of_text(
        "p-----BEGIN CERTIFICATE----- MIIB AAAA -----END CERTIFICATE-----\r\n"
        "-----BEGIN RSA PRIVATE KEY-----\nA: b\n\nAAAA\n-----END RSA PRIVATE KEY-----"));
}
