/* Jobs on names and directories. */
#pragma once

#include "guest/job.h"

job_handler tree_stat, tree_make_dir, tree_move, tree_remove, tree_list;
