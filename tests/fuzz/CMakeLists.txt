# Each targets/NAME.c becomes the program fuzz_NAME. The unit tests link them all.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
file(GLOB targets CONFIGURE_DEPENDS targets/*.c)

add_library(fuzz STATIC fuzz.c libfuzzer.c)
target_include_directories(fuzz PUBLIC .)
target_link_libraries(fuzz PUBLIC gateway resolv)

add_library(fuzz_targets OBJECT ${targets})
target_link_libraries(fuzz_targets PUBLIC fuzz)

if(HUTCH_FUZZ)
  set_target_properties(hutch-warden hutch-guest hutch-js PROPERTIES EXCLUDE_FROM_ALL ON)
  target_compile_options(gateway PUBLIC -fsanitize=fuzzer-no-link)
  if(NOT LLHTTP_FOUND)
    target_compile_options(llhttp PRIVATE -fsanitize=fuzzer-no-link,address)
  endif()
  foreach(source ${targets})
    cmake_path(GET source STEM name)
    add_executable(fuzz_${name} ${source})
    target_link_libraries(fuzz_${name} PRIVATE fuzz)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()
