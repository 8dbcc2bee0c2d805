/* What follows from a blueprint's sections. None of it is stored. */
#pragma once

#include "agent/pipeline.h"

/* The first stage with a role that is not satisfied, or else the last. */
const struct stage *readiness_stage(const struct pipeline *pipeline, const json_t *blueprint);

/* {stage, complete, completedStages, blockers, score} */
json_t *readiness_of(const struct pipeline *pipeline, const json_t *blueprint);

/* {brief, sections, content?}: a line on each section, and the content of the `roles` that the
 * arguments name. */
json_t *readiness_outline(const struct pipeline *pipeline, const json_t *blueprint,
                          const json_t *arguments, struct error *err);

/* The schema of those arguments. */
#define OUTLINE_PARAMETERS                                                                         \
    "{\"type\": \"object\", \"properties\": {\"roles\": {\"type\": \"array\", \"items\": "         \
    "{\"type\": \"string\"}, \"description\": \"The roles whose sections you want in full.\"}}}"
