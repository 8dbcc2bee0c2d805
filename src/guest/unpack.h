/* Jobs that unpack a tar archive as it arrives. This happens in the sandbox that it is for, so an
 * entry or a link that points outside can lead no further than that sandbox's own root, and its
 * quota bounds the size. */
#pragma once

#include "guest/job.h"

/* A layer of an OCI image, with its whiteouts. */
job_handler unpack_layer;

/* The files of a COPY step. A request that has a TARGET goes on to the next. */
job_handler unpack_copy;

/* A workspace's artifacts. Each file is made under the name TARGET and then renamed, none is
 * replaced without FORCE, and one that fails does not stop the rest. */
job_handler unpack_restore;
