#include "base/meter.h"

#include "base/lock.h"
#include "base/text.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct meter *meters;

void meter_enlist(struct meter *meter)
{
    struct meter **place = &meters;
    while (*place && strcmp((*place)->name, meter->name) < 0)
        place = &(*place)->next;
    meter->next = *place;
    *place = meter;
    if (!meter->label)
        meter->series[0].value = "";
}

void meter_count(struct meter *counter, const char *value)
{
    HOLD(&lock);
    for (size_t i = 0; i < METER_SERIES_MAX; i++) {
        struct meter_series *series = &counter->series[i];
        if (!series->value || text_equal(series->value, value)) {
            *series = (struct meter_series){value, series->count + 1};
            return;
        }
    }
}

static struct meter copy_of(const struct meter *meter)
{
    HOLD(&lock);
    return *meter;
}

void meters_read(void (*visit)(const struct meter *meter, void *context), void *context)
{
    for (const struct meter *meter = meters; meter; meter = meter->next) {
        struct meter copy = copy_of(meter);
        if (!copy.read || (copy.series[0].count = copy.read()) >= 0)
            visit(&copy, context);
    }
}
