/* Jobs that carry a file's contents out and in. */
#pragma once

#include "guest/job.h"

job_handler transfer_read, transfer_write;

/* Writes what the gateway sends to a file, until FRAME_DONE. */
int transfer_receive(struct job *job, int fd, struct error *err);
