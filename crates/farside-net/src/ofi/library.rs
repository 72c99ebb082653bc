//! Loading the library, and the few functions that it exports by name.

use super::sys::{fi_fabric_attr, fi_info, fid_fabric};
use crate::{Error, Result};
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Once;

/// The interface that the bindings describe.
const INTERFACE: u32 = 1 << 16 | 17;
/// The first release with the structures that the bindings use.
const OLDEST: u32 = 1 << 16 | 9;

type GetInfo = unsafe extern "C" fn(
    u32,
    *const c_char,
    *const c_char,
    u64,
    *const fi_info,
    *mut *mut fi_info,
) -> c_int;

/// A loaded libfabric. It is never unloaded, because it patches the C library's allocator.
#[derive(Clone, Copy)]
pub(super) struct Library {
    pub version: u32,
    pub getinfo: GetInfo,
    pub dupinfo: unsafe extern "C" fn(*const fi_info) -> *mut fi_info,
    pub freeinfo: unsafe extern "C" fn(*mut fi_info),
    pub fabric:
        unsafe extern "C" fn(*mut fi_fabric_attr, *mut *mut fid_fabric, *mut c_void) -> c_int,
    strerror: unsafe extern "C" fn(c_int) -> *const c_char,
}

impl Library {
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let path = path.unwrap_or(Path::new("libfabric.so.1"));
        let failure = |cause| Error::Library {
            path: path.to_owned(),
            cause,
        };
        let name = CString::new(path.as_os_str().as_bytes()).map_err(|e| failure(e.to_string()))?;
        prepare_environment();
        // SAFETY: The name is a C string, and the user chose to run this library's constructors.
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL) };
        if handle.is_null() {
            // SAFETY: `dlerror` gives a C string or null.
            return Err(failure(unsafe { text(libc::dlerror()) }));
        }
        // SAFETY: Each type is that of the named version of the symbol.
        let library = unsafe { Self::bind(handle) }.map_err(failure)?;
        if library.version < OLDEST {
            let version = library.version_text();
            return Err(failure(format!(
                "it is version {version}, and 1.9 or later is needed"
            )));
        }
        Ok(library)
    }

    unsafe fn bind(handle: *mut c_void) -> Result<Self, String> {
        // SAFETY: Passed on from the caller.
        unsafe {
            let version: unsafe extern "C" fn() -> u32 =
                function(handle, c"fi_version", c"FABRIC_1.0")?;
            Ok(Self {
                version: version(),
                getinfo: function(handle, c"fi_getinfo", c"FABRIC_1.3")?,
                dupinfo: function(handle, c"fi_dupinfo", c"FABRIC_1.3")?,
                freeinfo: function(handle, c"fi_freeinfo", c"FABRIC_1.3")?,
                fabric: function(handle, c"fi_fabric", c"FABRIC_1.1")?,
                strerror: function(handle, c"fi_strerror", c"FABRIC_1.0")?,
            })
        }
    }

    pub fn interface(&self) -> u32 {
        self.version.min(INTERFACE)
    }

    pub fn version_text(&self) -> String {
        format!("{}.{}", self.version >> 16, self.version & 0xffff)
    }

    /// The words for an error number of either sign.
    pub fn describe(&self, code: isize) -> String {
        // SAFETY: `fi_strerror` takes any number and gives a C string.
        unsafe { text((self.strerror)(code.unsigned_abs() as c_int)) }
    }

    pub fn check(&self, call: &'static str, code: isize) -> Result<()> {
        if code < 0 {
            return Err(Error::System {
                call,
                cause: self.describe(code),
            });
        }
        Ok(())
    }
}

/// What libfabric can be told only through the environment. A user's own values stand.
const ENVIRONMENT: [(&str, &str); 4] = [
    // The PSM libraries, which some builds link, catch SIGSEGV and SIGTERM and then hang.
    ("IPATH_NO_BACKTRACE", "1"),
    ("HFI_NO_BACKTRACE", "1"),
    // The default monitor hooks the C library, so the registration cache misses direct system
    // calls and then moves stale pages. Where this one is unavailable, the cache is off.
    ("FI_MR_CACHE_MONITOR", "userfaultfd"),
    // The `tcp` of libfabric 2 would zero 16 MiB in each PE for tagged messages, of which there are none.
    ("FI_TCP_MAX_RX_SIZE", "128"),
];

fn prepare_environment() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for (name, value) in ENVIRONMENT {
            if std::env::var_os(name).is_none() {
                // SAFETY: This runs once, at start-up, where libfabric sets variables too.
                unsafe { std::env::set_var(name, value) };
            }
        }
    });
}

/// `F` must be the function pointer type of the symbol.
unsafe fn function<F>(handle: *mut c_void, name: &CStr, version: &CStr) -> Result<F, String> {
    // SAFETY: The handle is open and the names are C strings.
    let address = unsafe { libc::dlvsym(handle, name.as_ptr(), version.as_ptr()) };
    if address.is_null() {
        return Err(format!(
            "it has no function {name:?} of version {version:?}"
        ));
    }
    // SAFETY: The caller names the type.
    Ok(unsafe { std::mem::transmute_copy(&address) })
}

/// Copies a C string, which may be null.
pub(super) unsafe fn text(string: *const c_char) -> String {
    if string.is_null() {
        return String::new();
    }
    // SAFETY: Passed on from the caller.
    unsafe { CStr::from_ptr(string) }
        .to_string_lossy()
        .into_owned()
}
