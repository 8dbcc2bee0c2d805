#include "auth/car.h"

#include "http/digest.h"

#define CID_PREFIX "\x01\x71\x12\x20" /* version 1, DAG-CBOR, SHA-256, 32 bytes */
#define CID_PREFIX_LEN 4
#define CID_LEN (CID_PREFIX_LEN + 32)
#define VARINT_MAX_LEN 4

/* A section is its length, as a varint, and then its bytes. */
static int take_section(struct span *rest, struct span *section, struct error *err)
{
    size_t len = 0;
    for (size_t used = 0; used < MIN(rest->len, VARINT_MAX_LEN);) {
        uint8_t byte = (uint8_t)rest->bytes[used];
        len |= (size_t)(byte & 0x7f) << (7 * used++);
        if (byte & 0x80)
            continue;
        if (len > rest->len - used)
            break;
        *section = (struct span){rest->bytes + used, len};
        *rest = (struct span){section->bytes + len, rest->len - used - len};
        return 0;
    }
    return error_set(err, ERROR_INVALID, "it is not a CAR file, or is cut short");
}

static int add_block(struct car *car, struct span section, struct error *err)
{
    if (section.len < CID_LEN || memcmp(section.bytes, CID_PREFIX, CID_PREFIX_LEN) != 0)
        return error_set(err, ERROR_INVALID, "a block's CID is not for DAG-CBOR and SHA-256");
    const struct span data = {section.bytes + CID_LEN, section.len - CID_LEN};
    const struct digest digest = digest_of(data.bytes, data.len);
    if (memcmp(section.bytes + CID_PREFIX_LEN, digest.bytes, sizeof digest.bytes) != 0)
        return error_set(err, ERROR_INVALID, "a block does not match its CID");

    json_auto_t *block = dag_read_cbor(data, err);
    if (!block)
        return -1;
    auto_buf struct buf cid = BUF(KIB);
    dag_write_cid(&cid, (struct span){section.bytes, CID_LEN});
    return cid.failed || json_object_set(car->blocks, cid.data, block) < 0 ? error_no_memory(err)
                                                                           : 0;
}

int car_read(struct span bytes, struct car *car, struct error *err)
{
    struct span section;
    if (take_section(&bytes, &section, err) < 0 || !(car->header = dag_read_cbor(section, err)))
        return -1;
    if (json_integer_value(json_object_get(car->header, "version")) != 1 ||
        json_array_size(json_object_get(car->header, "roots")) != 1)
        return error_set(err, ERROR_INVALID, "it is not a CAR file of version 1 with one root");

    car->blocks = json_object();
    while (bytes.len > 0)
        if (take_section(&bytes, &section, err) < 0 || add_block(car, section, err) < 0)
            return -1;
    return 0;
}

void car_free(struct car *car)
{
    json_decref(car->header);
    json_decref(car->blocks);
}

json_t *car_root(const struct car *car)
{
    return car_follow(car, json_array_get(json_object_get(car->header, "roots"), 0));
}

json_t *car_follow(const struct car *car, const json_t *link)
{
    const char *cid = dag_link(link);
    return cid ? json_object_get(car->blocks, cid) : NULL;
}
