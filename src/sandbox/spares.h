/* Sandboxes that are made ahead of need, for this folder. A spare belongs to nobody, has run
 * nothing, and is used once. It has no row, so after a crash it is swept as an orphan. */
#pragma once

#include "sandbox/profile.h"

/* A guest that has been started, as a profile's start() leaves it. */
struct boot {
    int exit_fd;
    struct capture capture;
};

#define NO_BOOT ((struct boot){-1, NO_CAPTURE})

void boot_close(struct boot *boot);

/* At most `most` are kept. */
int spares_start(int64_t most, struct error *err);

/* Removes them all, and makes no more. */
void spares_stop(void);

/* If one is just what the profile would make for `spec`, replaces `id` with its id and fills in
 * `boot`. It is then the caller's to remove. */
void spares_take(const struct profile *profile, const struct sandbox_spec *spec,
                 char id[SANDBOX_ID_SIZE], struct boot *boot);

/* Has one made like this new sandbox, if it is of a kind that can be, once creates have paused. */
void spares_order(const struct profile *profile, const struct sandbox_spec *spec);

/* For an image that is being removed, whose room they would hold. */
void spares_drop_image(const char *image);
