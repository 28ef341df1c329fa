/* pack.c - typed values, and buffers of them that mean the same on every machine. */
#include "internal/api/context.h"

#include <string.h>

rte_value rte_int_value(int64_t integer)
{
    return (rte_value){ RTE_INT, { .integer = integer }, sizeof integer };
}

rte_value rte_uint_value(uint64_t natural)
{
    return (rte_value){ RTE_UINT, { .natural = natural }, sizeof natural };
}

rte_value rte_double_value(double real)
{
    return (rte_value){ RTE_DOUBLE, { .real = real }, sizeof real };
}

rte_value rte_string_value(const char *string)
{
    return (rte_value){ RTE_STRING, { .string = string }, string ? strlen(string) : 0 };
}

rte_value rte_bytes_value(const void *bytes, size_t size)
{
    return (rte_value){ RTE_BYTES, { .bytes = bytes }, size };
}

/* The three kinds of number all travel as the 64 bits that they share in the union. */
rte_status rte_write_value(rte_writer *writer, rte_value value)
{
    bool is_text = value.type == RTE_STRING, is_bytes = value.type == RTE_BYTES;
    size_t size = is_text && value.as.string ? strlen(value.as.string) : is_bytes ? value.size : 0;
    if (value.type < RTE_INT || value.type > RTE_BYTES || size > RTE_MAX_VALUE ||
        ((is_text || size) && !value.as.bytes))
        return RTE_EINVAL;
    rte_write_u32(writer, value.type);
    if (is_text || is_bytes)
        rte_write_blob(writer, (rte_bytes){ value.as.bytes, size + is_text });
    else
        rte_write_u64(writer, value.as.natural);
    return writer->failed ? RTE_ENOMEM : RTE_OK;
}

rte_value rte_read_value(rte_reader *reader)
{
    uint32_t type = rte_read_u32(reader);
    if (type == RTE_STRING)
        return rte_string_value(rte_read_string(reader));
    if (type == RTE_BYTES) {
        rte_bytes bytes = rte_read_blob(reader);
        return rte_bytes_value(bytes.data, bytes.size);
    }
    reader->bad = reader->bad || type < RTE_INT || type > RTE_DOUBLE;
    rte_value number = rte_uint_value(rte_read_u64(reader));
    number.type = reader->bad ? RTE_UINT : (rte_type)type;
    return number;
}

/* Buffers. A call that fails leaves their size and position as they were. */

rte_writer rte_buffer_writer(const rte_buffer *buffer)
{
    return (rte_writer){ .data = buffer->data,
                         .size = buffer->size,
                         .room = buffer->room,
                         .failed = buffer->size > buffer->room }; /* the bytes are borrowed */
}

rte_status rte_buffer_wrote(rte_buffer *buffer, const rte_writer *writer)
{
    if (buffer->size > buffer->room)
        return RTE_EINVAL;
    buffer->data = writer->data;
    buffer->room = writer->room;
    if (!writer->failed)
        buffer->size = writer->size;
    return writer->failed ? RTE_ENOMEM : RTE_OK;
}

rte_reader rte_buffer_reader(const rte_buffer *buffer)
{
    if (buffer->position >= buffer->size)
        return (rte_reader){ .bad = true };
    return rte_reading((rte_bytes){ (const char *)buffer->data + buffer->position,
                                    buffer->size - buffer->position });
}

rte_status rte_buffer_read(rte_buffer *buffer, const rte_reader *reader)
{
    if (!reader->bad)
        buffer->position = buffer->size - reader->left;
    return reader->bad ? RTE_EPROTO : RTE_OK;
}

rte_status rte_pack(rte_buffer *buffer, rte_value value)
{
    rte_writer writer = rte_buffer_writer(buffer);
    return rte_write_value(&writer, value) == RTE_EINVAL ? RTE_EINVAL
                                                         : rte_buffer_wrote(buffer, &writer);
}

rte_status rte_unpack(rte_buffer *buffer, rte_value *value)
{
    rte_reader reader = rte_buffer_reader(buffer);
    *value = rte_read_value(&reader);
    return rte_buffer_read(buffer, &reader);
}

/* Arrays */

enum { ARRAY_MARK = 0x100 };

static bool is_sound_array(size_t count, size_t width)
{
    return (width == 1 || width == 2 || width == 4 || width == 8) && count <= INT32_MAX / width;
}

/* To big-endian or from it, which is the same thing. */
static void copy_reordered(void *to, const void *from, size_t size, size_t width)
{
    size_t flip = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 0 : width - 1;
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)to)[i] = ((const uint8_t *)from)[i ^ flip];
}

rte_status rte_pack_array(rte_buffer *buffer, const void *numbers, size_t count, size_t width)
{
    if (!is_sound_array(count, width))
        return RTE_EINVAL;
    rte_writer writer = rte_buffer_writer(buffer);
    rte_write_u32(&writer, ARRAY_MARK + (uint32_t)width);
    rte_write_u32(&writer, (uint32_t)(count * width));
    uint8_t *room = rte_writer_reserve(&writer, count * width);
    if (room) {
        copy_reordered(room, numbers, count * width, width);
        writer.size += count * width;
    }
    return rte_buffer_wrote(buffer, &writer);
}

rte_status rte_unpack_array(rte_buffer *buffer, void *numbers, size_t count, size_t width)
{
    if (!is_sound_array(count, width))
        return RTE_EINVAL;
    rte_reader reader = rte_buffer_reader(buffer);
    bool marked = rte_read_u32(&reader) == ARRAY_MARK + width;
    rte_bytes bytes = rte_read_blob(&reader);
    reader.bad = reader.bad || !marked || bytes.size != count * width;
    if (!reader.bad)
        copy_reordered(numbers, bytes.data, bytes.size, width);
    return rte_buffer_read(buffer, &reader);
}
