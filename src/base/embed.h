/* Files that are built into a program. CMakeLists.txt lists them, and says where they are. */
#pragma once

/* Defines `name`, the file's bytes with a NUL after them, and `name##_end` at that NUL. */
#define EMBED(name, file)                                                                          \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" EMBED_DIRECTORY "/" file "\"\n" #name   \
            "_end:\n.byte 0\n.popsection");                                                        \
    extern const char name[], name##_end[] /* NOLINT(bugprone-macro-parentheses) */
