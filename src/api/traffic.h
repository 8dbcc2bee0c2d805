/* The requests that come and go: their ids, their lines in the log, and their figures. */
#pragma once

#include "api/request.h"

#define STATUS_LIMIT 600
#define BUCKET_COUNT 12

/* The upper bounds of the buckets, in microseconds. */
extern const int64_t traffic_bounds_us[BUCKET_COUNT];

struct route_figures {
    const struct route *route;
    int64_t by_status[STATUS_LIMIT];
    int64_t within[BUCKET_COUNT]; /* each counts those of the buckets before it too */
    int64_t count;
    int64_t total_us;
};

/* Gives it its id. Returns false if the server takes no more. */
bool traffic_begin(struct request *req);
void traffic_end(const struct request *req);

/* Visits those of each route that has been called. Requests that found no route have
 * one whose method and pattern are empty. */
void traffic_read(void (*visit)(const struct route_figures *figures, void *context), void *context);
