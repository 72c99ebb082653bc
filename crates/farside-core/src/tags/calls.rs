//! What the program calls. A `pe` is a number at launch.

use super::engine::{Buffer, Engine, Posted, REMEMBERED, explain};
use super::{ENGINE, Shape, Tag, is_logging};
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::observe::observed;
use crate::recovery;
use crate::runtime::Runtime;
use crate::wait::Blocker;
use farside_proto::size::Bytes;
use std::cell::Cell;

fn misfit<T>(tag: &Tag, [has, room]: [usize; 2]) -> Result<T> {
    Error::argument(format!(
        "the tag {tag} has {has} bytes, but the buffer has {room}"
    ))
}

fn unpublished<T>(tag: &Tag) -> Result<T> {
    Error::argument(format!(
        "this PE has not published the tag {tag}, or has retired it"
    ))
}

impl Engine {
    /// Copies a message that came before its receive, and says whether there was one.
    #[inline]
    fn take_early(&mut self, pe: u32, tag: &Tag, buffer: &mut [u8]) -> Result<bool> {
        match self.exchange.receive(pe, tag, buffer.len()) {
            Some(Ok(data)) => buffer.copy_from_slice(&data),
            Some(Err(len)) => return misfit(tag, [len, buffer.len()]),
            None => return Ok(false),
        }
        Ok(true)
    }
}

impl Runtime {
    /// Does not wait for the receive.
    #[inline]
    pub fn send_tagged(&'static self, tag: &Tag, data: &[u8], pe: u32) -> Result<()> {
        observed!(
            Event::Send {
                pe: Some(pe),
                bytes: data.len()
            },
            self.send_tagged(tag, data, pe)
        );
        self.send_message(tag, data, pe)
    }

    #[inline]
    pub(super) fn send_message(&'static self, tag: &Tag, data: &[u8], pe: u32) -> Result<()> {
        let mut loan = None;
        let is_full = self.add_to_log(|engine| {
            let outcome = engine.send(pe, tag, data);
            loan = engine.wire.loan.take();
            outcome
        });
        if let Some(loan) = loan {
            self.await_loan(loan, pe, data.len())?;
        }
        if is_full? { self.await_log() } else { Ok(()) }
    }

    #[inline(always)]
    fn is_log_full(&self, engine: &Engine) -> bool {
        is_logging() && engine.exchange.logged_bytes() > self.settings.log_size as usize
    }

    /// Runs a call that adds to the log, and says whether that is full.
    #[inline(always)]
    fn add_to_log(&'static self, add: impl FnOnce(&mut Engine) -> Result<()>) -> Result<bool> {
        if self.is_catching_up() {
            return Ok(false);
        }
        self.with_engine(|engine| add(engine).map(|()| self.is_log_full(engine)))
    }

    /// Waits until the log has room again.
    #[cold]
    fn await_log(&'static self) -> Result<()> {
        let laggard = Cell::new(None);
        let blocker = || {
            Blocker::Tag(format!(
                "PE {} to call shmemx_checkpoint_local: the log of what it may need again has \
                 reached FARSIDE_LOG_SIZE, which is {}",
                laggard.get().unwrap_or_default(),
                Bytes(self.settings.log_size.into())
            ))
        };
        self.await_engine(None, blocker, |engine| {
            laggard.set(
                self.is_log_full(engine)
                    .then(|| engine.exchange.laggard())
                    .flatten(),
            );
            Ok(laggard.get().is_none())
        })
    }

    /// A message of another size is an error, and stays for another receive.
    ///
    /// # Safety
    /// The buffer must be valid and left alone until the call returns. Any thread may fill it.
    #[inline]
    pub unsafe fn receive_tagged(
        &'static self,
        tag: &Tag,
        buffer: *mut [u8],
        pe: u32,
    ) -> Result<()> {
        observed!(
            Event::Receive { blocks: true },
            // SAFETY: passed on from the caller.
            unsafe { self.receive_tagged(tag, buffer, pe) }
        );
        if self.is_catching_up() {
            return Ok(());
        }
        let (address, bytes) = (buffer.cast::<u8>() as usize, buffer.len());
        let is_posted = self.with_engine(|engine| {
            // SAFETY: the caller vouches for it, and other threads write only under this lock.
            let buffer = unsafe { &mut *buffer };
            if let Some(data) = engine.prologue.repeat(Some(pe), tag).transpose()? {
                if data.len() != bytes {
                    return misfit(tag, [data.len(), bytes]);
                }
                buffer.copy_from_slice(&data);
            } else if engine.take_early(pe, tag, buffer)? {
                engine.prologue.record(Some(pe), tag, buffer);
            } else if engine.place_of(pe, tag).is_some() {
                return Error::argument(format!("another thread is receiving the tag {tag}"));
            } else if engine.wire.read_short(pe, tag, buffer) {
                engine.exchange.on_message_taken(pe, tag);
                engine.prologue.record(Some(pe), tag, buffer);
            } else {
                engine.posted.push(Posted {
                    pe,
                    tag: *tag,
                    buffer: Buffer { address, bytes },
                    is_done: false,
                });
                engine.redirect(pe);
                return Ok(true);
            }
            Ok(false)
        })?;
        if !is_posted {
            return Ok(());
        }
        let blocker = || Blocker::Sender(pe, tag.to_string());
        let outcome = self.await_engine(Some(pe), blocker, |engine| {
            // SAFETY: as above.
            let buffer = unsafe { &mut *buffer };
            // A repair has made a new engine.
            let place = engine.place_of(pe, tag).ok_or(Error::Crashed)?;
            let is_done = engine.posted[place].is_done || engine.take_early(pe, tag, buffer)?;
            if is_done {
                engine.posted.swap_remove(place);
                engine.prologue.record(Some(pe), tag, buffer);
            }
            Ok(is_done)
        });
        if outcome.is_err()
            && let Some(engine) = &mut *locked(&ENGINE)
        {
            engine.cancel(pe, tag);
        }
        outcome
    }

    pub fn publish_tagged(&'static self, tag: &Tag, data: &[u8]) -> Result<()> {
        observed!(
            Event::Send {
                pe: None,
                bytes: data.len()
            },
            self.publish_tagged(tag, data)
        );
        self.changing(|engine| engine.exchange.publish(tag, data).map_err(explain))
    }

    /// Sends a part of what this PE has published, and stores no second copy.
    pub fn send_part(&'static self, tag: &Tag, of: &Tag, shape: Shape, pe: u32) -> Result<()> {
        self.changing(|engine| match engine.exchange.published(of) {
            None => unpublished(of),
            Some(len) if !shape.fits(len) => Error::argument(format!(
                "the part does not lie within the tag {of}, which has {len} bytes"
            )),
            Some(_) => (engine.exchange.send_part(pe, tag, of, shape)).map_err(explain),
        })
    }

    pub fn retire(&'static self, tag: &Tag) -> Result<()> {
        self.changing(|engine| match engine.exchange.retire(tag) {
            true => Ok(()),
            false => unpublished(tag),
        })
    }

    /// Makes a change that a replacement's checkpoint holds already, if it has yet to restore that.
    fn changing(&'static self, change: impl FnOnce(&mut Engine) -> Result<()>) -> Result<()> {
        let is_full = self.add_to_log(|engine| match engine.prologue.is_repeating() {
            true => Ok(()),
            false => change(engine).and_then(|()| engine.dispatch()),
        })?;
        if is_full { self.await_log() } else { Ok(()) }
    }

    /// # Safety
    /// The buffer must be valid and left alone until the delivery, or until it is
    /// [taken back](Self::unsubscribe), or a crash has interrupted a wait for it.
    pub unsafe fn subscribe(&'static self, tag: &Tag, buffer: *mut [u8]) -> Result<()> {
        if self.is_catching_up() {
            return Ok(());
        }
        let (address, bytes) = (buffer.cast::<u8>() as usize, buffer.len());
        let buffer = Buffer { address, bytes };
        self.with_engine(|engine| {
            if engine.subscribed.len() == REMEMBERED {
                engine.subscribed.pop_front();
            }
            engine.subscribed.push_back(tag.digest(0));
            if let Some(data) = engine.prologue.repeat(None, tag).transpose()? {
                engine.deliver(tag, buffer, &data);
                return Ok(());
            }
            engine.subscriptions.entry(*tag).or_default().push(buffer);
            engine.exchange.subscribe(tag);
            engine.dispatch()
        })
    }

    /// Takes back the buffer at `address`, whether or not the value has come.
    pub fn unsubscribe(&self, tag: &Tag, address: usize) {
        if let Some(engine) = &mut *locked(&ENGINE)
            && let Some(buffers) = engine.subscriptions.get_mut(tag)
        {
            buffers.retain(|buffer| buffer.address != address);
            if buffers.is_empty() {
                engine.subscriptions.remove(tag);
            }
        }
    }

    pub fn wait_delivery(&'static self, tag: &Tag) -> Result<()> {
        let is_known = self.with_engine(|engine| {
            let known = &engine.subscribed;
            Ok(known.len() == REMEMBERED || known.contains(&tag.digest(0)))
        })?;
        if !is_known && !recovery::is_troubled() {
            return Error::argument(format!("this PE has not subscribed to the tag {tag}"));
        }
        self.await_deliveries(Some(tag), false)
    }

    /// Waits for this PE's subscriptions and publications: all, or those of one tag.
    pub fn delivery_fence(&'static self, tag: Option<&Tag>) -> Result<()> {
        self.await_deliveries(tag, true)
    }

    pub(super) fn await_deliveries(&'static self, tag: Option<&Tag>, lists: bool) -> Result<()> {
        observed!(
            Event::Receive { blocks: true },
            self.await_deliveries(tag, lists)
        );
        if self.is_catching_up() {
            return Ok(());
        }
        let missing = Cell::new(None);
        let blocker = || match missing.get() {
            Some(tag) => Blocker::Tag(format!("any PE to publish the tag {tag}")),
            None => Blocker::Tag("the other PEs to list its publications".into()),
        };
        let outcome = self.await_engine(None, blocker, |engine| {
            let wrong = tag.or(engine.misfits.keys().next()).copied();
            if let Some((tag, sizes)) = wrong.and_then(|tag| engine.misfits.remove_entry(&tag)) {
                return misfit(&tag, sizes);
            }
            let open = tag.or(engine.subscriptions.keys().next()).copied();
            missing.set(open.filter(|tag| engine.subscriptions.contains_key(tag)));
            Ok(missing.get().is_none() && (!lists || engine.exchange.is_listed(tag)))
        });
        if outcome.as_ref().is_err_and(|error| error.is_death())
            && let Some(engine) = &mut *locked(&ENGINE)
        {
            engine.subscriptions.clear();
        }
        outcome
    }

    /// The bytes of the values that this PE holds for others: published, logged or not yet sent.
    pub fn stored_bytes(&'static self) -> Result<usize> {
        self.with_engine(|engine| {
            while engine.progress(None)? {}
            engine.hand_over();
            Ok(engine.exchange.stored_bytes())
        })
    }
}
