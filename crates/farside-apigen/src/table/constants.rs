//! The constants. Programs compile their values in, and `c/entry.h` relies on them.

use crate::model::Constant;

const fn constant(name: &'static str, value: &'static str) -> Constant {
    Constant {
        name,
        value,
        underscored: false,
    }
}

const fn underscored(name: &'static str, value: &'static str) -> Constant {
    Constant {
        name,
        value,
        underscored: true,
    }
}

pub const CONSTANTS: &[Constant] = &[
    underscored("SHMEM_MAJOR_VERSION", "1"),
    underscored("SHMEM_MINOR_VERSION", "6"),
    underscored("SHMEM_MAX_NAME_LEN", "256"),
    underscored("SHMEM_VENDOR_STRING", "\"Farside\""),
    constant("SHMEM_THREAD_SINGLE", "0"),
    constant("SHMEM_THREAD_FUNNELED", "1"),
    constant("SHMEM_THREAD_SERIALIZED", "2"),
    constant("SHMEM_THREAD_MULTIPLE", "3"),
    constant("SHMEM_MALLOC_ATOMICS_REMOTE", "1L"),
    constant("SHMEM_MALLOC_SIGNAL_REMOTE", "2L"),
    constant("SHMEM_TEAM_NUM_CONTEXTS", "1L"),
    constant("SHMEM_CTX_SERIALIZED", "1L"),
    constant("SHMEM_CTX_PRIVATE", "2L"),
    constant("SHMEM_CTX_NOSTORE", "4L"),
    constant("SHMEM_CTX_SESSION_BATCH", "1L"),
    constant("SHMEM_CTX_SESSION_TOTAL_OPS", "1L"),
    constant("SHMEM_SIGNAL_SET", "0"),
    constant("SHMEM_SIGNAL_ADD", "1"),
    underscored("SHMEM_CMP_EQ", "1"),
    underscored("SHMEM_CMP_NE", "2"),
    underscored("SHMEM_CMP_GT", "3"),
    underscored("SHMEM_CMP_GE", "4"),
    underscored("SHMEM_CMP_LT", "5"),
    underscored("SHMEM_CMP_LE", "6"),
    underscored("SHMEM_SYNC_VALUE", "0L"),
    constant("SHMEM_SYNC_SIZE", "16"),
    underscored("SHMEM_BARRIER_SYNC_SIZE", "16"),
    underscored("SHMEM_BCAST_SYNC_SIZE", "16"),
    underscored("SHMEM_COLLECT_SYNC_SIZE", "16"),
    underscored("SHMEM_REDUCE_SYNC_SIZE", "16"),
    constant("SHMEM_ALLTOALL_SYNC_SIZE", "16"),
    constant("SHMEM_ALLTOALLS_SYNC_SIZE", "16"),
    underscored("SHMEM_REDUCE_MIN_WRKDATA_SIZE", "16"),
];
