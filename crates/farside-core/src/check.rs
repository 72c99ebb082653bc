//! The PE's side of `oshrun --check`.
#![allow(dead_code, unused_variables)]

mod plain;
mod threads;

use crate::error::{Error, Result};
use crate::observe::Tool;
use crate::runtime::Runtime;

/// `count` blocks of `block` bytes, `stride` apart, that the program has loaded or stored.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Touch {
    pub address: usize,
    pub block: usize,
    pub stride: usize,
    pub count: usize,
    pub is_store: bool,
    /// A return address.
    pub site: usize,
}

pub(crate) fn start(runtime: &'static Runtime) -> Result<&'static dyn Tool> {
    Error::argument("the checker is not built yet")
}

pub(crate) fn is_on() -> bool {
    false
}
pub(crate) fn touched(touch: Touch) {}
pub(crate) fn touched_by(timeline: u32, touch: Touch) {}
pub(crate) fn released(object: usize) {}
pub(crate) fn acquired(object: usize) {}
pub(crate) fn fresh_timeline() -> u32 {
    0
}
pub(crate) fn adopt_timeline(timeline: u32) {}
pub(crate) fn end_timeline() {}
pub(crate) fn timeline() -> u32 {
    0
}
