/* Jobs on names and directories. */
#pragma once

#include "guest/job.h"

job_handler tree_stat, tree_make_dir, tree_move, tree_remove, tree_list;

/* Follows every link in a path, whether or not it leads to anything yet. */
job_handler tree_resolve;
