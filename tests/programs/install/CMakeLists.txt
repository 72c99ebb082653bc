cmake_minimum_required(VERSION 3.13)
project(sum C)
find_package(Farside 0.1 REQUIRED)

add_executable(shared sum.c)
target_link_libraries(shared Farside::farside)
add_executable(static sum.c)
target_link_libraries(static Farside::farside_static)
add_custom_target(launch COMMAND ${Farside_LAUNCHER} -n 3 $<TARGET_FILE:shared> VERBATIM)
