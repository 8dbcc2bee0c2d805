/* Lending folders without root, where no mount can change whose their files seem to be. Instead one
 * user of the sandbox's, never root, is the user on the host. It can reach nothing of theirs but
 * the folders. Its files in the template are given to that id, and the disk notes the loan. */
#pragma once

#include "warden/disk.h"
#include "warden/rootless.h"
#include "warden/share.h"

/* After a layer's name: the list of its files that are not root's. */
#define LOAN_LIST ".owned"

/* Fails with ERROR_INVALID if these cannot be shared so. With no folder there is no stand-in. */
int loan_plan(const struct shares *shares, struct stand_in *stand_in, struct error *err);

/* `root` is the sandbox's overlay, where nothing runs yet. */
int loan_begin(const struct stack *stack, int root, const struct shares *shares,
               struct stand_in stand_in, struct error *err);

/* Makes a fresh copy of a disk fit for a sandbox that has no stand-in. */
int loan_undo_in_copy(const char *source, const char *target, struct error *err);

/* Once the sandbox has ended: gives the user what its other users made in the folders, except
 * within what had subordinate ids when it started. */
void loan_end(const char *id);
