# Plug-ins see nothing but the public headers, and link to nothing of Klamm's.
function(add_plugin name source)
  add_library(${name} MODULE ${source})
  set_target_properties(${name} PROPERTIES PREFIX "" INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/include)
endfunction()

add_plugin(pinned_placer examples/pinned_placer.c)
if(KLAMM_TESTS)
  add_plugin(moody_placer tests/plugins/moody_placer.c)
endif()
