/* The gateway's end of the warden. */
#pragma once

#include "wire/capture.h"
#include "wire/channel.h"
#include "wire/warden.h"
#include <jansson.h>

struct warden_settings {
    int state_dir;
    int lock; /* on the state directory, which the warden shares */
    uid_t gateway_user;
    gid_t gateway_group;
    enum storage_driver driver;
    int64_t pool_mb;
    int64_t reserve_mb;
    const char *tls_chain; /* absolute paths, or empty */
    const char *tls_key;
    bool network;
    const json_t *mount_roots; /* an array of paths, or NULL for no such limit */
    const char *local_user;    /* NULL unless the profile `local` is on */
};

/* What the host turned out to allow. */
struct warden_means {
    enum storage_driver driver;
    bool network;
    bool has_cgroups;
    bool limits_cpu;
    json_t *weaknesses; /* an array of sentences, for the caller to own; NULL if there are none */
};

/* Call this before giving up root, and before there are threads. */
int warden_launch(const struct warden_settings *settings, struct warden_means *means,
                  struct error *err);

/* In place of that: has a warden try what it needs, and passes on each WARDEN_FINDING. Of the
 * settings it reads `driver`, `network` and `state_dir`, which may be any directory above that. */
int warden_examine(const struct warden_settings *settings,
                   void (*visit)(const struct frame *finding, void *context), void *context,
                   struct warden_means *means, struct error *err);

/* In place of that too: starts one for a backup or a restore. Of the settings it reads `state_dir`,
 * `lock` and `reserve_mb`. */
int warden_assist(const struct warden_settings *settings, struct error *err);

/* What such a warden has handed over with its last answer. */
int warden_take_descriptor(struct error *err);

/* Sends the request that has been written to `call`, which starts as CHANNEL(-1). */
int warden_send(struct channel *call, struct error *err);

/* Sends it, and receives the first frame of the answer, which must be of this type. */
int warden_call(struct channel *call, int type, struct frame *answer, struct error *err);

/* The same, where the sockets of a capture may come first. The caller closes them if it fails. */
int warden_call_for_capture(struct channel *call, int type, struct frame *answer,
                            struct capture *capture, struct error *err);

/* Reads the two TLS files afresh. */
int warden_read_certificate(struct buf *chain, struct buf *key, struct error *err);

bool warden_has_exited(void);

/* Waits for it to finish what it is doing, and to exit. */
void warden_dismiss(void);
