# Plug-ins see nothing but the public headers, and link to nothing of Klamm's.
function(add_plugin name source)
  add_library(${name} MODULE ${source})
  set_target_properties(${name} PROPERTIES PREFIX "" INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/include)
endfunction()

file(GLOB plugin_sources CONFIGURE_DEPENDS examples/*.c)
if(KLAMM_TESTS)
  file(GLOB test_plugin_sources CONFIGURE_DEPENDS tests/plugins/*.c)
endif()
foreach(source ${plugin_sources} ${test_plugin_sources})
  cmake_path(GET source STEM name)
  add_plugin(${name} ${source})
endforeach()
