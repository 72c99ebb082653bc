//! Starting sends, receives and RDMA, and learning how they ended.

use super::{AGAIN, ANY_SOURCE, Endpoint, Registration};
use crate::Result;
use crate::ofi::sys::*;
use farside_proto::wire::Key;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::null_mut;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Put,
    Get,
}

/// Local bytes, with the descriptor of their registration if the provider needs one.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub start: *mut u8,
    pub len: usize,
    pub descriptor: *mut c_void,
}

/// What became of an attempt to start an operation.
#[derive(Clone, Copy)]
pub(crate) enum Posted {
    /// A completion will follow.
    Started,
    /// The provider copied the bytes, and no completion will follow.
    Copied,
    Busy,
    /// With the error's number.
    Failed(isize),
}

impl Posted {
    /// This, if the provider's `code` means success.
    #[inline(always)]
    fn unless(self, code: isize) -> Self {
        match code {
            0 => self,
            AGAIN => Self::Busy,
            _ => Self::Failed(code),
        }
    }
}

pub(crate) struct Completion {
    /// The number that the operation was started with.
    pub context: usize,
    /// The length received.
    pub len: usize,
}

/// An operation that the provider has given up on.
pub(crate) struct Failure {
    pub context: Option<usize>,
    pub cause: String,
}

/// Room for the completions of one poll.
pub(crate) struct Batch([MaybeUninit<fi_cq_msg_entry>; 16]);

impl Batch {
    pub const EMPTY: Self = Self([MaybeUninit::uninit(); 16]);
}

impl Endpoint {
    fn context(&mut self, number: usize) -> *mut c_void {
        assert!(number < self.contexts.len());
        self.contexts.as_mut_ptr().wrapping_add(number).cast()
    }

    fn packet_descriptor(&self) -> *mut c_void {
        self.packet_memory
            .as_ref()
            .map_or(null_mut(), Registration::descriptor)
    }

    pub fn describe(&self, code: isize) -> String {
        self.library.describe(code)
    }

    /// # Safety
    /// The bytes are packet memory. They and the context stay untouched until the completion.
    pub unsafe fn receive(&mut self, context: usize, start: *mut u8, len: usize) -> Posted {
        let (context, descriptor) = (self.context(context), self.packet_descriptor());
        let endpoint = self.endpoint.0;
        // SAFETY: Passed on from the caller.
        let code = unsafe {
            call!(
                (*endpoint).msg,
                recv(endpoint, start.cast(), len, descriptor, ANY_SOURCE, context)
            )
        };
        Posted::Started.unless(code)
    }

    /// Sends a packet. With `confirm`, even a small one gets a completion.
    ///
    /// # Safety
    /// As for [`Self::receive`].
    #[inline(always)]
    pub unsafe fn send(
        &mut self,
        context: usize,
        pe: usize,
        packet: *const [u8],
        confirm: bool,
    ) -> Posted {
        let (endpoint, to) = (self.endpoint.0, self.addresses[pe]);
        let (start, len) = (packet.cast(), packet.len());
        if len <= self.traits.inject && !confirm {
            // SAFETY: Passed on from the caller.
            let code = unsafe { call!((*endpoint).msg, inject(endpoint, start, len, to)) };
            return Posted::Copied.unless(code);
        }
        let (context, descriptor) = (self.context(context), self.packet_descriptor());
        // SAFETY: Passed on from the caller.
        let code = unsafe {
            call!(
                (*endpoint).msg,
                send(endpoint, start, len, descriptor, to, context)
            )
        };
        Posted::Started.unless(code)
    }

    /// Starts RDMA. A put completes only once its bytes are in the target's memory.
    ///
    /// # Safety
    /// The local bytes and the context stay valid until the completion.
    pub unsafe fn transfer(
        &mut self,
        context: usize,
        pe: usize,
        direction: Direction,
        mut local: Span,
        remote: Key,
    ) -> Posted {
        let near = iovec {
            iov_base: local.start.cast(),
            iov_len: local.len,
        };
        let far = fi_rma_iov {
            addr: remote.start,
            len: local.len,
            key: remote.key,
        };
        let message = fi_msg_rma {
            msg_iov: &near,
            desc: &mut local.descriptor,
            iov_count: 1,
            addr: self.addresses[pe],
            rma_iov: &far,
            rma_iov_count: 1,
            context: self.context(context),
            data: 0,
        };
        let endpoint = self.endpoint.0;
        // SAFETY: Passed on from the caller. Without `FI_ASYNC_IOV`, the lists are copied.
        let code = unsafe {
            match direction {
                Direction::Put => {
                    let flags = FI_COMPLETION | FI_DELIVERY_COMPLETE;
                    call!((*endpoint).rma, writemsg(endpoint, &message, flags.into()))
                }
                Direction::Get => call!(
                    (*endpoint).rma,
                    readmsg(endpoint, &message, FI_COMPLETION.into())
                ),
            }
        };
        Posted::Started.unless(code)
    }

    /// Lets the provider work, and gives some of what has completed, or a code for
    /// [`Self::take_failure`].
    #[inline(always)]
    pub fn poll<'a>(&mut self, batch: &'a mut Batch) -> Result<&'a [fi_cq_msg_entry], isize> {
        let (queue, entries) = (self.queue.0, batch.0.as_mut_ptr());
        // SAFETY: There is room for as many entries as are asked for.
        match unsafe { call!((*queue).ops, read(queue, entries.cast(), batch.0.len())) } {
            AGAIN => Ok(&[]),
            code @ ..0 => Err(code),
            // SAFETY: The provider wrote `len` entries.
            len => Ok(unsafe { std::slice::from_raw_parts(entries.cast(), len as usize) }),
        }
    }

    #[inline(always)]
    pub fn completion(&self, entry: &fi_cq_msg_entry) -> Option<Completion> {
        let (context, len) = (self.number_of(entry.op_context)?, entry.len);
        Some(Completion { context, len })
    }

    /// The operation that made a poll give `code`. An error is the queue's own.
    pub fn take_failure(&mut self, code: isize) -> Result<Option<Failure>> {
        if code != -(FI_EAVAIL as isize) {
            return self.library.check("fi_cq_read", code).map(|()| None);
        }
        // Two, because the structure has grown in later versions.
        let (queue, mut error) = (self.queue.0, [fi_cq_err_entry::default(); 2]);
        // SAFETY: There is room for the entry.
        let count = unsafe { call!((*queue).ops, readerr(queue, error.as_mut_ptr(), 0)) };
        Ok((count > 0).then(|| Failure {
            context: self.number_of(error[0].op_context),
            cause: self.describe(error[0].err as isize),
        }))
    }

    #[inline(always)]
    fn number_of(&self, context: *mut c_void) -> Option<usize> {
        let distance = context.addr().wrapping_sub(self.contexts.as_ptr().addr());
        Some(distance / size_of::<fi_context2>()).filter(|&number| number < self.contexts.len())
    }
}
