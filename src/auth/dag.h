/* IPLD data, which UCANs carry as DAG-CBOR and sign as DAG-JSON. In memory it has the second's
 * shape: a link is {"/": CID}, and bytes are {"/": {"bytes": BASE64}}. */
#pragma once

#include <jansson.h>

#include "base/source.h"

#define DAG_MAX_DEPTH 16

/* The bytes must hold one value and nothing more. Takes memory in proportion to how many there
 * really are, whatever lengths they declare. No string in the result holds a NUL. */
json_t *dag_read_cbor(struct span bytes, struct error *err);

/* Appends the one spelling that a signature covers. */
void dag_write_json(struct buf *out, json_t *value);

/* Appends the text form of a CID of version 1. */
void dag_write_cid(struct buf *out, struct span cid);

/* The CID that a link names, or NULL if the value is no link. */
const char *dag_link(const json_t *value);

/* Appends a value's bytes, if it is bytes and they fit. */
bool dag_bytes(const json_t *value, struct buf *out);
