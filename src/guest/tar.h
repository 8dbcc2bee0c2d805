/* Reading a tar archive as the gateway sends it, plain or compressed by gzip or zstd. */
#pragma once

#include "guest/job.h"

#include <archive.h>
#include <archive_entry.h>

typedef int tar_visitor(struct archive *archive, struct archive_entry *entry, void *context,
                        struct error *err);

/* Visits each entry. It frees nothing, since the job ends after it. */
int tar_receive(struct job *job, tar_visitor *visit, void *context, struct error *err);

/* From the archive's own root, above which ".." cannot lead. */
int tar_read_name(const char *name, struct path *path, struct error *err);

/* Fails with what libarchive found wrong. */
int tar_blame(struct archive *archive, struct error *err);
