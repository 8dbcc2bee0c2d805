cmake_minimum_required(VERSION 3.25)
project(hutch VERSION 0.1.0 LANGUAGES C)

option(HUTCH_WERROR "Treat warnings as errors" OFF)
option(HUTCH_TESTS "Build the unit tests" OFF)
option(HUTCH_FUZZ "Build the libFuzzer programs, which takes Clang" OFF)
set(HUTCH_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(WARDEN REQUIRED IMPORTED_TARGET libseccomp)
# Asked afresh, since a cached answer has the -isystem of Debian 13's libcurl in another place, and
# then a second configuration would compile everything again.
unset(GATEWAY_FOUND CACHE)
pkg_check_modules(GATEWAY REQUIRED IMPORTED_TARGET
  jansson libarchive libcbor libcrypto libcurl libmnl libssl libxml-2.0 sqlite3 yaml-0.1 zlib)
include(cmake/llhttp.cmake)
include(cmake/quickjs.cmake)
include(cmake/web.cmake)
include(cmake/flags.cmake)

# Lists the C files in some folders of src/.
function(sources_in result)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.c")
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${files} PARENT_SCOPE)
endfunction()

sources_in(common base wire)
sources_in(warden warden)
sources_in(guest guest)
sources_in(js js)
sources_in(gateway http store auth egress sandbox template tools api server client agent cli)

add_executable(hutch-warden ${common} ${warden})
target_link_libraries(hutch-warden PRIVATE flags PkgConfig::WARDEN)
# The warden has one thread. TSan would add another, whose locks its clones would inherit.
if(NOT HUTCH_SANITIZE STREQUAL thread)
  target_link_libraries(hutch-warden PRIVATE sanitizers)
endif()
set_source_files_properties(src/warden/bootstrap.c PROPERTIES
  COMPILE_DEFINITIONS EMBED_DIRECTORY="${PROJECT_SOURCE_DIR}/src/warden"
  OBJECT_DEPENDS "${PROJECT_SOURCE_DIR}/src/warden/base.sh;${PROJECT_SOURCE_DIR}/src/warden/interpreter.sh")

add_executable(hutch-guest ${common} ${guest})
target_link_libraries(hutch-guest PRIVATE flags static_sanitizers archive z zstd)
target_link_options(hutch-guest PRIVATE -static-pie
  LINKER:--wrap=close_range,--wrap=file_open_beneath) # see guest/fallbacks.c

# Static, since a fork then has less to copy.
add_executable(hutch-js ${common} ${js})
target_link_libraries(hutch-js PRIVATE flags static_sanitizers quickjs seccomp)
target_link_options(hutch-js PRIVATE -static-pie LINKER:--wrap=gettimeofday)
file(GLOB prelude CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/js/*.js)
set_source_files_properties(src/js/engine.c PROPERTIES
  COMPILE_DEFINITIONS EMBED_DIRECTORY="${PROJECT_SOURCE_DIR}/src/js" OBJECT_DEPENDS "${prelude}")

# The code interpreter is Python, built into the gateway as an archive that Python can run.
set(interpreter ${PROJECT_SOURCE_DIR}/src/template/interpreter)
file(GLOB interpreter_files CONFIGURE_DEPENDS RELATIVE ${interpreter} ${interpreter}/*.py ${interpreter}/*.js)
list(TRANSFORM interpreter_files PREPEND ${interpreter}/ OUTPUT_VARIABLE interpreter_paths)
add_custom_command(OUTPUT interpreter.zip DEPENDS ${interpreter_paths} WORKING_DIRECTORY ${interpreter}
  COMMAND ${CMAKE_COMMAND} -E tar cf ${PROJECT_BINARY_DIR}/interpreter.zip --format=zip ${interpreter_files})
set_source_files_properties(src/template/interpreter.c PROPERTIES
  COMPILE_DEFINITIONS EMBED_DIRECTORY="${PROJECT_BINARY_DIR}"
  OBJECT_DEPENDS ${PROJECT_BINARY_DIR}/interpreter.zip)

set_source_files_properties(src/template/from_image.c PROPERTIES
  COMPILE_DEFINITIONS EMBED_DIRECTORY="${PROJECT_SOURCE_DIR}/src/template"
  OBJECT_DEPENDS ${PROJECT_SOURCE_DIR}/src/template/adapt.sh)
set_source_files_properties(src/template/steps.c PROPERTIES
  COMPILE_DEFINITIONS EMBED_DIRECTORY="${PROJECT_SOURCE_DIR}/src/template"
  OBJECT_DEPENDS ${PROJECT_SOURCE_DIR}/src/template/account.sh)

set_source_files_properties(src/cli/manual.c PROPERTIES
  COMPILE_DEFINITIONS EMBED_DIRECTORY="${PROJECT_SOURCE_DIR}/src/cli"
  OBJECT_DEPENDS ${PROJECT_SOURCE_DIR}/src/cli/manual.roff)

add_library(gateway STATIC ${common} ${gateway})
target_link_libraries(gateway PUBLIC flags sanitizers llhttp PkgConfig::GATEWAY Threads::Threads)

add_executable(hutch src/main.c)
# Whole, or of two functions with one name the linker would silently take the first.
target_link_libraries(hutch PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,gateway>)

include(cmake/install.cmake)

if(HUTCH_TESTS OR HUTCH_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
if(HUTCH_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
