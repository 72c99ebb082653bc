//! Temporary arrays.

/// A cache line, which is aligned for every type.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Line(#[allow(dead_code)] [u8; 64]);

/// Room for `bytes`, uninitialised.
pub(super) fn scratch(bytes: usize) -> Vec<Line> {
    Vec::with_capacity(bytes.div_ceil(size_of::<Line>()))
}
