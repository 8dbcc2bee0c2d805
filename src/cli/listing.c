#include "cli/listing.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/dial.h"
#include "cli/quantity.h"
#include "client/call.h"

#define COLUMNS_MAX 16
#define GAP 2

#define SUMMARY_BYTES 60
#define AS_GOOD_AS_NEVER_MS ((int64_t)50 * 365 * 24 * 3600 * 1000)

const struct cli_option listing_options[] = {
    {"json", 0, OPTION_FLAG, NULL, "print everything, as a JSON array"},
    {"quiet", 'q', OPTION_FLAG, NULL, "print only the ids"},
    {0},
};

void listing_plain(struct buf *cell, json_t *value)
{
    if (json_is_string(value))
        buf_add_str(cell, json_string_value(value));
    else if (json_is_boolean(value))
        buf_add_str(cell, json_is_true(value) ? "yes" : "no");
    else
        json_add(cell, value);
}

void listing_summary(struct buf *cell, json_t *value)
{
    const char *text = json_is_string(value) ? json_string_value(value) : "";
    size_t len = MIN(strcspn(text, "\n"), SUMMARY_BYTES);
    while ((text[len] & 0xc0) == 0x80)
        len--;
    buf_printf(cell, "%.*s%s", (int)len, text, text[len] ? "..." : "");
}

void listing_mib(struct buf *cell, json_t *value)
{
    intmax_t mib = json_integer_value(value);
    buf_printf(cell, "%jd %s", mib % 1024 ? mib : mib / 1024, mib % 1024 ? "MiB" : "GiB");
}

void listing_time(struct buf *cell, json_t *value)
{
    int64_t ms;
    if (!json_is_string(value) || !clock_parse(json_string_value(value), &ms)) {
        listing_plain(cell, value);
        return;
    }
    int64_t ahead_ms = ms - clock_now_ms();
    if (ahead_ms > AS_GOOD_AS_NEVER_MS) {
        buf_add_str(cell, "never");
        return;
    }
    buf_add_str(cell, ahead_ms > 0 ? "in " : "");
    quantity_add_rounded(cell, &quantity_duration, llabs(ahead_ms) / 1000);
    buf_add_str(cell, ahead_ms > 0 ? "" : " ago");
}

void listing_words(struct buf *cell, json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++) {
        buf_add_str(cell, i ? "," : "");
        listing_plain(cell, json_array_get(value, i));
    }
}

void listing_pairs(struct buf *cell, json_t *value)
{
    const char *name;
    json_t *member;
    json_object_foreach (value, name, member) {
        buf_printf(cell, "%s%s=", cell->len ? "," : "", name);
        listing_plain(cell, member);
    }
}

/* Row 0 holds the titles. */
static const char *cell_at(const json_t *items, size_t row, const struct column *column,
                           struct buf *cell)
{
    if (row == 0)
        return column->title;
    json_t *item = json_array_get(items, row - 1);
    json_t *value = column->member ? json_object_get(item, column->member) : item;
    buf_clear(cell);
    if (value && !json_is_null(value))
        column->format(cell, value);
    if (cell->len == 0)
        return "-";
    text_defuse(cell->data);
    return cell->data;
}

static int width_of(const char *text)
{
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

static void print_table(const struct column *columns, const json_t *items, struct buf *cell)
{
    int widths[COLUMNS_MAX] = {0};
    size_t count = 0;
    for (; count < COLUMNS_MAX && columns[count].title; count++) {
        for (size_t row = 0; row <= json_array_size(items); row++) {
            int width = width_of(cell_at(items, row, &columns[count], cell));
            widths[count] = MAX(widths[count], width);
        }
    }

    for (size_t row = 0; row <= json_array_size(items); row++) {
        for (size_t i = 0; i < count; i++) {
            const char *text = cell_at(items, row, &columns[i], cell);
            printf("%s%*s", text, i + 1 < count ? widths[i] + GAP - width_of(text) : 0, "");
        }
        putchar('\n');
    }
}

int listing_print(const struct args *args, const struct column *columns, const json_t *items,
                  struct error *err)
{
    auto_buf struct buf cell = BUF(MIB);
    if (args_flag(args, "json") && args_flag(args, "quiet"))
        return error_set(err, ERROR_INVALID, "give --json or --quiet, not both");

    if (args_flag(args, "json")) {
        json_dumpf(items, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
        putchar('\n');
    } else if (args_flag(args, "quiet")) {
        for (size_t row = 1; row <= json_array_size(items); row++)
            puts(cell_at(items, row, &columns[0], &cell));
    } else {
        print_table(columns, items, &cell);
    }
    return 0;
}

int listing_fetch(const struct args *args, const char *path, const struct column *columns,
                  struct error *err)
{
    auto_client struct client *client = dial(args, err);
    json_auto_t *items = client ? call_list(client, path, err) : NULL;
    return items ? listing_print(args, columns, items, err) : -1;
}
