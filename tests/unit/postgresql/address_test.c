#include "../../../plugins/postgresql/address.h"
#include "fixture.h"

/* Its keywords and values, or its error. Nothing connects. */
static const char *read_url(struct test *t, const char *url) {
    struct pg_address address = {fresh_arena()};
    klamm_error *error = pg_address_add_url(&address, url);
    if (error)
        return message_of(t, error);
    struct pg_text text = {address.arena};
    for (size_t i = 0; address.keywords[i]; i++)
        pg_text_printf(&text, "%s=%s;", address.keywords[i], address.values[i]);
    if (address.search_path)
        pg_text_printf(&text, "search_path=%s;", address.search_path);
    return pg_text_get(&text);
}

TEST(address, takes_libpqs_uris) {
    EXPECT_TEXT(read_url(t, "postgres://u:p%40@h:1/d?sslmode=require"),
                "user=u;password=p@;dbname=d;host=h;port=1;sslmode=require;");
    EXPECT_TEXT(read_url(t, "postgresql://h/d?user=a@b"), "user=a@b;dbname=d;host=h;");
}

TEST(address, takes_each_form_of_jdbc_url) {
    EXPECT_TEXT(read_url(t, "jdbc:postgresql:d"), "dbname=d;host=localhost;");
    EXPECT_TEXT(read_url(t, "jdbc:postgresql:/"), "host=localhost;");
    EXPECT_TEXT(read_url(t, "jdbc:postgresql://a:1,[::1]:2/my+d%2Fb"),
                "host=a,::1;port=1,2;dbname=my d/b;");
}

TEST(address, translates_the_jdbc_drivers_properties) {
    EXPECT_TEXT(read_url(t, "jdbc:postgresql://h/?user=a@b&password=x%26+=y&ApplicationName=n"
                            "&targetServerType=primary&stringtype=unspecified&currentSchema=a,b&"),
                "host=h;user=a@b;password=x& =y;application_name=n;"
                "target_session_attrs=read-write;search_path=a,b;");
    EXPECT_CONTAINS(read_url(t, "jdbc:postgresql://h/?sslfactory=x"), "property sslfactory");
    EXPECT_CONTAINS(read_url(t, "jdbc:postgresql://h/?ssl=maybe"), "property ssl");
}

TEST(address, ssl_verifies_the_server_unless_sslmode_says_otherwise) {
    EXPECT_TEXT(read_url(t, "jdbc:postgresql://h/?ssl"), "host=h;sslmode=verify-full;");
    EXPECT_TEXT(read_url(t, "jdbc:postgresql://h/?ssl=true&sslmode=require"),
                "host=h;sslmode=require;");
    EXPECT_TEXT(read_url(t, "jdbc:postgresql://h/?sslmode=require&ssl=true"),
                "host=h;sslmode=require;");
}

TEST(address, a_badly_escaped_password_is_refused_without_being_quoted) {
    static const char *const urls[] = {
        "postgresql://u:secret%@h/d",         "postgresql://u:secret/x@h/d",
        "postgresql://u:1/secret@h/d",        "postgresql://u:x@secret@h/d",
        "postgresql://h/d?password=x&secret", "postgresql://u:secret",
        "jdbc:postgresql://u:secret@h/d",     "jdbc:postgresql://h/d?password=x&secret",
        "jdbc:postgresql:d?password=secret%", "host=h password=secret",
    };
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        const char *message = read_url(t, urls[i]);
        EXPECT_CONTAINS(message, "URL");
        EXPECT(!strstr(message, "secret"));
    }
}
