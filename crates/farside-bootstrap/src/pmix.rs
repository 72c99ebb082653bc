//! A PMIx client, on a library that is loaded at run time. The library counts its users, so an
//! MPI in the same process can share the connection.

use crate::error::{Error, Result};
use crate::launcher::{Client, PARTING_TIME, locked};
use crate::mpi;
use farside_sys::threads::spawn_helper;
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::fd::BorrowedFd;
use std::ptr::{null, null_mut};
use std::sync::{Condvar, Mutex, PoisonError, mpsc};
use std::time::Duration;

// These constants and structures are part of the PMIx standard's ABI.
type Status = c_int;
const SUCCESS: Status = 0;
const OPERATION_SUCCEEDED: Status = -157;
const RANK_WILDCARD: u32 = u32::MAX - 1;
const RANK_INVALID: u32 = u32::MAX - 3;
const SCOPE_GLOBAL: u8 = 3;
const BOOL: u16 = 1;
const UINT32: u16 = 14;
const BYTE_OBJECT: u16 = 27;

#[repr(C)]
#[derive(Clone, Copy)]
struct Proc {
    namespace: [u8; 256],
    rank: u32,
}

#[repr(C)]
struct Value {
    kind: u16,
    data: Data,
}

#[repr(C)]
union Data {
    flag: bool,
    uint32: u32,
    bytes: Bytes,
    whole: [usize; 3],
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Bytes {
    start: *const u8,
    len: usize,
}

#[repr(C)]
struct Info {
    key: [u8; 512],
    flags: u32,
    value: Value,
}

// SAFETY: the only `Info` is a constant that holds a flag, and no pointer.
unsafe impl Sync for Info {}

/// Makes a fence bring every PE's values to every node.
static COLLECT_DATA: Info = {
    let (name, mut key) = (b"pmix.collect", [0; 512]);
    key.split_at_mut(name.len()).0.copy_from_slice(name);
    let mut data = Data { whole: [0; 3] };
    data.flag = true;
    let value = Value { kind: BOOL, data };
    Info {
        key,
        flags: 0,
        value,
    }
};

type Callback = extern "C" fn(Status, *mut c_void);

#[derive(Clone, Copy)]
struct Api {
    init: unsafe extern "C" fn(*mut Proc, *const Info, usize) -> Status,
    initialized: unsafe extern "C" fn() -> c_int,
    finalize: unsafe extern "C" fn(*const Info, usize) -> Status,
    abort: unsafe extern "C" fn(c_int, *const c_char, *const Proc, usize) -> Status,
    put: unsafe extern "C" fn(u8, *const c_char, *const Value) -> Status,
    commit: unsafe extern "C" fn() -> Status,
    fence_nb: unsafe extern "C" fn(
        *const Proc,
        usize,
        *const Info,
        usize,
        Callback,
        *mut c_void,
    ) -> Status,
    get: unsafe extern "C" fn(
        *const Proc,
        *const c_char,
        *const Info,
        usize,
        *mut *mut Value,
    ) -> Status,
    error_string: unsafe extern "C" fn(Status) -> *const c_char,
}

impl Api {
    fn load() -> std::result::Result<Self, libloading::Error> {
        // SAFETY: the signatures are the standard's, and the library is never unloaded. Its
        // plugins may expect to find its symbols, so they are global.
        unsafe {
            let library = Library::open(Some("libpmix.so.2"), RTLD_NOW | RTLD_GLOBAL)?;
            let library = std::mem::ManuallyDrop::new(library);
            Ok(Self {
                init: *library.get(b"PMIx_Init")?,
                initialized: *library.get(b"PMIx_Initialized")?,
                finalize: *library.get(b"PMIx_Finalize")?,
                abort: *library.get(b"PMIx_Abort")?,
                put: *library.get(b"PMIx_Put")?,
                commit: *library.get(b"PMIx_Commit")?,
                fence_nb: *library.get(b"PMIx_Fence_nb")?,
                get: *library.get(b"PMIx_Get")?,
                error_string: *library.get(b"PMIx_Error_string")?,
            })
        }
    }

    fn check(&self, call: &'static str, status: Status) -> Result<()> {
        if status == SUCCESS {
            return Ok(());
        }
        // SAFETY: the library has a constant string for any number.
        let name = unsafe { CStr::from_ptr((self.error_string)(status)) };
        let cause = format!("{} ({status})", name.to_string_lossy());
        Err(Error::Refused { call, cause })
    }
}

/// The outcome of the one fence in flight, once it has one.
static FENCE: (Mutex<Option<Status>>, Condvar) = (Mutex::new(None), Condvar::new());

extern "C" fn fence_ended(status: Status, _: *mut c_void) {
    *locked(&FENCE.0) = Some(status);
    FENCE.1.notify_all();
}

pub(crate) struct Pmix {
    api: Api,
    /// Stands for every rank of the job.
    job: Proc,
    /// The library was also initialized on behalf of an MPI that may never start.
    is_lent: bool,
}

impl Pmix {
    /// Also gives this process's rank and the job's size.
    pub fn connect() -> Result<(Self, u32, u32)> {
        let api = Api::load().map_err(|error| Error::NoLibrary(error.to_string()))?;
        // The library's thread inherits a helper's name and signal mask, so it takes none of the
        // program's signals, and the search for deadlocks knows that it is not the program's.
        let (status, me) = on_helper(Duration::MAX, move || {
            let mut me = Proc {
                namespace: [0; _],
                rank: 0,
            };
            // SAFETY: `me` has the standard's layout, and the list of options is empty.
            (unsafe { (api.init)(&mut me, null(), 0) }, me)
        })?;
        api.check("PMIx_Init", status)?;
        let rank = RANK_WILDCARD;
        let job = Proc { rank, ..me };
        let is_lent = initialize_for_open_mpi_5(&api);
        let this = Self { api, job, is_lent };
        // SAFETY: the kind says which member is set.
        let size = this.read(rank, c"pmix.job.size", UINT32, |data| unsafe {
            data.uint32
        })?;
        Ok((this, me.rank, size))
    }

    /// Fetches a value, which must be of this `kind`, and hands it to `take`.
    fn read<T>(&self, rank: u32, key: &CStr, kind: u16, take: fn(&Data) -> T) -> Result<T> {
        let (call, owner, mut value) = ("PMIx_Get", Proc { rank, ..self.job }, null_mut());
        // SAFETY: the arguments outlive the call.
        let status = unsafe { (self.api.get)(&owner, key.as_ptr(), null(), 0, &mut value) };
        self.api.check(call, status)?;
        // SAFETY: the value is null or ours, from `malloc`.
        let Some(found) = unsafe { value.as_ref() }.filter(|value| value.kind == kind) else {
            let cause = format!("{key:?} has an unexpected type");
            return Err(Error::Refused { call, cause });
        };
        let taken = take(&found.data);
        // SAFETY: as above, and nothing refers to it any more.
        unsafe { libc::free(value.cast()) };
        Ok(taken)
    }
}

impl Client for Pmix {
    fn contribute(&self, key: &str, value: &[u8]) -> Result<()> {
        let (api, key) = (&self.api, c_key(key));
        let bytes = Bytes {
            start: value.as_ptr(),
            len: value.len(),
        };
        let value = Value {
            kind: BYTE_OBJECT,
            data: Data { bytes },
        };
        // SAFETY: the library copies the value and the list of ranks, and the option is static.
        let status = unsafe {
            api.check("PMIx_Put", (api.put)(SCOPE_GLOBAL, key.as_ptr(), &value))?;
            api.check("PMIx_Commit", (api.commit)())?;
            (api.fence_nb)(&self.job, 1, &COLLECT_DATA, 1, fence_ended, null_mut())
        };
        if status == OPERATION_SUCCEEDED {
            fence_ended(SUCCESS, null_mut());
            return Ok(());
        }
        api.check("PMIx_Fence", status)
    }

    fn await_barrier(&self, limit: Duration) -> Result<bool> {
        let waited = FENCE
            .1
            .wait_timeout_while(locked(&FENCE.0), limit, |status| status.is_none());
        match waited.unwrap_or_else(PoisonError::into_inner).0.take() {
            Some(status) => self.api.check("PMIx_Fence", status).map(|()| true),
            None => Ok(false),
        }
    }

    fn get(&self, key: &str, rank: u32) -> Result<Vec<u8>> {
        // SAFETY: a byte object is null or has `len` bytes from `malloc`, which are ours to free.
        self.read(rank, &c_key(key), BYTE_OBJECT, |data| unsafe {
            let Bytes { start, len } = data.bytes;
            let bytes = (!start.is_null()).then(|| std::slice::from_raw_parts(start, len).to_vec());
            libc::free(start.cast_mut().cast());
            bytes.unwrap_or_default()
        })
    }

    fn abort(&self, status: u8) {
        let (abort, reason) = (self.api.abort, c"a PE ended the job");
        // SAFETY: an empty list of ranks means the whole job.
        let _ = on_helper(PARTING_TIME, move || unsafe {
            abort(status.into(), reason.as_ptr(), null(), 0)
        });
    }

    fn leave(&self, also_for_mpi: bool) {
        /// More than Open MPI has.
        const MOST_USERS: usize = 8;
        let mpi_is_active = || mpi::has_initialized() && !mpi::has_finalized();
        let for_all = also_for_mpi || self.is_lent && !mpi_is_active();
        let (api, users) = (self.api, if for_all { MOST_USERS } else { 1 });
        let _ = on_helper(PARTING_TIME, move || {
            for _ in 0..users {
                // SAFETY: the library is finalized only while initialized, with no options.
                unsafe {
                    if (api.initialized)() != 0 {
                        (api.finalize)(null(), 0);
                    }
                }
            }
        });
    }

    fn may_trip_on_signals(&self) -> bool {
        false
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}

/// Open MPI 5 skips its own `PMIx_Init` if the library is initialized, and then fails for want of
/// the name that the call would have given it. So if it has yet to start, make that call for it.
fn initialize_for_open_mpi_5(api: &Api) -> bool {
    let Some(name) = mpi::open_mpi_5_name().map(<*mut u8>::cast::<Proc>) else {
        return false;
    };
    // SAFETY: the structure is longer than this, and is written only if it holds exactly the
    // placeholder that it starts with, which also confirms the layout.
    unsafe {
        let is_blank = (*name).namespace == [0; _] && (*name).rank == RANK_INVALID;
        is_blank && (api.init)(name, null(), 0) == SUCCESS
    }
}

fn c_key(key: &str) -> CString {
    CString::new(key).expect("our keys are plain words")
}

/// Runs `call` on a thread of the library's, and gives up on it after `limit`.
fn on_helper<T: Send + 'static>(
    limit: Duration,
    call: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    spawn_helper("pmix", move || drop(sender.send(call())))
        .map_err(Error::system("start a thread"))?;
    receiver.recv_timeout(limit).map_err(|_| Error::Abandoned)
}
