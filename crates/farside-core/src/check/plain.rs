//! The program's own loads and stores.

use crate::runtime::Runtime;
use std::ops::Range;

pub(super) fn start(_: &'static Runtime) {}

pub(super) fn is_instrumented() -> bool {
    false
}

pub(super) fn flush() {}

pub(super) fn watch_private(_: Range<usize>) {}

pub(super) fn unwatch_private() {}
