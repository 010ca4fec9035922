# A project of a user's own, which finds an installed libklamm.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES C)
find_package(klamm 0.1 REQUIRED COMPONENTS shared static)
find_package(Threads REQUIRED)
foreach(kind shared static)
  add_executable(user_${kind} user.c)
  target_link_libraries(user_${kind} PRIVATE klamm::${kind} Threads::Threads)
endforeach()
