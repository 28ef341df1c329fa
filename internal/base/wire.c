/* wire.c - values to bytes and back. Numbers are big-endian; strings carry their NUL. */
#include "internal/base/wire.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void rte_store_u32(uint8_t *at, uint32_t value)
{
    for (int i = 0; i < 4; i++)
        at[i] = (uint8_t)(value >> (24 - 8 * i));
}

void rte_store_u64(uint8_t *at, uint64_t value)
{
    rte_store_u32(at, (uint32_t)(value >> 32));
    rte_store_u32(at + 4, (uint32_t)value);
}

rte_bytes rte_text_bytes(const char *text)
{
    return (rte_bytes){ text, strlen(text) + 1 };
}

uint32_t rte_load_u32(const uint8_t *at)
{
    return (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
}

uint8_t *rte_writer_reserve(rte_writer *writer, size_t size)
{
    writer->failed = writer->failed || size > SIZE_MAX / 2 - writer->size;
    if (writer->failed)
        return NULL;
    if (!writer->data || size > writer->room - writer->size) {
        size_t room = RTE_MAX(writer->size + size, writer->size / 2 * 3 + 128);
        uint8_t *data = realloc(writer->data, room);
        writer->failed = !data;
        if (!data)
            return NULL;
        writer->data = data;
        writer->room = room;
    }
    return writer->data + writer->size;
}

void rte_writer_drop(rte_writer *writer, size_t size)
{
    writer->size -= size;
    if (size && writer->size)
        memmove(writer->data, writer->data + size, writer->size);
}

void rte_writer_clear(rte_writer *writer)
{
    free(writer->data);
    *writer = (rte_writer){ 0 };
}

char *rte_pool_adopt(rte_pool *pool, rte_writer *writer)
{
    pool->failed = pool->failed || writer->failed;
    char *text = writer->failed ? NULL : rte_pool_copy(pool, writer->data, writer->size);
    rte_writer_clear(writer);
    return text;
}

rte_bytes rte_written(const rte_writer *writer)
{
    return (rte_bytes){ writer->data, writer->size };
}

void rte_write_raw(rte_writer *writer, const void *data, size_t size)
{
    uint8_t *at = size ? rte_writer_reserve(writer, size) : NULL;
    if (!at)
        return;
    memcpy(at, data, size);
    writer->size += size;
}

void rte_write_format(rte_writer *writer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *room = (char *)rte_writer_reserve(writer, size + 1);
    if (!room)
        return;
    va_start(arguments, format);
    writer->size += (size_t)vsnprintf(room, size + 1, format, arguments);
    va_end(arguments);
}

void rte_write_u32(rte_writer *writer, uint32_t value)
{
    uint8_t bytes[4];
    rte_store_u32(bytes, value);
    rte_write_raw(writer, bytes, sizeof bytes);
}

rte_writer rte_body_of(uint32_t number)
{
    rte_writer body = { 0 };
    rte_write_u32(&body, number);
    return body;
}

void rte_write_u64(rte_writer *writer, uint64_t value)
{
    rte_write_u32(writer, (uint32_t)(value >> 32));
    rte_write_u32(writer, (uint32_t)value);
}

void rte_write_blob(rte_writer *writer, rte_bytes bytes)
{
    writer->failed = writer->failed || bytes.size > INT32_MAX;
    rte_write_u32(writer, (uint32_t)bytes.size);
    rte_write_raw(writer, bytes.data, bytes.size);
}

void rte_write_string(rte_writer *writer, const char *text)
{
    rte_write_blob(writer, text ? rte_text_bytes(text) : (rte_bytes){ 0 });
}

void rte_write_strings(rte_writer *writer, const rte_strings *list)
{
    rte_write_u32(writer, (uint32_t)list->count);
    for (size_t i = 0; i < list->count; i++)
        rte_write_string(writer, list->items[i]);
}

void rte_write_name(rte_writer *writer, rte_name name)
{
    rte_write_u64(writer, name.job);
    rte_write_u32(writer, name.rank);
}

rte_reader rte_reading(rte_bytes bytes)
{
    return (rte_reader){ .at = bytes.data, .left = bytes.size };
}

bool rte_reader_more(const rte_reader *reader)
{
    return reader->left > 0 && !reader->bad;
}

/* The one bounds check. */
static rte_bytes take_bytes(rte_reader *reader, size_t size)
{
    reader->bad = reader->bad || size > reader->left;
    if (reader->bad || size == 0)
        return (rte_bytes){ "", 0 };
    reader->at += size;
    reader->left -= size;
    return (rte_bytes){ reader->at - size, size };
}

uint32_t rte_read_u32(rte_reader *reader)
{
    rte_bytes bytes = take_bytes(reader, 4);
    return bytes.size ? rte_load_u32(bytes.data) : 0;
}

uint64_t rte_read_u64(rte_reader *reader)
{
    uint64_t high = rte_read_u32(reader);
    return high << 32 | rte_read_u32(reader);
}

uint32_t rte_read_index(rte_reader *reader, size_t limit)
{
    uint32_t index = rte_read_u32(reader);
    reader->bad = reader->bad || index >= limit;
    return reader->bad ? 0 : index;
}

uint32_t rte_read_count(rte_reader *reader)
{
    return rte_read_index(reader, reader->left / 4);
}

rte_bytes rte_read_blob(rte_reader *reader)
{
    return take_bytes(reader, rte_read_u32(reader));
}

rte_bytes rte_read_rest(rte_reader *reader)
{
    return take_bytes(reader, reader->left);
}

rte_reader rte_read_lasting(rte_reader *reader, rte_pool *pool)
{
    rte_bytes rest = rte_read_rest(reader);
    const char *copy = rte_pool_copy(pool, rest.data, rest.size);
    return (rte_reader){ (const uint8_t *)copy, copy ? rest.size : 0, reader->bad || !copy };
}

const char *rte_read_optional_string(rte_reader *reader)
{
    rte_bytes bytes = rte_read_blob(reader);
    const char *text = bytes.data;
    reader->bad = reader->bad || (bytes.size && strnlen(text, bytes.size) != bytes.size - 1);
    return bytes.size && !reader->bad ? text : NULL;
}

const char *rte_read_string(rte_reader *reader)
{
    const char *text = rte_read_optional_string(reader);
    reader->bad = !text;
    return text ? text : "";
}

rte_strings rte_read_strings(rte_reader *reader, rte_pool *pool)
{
    rte_strings list = { 0 };
    for (uint32_t left = rte_read_count(reader); left > 0; left--)
        rte_strings_add(&list, pool, rte_read_string(reader));
    return list;
}

rte_name rte_read_name(rte_reader *reader)
{
    uint64_t job = rte_read_u64(reader);
    return (rte_name){ job, rte_read_u32(reader) };
}
