//! The MPI library that the program may have beside this one.

use libloading::os::unix::Library;
use std::ffi::c_int;

pub(crate) fn has_initialized() -> bool {
    ask(b"PMPI_Initialized")
}

pub(crate) fn has_finalized() -> bool {
    ask(b"PMPI_Finalized")
}

/// Both questions are allowed at any time. With no MPI, the answer is no.
fn ask(question: &[u8]) -> bool {
    type Question = unsafe extern "C" fn(*mut c_int) -> c_int;
    let mut answer = 0;
    // SAFETY: the two routines have this signature in every MPI.
    unsafe {
        if let Ok(ask) = Library::this().get::<Question>(question) {
            ask(&mut answer);
        }
    }
    answer != 0
}

/// Where Open MPI 5, if it is loaded, keeps the `pmix_proc_t` that names this process.
pub(crate) fn open_mpi_5_name() -> Option<*mut u8> {
    /// The job and rank that come first in the structure.
    const OFFSET: usize = 8;
    let program = Library::this();
    // SAFETY: only the symbols' addresses are taken.
    let address = |name: &[u8]| unsafe { program.get::<*mut u8>(name).ok().map(|found| *found) };
    // Version 4 lacks this routine, and its structure is shorter.
    address(b"opal_pmix_setup_nspace_tracker")?;
    Some(address(b"opal_process_info")?.wrapping_add(OFFSET))
}
