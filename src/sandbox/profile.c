#include "sandbox/profile.h"

#include "base/text.h"

static const struct profile *profiles[8];
static size_t profile_count;

void profile_add(const struct profile *profile)
{
    profiles[profile_count++] = profile;
}

const struct profile *profile_at(size_t index)
{
    return index < profile_count ? profiles[index] : NULL;
}

const struct profile *profile_find(const char *name, struct error *err)
{
    auto_buf struct buf names = BUF(KIB);
    for (size_t i = 0; i < profile_count; i++) {
        if (!name || text_equal(profiles[i]->name, name))
            return profiles[i];
        buf_printf(&names, "%s%s", i ? ", " : "", profiles[i]->name);
    }
    error_fill(err, ERROR_INVALID, "there is no profile \"%s\": this server has %s", name,
               buf_str(&names));
    return NULL;
}
