#!/bin/bash
# use.sh PREFIX: builds and runs programs in every way that an installed package offers, with the
# commands on PATH. The current folder holds heat.c and the CMake project.
set -euxo pipefail
prefix=$1
export FARSIDE_CACHE_DIR=$PWD/cache
heat() { oshrun -n 4 "$@" 64 64 50 | grep ': correct$'; }
loads_ours() { test "$(ldd "$1" | awk '/libfarside/ { print $3 }')" -ef "$prefix/lib/libfarside.so.0"; }

oshcc -O2 heat.c -o wrapped -lm
loads_ours wrapped
heat ./wrapped
heat --virtual-nodes 2 ./wrapped
heat heat.c

for package in farside-static farside; do
    read -ra flags <<<"$(pkg-config --cflags --libs "$package")"
    cc heat.c -o configured "${flags[@]}" -lm
    heat ./configured
done
loads_ours configured

cmake -S . -B build
cmake --build build --target launch | grep 'sum 6'
loads_ours build/shared

for page in oshrun shmem_put; do
    man "$page" | grep Farside
done
test ! -e cache
