//! GASNet's three categories of active message, and its ways to wait for them.

use super::segments::Target;
use super::{Direction, Gasnet, Mode, join, split};
use crate::active::{self, Delivery, MAX_ARGUMENTS, MAX_PAYLOAD, Message};
use crate::error::{Error, Result};
use crate::rma::{Completion, non_null};
use farside_sys::copy;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

const MAX_LONG: usize = i32::MAX as usize;
/// A long message's address and length follow its arguments.
const LONG_ARGUMENTS: usize = 4;

/// A message's kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Category {
    Short,
    Medium,
    Long,
}

impl Category {
    /// The arguments for the client's handler, and the payload's place unless the message is short.
    #[inline(always)]
    pub fn unpack<'a>(delivery: &'a Delivery) -> (&'a [u32], Option<(*mut u8, usize)>) {
        let Message {
            kind,
            arguments,
            payload,
            ..
        } = delivery.message();
        if kind == Self::Short as u8 {
            return (arguments, None);
        }
        if kind == Self::Medium as u8 {
            return (arguments, Some((delivery.payload_pointer(), payload.len())));
        }
        let (arguments, place) = arguments.split_at(arguments.len() - LONG_ARGUMENTS);
        let dest = join(place) as *mut u8;
        if !payload.is_empty() {
            // SAFETY: the sender has checked the address, or its client vouches for it.
            unsafe { copy::bytes(dest, payload.as_ptr(), payload.len()) };
        }
        (arguments, Some((dest, join(&place[2..]))))
    }
}

/// A long message.
pub struct Long<'a> {
    pub handler: u16,
    pub arguments: &'a [u32],
    pub source: *const u8,
    pub bytes: usize,
    pub dest: usize,
}

/// What `GASNET_BLOCKUNTIL` keeps between two looks at its condition. It starts as zeros.
#[repr(C)]
pub struct Patience {
    /// The handlers' activity before the last look, plus one.
    seen: u64,
    /// When the wait was first found to be long, in nanoseconds.
    since: u64,
}

fn clock() -> Duration {
    static ORIGIN: OnceLock<Instant> = OnceLock::new();
    ORIGIN.get_or_init(Instant::now).elapsed() + Duration::from_nanos(1)
}

/// Only a handler may make a condition true, but some clients wait for a put or another thread. So
/// the condition gets more looks: at first often, and then rarely enough to find a deadlock between.
fn pause_after(waited: Duration) -> Duration {
    const LONG: Duration = Duration::from_secs(1);
    match waited < LONG {
        true => (waited / 32).max(Duration::from_micros(200)),
        false => LONG,
    }
}

impl Gasnet {
    /// Puts the payload, and has `send` follow it with the message. The target handles that after
    /// the put has landed.
    unsafe fn send_long(
        &self,
        pe: u32,
        long: &Long,
        limit: usize,
        send: impl FnOnce(&Message) -> Result<()>,
    ) -> Result<()> {
        let &Long {
            handler,
            source,
            bytes,
            dest,
            ..
        } = long;
        if bytes > limit {
            return Error::argument(format!(
                "the payload is {bytes} bytes, but this long message carries at most {limit}"
            ));
        }
        let mut payload: &[u8] = &[];
        if bytes != 0 {
            let target = self.resolve("dest_addr", pe, dest, bytes)?;
            non_null("source_addr", source)?;
            // SAFETY: the target is checked, and the caller vouches for the source.
            unsafe {
                if matches!(target, Target::Private(_)) && bytes <= MAX_PAYLOAD {
                    payload = std::slice::from_raw_parts(source, bytes);
                } else {
                    let source = source.cast_mut();
                    self.move_bytes(
                        Direction::Put,
                        pe,
                        target,
                        source,
                        bytes,
                        Completion::OnReturn,
                    )?;
                }
            }
        }
        let (mut arguments, count) = ([0; MAX_ARGUMENTS], long.arguments.len());
        let arguments = &mut arguments[..count + LONG_ARGUMENTS];
        arguments[..count].copy_from_slice(long.arguments);
        arguments[count..].copy_from_slice([split(dest), split(bytes)].as_flattened());
        send(&Message {
            handler,
            kind: Category::Long as u8,
            arguments,
            payload,
        })
    }

    /// # Safety
    /// The source must be valid.
    pub unsafe fn request_long(&self, pe: u32, long: &Long) -> Result<()> {
        active::check_free("send a request")?;
        // SAFETY: passed on from the caller.
        unsafe {
            self.send_long(pe, long, MAX_LONG, |message| {
                self.runtime.request(pe, message)
            })
        }
    }

    /// # Safety
    /// The source must be valid.
    pub unsafe fn reply_long(&self, request: &mut Delivery, long: &Long) -> Result<()> {
        request.check_reply()?;
        // A put to private memory may need the target's handlers, for which a handler can't wait.
        let limit = if self.mode == Mode::Everything {
            MAX_PAYLOAD
        } else {
            MAX_LONG
        };
        // SAFETY: passed on from the caller.
        unsafe {
            self.send_long(request.source(), long, limit, |message| {
                request.reply(message)
            })
        }
    }

    #[inline]
    pub fn poll(&self) -> Result<()> {
        self.runtime.poll_messages()?;
        self.run_folds()
    }

    /// Returns when the condition of `GASNET_BLOCKUNTIL` deserves another look. Returns false if this
    /// PE is catching up, and so waits for nothing.
    #[inline]
    pub fn block(&self, patience: &mut Patience) -> Result<bool> {
        const LOOKS_PER_CLOCK: u32 = 32;
        let runtime = self.runtime;
        if let Some(seen) = patience.seen.checked_sub(1) {
            self.run_folds()?;
            let (mut looks, mut deadline) = (0, None);
            let is_due = || {
                let activity = runtime.handler_activity();
                looks += 1;
                // The count is odd while another thread is still running handlers.
                (activity != seen && activity.is_multiple_of(2))
                    || (looks % LOOKS_PER_CLOCK == 0 && {
                        let now = clock();
                        if patience.since == 0 {
                            patience.since = now.as_nanos() as u64;
                        }
                        let waited = now - Duration::from_nanos(patience.since);
                        now >= *deadline.get_or_insert(now + pause_after(waited))
                    })
            };
            runtime.await_messages("a handler to make the condition true", is_due)?;
        }
        patience.seen = runtime.handler_activity() + 1;
        Ok(!runtime.is_catching_up())
    }
}
