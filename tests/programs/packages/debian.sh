#!/bin/bash
# debian.sh PACKAGE HIDDEN...: installs, uses and removes the package in a throwaway copy of this
# system, where the HIDDEN folders are empty. Run it under `unshare --mount`.
set -euxo pipefail
package=$1
shift
mkdir layers
mount -t tmpfs layers layers
for folder in /usr /etc /var/lib/dpkg /var/log /var/cache; do
    mkdir -p "layers/upper$folder" "layers/work$folder"
    mount -t overlay system "$folder" \
        -o "lowerdir=$folder,upperdir=$PWD/layers/upper$folder,workdir=$PWD/layers/work$folder"
done
for folder; do
    if [[ -d $folder ]]; then mount -t tmpfs hidden "$folder"; fi
done
export PATH=/usr/bin:/usr/sbin:/bin:/sbin
# Rebuilding the index of manual pages takes longer than all the rest.
rm -f /var/lib/man-db/auto-update

# Another package's command is left alone, and a free name is taken.
rm -f /usr/bin/osh{cc,run}
ln -s true /usr/bin/oshcc
dpkg --install "$package" | grep 'other programs have these names.* oshcc'
test /usr/bin/oshrun -ef /usr/lib/farside/bin/farside
dpkg --remove farside
test "$(readlink /usr/bin/oshcc)" = true
test ! -L /usr/bin/oshrun

rm /usr/bin/oshcc
dpkg --install "$package"
dpkg --install "$package"
test -z "$(dpkg --verify farside)"
MANSECT=1farside:3farside bash use.sh /usr/lib/farside
dpkg --purge farside
test -z "$(find /usr/bin -lname '*farside*')"
test ! -e /usr/lib/farside
