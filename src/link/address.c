/* Text is read and written here because inet_pton and inet_ntop would tie the link to a socket
 * library. */
#include "link/address.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

enum { GROUPS = 8 };

static unsigned group_at(const address *from, size_t index) {
    return (unsigned)from->ip[2 * index] << 8 | from->ip[2 * index + 1];
}

/* Each parser moves `*text` past what it has read. */
static bool skip(const char **text, const char *expected) {
    bool found = strncmp(*text, expected, strlen(expected)) == 0;
    *text += found ? strlen(expected) : 0;
    return found;
}

static bool parse_number(const char **text, int base, unsigned long max, unsigned *value) {
    size_t digits = strspn(*text, base == 16 ? "0123456789abcdefABCDEF" : "0123456789");
    char *end;
    unsigned long number = strtoul(*text, &end, base);
    bool good = digits > 0 && end == *text + digits && number <= max;
    *text += digits;
    *value = (unsigned)number;
    return good;
}

static bool parse_ipv4(const char **text, uint8_t ip[4]) {
    for (size_t i = 0; i < 4; i++) {
        unsigned part;
        if ((i > 0 && !skip(text, ".")) || !parse_number(text, 10, UINT8_MAX, &part)) {
            return false;
        }
        ip[i] = (uint8_t)part;
    }
    return true;
}

/* Groups between single colons, perhaps none, perhaps ending in an IPv4 address. */
static bool parse_groups(const char **text, writer *out) {
    bool more = isxdigit((unsigned char)**text);
    while (more) {
        const char *dotted = *text;
        uint8_t ip[4];
        if (parse_ipv4(&dotted, ip) && *dotted == ']') {
            write_bytes(out, ip, sizeof ip);
            *text = dotted;
            break;
        }
        unsigned group;
        if (!parse_number(text, 16, UINT16_MAX, &group)) {
            return false;
        }
        write_uint(out, __builtin_bswap16((uint16_t)group), 2);
        more = strncmp(*text, "::", 2) != 0 && skip(text, ":");
    }
    return !out->failed;
}

static bool parse_ipv6(const char **text, uint8_t ip[16]) {
    uint8_t last[16];
    writer head = {.data = ip, .capacity = 16}, tail = {.data = last, .capacity = 16};
    if (!parse_groups(text, &head)) {
        return false;
    }
    if (!skip(text, "::")) {
        return head.size == 16;
    }
    if (!parse_groups(text, &tail) || head.size + tail.size >= 16) {
        return false;
    }
    memcpy(ip + 16 - tail.size, last, tail.size);
    return true;
}

bool address_parse(const char *text, address *parsed) {
    *parsed = (address){.family = skip(&text, "[") ? ADDRESS_IPV6 : ADDRESS_IPV4};
    bool host = parsed->family == ADDRESS_IPV6 ? parse_ipv6(&text, parsed->ip) && skip(&text, "]")
                                               : parse_ipv4(&text, parsed->ip);
    unsigned port;
    if (!host || !skip(&text, ":") || !parse_number(&text, 10, UINT16_MAX, &port)) {
        return false;
    }
    parsed->port = (uint16_t)port;
    return *text == '\0';
}

const char *address_format(const address *from, char text[TR_ADDRESS_SIZE]) {
    const uint8_t *ip = from->ip;
    if (from->family != ADDRESS_IPV6) {
        snprintf(text, TR_ADDRESS_SIZE, "%u.%u.%u.%u:%u", ip[0], ip[1], ip[2], ip[3], from->port);
        return text;
    }
    /* The first longest run of two or more zero groups becomes "::". */
    size_t gap = GROUPS, gap_end = GROUPS;
    for (size_t i = 0, run = 0; i < GROUPS; i++) {
        run = group_at(from, i) ? 0 : run + 1;
        if (run > 1 && run > gap_end - gap) {
            gap_end = i + 1;
            gap = gap_end - run;
        }
    }
    int size = snprintf(text, TR_ADDRESS_SIZE, "[");
    for (size_t i = 0; i < GROUPS; i = i == gap ? gap_end : i + 1) {
        size_t left = TR_ADDRESS_SIZE - (size_t)size;
        const char *colon = i == 0 || i == gap_end ? "" : ":";
        size += i == gap ? snprintf(text + size, left, "::")
                         : snprintf(text + size, left, "%s%x", colon, group_at(from, i));
    }
    snprintf(text + size, TR_ADDRESS_SIZE - (size_t)size, "]:%u", from->port);
    return text;
}

void address_write(writer *out, const address *from) {
    write_uint(out, from->family, 1);
    if (from->family == ADDRESS_IPV4) {
        write_bytes(out, from->ip, 4);
    } else {
        for (size_t i = 0; i < GROUPS; i++) {
            write_uint(out, group_at(from, i), 2);
        }
    }
    write_uint(out, from->port, 2);
}

void address_read(reader *in, address *parsed) {
    *parsed = (address){.family = (uint16_t)read_uint(in, 1)};
    if (parsed->family == ADDRESS_IPV4) {
        read_bytes(in, parsed->ip, 4);
    } else if (parsed->family == ADDRESS_IPV6) {
        for (size_t i = 0; i < GROUPS; i++) {
            parsed->ip[2 * i + 1] = (uint8_t)read_uint(in, 1);
            parsed->ip[2 * i] = (uint8_t)read_uint(in, 1);
        }
    } else {
        in->failed = true;
    }
    parsed->port = (uint16_t)read_uint(in, 2);
}
