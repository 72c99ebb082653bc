//! Chooses whose calls go to the stand-ins, and whose threads are followed.

use super::Events;
use crate::check::plain;
use crate::lifecycle::locked;
use farside_sys::imports::{self, Importer};
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::sync::{Mutex, OnceLock};

/// Libraries whose locks order nothing that the program may rely on, or that the runtime itself
/// calls, by how their names start.
const LEFT_ALONE: [&str; 22] = [
    "ld-linux",
    "libasan",
    "libc.so",
    "libdl.",
    "libefa",
    "libevent",
    "libfabric",
    "libfarside.",
    "libgcc_s",
    "libgfortran",
    "libibverbs",
    "libmlx",
    "libnl-",
    "libpmix",
    "libpsm",
    "libpthread",
    "librdmacm",
    "librt.",
    "libtsan",
    "libucp",
    "libucs",
    "libuct",
];

/// Libraries that start threads only on their callers' behalf.
const CXX_LIBRARIES: [&str; 2] = ["libstdc++.", "libc++."];

/// With these, futures and atomic waits block. Their other half is inline atomics.
const BLOCKING_ON_ATOMICS: [&str; 2] = [
    "_ZNSt28__atomic_futex_unsigned_base",
    "_ZNSt3__120__libcpp_atomic_wait",
];

/// OpenMP routines that have no stand-in because they order nothing, by how their names start.
const SHARING_WORK: [&str; 3] = ["GOMP_loop_", "GOMP_sections_", "GOMP_single_start"];

type Add = unsafe extern "C" fn(*mut c_void, *const c_char, usize, usize, *mut usize);

/// Takes what to report to, and calls the function with its context for each routine: its name, its
/// stand-in, the one for callers whose threads are not followed, and where to put its address.
pub type ListStandIns = unsafe extern "C" fn(&'static Events, Add, *mut c_void);

struct StandIn {
    followed: usize,
    opaque: usize,
    /// The address of the stand-in's pointer to the routine.
    pointer: usize,
    real: Option<usize>,
}

#[derive(Default)]
struct Redirection {
    stand_ins: BTreeMap<&'static CStr, StandIn>,
    /// The loader's count of objects when they were last redirected.
    loads: Option<u64>,
    follows_openmp: bool,
}

static LIST: OnceLock<ListStandIns> = OnceLock::new();
static REDIRECTION: OnceLock<Mutex<Redirection>> = OnceLock::new();

/// Lets the checker follow threads. Without this, as in a Rust program, all share one timeline.
///
/// # Safety
/// Each stand-in must have the signature of its routine, and its name and pointer must last.
pub unsafe fn offer_stand_ins(list: ListStandIns) {
    let _ = LIST.set(list);
}

/// Says whether the library's own calls are now redirected too, since it is linked statically.
pub(super) fn start(events: &'static Events) -> bool {
    unsafe extern "C" fn add(
        context: *mut c_void,
        name: *const c_char,
        followed: usize,
        opaque: usize,
        pointer: *mut usize,
    ) {
        let stand_in = StandIn {
            followed,
            opaque,
            pointer: pointer as usize,
            real: None,
        };
        // SAFETY: the context is the one passed below, and the name lasts.
        let (all, name) = unsafe { (&mut *context.cast::<Redirection>(), CStr::from_ptr(name)) };
        all.stand_ins.insert(name, stand_in);
    }
    let Some(list) = LIST.get() else {
        return false;
    };
    REDIRECTION.get_or_init(|| {
        let mut redirection = Redirection::default();
        // SAFETY: that is the contract of `offer_stand_ins`.
        unsafe { list(events, add, (&raw mut redirection).cast()) };
        Mutex::new(redirection)
    });
    catch_up();
    imports::is_in_executable(catch_up as fn() as usize)
}

/// Redirects the objects that have been loaded since the last call.
pub(super) fn catch_up() {
    let Some(redirection) = REDIRECTION.get() else {
        return;
    };
    let loads = Some(imports::loads());
    if locked(redirection).loads == loads {
        return;
    }
    // The loader holds its lock while constructors run, and they may start threads. So this asks
    // it nothing while holding ours.
    let names = Vec::from_iter(locked(redirection).stand_ins.keys().copied());
    let addresses = Vec::from_iter(names.iter().map(|name| imports::definition(name)));
    let allocator = imports::definition(c"malloc");
    let mut redirection = locked(redirection);
    for (stand_in, address) in redirection.stand_ins.values_mut().zip(addresses) {
        if let (None, Some(address)) = (stand_in.real, address) {
            // SAFETY: the pointer lasts, and nothing calls the stand-in yet.
            unsafe { (stand_in.pointer as *mut usize).write(address) };
            stand_in.real = Some(address);
        }
    }
    let (mut follows, mut knows_openmp) = (false, true);
    imports::each_importer(|object| {
        if object.is_executable() {
            follows = plain::is_instrumented() || !hides_synchronization(object);
        } else if is_left_alone(object) || allocator.is_some_and(|at| object.holds(at)) {
            return;
        }
        knows_openmp &= !uses_unknown_openmp(object, &redirection);
        let follows = follows && (object.is_executable() || is_named(object, &CXX_LIBRARIES));
        let replacement = |name: &CStr| {
            let stand_in = redirection.stand_ins.get(name)?;
            let chosen = [stand_in.opaque, stand_in.followed][usize::from(follows)];
            stand_in.real.map(|real| (real, chosen))
        };
        // SAFETY: each stand-in has its routine's signature.
        if let Err(cause) = unsafe { object.redirect(replacement) } {
            crate::ending::say(format_args!(
                "warning: --check cannot see the locks in {}: {cause}",
                if object.is_executable() {
                    "the program"
                } else {
                    object.name()
                },
            ));
        }
    });
    redirection.loads = loads;
    redirection.follows_openmp = follows && knows_openmp;
}

/// Whether every OpenMP construct in the process has stand-ins, as of the last [`catch_up`].
pub(super) fn follows_openmp() -> bool {
    REDIRECTION
        .get()
        .is_some_and(|it| locked(it).follows_openmp)
}

/// Tasks, for one, and all of clang's routines.
fn uses_unknown_openmp(object: &Importer, redirection: &Redirection) -> bool {
    object.names().any(|name| {
        let starts = |start: &str| name.to_bytes().starts_with(start.as_bytes());
        let is_known =
            || redirection.stand_ins.contains_key(name) || SHARING_WORK.into_iter().any(starts);
        starts("__kmpc_") || starts("GOMP_") && !is_known()
    })
}

fn is_named(object: &Importer, names: &[&str]) -> bool {
    names.iter().any(|name| object.name().starts_with(name))
}

fn is_left_alone(object: &Importer) -> bool {
    is_named(object, &LEFT_ALONE) || object.name().ends_with("-fi.so")
}

/// Whether the executable seems to block on atomics, which only `oshcc --check` makes visible.
fn hides_synchronization(executable: &Importer) -> bool {
    // `syscall` is the way to a futex, but the static library imports it too.
    let is_static = executable.holds(catch_up as fn() as usize);
    executable.names().map(CStr::to_bytes).any(|name| {
        let blocks = |start: &&str| name.starts_with(start.as_bytes());
        (name == b"syscall" && !is_static) || BLOCKING_ON_ATOMICS.iter().any(blocks)
    })
}
