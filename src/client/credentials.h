/* Which server to call, and with which key. */
#pragma once

#include "client/address.h"

#define CREDENTIALS_KEY_MAX 255

struct credentials {
    struct address server;
    char key[CREDENTIALS_KEY_MAX + 1];
};

/* Whether `text` is fit for a header and for a terminal. */
bool credentials_could_be_key(const char *text);

/* Reads them from a server's state directory, with the operator's key or the ordinary one. */
int credentials_read(const char *state, bool for_operator, struct credentials *found,
                     struct error *err);

/* Appends the domain that the server is set to answer under. Appends nothing if it has none. */
int credentials_read_domain(const char *state, struct buf *domain, struct error *err);

/* Takes HUTCH_URL and HUTCH_API_KEY, and whichever is not set from the state directory. The
 * operator's key there is only ever paired with the URL there. */
int credentials_find(const char *state, struct credentials *found, struct error *err);

/* Whether a server is running on the state directory, or we may not look. */
bool credentials_have_server(const char *state);

/* Whether the environment leaves credentials_find no need for a state directory. */
bool credentials_in_environment(void);
bool credentials_any_in_environment(void);
