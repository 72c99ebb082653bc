//! Tagged messages and local checkpoints.

use crate::boundary::Routine;
use farside_core::tags::{NAME_BYTES, Shape, Tag};
use farside_core::{Error, Result};
use std::ffi::{c_int, c_long};
use std::ptr::{NonNull, slice_from_raw_parts_mut};

/// `shmemx_tag_t`.
#[repr(C)]
pub struct Name {
    name: [u8; NAME_BYTES],
    index: [c_long; 3],
}

impl Name {
    #[inline]
    fn tag(&self) -> Tag {
        Tag::of_field(&self.name, self.index)
    }
}

/// One of no bytes may be null.
#[inline]
fn checked(tag: &Tag, buffer: *mut u8, bytes: usize) -> Result<*mut [u8]> {
    match bytes {
        0 => Ok(slice_from_raw_parts_mut(NonNull::dangling().as_ptr(), 0)),
        _ if buffer.is_null() => {
            Error::argument(format!("the buffer of the tag {tag} is a null pointer"))
        }
        _ if bytes > isize::MAX as usize => Error::argument(format!(
            "the tag {tag} is larger than any memory; is the size negative?"
        )),
        _ => Ok(slice_from_raw_parts_mut(buffer, bytes)),
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_send(
    routine: Routine,
    tag: &Name,
    buffer: *mut u8,
    bytes: usize,
    pe: c_int,
) {
    routine.run(|runtime| {
        let tag = tag.tag();
        // SAFETY: the program vouches for the buffer.
        let data = unsafe { &*checked(&tag, buffer, bytes)? };
        runtime.send_tagged(&tag, data, runtime.check_pe(pe)?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_recv(
    routine: Routine,
    tag: &Name,
    buffer: *mut u8,
    bytes: usize,
    pe: c_int,
) {
    routine.run(|runtime| {
        let tag = tag.tag();
        // SAFETY: the program vouches for the buffer.
        unsafe {
            runtime.receive_tagged(&tag, checked(&tag, buffer, bytes)?, runtime.check_pe(pe)?)
        }
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_publish(
    routine: Routine,
    tag: &Name,
    buffer: *mut u8,
    bytes: usize,
) {
    routine.run(|runtime| {
        let tag = tag.tag();
        // SAFETY: the program vouches for the buffer.
        runtime.publish_tagged(&tag, unsafe { &*checked(&tag, buffer, bytes)? })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_send_part(
    routine: Routine,
    tag: &Name,
    published: &Name,
    offset: usize,
    bytes: usize,
    stride: usize,
    count: usize,
    pe: c_int,
) {
    let shape = Shape {
        offset,
        bytes,
        stride,
        count,
    };
    routine.run(|runtime| {
        runtime.send_part(&tag.tag(), &published.tag(), shape, runtime.check_pe(pe)?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_subscribe(
    routine: Routine,
    tag: &Name,
    buffer: *mut u8,
    bytes: usize,
) {
    let tag = tag.tag();
    // SAFETY: the program vouches for the buffer, until the delivery.
    routine.run(|runtime| unsafe { runtime.subscribe(&tag, checked(&tag, buffer, bytes)?) })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_wait_delivery(routine: Routine, tag: &Name) {
    routine.run(|runtime| runtime.wait_delivery(&tag.tag()))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_delivery_fence(routine: Routine, tag: Option<&Name>) {
    routine.run(|runtime| runtime.delivery_fence(tag.map(Name::tag).as_ref()))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_retire(routine: Routine, tag: &Name) {
    routine.run(|runtime| runtime.retire(&tag.tag()))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_stored_bytes(routine: Routine) -> usize {
    routine.run(|runtime| runtime.stored_bytes())
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_checkpoint_local(routine: Routine) -> c_int {
    routine.run(|runtime| runtime.checkpoint_local().map(|()| 0))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_restore_local(routine: Routine) -> c_int {
    routine.run(|runtime| Ok((!runtime.restore_local()?).into()))
}
