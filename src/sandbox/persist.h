/* A sandbox's stored form. The members of its two JSON objects are a format: only add to them. */
#pragma once

#include "sandbox/registry.h"
#include "store/sandboxes.h"

/* Makes a sandbox with a fresh id and token, in memory only. */
struct sandbox *persist_compose(const struct sandbox_spec *spec, struct error *err);

int persist_save(const struct sandbox *box, struct error *err);
struct sandbox *persist_load(const struct sandbox_row *row, struct error *err);
