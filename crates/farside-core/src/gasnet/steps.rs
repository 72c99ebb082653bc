//! What a collective is made of, once it has been [planned](super::plan).

use crate::rma::Elements;
use std::collections::VecDeque;
use std::ffi::c_int;

/// Joins two members' words in a barrier.
pub(super) type Merge = fn(u64, u64) -> u64;

/// A client's reduction function, with all its arguments but the operands.
#[derive(Clone, Copy)]
pub struct Fold {
    pub function: unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, c_int, c_int),
    pub elements: Elements,
    pub flags: c_int,
    pub argument: c_int,
}

impl Fold {
    pub(super) unsafe fn apply(self, result: usize, left: usize, right: usize) {
        let Elements { count, width } = self.elements;
        // SAFETY: passed on from the caller.
        unsafe {
            (self.function)(
                result,
                count,
                left,
                count,
                right,
                width,
                self.flags,
                self.argument,
            )
        }
    }
}

/// Bytes that the operation may use until it ends.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: usize,
    pub len: usize,
}

impl Span {
    pub fn part(self, index: usize, len: usize) -> Self {
        Self {
            start: self.start + index * len,
            len,
        }
    }

    pub unsafe fn bytes<'a>(self) -> &'a [u8] {
        if self.len == 0 {
            &[]
        } else {
            // SAFETY: passed on from the caller.
            unsafe { std::slice::from_raw_parts(self.start as _, self.len) }
        }
    }

    pub unsafe fn fill(self, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= self.len);
        if !bytes.is_empty() {
            // SAFETY: passed on from the caller.
            unsafe {
                std::ptr::copy(
                    bytes.as_ptr(),
                    (self.start + offset) as *mut u8,
                    bytes.len(),
                )
            };
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub is_send: bool,
    /// Tells apart an operation's transfers between the same two members.
    pub phase: u32,
    /// The other member's rank and PE.
    pub rank: u32,
    pub pe: u32,
    pub data: Span,
}

pub(super) enum Step {
    Transfers(Vec<Transfer>),
    Copy {
        to: Span,
        from: Span,
    },
    /// Combines two words into the first.
    Merge(Merge, [usize; 2]),
    Fold {
        fold: Fold,
        result: Span,
        left: Span,
        right: Span,
    },
}

pub(super) struct Operation {
    pub channel: u64,
    pub serial: u32,
    pub rank: u32,
    /// Even short data waits for its receiver, so that no member gets ahead without limit.
    pub is_throttled: bool,
    pub steps: VecDeque<Step>,
    pub scratch: Vec<Box<[u128]>>,
    /// The transfers of the present step that are not over.
    pub open: usize,
}
