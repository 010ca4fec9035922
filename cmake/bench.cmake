# The programs that bench/run starts.
file(GLOB load_sources CONFIGURE_DEPENDS bench/load/*.c)
add_executable(bench_load ${load_sources})
add_executable(bench_bare bench/bare.c)
add_executable(bench_assign bench/assign.c)
add_executable(bench_catalog bench/catalog.c)
foreach(program bench_load bench_bare bench_assign bench_catalog)
  target_link_libraries(${program} PRIVATE klamm_core)
endforeach()
