# Targets that carry compiler options: flags, sanitizers and static_sanitizers.
add_library(flags INTERFACE)
target_include_directories(flags INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(flags INTERFACE _GNU_SOURCE HUTCH_VERSION="${PROJECT_VERSION}")
target_compile_options(flags INTERFACE
  -Wall -Wextra -Wconversion -Wformat=2 -Wmissing-prototypes -Wshadow -Wstrict-prototypes -Wvla
  -Wno-sign-conversion -Wno-unused-parameter $<$<BOOL:${HUTCH_WERROR}>:-Werror>
  -fstack-protector-strong -fstack-clash-protection -ffunction-sections -fdata-sections
  -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
target_link_options(flags INTERFACE LINKER:-z,relro,-z,now,--gc-sections,--as-needed)

add_library(sanitizers INTERFACE)
add_library(static_sanitizers INTERFACE)
if(HUTCH_SANITIZE)
  target_compile_options(sanitizers INTERFACE
    -O1 -g1 -fsanitize=${HUTCH_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  # As shared libraries, GCC's two runtimes would not share the file that reports go to.
  target_link_options(sanitizers INTERFACE -fsanitize=${HUTCH_SANITIZE}
    "$<$<C_COMPILER_ID:GNU>:-static-libasan;-static-libubsan>")
  # A static program can have no sanitizer's runtime, only checks that trap.
  target_compile_options(static_sanitizers INTERFACE
    -fsanitize=undefined -fsanitize-undefined-trap-on-error)
elseif(NOT CMAKE_BUILD_TYPE STREQUAL Debug)
  target_compile_options(flags INTERFACE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()
