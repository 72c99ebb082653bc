//! Request handles, and the entry points that `c/requests/requests.h` declares.

use crate::boundary::{Out, Routine};
use crate::contexts::{exists, target};
use farside_core::{
    Elements, Error, Handle, INVALID, Reduction, Request, Result, Runtime, Strides, Table, Team,
};
use std::ffi::c_int;
use std::sync::{LazyLock, Mutex, PoisonError};

static REQUESTS: LazyLock<Table<Mutex<Request>>> = LazyLock::new(Table::default);

/// Hands the program the request that `start` gives, or a null if it is complete or has failed.
fn issue(request: &Out<Handle>, start: impl FnOnce() -> Result<Request>) -> Result<()> {
    request.set("request", INVALID)?;
    match start()? {
        started if started.is_complete() => Ok(()),
        started => request.set("request", REQUESTS.insert(started.into(), false)),
    }
}

/// Says whether the request is complete after `advance`, and then retires its handle.
fn advance(
    handle: Option<&mut Handle>,
    advance: impl FnOnce(&mut Request) -> Result<()>,
) -> Result<bool> {
    let handle = match handle {
        None => return Error::argument("request is a null pointer"),
        Some(&mut INVALID) => return Ok(true),
        Some(handle) => handle,
    };
    let Some(request) = REQUESTS.get(*handle) else {
        return Error::argument(format!(
            "the request handle ({handle:#x}) is not valid: it was completed through a copy, or never set"
        ));
    };
    let mut request = request.lock().unwrap_or_else(PoisonError::into_inner);
    let (outcome, is_complete) = (advance(&mut request), request.is_complete());
    drop(request);
    if is_complete {
        // SAFETY: a program must not use one request on two threads at once.
        unsafe { REQUESTS.remove(std::mem::replace(handle, INVALID)) };
    }
    outcome.map(|()| is_complete)
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_request_wait(routine: Routine, request: Option<&mut Handle>) {
    routine.run(|runtime| advance(request, |request| runtime.wait_request(request)).map(drop));
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_request_test(routine: Routine, request: Option<&mut Handle>) -> c_int {
    routine.run(|runtime| {
        advance(request, |request| runtime.test_request(request).map(drop)).map(c_int::from)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_quiet_nbi(routine: Routine, context: Handle, request: Out<Handle>) {
    routine.run(|runtime| {
        exists(runtime, context)?;
        issue(&request, || runtime.start_quiet(None))
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_fence_nbi(routine: Routine, context: Handle, request: Out<Handle>) {
    routine.run(|runtime| {
        exists(runtime, context)?;
        issue(&request, || runtime.start_fence())
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_quiet_pe_nbi(
    routine: Routine,
    context: Handle,
    pe: c_int,
    request: Out<Handle>,
) {
    routine.run(|runtime| {
        issue(&request, || {
            runtime.start_quiet(Some(target(runtime, context, pe)?))
        })
    });
}

/// Gives 0, or 1 for `SHMEM_TEAM_INVALID`.
fn on_team(
    routine: Routine,
    team: Handle,
    request: Out<Handle>,
    start: impl FnOnce(&'static Runtime) -> Result<Request>,
) -> c_int {
    routine.run(|runtime| match team {
        INVALID => request.set("request", INVALID).map(|()| 1),
        _ => issue(&request, || start(runtime)).map(|()| 0),
    })
}

fn collective(
    routine: Routine,
    team: Handle,
    request: Out<Handle>,
    body: impl Fn(&Runtime, &Team) -> Result<()> + Send + 'static,
) -> c_int {
    on_team(routine, team, request, |runtime| {
        runtime.start_collective(routine.name(), team, body)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_barrier_nb(
    routine: Routine,
    team: Handle,
    request: Out<Handle>,
) -> c_int {
    on_team(routine, team, request, |runtime| {
        runtime.start_barrier(routine.name(), team)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_sync_nb(routine: Routine, team: Handle, request: Out<Handle>) -> c_int {
    on_team(routine, team, request, |runtime| {
        runtime.start_sync(routine.name(), team)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_broadcast_nb(
    routine: Routine,
    team: Handle,
    dest: usize,
    source: usize,
    count: usize,
    width: usize,
    root: c_int,
    request: Out<Handle>,
) -> c_int {
    collective(routine, team, request, move |runtime, team| {
        runtime.broadcast(team, dest, source, Elements { count, width }, root, true)
    })
}

macro_rules! concatenation {
    ($name:ident, $method:ident) => {
        #[unsafe(no_mangle)]
        pub extern "C" fn $name(
            routine: Routine,
            team: Handle,
            dest: usize,
            source: usize,
            count: usize,
            width: usize,
            request: Out<Handle>,
        ) -> c_int {
            collective(routine, team, request, move |runtime, team| {
                runtime.$method(team, dest, source, Elements { count, width })
            })
        }
    };
}

concatenation!(farside_collect_nb, collect);
concatenation!(farside_fcollect_nb, fcollect);

#[unsafe(no_mangle)]
pub extern "C" fn farside_alltoall_nb(
    routine: Routine,
    team: Handle,
    dest: usize,
    source: usize,
    dest_stride: isize,
    source_stride: isize,
    count: usize,
    width: usize,
    request: Out<Handle>,
) -> c_int {
    let strides = Strides {
        dest: dest_stride,
        source: source_stride,
    };
    collective(routine, team, request, move |runtime, team| {
        runtime.alltoall(team, dest, source, strides, Elements { count, width })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_reduce_nb(
    routine: Routine,
    team: Handle,
    dest: usize,
    source: usize,
    count: usize,
    &how: &Reduction,
    request: Out<Handle>,
) -> c_int {
    // SAFETY: the wrappers pair each callback with its type's width.
    collective(routine, team, request, move |runtime, team| unsafe {
        runtime.reduce(team, dest, source, count, &how)
    })
}
