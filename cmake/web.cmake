# Builds the dashboard into the gateway: web/, and the terminal that scripts/xterm provides.
set(xterm xterm.js xterm.css xterm-addon-fit.js xterm-licence.txt)
list(TRANSFORM xterm PREPEND ${PROJECT_SOURCE_DIR}/build/xterm/)
set(web_patterns html css js svg)
list(TRANSFORM web_patterns PREPEND ${PROJECT_SOURCE_DIR}/web/*.)
file(GLOB web_files CONFIGURE_DEPENDS ${web_patterns})
list(APPEND web_files ${xterm})

set(web_rows "")
foreach(path IN LISTS web_files)
  if(NOT EXISTS ${path})
    message(FATAL_ERROR "xterm.js was not found: run scripts/xterm")
  endif()
  cmake_path(GET path FILENAME name)
  cmake_path(RELATIVE_PATH path BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
  string(MAKE_C_IDENTIFIER web_${name} symbol)
  string(APPEND web_rows "WEB_FILE(${symbol}, \"${name}\", \"${path}\")\n")
endforeach()
file(CONFIGURE OUTPUT web_files.inc CONTENT "${web_rows}")

set_source_files_properties(src/api/dashboard.c PROPERTIES
  COMPILE_DEFINITIONS "EMBED_DIRECTORY=\"${PROJECT_SOURCE_DIR}\";WEB_FILES=\"${PROJECT_BINARY_DIR}/web_files.inc\""
  OBJECT_DEPENDS "${web_files}")
