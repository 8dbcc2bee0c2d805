/* Listings that come a page at a time, of rows that are numbered. */
#pragma once

#include "api/request.h"

struct page {
    struct request *req;
    int64_t token; /* the number of the last page's last row, or 0 */
    int64_t room;
};

/* Reads limit and nextToken, and begins the reply's array. */
int page_begin(struct request *req, struct page *page, struct error *err);

/* Releases the item. Offer one more than there is room for, to show that another page follows. */
int page_add(struct page *page, int64_t number, json_t *item, struct error *err);
