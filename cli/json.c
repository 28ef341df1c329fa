/* json.c - text as a JSON string. */
#include "cli/json.h"

#ifndef RTE_MINIMAL

/* The length of the UTF-8 character at `at`, or 0 if there is none. RFC 3629 has the ranges. */
static size_t character_length(const uint8_t *at)
{
    size_t length = *at < 0x80   ? 1
                    : *at < 0xC2 ? 0
                    : *at < 0xE0 ? 2
                    : *at < 0xF0 ? 3
                    : *at < 0xF5 ? 4
                                 : 0;
    int lowest = *at == 0xE0 ? 0xA0 : *at == 0xF0 ? 0x90 : 0x80;
    int highest = *at == 0xED ? 0x9F : *at == 0xF4 ? 0x8F : 0xBF;
    for (size_t i = 1; i < length; i++, lowest = 0x80, highest = 0xBF)
        if (at[i] < lowest || at[i] > highest)
            return 0;
    return length;
}

void rte_write_json_string(rte_writer *json, const char *text)
{
    rte_write_raw(json, "\"", 1);
    for (const uint8_t *at = (const uint8_t *)text; *at;) {
        size_t length = character_length(at);
        if (length == 0 || *at < ' ' || *at == '"' || *at == '\\')
            rte_write_format(json, "\\u%04x", length ? *at : 0xFFFD);
        else
            rte_write_raw(json, at, length);
        at += RTE_MAX(length, 1U);
    }
    rte_write_raw(json, "\"", 1);
}

#endif
