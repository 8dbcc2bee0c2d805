#include "api/page.h"

#include <inttypes.h>

#define PAGE_SIZE_MAX 100

int page_begin(struct request *req, struct page *page, struct error *err)
{
    *page = (struct page){.req = req, .room = PAGE_SIZE_MAX};
    if (request_query_int(req, "limit", 1, INT32_MAX, &page->room, err) < 0 ||
        request_query_int(req, "nextToken", 1, INT64_MAX, &page->token, err) < 0)
        return -1;
    page->room = MIN(page->room, PAGE_SIZE_MAX);
    reply_begin_array(req, NULL);
    return 0;
}

int page_add(struct page *page, int64_t number, json_t *item, struct error *err)
{
    if (page->room-- > 0) {
        page->token = number;
        return reply_add_item(page->req, item, err);
    }
    json_decref(item);
    if (page->room == -1)
        http_add_header(page->req->http, "X-Next-Token", "%" PRId64, page->token);
    return 0;
}
