# Defines the target quickjs: the system's, or the one that scripts/quickjs builds.
set(built ${PROJECT_SOURCE_DIR}/build/quickjs)
find_path(QUICKJS_HEADERS quickjs/quickjs.h PATHS ${built}/include)
find_library(QUICKJS_LIBRARY libquickjs.a PATHS ${built}/lib PATH_SUFFIXES quickjs)
if(NOT QUICKJS_HEADERS OR NOT QUICKJS_LIBRARY)
  message(FATAL_ERROR "QuickJS was not found: run scripts/quickjs")
endif()

add_library(quickjs INTERFACE)
target_include_directories(quickjs SYSTEM INTERFACE ${QUICKJS_HEADERS})
target_link_libraries(quickjs INTERFACE ${QUICKJS_LIBRARY} m)
