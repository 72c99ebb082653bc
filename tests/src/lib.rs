//! A harness for tests that compile and launch real programs with an installed Farside.
//!
//! ```text
//! use farside_tests::{Build, program, requires};
//!
//! #[test]
//! fn ring_passes_a_token() {
//!     for pes in farside_tests::PE_COUNTS {
//!         program("ring.c").job(pes).run().assert_success().assert_stdout_contains("done");
//!     }
//! }
//!
//! #[test]
//! fn ring_builds_with_clang() {
//!     requires!("clang");
//!     let ring = Build::new("ring.c").clang().flag("-O3").compile();
//!     ring.job(2).flag("--tag-output").arg("7").run().assert_success();
//! }
//! ```

mod build;
pub mod conda;
mod installation;
mod job;
pub mod network;
mod outcome;
mod running;
pub mod soak;
pub mod tools;
mod usage;

pub use build::{Build, Compiler, Program, program, source};
pub use installation::{PREFIX_VARIABLE, cargo, command, install, prefix, root, target_dir};
pub use job::Job;
pub use outcome::Outcome;
pub use running::Running;
pub use rustix::process::Signal;
pub use tempfile::TempDir;

/// The job sizes at which every routine is tested.
pub const PE_COUNTS: [usize; 4] = [1, 2, 3, 8];

/// Calls a macro with the names of the programs in `programs/conformance`.
#[macro_export]
macro_rules! with_topics {
    ($callback:ident) => {
        $callback!(
            atomics,
            collectives,
            contexts,
            deprecated,
            locks,
            memory,
            ordering,
            reductions,
            rma,
            setup,
            teams,
            threads,
            waits
        );
    };
}

/// An empty folder, removed on drop. It is under the target directory, since the system's
/// temporary folder may forbid running programs.
pub fn scratch() -> TempDir {
    let parent = target_dir().join("farside-tests/scratch");
    std::fs::create_dir_all(&parent).expect("the target directory is writable");
    TempDir::new_in(parent).expect("the target directory is writable")
}
