//! Puts, gets, and waiting for them.

use super::{Status, array, array_mut};
use crate::boundary::Routine;
use farside_core::gasnet::{Direction, Gasnet, Implicit, Pending, Segment, Strided};
use farside_core::{Completion, Error, Result};

/// How the client learns that an operation is complete.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
#[allow(dead_code, reason = "C makes them")]
pub enum Style {
    Blocking,
    Explicit,
    Implicit,
}

fn direction(is_get: bool) -> Direction {
    if is_get {
        Direction::Get
    } else {
        Direction::Put
    }
}

/// Starts an operation on `node`, and gives the handle that its style calls for.
#[inline(always)]
fn operate(
    routine: Routine,
    style: Style,
    is_get: bool,
    node: u32,
    start: impl FnOnce(&Gasnet, u32) -> Result<Pending>,
) -> Pending {
    routine.on_node(
        node,
        Pending::NONE,
        #[inline(always)]
        |gasnet, pe| {
            let pending = start(gasnet, pe)?;
            match style {
                Style::Blocking => gasnet.complete_on(pe, pending)?,
                Style::Explicit => return Ok(pending),
                Style::Implicit if is_get => gasnet.add_implicit(Implicit::Gets, pending),
                Style::Implicit => gasnet.add_implicit(Implicit::Puts, pending),
            }
            Ok(Pending::NONE)
        },
    )
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_gasnet_put(
    routine: Routine,
    node: u32,
    dest: usize,
    source: *mut u8,
    bytes: usize,
    style: Style,
    is_bulk: bool,
) -> Pending {
    let completion = if is_bulk {
        Completion::ByQuiet
    } else {
        Completion::OnReturn
    };
    // SAFETY: the crate's contract.
    operate(routine, style, false, node, |gasnet, pe| unsafe {
        gasnet.transfer(Direction::Put, pe, dest, source, bytes, completion)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_gasnet_get(
    routine: Routine,
    dest: *mut u8,
    node: u32,
    source: usize,
    bytes: usize,
    style: Style,
) -> Pending {
    let completion = if style == Style::Blocking {
        Completion::OnReturn
    } else {
        Completion::ByQuiet
    };
    // SAFETY: the crate's contract.
    operate(routine, style, true, node, |gasnet, pe| unsafe {
        gasnet.transfer(Direction::Get, pe, source, dest, bytes, completion)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_memset(
    routine: Routine,
    node: u32,
    dest: usize,
    value: u8,
    bytes: usize,
    style: Style,
) -> Pending {
    operate(routine, style, false, node, |gasnet, pe| {
        gasnet.memset(pe, dest, value, bytes)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_gasnet_vectors(
    routine: Routine,
    style: Style,
    is_get: bool,
    node: u32,
    remote_count: usize,
    remote: *const Segment,
    local_count: usize,
    local: *const Segment,
) -> Pending {
    // SAFETY: the crate's contract.
    operate(routine, style, is_get, node, |gasnet, pe| unsafe {
        let remote = array("the remote list", remote, remote_count)?
            .iter()
            .copied();
        let local = array("the local list", local, local_count)?.iter().copied();
        gasnet.transfer_lists(direction(is_get), pe, remote, local)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_gasnet_indexed(
    routine: Routine,
    style: Style,
    is_get: bool,
    node: u32,
    remote_count: usize,
    remote: *const usize,
    remote_size: usize,
    local_count: usize,
    local: *const usize,
    local_size: usize,
) -> Pending {
    let pieces =
        |starts: &'static [usize], size| starts.iter().map(move |&start| Segment { start, size });
    // SAFETY: the crate's contract. The lists are not used after the call.
    operate(routine, style, is_get, node, |gasnet, pe| unsafe {
        let remote = pieces(array("the remote list", remote, remote_count)?, remote_size);
        let local = pieces(array("the local list", local, local_count)?, local_size);
        gasnet.transfer_lists(direction(is_get), pe, remote, local)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_gasnet_strided(
    routine: Routine,
    style: Style,
    is_get: bool,
    node: u32,
    remote: usize,
    remote_strides: *const usize,
    local: *mut u8,
    local_strides: *const usize,
    counts: *const usize,
    levels: usize,
) -> Pending {
    // SAFETY: the crate's contract.
    operate(routine, style, is_get, node, |gasnet, pe| unsafe {
        let shape = Strided {
            remote_strides: array("the remote strides", remote_strides, levels)?,
            local_strides: array("the local strides", local_strides, levels)?,
            counts: array("count", counts, levels + 1)?,
        };
        gasnet.transfer_strided(direction(is_get), pe, remote, local, &shape)
    })
}

/// Synchronizes all the handles or at least one, and clears those that are complete.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_gasnet_sync(
    routine: Routine,
    handles: *mut Pending,
    count: usize,
    needs_all: bool,
    blocks: bool,
) -> Status {
    routine.attached(Status::Resource, |gasnet| {
        // SAFETY: the crate's contract.
        let handles = unsafe { array_mut("handles", handles, count)? };
        let valid = handles
            .iter()
            .copied()
            .filter(|&handle| handle != Pending::NONE);
        let needed = if needs_all { valid.max() } else { valid.min() };
        let is_ready = sync(gasnet, needed.unwrap_or_default(), blocks)?;
        for handle in handles {
            if gasnet.is_complete(*handle)? {
                *handle = Pending::NONE;
            }
        }
        Ok(Status::ready(is_ready))
    })
}

#[inline(always)]
fn sync(gasnet: &Gasnet, pending: Pending, blocks: bool) -> Result<bool> {
    match blocks {
        true => gasnet.wait(pending).map(|()| true),
        false => gasnet.test(pending),
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_sync_implicit(
    routine: Routine,
    puts: bool,
    gets: bool,
    blocks: bool,
) -> Status {
    let kind = match (puts, gets) {
        (true, true) => Implicit::All,
        (true, false) => Implicit::Puts,
        _ => Implicit::Gets,
    };
    routine.attached(Status::Resource, |gasnet| {
        sync(gasnet, gasnet.implicit(kind)?, blocks).map(Status::ready)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_begin_region(routine: Routine) {
    routine.attached((), Gasnet::begin_region);
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_end_region(routine: Routine) -> Pending {
    routine.attached(Pending::NONE, Gasnet::end_region)
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_refuse_value(routine: Routine, bytes: usize) -> ! {
    routine.fail(&Error::Argument(format!(
        "nbytes is {bytes}, but a value has 1 to 8 bytes"
    )))
}
