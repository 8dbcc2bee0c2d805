/* The local profile: no isolation at all, for trusted work in a folder of the host's. */
#pragma once

/* Adds the profile, once the warden has been launched. `user` is whom its sandboxes run as, and
 * must last. If that is NULL the profile is off, and only ends what an earlier server left. */
void local_add(const char *user);
