//! The hash by which PEs compare what they hold.

use std::hash::{DefaultHasher, Hash, Hasher};

/// The same in every process of a job, as the hasher has fixed keys. Another release may differ.
pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
