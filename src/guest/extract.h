/* Making the file that an entry of a tar archive describes. */
#pragma once

#include "guest/tar.h"

/* Whatever is at `path` gives way to it, unless both are directories. Missing directories above it
 * are made for `owner`. `link_target` is for a hard link, and else NULL. Devices are left out. */
int extract_entry(struct archive *archive, struct archive_entry *entry, const struct path *path,
                  const struct path *link_target, const struct account *owner, struct error *err);
