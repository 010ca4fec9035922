# The target `schema` generates the codecs, and `schema_sources` lists their C files.
file(GLOB_RECURSE schemas CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/schema/*.schema)
set(folder ${PROJECT_BINARY_DIR}/generated/schema)
foreach(schema all ${schemas})
  cmake_path(GET schema STEM stem)
  list(APPEND schema_sources ${folder}/${stem}.c)
  list(APPEND schema_headers ${folder}/${stem}.h)
endforeach()

add_custom_command(OUTPUT ${schema_sources} ${schema_headers}
  COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/schema/generate.py ${folder} ${schemas}
  DEPENDS ${schemas} schema/generate.py schema/notation.py
  COMMENT "Generating the codecs" VERBATIM)
add_custom_target(schema DEPENDS ${schema_headers})
