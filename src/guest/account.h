/* The sandbox's users and groups. Only the guest's children call this: it reads files that the
 * sandbox controls. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/error.h"

struct account {
    char name[256];
    uid_t uid;
    gid_t gid;
    char home[PATH_MAX];
};

struct account_name {
    char text[64];
};

/* For plain mode. If the guest lacks the power to change user, then from now on every name means
 * the account that it runs as, whose home is $HOME if that is set. */
void account_settle(void);

/* Whether that happened. Nothing is then given to another owner. */
bool account_is_fixed(void);

int account_find(const char *name, struct account *account, struct error *err);

/* Fills in only the ids, from USER or USER:GROUP. Each is a name or a number. */
int account_find_owner(const char *owner, struct account *account, struct error *err);

/* Takes the account's ids and groups for good. */
int account_become(const struct account *account, struct error *err);

/* The name, or the number if it has none. */
struct account_name account_user_name(uid_t uid);
struct account_name account_group_name(gid_t gid);
