# Each test_NAME.c is a program of its own.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# The gateway's library, and the parts of the guest and of hutch-js that need no sandbox.
add_library(unit STATIC unit.c
  ${PROJECT_SOURCE_DIR}/src/guest/backlog.c ${PROJECT_SOURCE_DIR}/src/guest/path.c
  ${PROJECT_SOURCE_DIR}/src/guest/account.c ${PROJECT_SOURCE_DIR}/src/js/confine.c)
target_link_libraries(unit PUBLIC gateway fuzz seccomp PkgConfig::CMOCKA)

file(GLOB tests CONFIGURE_DEPENDS test_*.c)
foreach(source ${tests})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE unit)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

target_link_libraries(test_corpora PRIVATE fuzz_targets)
target_compile_definitions(test_corpora PRIVATE CORPORA="${PROJECT_SOURCE_DIR}/tests/fuzz/corpus")
