# Runs during `cmake --install`, since --prefix is known only then. Makes the link, the man page,
# and the files that name the programs' paths.
get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}" ABSOLUTE)

# Sets `made` to where a file is to be written, with its folder ready.
macro(prepare path)
  set(made "$ENV{DESTDIR}${prefix}/${path}")
  message(STATUS "Installing: ${made}")
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${prefix}/${path}")
  get_filename_component(folder "${made}" DIRECTORY)
  file(MAKE_DIRECTORY "${folder}")
  file(REMOVE "${made}")
endmacro()

prepare(bin/hutch)
file(CREATE_LINK ../libexec/hutch/hutch "${made}" SYMBOLIC)

prepare(share/man/man1/hutch.1)
execute_process(COMMAND "${hutch}" manual OUTPUT_FILE "${made}" COMMAND_ERROR_IS_FATAL ANY)
file(CHMOD "${made}" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)

prepare(lib/systemd/system/hutch.service)
configure_file("${packaging}/hutch.service.in" "${made}" @ONLY NO_SOURCE_PERMISSIONS)

prepare(share/hutch/hutch-warden.apparmor)
configure_file("${packaging}/hutch-warden.apparmor.in" "${made}" @ONLY NO_SOURCE_PERMISSIONS)
