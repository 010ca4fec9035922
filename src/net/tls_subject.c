#include "net/tls_subject.h"

static const char *keyword_of(const ASN1_OBJECT *type) {
    switch (openssl()->OBJ_obj2nid(type)) {
    case NID_commonName: return "CN";
    case NID_countryName: return "C";
    case NID_domainComponent: return "DC";
    case NID_localityName: return "L";
    case NID_organizationName: return "O";
    case NID_organizationalUnitName: return "OU";
    case NID_stateOrProvinceName: return "ST";
    case NID_streetAddress: return "STREET";
    case NID_userId: return "UID";
    default: return NULL;
    }
}

static void write_escaped(const uint8_t *text, int length, struct buffer *out) {
    int first = 0, end = length;
    while (first < end && (text[first] == ' ' || text[first] == '\r'))
        first++;
    while (end > first && (text[end - 1] == ' ' || text[end - 1] == '\r'))
        end--;
    for (int i = 0; i < length; i++) {
        if (text[i] == '\0')
            buffer_printf(out, "\\00");
        else
            buffer_printf(out, "%s%c",
                          i < first || i >= end || strchr(",=+<>#;\"\\", text[i]) ? "\\" : "",
                          text[i]);
    }
}

static void write_attribute(const X509_NAME_ENTRY *entry, struct buffer *out) {
    const struct openssl *ssl = openssl();
    const ASN1_OBJECT *type = ssl->X509_NAME_ENTRY_get_object(entry);
    const ASN1_STRING *value = ssl->X509_NAME_ENTRY_get_data(entry);
    const char *keyword = keyword_of(type);
    char numbers[256] = "";
    ssl->OBJ_obj2txt(numbers, sizeof(numbers), type, 1);
    buffer_printf(out, "%s=", keyword ? keyword : numbers);

    uint8_t *bytes = NULL;
    int length = keyword ? ssl->ASN1_STRING_to_UTF8(&bytes, value) : -1;
    if (length >= 0) {
        write_escaped(bytes, length, out);
    } else {
        length = ssl->i2d_ASN1_PRINTABLE(value, &bytes);
        buffer_printf(out, "#");
        for (int i = 0; i < length; i++)
            buffer_printf(out, "%02x", bytes[i]);
    }
    ssl->CRYPTO_free(bytes, __FILE__, __LINE__);
}

/* The last part comes first, but the attributes within one keep their order. */
void tls_subject_write(const X509_NAME *name, struct buffer *out) {
    const struct openssl *ssl = openssl();
    int count = ssl->X509_NAME_entry_count(name);
    for (int end = count, first; end > 0; end = first) {
        int part = ssl->X509_NAME_ENTRY_set(ssl->X509_NAME_get_entry(name, end - 1));
        first = end - 1;
        while (first > 0 &&
               ssl->X509_NAME_ENTRY_set(ssl->X509_NAME_get_entry(name, first - 1)) == part)
            first--;
        for (int i = first; i < end; i++) {
            buffer_printf(out, "%s", i > first ? "+" : end < count ? "," : "");
            write_attribute(ssl->X509_NAME_get_entry(name, i), out);
        }
    }
}
