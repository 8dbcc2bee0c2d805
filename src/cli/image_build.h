/* Having the server build a template from an image in a registry or in an archive. */
#pragma once

#include "cli/args.h"

extern const struct cli_option image_build_options[];

/* The operands are the template's name and perhaps its source. Shows the log until the end. */
int image_build(const struct args *args, struct error *err);

/* Whether a word, by its form alone, is a file's name and not an image's. */
bool image_build_names_file(const char *word);
