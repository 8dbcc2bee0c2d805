/* A warden that an ordinary user has started. It is root in a user namespace where 0 is that user
 * and their subordinate ids follow. No mount of the host's can be idmapped from there, so every
 * sandbox has those same ids, and its files are stored with them. */
#pragma once

#include "warden/warden.h"

/* Claims on the ids that own sandboxes' user namespaces. Only such a warden makes this folder. */
#define ROOTLESS_OWNERS WARDEN_ROOTLESS_MARK

/* Enters the namespace that this state directory's running sandboxes are beneath, or a new one. */
int rootless_enter(const struct warden *warden, struct error *err);

/* The same beside a server, whose claims it leaves alone. Returns 1 if it is the sandboxes'. */
int rootless_visit(const struct warden *warden, struct error *err);

/* The two steps of that which the host may refuse, with no remedy in their errors. The first leaves
 * the caller with no ids; the second includes it. */
int rootless_unshare(struct error *err);
int rootless_make_namespace(struct error *err);

/* What to do if the host refuses a user namespace. */
const char *rootless_remedy(void);

/* The ids in a sandbox that stand for the user on the host. 0 is none: root never does. */
struct stand_in {
    uid_t user;
    gid_t group;
};

/* Makes a user namespace for a sandbox or a build, which counts against `owner`. Unless it is 0,
 * `processes` is as many as it can ever hold. */
int rootless_map(uid_t owner, struct stand_in stand_in, int64_t processes, struct error *err);
