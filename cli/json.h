/* json.h - text as a JSON string. */
#ifndef RTE_JSON_H
#define RTE_JSON_H

#include "internal/base/wire.h"

/* Writes the quotes too. A byte that is not UTF-8 becomes U+FFFD. */
void rte_write_json_string(rte_writer *json, const char *text);

#endif
