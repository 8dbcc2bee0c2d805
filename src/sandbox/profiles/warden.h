/* The gateway's end of the warden. */
#pragma once

#include "wire/channel.h"
#include "wire/warden.h"

struct warden_settings {
    int state_dir;
    int lock; /* on the state directory, which the warden shares */
    gid_t gateway_group;
    enum storage_driver driver;
    int64_t pool_mb;
    int64_t reserve_mb;
    const char *tls_chain; /* absolute paths, or empty */
    const char *tls_key;
};

/* Call this as root, before there are threads. It reports the storage driver that is in use. */
int warden_launch(const struct warden_settings *settings, enum storage_driver *driver,
                  struct error *err);

/* Sends the request that has been written to `call`, which starts as CHANNEL(-1). */
int warden_send(struct channel *call, struct error *err);

/* Sends it, and receives the first frame of the answer, which must be of this type. */
int warden_call(struct channel *call, int type, struct frame *answer, struct error *err);

/* Reads the two TLS files afresh. */
int warden_read_certificate(struct buf *chain, struct buf *key, struct error *err);

bool warden_has_exited(void);

/* Waits for it to finish what it is doing, and to exit. */
void warden_dismiss(void);
