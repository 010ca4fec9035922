cmake_minimum_required(VERSION 3.25)
project(klamm VERSION 0.1.0 LANGUAGES C CXX)

option(KLAMM_TESTS "Build the unit tests and fuzz targets" OFF)
option(KLAMM_LIBFUZZER "Link the fuzz targets with libFuzzer (needs clang)" OFF)
set(KLAMM_SANITIZE "" CACHE STRING "A list for -fsanitize=")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 KLAMM_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Werror -Wshadow -Wconversion -Wformat=2 -Wvla -Wundef
  "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>"
  -Wno-missing-field-initializers
  # Clang would not heed the comments that mark those in uthash.
  $<$<C_COMPILER_ID:GNU>:-Wimplicit-fallthrough>
  -fstack-protector-strong -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_link_options(-Wl,--as-needed -Wl,--build-id -Wl,-z,relro)
if(KLAMM_SANITIZE)
  add_compile_options(-fsanitize=${KLAMM_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${KLAMM_SANITIZE})
  # At -Og gcc cannot follow a value through an inlined call. The release build keeps this warning.
  add_compile_options($<$<C_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()
include_directories(src include ${PROJECT_BINARY_DIR}/generated)

find_package(Threads REQUIRED)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET
  libuv libisal libdeflate liblz4 libzstd snappy libmicrohttpd jansson re2 libpcre2-8)
# Only its headers: src/net/curl_library.c loads it when it is needed.
pkg_check_modules(curl REQUIRED libcurl>=7.68)
set_source_files_properties(src/net/curl_library.c src/store/etcd/gateway.c src/net/http_call.c
  PROPERTIES INCLUDE_DIRECTORIES "${curl_INCLUDE_DIRS}")
# Likewise src/tier/store/s3/libraries.c.
pkg_check_modules(s3 REQUIRED libcurl libcrypto>=3 expat)
file(GLOB s3_sources CONFIGURE_DEPENDS src/tier/store/s3/*.c)
set_source_files_properties(${s3_sources} PROPERTIES INCLUDE_DIRECTORIES "${s3_INCLUDE_DIRS}")

include(cmake/schema.cmake)
include(cmake/console.cmake)

# The built-in connectors see nothing but the public headers. libpq is loaded when it is needed.
pkg_check_modules(libpq REQUIRED libpq)
file(GLOB_RECURSE connector_sources CONFIGURE_DEPENDS plugins/*.c)
add_library(klamm_connectors OBJECT ${connector_sources})
set_target_properties(klamm_connectors PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/include)
target_include_directories(klamm_connectors SYSTEM PRIVATE ${libpq_INCLUDE_DIRS})

# One archive holds every layer; tests/project/test_layers.py keeps them apart.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c src/*.cc)
list(REMOVE_ITEM core_sources ${PROJECT_SOURCE_DIR}/src/cli/main.c)
add_library(klamm_core STATIC ${core_sources} ${schema_sources} $<TARGET_OBJECTS:klamm_connectors>)
add_dependencies(klamm_core schema)
target_link_libraries(klamm_core PUBLIC PkgConfig::libraries Threads::Threads m ${CMAKE_DL_LIBS})

add_executable(klamm src/cli/main.c)
# Connect's plug-ins call the public functions in the program, also those that it does not use.
target_link_libraries(klamm PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,klamm_core>)
target_link_options(klamm PRIVATE LINKER:--export-dynamic-symbol=klamm_*)

include(cmake/libklamm.cmake)

include(cmake/install.cmake)

include(cmake/plugins.cmake)

include(cmake/bench.cmake)

if(KLAMM_TESTS)
  include(cmake/tests.cmake)
endif()
