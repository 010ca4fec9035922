# libklamm.so and libklamm.a. Each is src/admin and what that needs of the rest, and neither shows a
# symbol that include/klamm does not declare.
include(GNUInstallDirs)
file(GLOB admin_sources CONFIGURE_DEPENDS src/admin/*.c)
add_library(klamm_admin_objects OBJECT ${admin_sources})
add_dependencies(klamm_admin_objects schema)

add_library(klamm_shared SHARED $<TARGET_OBJECTS:klamm_admin_objects>)
target_link_libraries(klamm_shared PRIVATE klamm_core)
target_link_options(klamm_shared PRIVATE -Wl,--exclude-libs,ALL)
# The soname stays for ever, since no release may break a program built against an earlier one.
set_target_properties(klamm_shared PROPERTIES OUTPUT_NAME klamm SOVERSION 1)

# In an archive a hidden symbol could still clash with one of the program's. So the objects are
# first linked into one, in which the hidden symbols can be made local.
add_custom_command(OUTPUT libklamm.a BYPRODUCTS libklamm.o
  COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o libklamm.o
    $<TARGET_OBJECTS:klamm_admin_objects> $<TARGET_FILE:klamm_core>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden libklamm.o
  COMMAND ${CMAKE_AR} rcs libklamm.a libklamm.o
  DEPENDS klamm_admin_objects $<TARGET_OBJECTS:klamm_admin_objects> klamm_core
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(libklamm ALL DEPENDS libklamm.a klamm_shared)

file(RELATIVE_PATH include_from_pkgconfig
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(CONFIGURE OUTPUT klamm.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${pcfiledir}/@include_from_pkgconfig@

Name: klamm
Description: Administers a Klamm or Apache Kafka cluster
Version: @PROJECT_VERSION@
Requires.private: libuv
Cflags: -I${includedir}
Libs: -L${libdir} -lklamm
Libs.private: -lm
]])

# The CMake package. Like klamm.pc, it finds everything from where it lies.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/klamm)
configure_package_config_file(cmake/klamm-config.cmake.in klamm-config.cmake
  INSTALL_DESTINATION ${package_folder} PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(klamm-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/klamm-config.cmake ${PROJECT_BINARY_DIR}/klamm-config-version.cmake
  DESTINATION ${package_folder})

install(TARGETS klamm klamm_shared)
install(FILES ${PROJECT_BINARY_DIR}/libklamm.a TYPE LIB)
install(FILES ${PROJECT_BINARY_DIR}/klamm.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(DIRECTORY include/klamm TYPE INCLUDE)

# Programs that see nothing but the public headers. The first is linked each way.
if(KLAMM_TESTS)
  foreach(kind shared static)
    add_executable(libklamm_user_${kind} tests/libklamm/user.c)
    set_target_properties(libklamm_user_${kind} PROPERTIES
      INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/include)
    add_dependencies(libklamm_user_${kind} libklamm)
  endforeach()
  add_executable(libklamm_items tests/libklamm/items.c)
  set_target_properties(libklamm_items PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(libklamm_items PRIVATE klamm_shared)
  target_link_libraries(libklamm_user_shared PRIVATE klamm_shared Threads::Threads)
  target_link_libraries(libklamm_user_static PRIVATE ${PROJECT_BINARY_DIR}/libklamm.a uv m Threads::Threads)
endif()
