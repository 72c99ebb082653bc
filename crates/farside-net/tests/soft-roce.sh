#!/bin/bash
# Runs the transport's programs on real `verbs;ofi_rxm`, over soft-RoCE in a virtual machine that
# has no network. Needs qemu-system-x86, busybox-static, cpio, kmod, iproute2 and ibverbs-providers.
#
#   soft-roce.sh [ROOT]    ROOT holds one Debian kernel in boot/ and lib/modules/ (default: /)
set -euo pipefail
root=$(realpath "${1:-/}")
cd "$(dirname "$0")/.."
kernels=("$root"/boot/vmlinuz-*)
kernel=${kernels[0]}
release=${kernel##*/vmlinuz-}
[ -f "$kernel" ] || { echo "there is no kernel in $root/boot" >&2; exit 2; }
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
guest=$work/guest
mkdir -p "$guest"/{bin,dev,proc,sys}

tests=$(cargo test --release --test transport --no-run --message-format json |
    sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
cp "$tests" "$guest/bin/tests"
cp "$(command -v busybox)" "$(command -v rdma)" "$guest/bin/"
libraries=(/usr/lib/x86_64-linux-gnu/{libfabric.so.1,libibverbs/librxe-*.so})
{
    printf '%s\n' "${libraries[@]}" /etc/libibverbs.d/rxe.driver
    ldd "${libraries[@]}" "$guest"/bin/{tests,rdma} | grep $'^\t' | grep -o '/[^ ]*'
} | sort -u | xargs cp -L --parents -t "$guest"

[ -f "$root/lib/modules/$release/modules.dep" ] || depmod -b "$root" "$release"
modprobe -d "$root" -S "$release" --show-depends -a crc32_generic dummy rdma_rxe rdma_ucm |
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }' >"$guest/modules"
xargs cp --parents -t "$guest" <"$guest/modules"

cat >"$guest/init" <<'INIT'
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
for module in $(cat /modules); do insmod "$module"; done
echo 127.0.0.1 localhost >/etc/hosts
ip link set lo up; ip address add 198.51.100.1/24 dev dummy0; ip link set dummy0 up
rdma link add rxe0 type rxe netdev dummy0
FI_UNIVERSE_SIZE=8 tests --ignored --exact real_verbs --nocapture
poweroff -f
INIT
chmod +x "$guest/init"
(cd "$guest" && find . | cpio --quiet -o -H newc) >"$work/initramfs"
timeout 600 qemu-system-x86_64 -cpu max -smp 2 -m 3G -nic none -nographic -no-reboot \
    -kernel "$kernel" -initrd "$work/initramfs" -append 'console=ttyS0 quiet panic=-1' \
    </dev/null | tee "$work/log"
grep -q 'test result: ok. 1 passed' "$work/log"
