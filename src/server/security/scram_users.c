#include "server/security/scram_users.h"

#include "base/text.h"
#include "metadata/record.h"
#include "net/openssl_library.h"
#include "net/sasl/server.h"

#define INITIAL_KEY "sasl.scram.initial.users"
#define SPACES " \t\r\n"

enum { MAX_INITIAL_USERS = 100 };

static bool check_credential(const char *user, int32_t iterations, struct bytes salt,
                             struct err *err) {
    if (!*user || strlen(user) > SASL_MAX_USER_BYTES)
        return fail(err, UNACCEPTABLE_CREDENTIAL, "a user's name has 1 to %d bytes",
                    SASL_MAX_USER_BYTES);
    if (iterations < SCRAM_MIN_ITERATIONS || iterations > SCRAM_MAX_ITERATIONS)
        return fail(err, UNACCEPTABLE_CREDENTIAL, "it has %d iterations; expected %d to %d",
                    iterations, SCRAM_MIN_ITERATIONS, SCRAM_MAX_ITERATIONS);
    return salt.size <= MAX_SALT_BYTES ||
           fail(err, UNACCEPTABLE_CREDENTIAL, "a salt has at most %d bytes", MAX_SALT_BYTES);
}

bool scram_user_write(struct buffer *records, const char *user, enum sasl_mechanism mechanism,
                      int32_t iterations, struct bytes salt, struct bytes salted_password,
                      struct err *err) {
    if (!check_credential(user, iterations, salt, err) || !openssl_load(err))
        return false;
    struct scram_keys keys = scram_derive(mechanism, salted_password);
    WRITE_RECORD(records, credential_record, user, (int8_t)mechanism, iterations, salt,
                 scram_key_bytes(&keys.stored), scram_key_bytes(&keys.server));
    return true;
}

/* NAME=VALUE up to a comma or the bracket, where the value may be in quotes. */
static bool take_field(const char **text, struct properties *fields, struct arena *arena) {
    size_t length = strcspn(*text, "=,]");
    if ((*text)[length] != '=')
        return false;
    const char *name = text_trimmed(*text, length, arena), *value = *text + length + 1;
    bool is_quoted = *value == '"';
    value += is_quoted;
    length = strcspn(value, is_quoted ? "\"" : ",]");
    if (!value[length])
        return false;
    properties_set(fields, name, arena_text_n(arena, value, length));
    *text = value + length + is_quoted;
    *text += **text == ',';
    return text_list_holds(text_list_split("name,password,salt,saltedpassword,iterations", arena),
                           name);
}

static bool write_fields(struct buffer *records, enum sasl_mechanism mechanism,
                         const struct properties *fields, struct arena *arena, struct err *err) {
    const char *user = properties_get(fields, "name"),
               *password = properties_get(fields, "password");
    const char *salt_text = properties_get(fields, "salt"),
               *count = properties_get(fields, "iterations");
    struct bytes salted = sasl_from_base64(properties_get(fields, "saltedpassword"), arena);
    struct bytes salt =
        salt_text ? sasl_from_base64(salt_text, arena) : random_secret(arena, SCRAM_SALT_BYTES);
    int32_t iterations = SCRAM_MIN_ITERATIONS;
    if (!user || !salt.data || (password ? salted.data != NULL : !salted.data || !salt_text) ||
        (count && !text_to_i32(count, &iterations)))
        return fail(
            err, INVALID_CONFIG,
            "expected a name, and either a password or a salt and saltedpassword in base64");
    if (!check_credential(user, iterations, salt, err))
        return false;
    struct scram_key key;
    if (password) {
        key = scram_salt_password(mechanism, password, salt, iterations);
        salted = scram_key_bytes(&key);
    }
    return scram_user_write(records, user, mechanism, iterations, salt, salted, err);
}

static bool write_entry(struct buffer *records, const char **text, struct err *err) {
    struct arena arena = {0};
    struct properties fields = {0};
    size_t length = strcspn(*text, "=");
    enum sasl_mechanism mechanism;
    bool ok = sasl_mechanism_parse(text_trimmed(*text, length, &arena), &mechanism) &&
              sasl_is_scram(mechanism) && text_starts_with(*text + length, "=[");
    for (*text += ok ? length + 2 : 0; ok && **text != ']';)
        ok = take_field(text, &fields, &arena);
    *text += ok;
    ok = ok ? write_fields(records, mechanism, &fields, &arena, err)
            : fail(err, INVALID_CONFIG,
                   "expected SCRAM-SHA-256=[name=USER,password=PASSWORD], or -512");
    properties_free(&fields);
    arena_free(&arena);
    return ok;
}

bool scram_users_write_initial(struct buffer *records, const struct properties *settings,
                               struct err *err) {
    const char *text = security_text(settings, INITIAL_KEY);
    if (text && !openssl_load(err))
        return false;
    for (int number = 1; text && *(text += strspn(text, SPACES ";")); number++) {
        if (number > MAX_INITIAL_USERS)
            return security_reject(settings, INITIAL_KEY, err, "it may have %d entries",
                                   MAX_INITIAL_USERS);
        if (!write_entry(records, &text, err))
            return security_reject(settings, INITIAL_KEY, err, "entry %d: %s", number,
                                   err->message);
    }
    return true;
}
