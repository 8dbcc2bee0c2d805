/* What a process inherits from whoever started it, and a server cannot leave to chance. */
#pragma once

#include <sys/resource.h>

/* Opens the standard streams, and resets the umask and the signals that matter. */
void inherited_reset(void);

/* Raises the limit on open files as far as it goes, and returns it. */
rlim_t inherited_raise_file_limit(void);
