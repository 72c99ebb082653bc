#!/bin/sh
# Rewrites src/ofi/sys.rs from libfabric 1.17's headers. Needs bindgen and libfabric-dev.
# Only types and constants are kept, because the library is loaded at run time.
set -eu
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
for header in fabric fi_cm fi_domain fi_endpoint fi_errno fi_rma; do
    echo "#include <rdma/$header.h>"
done >"$scratch/all.h"
bindgen "$scratch/all.h" --output src/ofi/sys.rs \
    --generate types,vars --no-layout-tests --no-doc-comments --no-prepend-enum-name \
    --size_t-is-usize --no-derive-debug --with-derive-default \
    --raw-line '#![allow(dead_code, non_camel_case_types, clippy::undocumented_unsafe_blocks)]' \
    --allowlist-type 'fi_(info|context2|cq_msg_entry|cq_err_entry)|fid_(fabric|domain|ep|cq|av|mr)' \
    --allowlist-var 'FI_(MSG|RMA|READ|WRITE|RECV|SEND|REMOTE_READ|REMOTE_WRITE|COMPLETION)' \
    --allowlist-var 'FI_(DELIVERY_COMPLETE|CONTEXT2?|ORDER_SAS|MR_[A-Z_]*|GETWAIT|ENABLE)' \
    --allowlist-var 'FI_(EAGAIN|EAVAIL|ENODATA|ENOKEY|SOCKADDR_IN)' --allowlist-type fi_mr_mode \
    --opaque-type 'fid_(nic|pep|eq|poll|cntr|stx|mc|av_set)|fi_(mr|eq|poll|cntr)_attr' \
    --opaque-type 'fi_(atomic|collective|av_set)_attr'
rustfmt --edition 2024 src/ofi/sys.rs
