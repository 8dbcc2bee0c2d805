/* Files and their changes, as E2B describes them. */
#pragma once

#include "sandbox/files.h"

json_t *entry_describe(const struct file_entry *entry);
json_t *entry_describe_upload(const struct file_entry *entry);
json_t *entry_describe_change(const struct file_change *change);
