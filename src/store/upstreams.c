#include "store/upstreams.h"

#include "store/seal.h"

#define CONTEXT "upstreams"

static int save(void *sealed, struct error *err)
{
    return sql_run(err, "REPLACE INTO upstreams (id, list) VALUES (1, ?)", "x", sealed);
}

int store_save_upstreams(const char *text, struct error *err)
{
    auto_buf struct buf sealed = BUF(SEALED_MAX);
    return seal(text, CONTEXT, &sealed, err) < 0 ? -1 : sql_durably(save, &sealed, err);
}

int store_load_upstreams(struct buf *text, struct error *err)
{
    auto_rows struct rows rows = sql_query("SELECT list FROM upstreams", "");
    int found = sql_step(&rows, err);
    return found > 0 ? unseal_column(&rows, 0, CONTEXT, text, err) : found;
}
