//! The active messages of `shmemx.h`.

use crate::boundary::Routine;
use farside_core::active::{self, Delivery, Message, numbers};
use farside_core::{Error, Result};
use std::ffi::{c_int, c_void};

type Handler = unsafe extern "C" fn(*mut Delivery, *mut u8, usize, *mut c_void);

/// The message that a running handler was given.
///
/// # Safety
/// Inside a handler, `token` must be null or the handler's own.
#[inline(always)]
pub unsafe fn delivery<'a, 'b>(token: *mut Delivery<'b>) -> Result<&'a mut Delivery<'b>> {
    if token.is_null() || !active::is_in_handler() {
        return Error::argument("a token is valid only in the handler that it was given to");
    }
    // SAFETY: passed on from the caller.
    Ok(unsafe { &mut *token })
}

/// # Safety
/// `start` must be null, or valid for `bytes`.
#[inline(always)]
pub unsafe fn payload<'a>(argument: &str, start: *const u8, bytes: usize) -> Result<&'a [u8]> {
    match bytes {
        0 => Ok(&[]),
        _ if bytes > active::MAX_PAYLOAD => Error::argument(format!(
            "the payload is {bytes} bytes, but this active message carries at most {}",
            active::MAX_PAYLOAD
        )),
        _ if start.is_null() => Error::argument(format!("{argument} is a null pointer")),
        // SAFETY: passed on from the caller.
        _ => Ok(unsafe { std::slice::from_raw_parts(start, bytes) }),
    }
}

#[inline(always)]
fn number(id: c_int) -> Result<u16> {
    let count = numbers::SHMEMX.len();
    if id as usize >= count {
        return Error::argument(format!(
            "id is {id}, but handlers have ids 0 to {}",
            count - 1
        ));
    }
    Ok(numbers::SHMEMX.start + id as u16)
}

#[inline(always)]
unsafe fn message<'a>(id: c_int, start: *const u8, bytes: usize) -> Result<Message<'a>> {
    Ok(Message {
        // SAFETY: passed on from the caller.
        payload: unsafe { payload("payload", start, bytes)? },
        ..Message::new(number(id)?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_am_register(
    routine: Routine,
    id: c_int,
    handler: Option<Handler>,
    context: usize,
) {
    routine.check(number(id).and_then(|number| {
        let Some(handler) = handler else {
            return Error::argument("handler is a null pointer");
        };
        active::register(number, move |delivery| {
            let (payload, bytes) = (delivery.payload_pointer(), delivery.message().payload.len());
            // SAFETY: the program gave a function of this type.
            unsafe { handler(delivery, payload, bytes, context as *mut c_void) };
            Ok(())
        })
    }));
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_am_request(
    routine: Routine,
    id: c_int,
    start: *const u8,
    bytes: usize,
    pe: c_int,
) {
    routine.perform(|runtime| {
        // SAFETY: the crate's contract.
        let message = unsafe { message(id, start, bytes)? };
        runtime.request(runtime.check_pe(pe)?, &message)
    });
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_am_reply(
    routine: Routine,
    token: *mut Delivery,
    id: c_int,
    start: *const u8,
    bytes: usize,
) {
    // SAFETY: the crate's contract.
    routine.perform(|_| unsafe { delivery(token)?.reply(&message(id, start, bytes)?) });
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_am_source(routine: Routine, token: *mut Delivery) -> c_int {
    // SAFETY: the crate's contract.
    let delivery = routine.check(unsafe { delivery(token) });
    let number = delivery.runtime().world().number_of(delivery.source());
    number.map_or(-1, |number| number as c_int)
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_am_poll(routine: Routine) -> bool {
    routine.run(|runtime| runtime.poll_messages())
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_am_quiet(routine: Routine) {
    routine.perform(|runtime| runtime.quiet_messages());
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_am_start_progress_thread(routine: Routine) {
    routine.perform(|runtime| runtime.start_handler_thread());
}
