/* Unpacking a tar archive as it arrives, plain or compressed by gzip or zstd. This happens in the
 * sandbox that is being built, so an entry or a link that points outside can lead no further than
 * that sandbox's own root, and its quota bounds the size. */
#pragma once

#include "guest/job.h"

/* A layer of an OCI image, with its whiteouts. */
job_handler unpack_layer;

/* The files of a COPY step. Given a TARGET, it is a restore: each file is made under that name and
 * then renamed, none is replaced without FORCE, and one that fails does not stop the rest. */
job_handler unpack_copy;
