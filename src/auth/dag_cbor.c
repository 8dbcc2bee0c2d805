/* libcbor's cbor_load() allocates whatever length an array declares, and frees by recursion to any
 * depth. Its stream decoder does neither: it reads one head at a time, and the nesting is ours. */
#include "auth/dag.h"

#include <cbor.h>

#include "base/text.h"

#define LINK_TAG 42
#define CID_VERSION 1

/* A whole scalar, or the start of anything else. */
struct head {
    enum {
        HEAD_FORBIDDEN, /* by DAG-CBOR, as indefinite lengths are */
        HEAD_SCALAR,
        HEAD_BYTES,
        HEAD_ARRAY,
        HEAD_MAP,
        HEAD_LINK,
    } kind;
    json_t *scalar; /* NULL if JSON has no such value */
    struct span bytes;
    size_t count;
};

#define auto_head AUTO(release_head)

static void release_head(struct head *head)
{
    json_decref(head->scalar);
}

static void on_scalar(void *head, json_t *value)
{
    *(struct head *)head = (struct head){HEAD_SCALAR, .scalar = value};
}

static void on_integer(void *head, uint64_t magnitude, bool negative)
{
    if (magnitude <= INT64_MAX)
        on_scalar(head, json_integer(negative ? -1 - (int64_t)magnitude : (int64_t)magnitude));
}

#define ON_INTEGERS(bits)                                                                          \
    static void on_uint##bits(void *head, uint##bits##_t magnitude)                                \
    {                                                                                              \
        on_integer(head, magnitude, false);                                                        \
    }                                                                                              \
    static void on_negint##bits(void *head, uint##bits##_t magnitude)                              \
    {                                                                                              \
        on_integer(head, magnitude, true);                                                         \
    }

ON_INTEGERS(8)
ON_INTEGERS(16)
ON_INTEGERS(32)
ON_INTEGERS(64)

static void on_real(void *head, double value)
{
    on_scalar(head, json_real(value));
}

static void on_boolean(void *head, bool value)
{
    on_scalar(head, json_boolean(value));
}

static void on_null(void *head)
{
    on_scalar(head, json_null());
}

static void on_text(void *head, cbor_data text, size_t len)
{
    if (!memchr(text, '\0', len))
        on_scalar(head, json_stringn((const char *)text, len));
}

static void on_bytes(void *head, cbor_data bytes, size_t len)
{
    *(struct head *)head = (struct head){HEAD_BYTES, .bytes = {(const char *)bytes, len}};
}

static void on_array(void *head, size_t count)
{
    *(struct head *)head = (struct head){HEAD_ARRAY, .count = count};
}

static void on_map(void *head, size_t count)
{
    *(struct head *)head = (struct head){HEAD_MAP, .count = count};
}

static void on_tag(void *head, uint64_t tag)
{
    if (tag == LINK_TAG)
        *(struct head *)head = (struct head){.kind = HEAD_LINK};
}

static const struct cbor_callbacks callbacks = {
    .uint8 = on_uint8,
    .uint16 = on_uint16,
    .uint32 = on_uint32,
    .uint64 = on_uint64,
    .negint8 = on_negint8,
    .negint16 = on_negint16,
    .negint32 = on_negint32,
    .negint64 = on_negint64,
    .float8 = on_real,
    .boolean = on_boolean,
    .null = on_null,
    .string = on_text,
    .byte_string = on_bytes,
    .array_start = on_array,
    .map_start = on_map,
    .tag = on_tag,

    .float2 = cbor_null_float2_callback,
    .float4 = cbor_null_float4_callback,
    .undefined = cbor_null_undefined_callback,
    .string_start = cbor_null_string_start_callback,
    .byte_string_start = cbor_null_byte_string_start_callback,
    .indef_array_start = cbor_null_indef_array_start_callback,
    .indef_map_start = cbor_null_indef_map_start_callback,
    .indef_break = cbor_null_indef_break_callback,
};

static struct head take_head(struct span *rest)
{
    struct head head = {.kind = HEAD_FORBIDDEN};
    if (rest->len > 0) {
        size_t used = cbor_stream_decode((cbor_data)rest->bytes, rest->len, &callbacks, &head).read;
        *rest = (struct span){rest->bytes + used, rest->len - used};
    }
    return head;
}

/* Each of these yields NULL for what is malformed. */
static json_t *take_value(struct span *rest, int depth);

static json_t *take_array(struct span *rest, size_t count, int depth)
{
    json_auto_t *array = json_array();
    while (count-- > 0)
        if (json_array_append_new(array, take_value(rest, depth)) < 0)
            return NULL;
    return TAKE(array);
}

/* A map with the key "/" could pass for a link or for bytes, and would be signed as they are. */
static json_t *take_map(struct span *rest, size_t count, int depth)
{
    json_auto_t *map = json_object();
    while (count-- > 0) {
        auto_head struct head head = take_head(rest);
        const char *key = json_string_value(head.scalar);
        if (!key || text_equal(key, "/") || json_object_get(map, key) ||
            json_object_set_new(map, key, take_value(rest, depth)) < 0)
            return NULL;
    }
    return TAKE(map);
}

static json_t *take_link(struct span *rest)
{
    auto_head struct head head = take_head(rest);
    const struct span link = head.bytes;
    if (link.len < 2 || link.bytes[0] != 0 || link.bytes[1] != CID_VERSION)
        return NULL;
    auto_buf struct buf cid = BUF(KIB);
    dag_write_cid(&cid, (struct span){link.bytes + 1, link.len - 1});
    return cid.failed ? NULL : json_pack("{ss}", "/", cid.data);
}

static json_t *value_of_bytes(struct span bytes)
{
    auto_buf struct buf text = BUF(2 * bytes.len + 4);
    text_add_base64(&text, bytes.bytes, bytes.len);
    size_t unpadded = strcspn(buf_str(&text), "=");
    return text.failed ? NULL : json_pack("{s{ss%}}", "/", "bytes", buf_str(&text), unpadded);
}

static json_t *take_value(struct span *rest, int depth)
{
    auto_head struct head head = take_head(rest);
    switch (head.kind) {
    case HEAD_SCALAR:
        return TAKE(head.scalar);
    case HEAD_BYTES:
        return value_of_bytes(head.bytes);
    case HEAD_ARRAY:
        return depth < DAG_MAX_DEPTH ? take_array(rest, head.count, depth + 1) : NULL;
    case HEAD_MAP:
        return depth < DAG_MAX_DEPTH ? take_map(rest, head.count, depth + 1) : NULL;
    case HEAD_LINK:
        return take_link(rest);
    case HEAD_FORBIDDEN:
        break;
    }
    return NULL;
}

json_t *dag_read_cbor(struct span bytes, struct error *err)
{
    json_auto_t *value = take_value(&bytes, 0);
    if (value && bytes.len == 0)
        return TAKE(value);
    error_fill(err, ERROR_INVALID, "a block is not DAG-CBOR, or is nested more than %d deep",
               DAG_MAX_DEPTH);
    return NULL;
}
