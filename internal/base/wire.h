/* wire.h - values to bytes and back, the same on every word size and byte order.
 *
 * Errors are sticky on both sides: write or read every field, then check once.
 */
#ifndef RTE_WIRE_H
#define RTE_WIRE_H

#include "internal/base/base.h"

/* Borrowed bytes. */
typedef struct rte_bytes {
    const void *data;
    size_t size;
} rte_bytes;

/* A string with its NUL. */
rte_bytes rte_text_bytes(const char *text);

/* Bytes that grow. A zeroed writer is empty; `failed` means that memory ran out. */
typedef struct rte_writer {
    uint8_t *data;
    size_t size, room;
    bool failed;
} rte_writer;

/* Makes room for `size` more bytes and returns where they go, or NULL. Does not count them. */
uint8_t *rte_writer_reserve(rte_writer *writer, size_t size);
/* Removes the first `size` bytes. */
void rte_writer_drop(rte_writer *writer, size_t size);
void rte_writer_clear(rte_writer *writer);
rte_bytes rte_written(const rte_writer *writer);
/* Moves what has been written into a string in `pool`. If either has failed, the pool has: NULL. */
char *rte_pool_adopt(rte_pool *pool, rte_writer *writer);

void rte_write_raw(rte_writer *writer, const void *data, size_t size);
/* Text, without a NUL that counts. */
void rte_write_format(rte_writer *writer, const char *format, ...) RTE_PRINTF(2, 3);
void rte_write_u32(rte_writer *writer, uint32_t value);
/* Returns a message that begins with `number`, as most do. */
rte_writer rte_body_of(uint32_t number);
void rte_write_u64(rte_writer *writer, uint64_t value);
/* A length, then the bytes. */
void rte_write_blob(rte_writer *writer, rte_bytes bytes);
/* `text` may be NULL. */
void rte_write_string(rte_writer *writer, const char *text);
void rte_write_strings(rte_writer *writer, const rte_strings *list);
void rte_write_name(rte_writer *writer, rte_name name);

/* What a reader returns points into the bytes that it reads. After a short read `bad` is set and
 * every result is zero or empty. */
typedef struct rte_reader {
    const uint8_t *at;
    size_t left;
    bool bad;
} rte_reader;

rte_reader rte_reading(rte_bytes bytes);
/* Whether there is more to read. */
bool rte_reader_more(const rte_reader *reader);

uint32_t rte_read_u32(rte_reader *reader);
uint64_t rte_read_u64(rte_reader *reader);
/* An index, which is bad unless it is below `limit`. */
uint32_t rte_read_index(rte_reader *reader, size_t limit);
/* The number of items to come, which is bad unless each could take four bytes. */
uint32_t rte_read_count(rte_reader *reader);
rte_bytes rte_read_blob(rte_reader *reader);
rte_bytes rte_read_rest(rte_reader *reader);
/* Returns a reader of the rest whose results last as long as `pool`. */
rte_reader rte_read_lasting(rte_reader *reader, rte_pool *pool);
/* Never NULL; a NULL that was written is bad. */
const char *rte_read_string(rte_reader *reader);
const char *rte_read_optional_string(rte_reader *reader);
rte_strings rte_read_strings(rte_reader *reader, rte_pool *pool);
rte_name rte_read_name(rte_reader *reader);

/* The same number format, for fields at fixed places. */
void rte_store_u32(uint8_t *at, uint32_t value);
void rte_store_u64(uint8_t *at, uint64_t value);
uint32_t rte_load_u32(const uint8_t *at);

#endif
