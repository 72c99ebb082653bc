//! OpenSHMEM 1.6, and what earlier versions gave C programs.

mod atomics;
mod collectives;
mod constants;
pub mod extensions;
pub mod fortran;
mod management;
mod synchronization;
mod transfers;
mod types;

use crate::model::{Family, Section, Spelling, Type};
pub use constants::CONSTANTS;

/// The exported data.
pub const VARIABLES: &[&str] = &["farside_fast_path", "farside_fast_path_heaps"];

pub fn sections() -> Vec<Section> {
    [
        ("management", management::families()),
        ("transfers", transfers::families()),
        ("atomics", atomics::families()),
        ("synchronization", synchronization::families()),
        ("collectives", collectives::families()),
    ]
    .into_iter()
    .map(|(name, families)| Section { name, families })
    .collect()
}

/// `shmem_TYPENAME_operation` for each type, and the generic `shmem_operation`.
fn typed(operation: &str, types: &[&[Type]]) -> Spelling {
    Spelling::each(format!("shmem_{{}}_{operation}"), types).generic(format!("shmem_{operation}"))
}

/// A name that has no type in it.
fn named(name: &str) -> Spelling {
    Spelling::each(name, &[types::NONE])
}

/// A family of one.
fn single(returns: &'static str, name: &str, parameters: &str, body: &str) -> Family {
    Family::new(returns, parameters, body).spelled(named(name))
}
