//! Copies to and from the private memory of another process, which the kernel may forbid.

use std::io;

/// Lets the parent and its descendants make such copies, where Yama would allow only ancestors.
pub fn admit_siblings() {
    // SAFETY: the call changes a permission and nothing else. It fails if there is no Yama.
    unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::getppid() as libc::c_ulong) };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Put,
    Get,
}

/// Copies `len` bytes between `local` and `remote` in `process`. Returns false if that is forbidden.
///
/// # Safety
/// `local` must be valid for the copy.
pub unsafe fn copy(
    direction: Direction,
    process: u32,
    local: *mut u8,
    remote: usize,
    len: usize,
) -> io::Result<bool> {
    let call = match direction {
        Direction::Put => libc::process_vm_writev,
        Direction::Get => libc::process_vm_readv,
    };
    let mut done = 0;
    while done < len {
        let [here, there] = [local, remote as *mut u8].map(|start| libc::iovec {
            iov_base: start.wrapping_add(done).cast(),
            iov_len: len - done,
        });
        // SAFETY: the caller vouches for `local`, and the kernel checks the rest.
        match usize::try_from(unsafe { call(process as i32, &here, 1, &there, 1, 0) }) {
            Ok(count) => done += count,
            Err(_) => {
                let error = io::Error::last_os_error();
                return match error.raw_os_error() {
                    Some(libc::EPERM | libc::ENOSYS) => Ok(false),
                    Some(libc::ESRCH) => Err(io::ErrorKind::NotFound.into()),
                    _ => Err(error),
                };
            }
        }
    }
    Ok(true)
}
