//! Puts, gets, atomics and their ordering. A `pe` here is a number at launch, as `check_pe` gives.

use crate::error::{Error, Result};
use crate::link;
use crate::observe::observed;
use crate::runtime::Runtime;
use crate::space::{Access, Place};
use farside_net::Network;
use farside_sys::copy;
use farside_sys::strided::Pattern;
use farside_sys::word::{self, Operation};
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::fence;

mod shape;

pub use shape::{Elements, Strides};

/// When an operation is done with the caller's buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    OnReturn,
    ByQuiet,
}

/// An update of a 64-bit word that follows the data of a put.
#[derive(Clone, Copy, Debug)]
pub struct Signal {
    pub address: usize,
    pub operation: Operation,
}

#[inline(always)]
pub(crate) fn non_null<T>(argument: &'static str, buffer: *const T) -> Result<()> {
    if buffer.is_null() {
        Error::argument(format!("{argument} is a null pointer"))
    } else {
        Ok(())
    }
}

impl Runtime {
    /// # Safety
    /// `source` must be valid for the elements until the put is complete.
    #[inline(always)]
    pub unsafe fn put(
        &self,
        dest: usize,
        source: *const u8,
        elements: Elements,
        pe: u32,
        completion: Completion,
    ) -> Result<()> {
        observed!(
            Event::Put {
                dest,
                source,
                blocks: Blocks::one(elements),
                signal: None,
                pe,
                completion
            },
            // SAFETY: passed on from the caller.
            unsafe { self.put(dest, source, elements, pe, completion) }
        );
        let bytes = elements.bytes()?;
        if bytes != 0 {
            let place = self.space.locate("dest", dest, bytes, Access::Write)?;
            non_null("source", source)?;
            // SAFETY: the place is checked, and the caller vouches for `source`.
            unsafe { self.put_to(place, source, bytes, pe, completion)? };
        }
        Ok(())
    }

    /// # Safety
    /// `dest` must be valid for the elements until the get is complete.
    #[inline(always)]
    pub unsafe fn get(
        &self,
        dest: *mut u8,
        source: usize,
        elements: Elements,
        pe: u32,
        completion: Completion,
    ) -> Result<()> {
        observed!(
            Event::Get {
                dest,
                source,
                blocks: Blocks::one(elements),
                pe,
                completion
            },
            // SAFETY: passed on from the caller.
            unsafe { self.get(dest, source, elements, pe, completion) }
        );
        let bytes = elements.bytes()?;
        if bytes != 0 {
            let place = self.space.locate("source", source, bytes, Access::Read)?;
            non_null("dest", dest)?;
            // SAFETY: the place is checked, and the caller vouches for `dest`.
            unsafe { self.get_from(dest, place, bytes, pe, completion)? };
        }
        Ok(())
    }

    /// The source is free on return, since the signal must follow its data anyway. Only a tool
    /// holds the program to `completion`.
    ///
    /// # Safety
    /// `source` must be valid for the elements until the put is complete.
    #[inline]
    pub unsafe fn put_signal(
        &self,
        dest: usize,
        source: *const u8,
        elements: Elements,
        signal: Signal,
        pe: u32,
        completion: Completion,
    ) -> Result<()> {
        observed!(
            Event::Put {
                dest,
                source,
                blocks: Blocks::one(elements),
                signal: Some(signal),
                pe,
                completion
            },
            // SAFETY: passed on from the caller.
            unsafe { self.put_signal(dest, source, elements, signal, pe, completion) }
        );
        let word = self
            .space
            .locate_word("sig_addr", signal.address, 8, Access::Write)?;
        // SAFETY: passed on from the caller.
        unsafe { self.put(dest, source, elements, pe, Completion::OnReturn)? };
        self.update(signal.operation, word, 8, pe)
    }

    /// # Safety
    /// `source` must be valid for `count` blocks at its stride.
    pub unsafe fn put_strided(
        &self,
        dest: usize,
        source: *const u8,
        strides: Strides,
        block: Elements,
        count: usize,
        pe: u32,
    ) -> Result<()> {
        observed!(
            Event::Put {
                dest,
                source,
                blocks: Blocks {
                    block,
                    count,
                    strides
                },
                signal: None,
                pe,
                completion: Completion::OnReturn
            },
            // SAFETY: passed on from the caller.
            unsafe { self.put_strided(dest, source, strides, block, count, pe) }
        );
        if count != 0 && block.count != 0 {
            let layout = strides.layout(block, count)?;
            let place = self
                .space
                .locate("dest", dest, layout.dest_extent, Access::Write)?;
            non_null("source", source)?;
            // SAFETY: the place and strides are checked, and the caller vouches for `source`.
            unsafe { self.put_strided_to(place, source, layout.pattern, pe)? };
        }
        Ok(())
    }

    /// # Safety
    /// `dest` must be valid for `count` blocks at its stride.
    pub unsafe fn get_strided(
        &self,
        dest: *mut u8,
        source: usize,
        strides: Strides,
        block: Elements,
        count: usize,
        pe: u32,
    ) -> Result<()> {
        observed!(
            Event::Get {
                dest,
                source,
                blocks: Blocks {
                    block,
                    count,
                    strides
                },
                pe,
                completion: Completion::OnReturn
            },
            // SAFETY: passed on from the caller.
            unsafe { self.get_strided(dest, source, strides, block, count, pe) }
        );
        if count != 0 && block.count != 0 {
            let layout = strides.layout(block, count)?;
            let place = self
                .space
                .locate("source", source, layout.source_extent, Access::Read)?;
            non_null("dest", dest)?;
            // SAFETY: the place and strides are checked, and the caller vouches for `dest`.
            unsafe {
                match self.space.view(place, pe) {
                    Some(source) => layout.pattern.copy(dest, source, self.vectors),
                    None => self.get_strided_afar(dest, place, layout.pattern, pe)?,
                }
            }
            fence(Acquire);
        }
        Ok(())
    }

    /// Applies `operation` to a word of `width` bytes, 4 or 8, and returns its old value.
    #[inline(always)]
    pub fn fetch_atomic(
        &self,
        operation: Operation,
        word: usize,
        width: usize,
        pe: u32,
    ) -> Result<u64> {
        observed!(
            Event::Atomic {
                operation,
                word,
                width,
                pe,
                fetched: Fetched::AtOnce
            },
            self.fetch_atomic(operation, word, width, pe)
        );
        let place = self.locate_operand(operation, word, width)?;
        match self.space.view(place, pe) {
            // SAFETY: the word is checked.
            Some(word) => Ok(unsafe { operation.apply(word, width) }),
            None => self.fetch_atomic_afar(operation, place, width, pe),
        }
    }

    /// Like [`fetch_atomic`](Self::fetch_atomic), with the old value in `fetched` by the next quiet.
    ///
    /// # Safety
    /// `fetched` must be valid for `width` bytes until then.
    #[inline]
    pub unsafe fn fetch_atomic_later(
        &self,
        operation: Operation,
        fetched: *mut u8,
        word: usize,
        width: usize,
        pe: u32,
    ) -> Result<()> {
        observed!(
            Event::Atomic {
                operation,
                word,
                width,
                pe,
                fetched: Fetched::Later(fetched)
            },
            // SAFETY: passed on from the caller.
            unsafe { self.fetch_atomic_later(operation, fetched, word, width, pe) }
        );
        non_null("fetch", fetched)?;
        let place = self.locate_operand(operation, word, width)?;
        // SAFETY: the word is checked, and the caller vouches for `fetched`.
        unsafe {
            match self.space.view(place, pe) {
                Some(word) => word::store(fetched, operation.apply(word, width), width),
                None => self.fetch_atomic_later_afar(operation, fetched, place, width, pe)?,
            }
        }
        Ok(())
    }

    /// Applies `operation` by the next quiet.
    #[inline(always)]
    pub fn atomic(&self, operation: Operation, word: usize, width: usize, pe: u32) -> Result<()> {
        observed!(
            Event::Atomic {
                operation,
                word,
                width,
                pe,
                fetched: Fetched::Never
            },
            self.atomic(operation, word, width, pe)
        );
        self.update(
            operation,
            self.locate_operand(operation, word, width)?,
            width,
            pe,
        )
    }

    /// Orders earlier puts and atomics before later ones to the same PE.
    #[inline]
    pub fn fence(&self) -> Result<()> {
        observed!(Event::Fence(None), self.fence());
        fence(Release);
        link::current().map_or(Ok(()), |link| link.complete(&self.waiter, Network::fence))
    }

    /// Likewise for the operations on `pe` only.
    pub fn fence_pe(&self, pe: u32) -> Result<()> {
        observed!(Event::Fence(Some(&[pe])), self.fence_pe(pe));
        fence(Release);
        let link = link::current().filter(|_| !self.space.is_neighbour(pe));
        link.map_or(Ok(()), |link| {
            link.call(&self.waiter, |network, wait| {
                network.fence_pe(pe as usize, wait)
            })
        })
    }

    /// Completes every operation so far.
    #[inline]
    pub fn quiet(&self) -> Result<()> {
        observed!(Event::Quiet(None), self.quiet());
        fence(SeqCst);
        self.quiet_network()
    }

    /// Completes every operation so far on these PEs.
    pub fn quiet_pes(&self, pes: &[u32]) -> Result<()> {
        observed!(Event::Quiet(Some(pes)), self.quiet_pes(pes));
        fence(SeqCst);
        let afar: Vec<usize> = pes
            .iter()
            .filter(|&&pe| !self.space.is_neighbour(pe))
            .map(|&pe| pe as usize)
            .collect();
        link::current().map_or(Ok(()), |link| {
            link.complete(&self.waiter, |network, wait| network.quiet_pes(&afar, wait))
        })
    }
}

/// The same operations on places that are checked already. Each caller vouches for that, and for
/// its local buffer.
impl Runtime {
    #[inline(always)]
    pub(crate) unsafe fn put_to(
        &self,
        place: Place,
        source: *const u8,
        bytes: usize,
        pe: u32,
        completion: Completion,
    ) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe {
            match self.space.view(place, pe) {
                Some(dest) => copy::bytes(dest, source, bytes),
                None => self.put_afar(place, source, bytes, pe, completion)?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) unsafe fn get_from(
        &self,
        dest: *mut u8,
        place: Place,
        bytes: usize,
        pe: u32,
        completion: Completion,
    ) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe {
            match self.space.view(place, pe) {
                Some(source) => copy::bytes(dest, source, bytes),
                None => self.get_afar(dest, place, bytes, pe, completion)?,
            }
        }
        // A get is complete on return, so no later load may overtake it.
        fence(Acquire);
        Ok(())
    }

    pub(crate) unsafe fn put_strided_to(
        &self,
        place: Place,
        source: *const u8,
        pattern: Pattern,
        pe: u32,
    ) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe {
            match self.space.view(place, pe) {
                Some(dest) => pattern.copy(dest, source, self.vectors),
                None => self.put_strided_afar(place, source, pattern, pe)?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn update(&self, operation: Operation, place: Place, width: usize, pe: u32) -> Result<()> {
        let Some(word) = self.space.view(place, pe) else {
            return self.atomic_afar(operation, place, width, pe);
        };
        // SAFETY: the word is checked.
        unsafe { operation.apply(word, width) };
        Ok(())
    }

    #[inline(always)]
    fn locate_operand(&self, operation: Operation, word: usize, width: usize) -> Result<Place> {
        match operation {
            Operation::Fetch => self.space.locate_word("source", word, width, Access::Read),
            _ => self.space.locate_word("dest", word, width, Access::Write),
        }
    }

    /// The quiet that a barrier or a release includes. Its own release store publishes this node's
    /// puts to its partners, but only the fence keeps a later put from passing them.
    #[inline(always)]
    pub(crate) fn quiet_network(&self) -> Result<()> {
        fence(Release);
        link::current().map_or(Ok(()), |link| link.quiet(&self.waiter))
    }
}
