#include "cli/quantity.h"

#include "base/text.h"

const struct quantity quantity_count = {"a whole number above 0", {{0}}};

const struct quantity quantity_size = {
    "a size such as 512m or 2g",
    {{"g", 1024}, {"gb", 1024}, {"gib", 1024}, {"m", 1}, {"mb", 1}, {"mib", 1}},
};

const struct quantity quantity_duration = {
    "a duration such as 90s, 15m, 12h or 30d",
    {{"d", 86400}, {"h", 3600}, {"m", 60}, {"s", 1}},
};

bool quantity_parse(const struct quantity *quantity, const char *text, int64_t *value)
{
    char digits[16];
    size_t len = strspn(text, TEXT_DIGITS);
    int64_t factor = text[len] ? 0 : 1;
    for (const struct unit *unit = quantity->units; unit->suffix; unit++)
        if (strcasecmp(text + len, unit->suffix) == 0)
            factor = unit->factor;
    if (!factor || !text_format(digits, sizeof digits, "%.*s", (int)len, text) ||
        !text_to_int(digits, 1, INT32_MAX / factor, value))
        return false;
    *value *= factor;
    return true;
}

void quantity_add_rounded(struct buf *out, const struct quantity *quantity, int64_t value)
{
    const struct unit *unit = quantity->units;
    while (unit->factor > 1 && value < 2 * unit->factor)
        unit++;
    buf_printf(out, "%jd%s", (intmax_t)((value + unit->factor / 2) / unit->factor), unit->suffix);
}
