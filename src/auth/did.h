/* Decentralised identifiers, and the Ed25519 keys that speak for them. None is looked up here. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/source.h"

#define DID_SIZE 256
#define DID_KEYS_MAX 8
#define ED25519_KEY_LEN 32
#define ED25519_SIGNATURE_LEN 64

struct did {
    char text[DID_SIZE];
};

struct did_keys {
    uint8_t items[DID_KEYS_MAX][ED25519_KEY_LEN];
    size_t count;
};

/* Whether it has the syntax of a DID, and fits. Such text is safe to show. */
bool did_is_valid(const char *text);

/* Reads the binary form that a UCAN has. */
bool did_from_bytes(struct span bytes, struct did *did);

/* The did:web of a server whose URL has no path. */
struct did did_of_server(const char *url);

/* Appends the URL of a did:web's document. */
int did_web_url(const char *did, struct buf *url, struct error *err);

/* Each of these fails if it finds no Ed25519 key. The first is for a did:key, which spells its own
 * out. The second is for the others, and checks that the document is that DID's. */
int did_read_key(const char *did, struct did_keys *keys, struct error *err);
int did_read_document(const char *did, const json_t *document, struct did_keys *keys,
                      struct error *err);

/* Whether any of the keys made the signature. */
bool did_keys_signed(const struct did_keys *keys, struct span message,
                     const uint8_t signature[ED25519_SIGNATURE_LEN]);
