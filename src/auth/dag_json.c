/* Signers write DAG-JSON in JavaScript, which spells control characters and fractions otherwise
 * than Jansson does. */
#include "auth/dag.h"

#include <float.h>

#include "base/text.h"
#include "http/json.h"

static void write_string(struct buf *out, const char *text)
{
    static const char special[] = "\"\\\b\f\n\r\t", escapes[] = "\"\\bfnrt";
    buf_add_str(out, "\"");
    for (; *text; text++) {
        const char *found = strchr(special, *text);
        if (found)
            buf_printf(out, "\\%c", escapes[found - special]);
        else if ((unsigned char)*text < ' ')
            buf_printf(out, "\\u%04x", (unsigned)*text);
        else
            buf_add(out, text, 1);
    }
    buf_add_str(out, "\"");
}

/* With the fewest digits that read back the same, and an exponent only where JavaScript has one. */
static void write_real(struct buf *out, double value)
{
    char text[32];
    int decimals = -1;
    do
        text_format(text, sizeof text, "%.*e", ++decimals, value);
    while (decimals < DBL_DECIMAL_DIG - 1 && strtod(text, NULL) != value);

    int mantissa_len = (int)strcspn(text, "e");
    int exponent = (int)strtol(text + mantissa_len + 1, NULL, 10);
    if (exponent < -6 || exponent > 20) {
        buf_printf(out, "%.*se%+d", mantissa_len, text, exponent);
    } else if (decimals > exponent) {
        buf_printf(out, "%.*f", decimals - exponent, value);
    } else {
        for (int i = 0; i < mantissa_len; i++)
            buf_add(out, &text[i], text[i] != '.');
        for (int i = decimals; i < exponent; i++)
            buf_add_str(out, "0");
        buf_add_str(out, ".0");
    }
}

static void write_array(struct buf *out, const json_t *array)
{
    buf_add_str(out, "[");
    for (size_t i = 0; i < json_array_size(array); i++) {
        buf_add_str(out, i ? "," : "");
        dag_write_json(out, json_array_get(array, i));
    }
    buf_add_str(out, "]");
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void write_map(struct buf *out, json_t *map)
{
    auto_free const char **keys = calloc(json_object_size(map) + 1, sizeof *keys);
    if (!keys) {
        out->failed = true;
        return;
    }
    size_t count = 0;
    for (void *at = json_object_iter(map); at; at = json_object_iter_next(map, at))
        keys[count++] = json_object_iter_key(at);
    qsort(keys, count, sizeof *keys, by_text);

    buf_add_str(out, "{");
    for (size_t i = 0; i < count; i++) {
        buf_add_str(out, i ? "," : "");
        write_string(out, keys[i]);
        buf_add_str(out, ":");
        dag_write_json(out, json_object_get(map, keys[i]));
    }
    buf_add_str(out, "}");
}

void dag_write_json(struct buf *out, json_t *value)
{
    if (json_is_object(value))
        write_map(out, value);
    else if (json_is_array(value))
        write_array(out, value);
    else if (json_is_string(value))
        write_string(out, json_string_value(value));
    else if (json_is_real(value))
        write_real(out, json_real_value(value));
    else
        json_append(out, json_incref(value));
}

void dag_write_cid(struct buf *out, struct span cid)
{
    buf_add_str(out, "b");
    text_add_base32(out, cid.bytes, cid.len);
}

const char *dag_link(const json_t *value)
{
    return json_string_value(json_object_get(value, "/"));
}

bool dag_bytes(const json_t *value, struct buf *out)
{
    const char *text = json_string_value(json_object_get(json_object_get(value, "/"), "bytes"));
    return text && text_decode_base64(out, text, strlen(text));
}
