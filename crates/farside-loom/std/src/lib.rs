//! The standard library, with atomics and mutexes that loom explores. A crate that depends on this
//! one under the name `std` can include source files with no change.

mod atomic;

pub use atomic::{Orderings, explore};
pub use loom;
pub use std::*;

pub mod sync {
    pub use loom::sync::{Mutex, MutexGuard};
    pub use std::sync::*;

    pub mod atomic {
        pub use crate::atomic::{
            AtomicBool, AtomicPtr, AtomicU8, AtomicU16, AtomicU32, AtomicU64, AtomicUsize, fence,
        };
        pub use std::sync::atomic::{Ordering, compiler_fence};
    }
}
