//! The sizes and strides of transfers, checked for overflow.

use crate::error::{Error, Result};
use farside_sys::strided::Pattern;

/// `count` elements of `width` bytes.
#[derive(Clone, Copy, Debug)]
pub struct Elements {
    pub count: usize,
    pub width: usize,
}

impl Elements {
    #[inline(always)]
    pub(crate) fn bytes(self) -> Result<usize> {
        let Self { count, width } = self;
        match count.checked_mul(width) {
            Some(bytes) if bytes <= isize::MAX as usize => Ok(bytes),
            _ => Err(Error::Overflow { count, width }.into()),
        }
    }
}

/// The distances between the starts of blocks, in elements.
#[derive(Clone, Copy, Debug)]
pub struct Strides {
    pub dest: isize,
    pub source: isize,
}

/// A checked strided transfer, with the bytes that it spans on each side.
pub(crate) struct Layout {
    pub pattern: Pattern,
    pub dest_extent: usize,
    pub source_extent: usize,
}

impl Strides {
    pub(crate) fn layout(self, block: Elements, count: usize) -> Result<Layout> {
        let in_bytes = |name, stride: isize| match usize::try_from(stride) {
            Ok(count) if count >= block.count => Elements { count, ..block }.bytes(),
            _ => Error::argument(format!(
                "the stride {name} is {stride}, but must be at least {}",
                block.count
            )),
        };
        let (to_stride, from_stride) = (in_bytes("dst", self.dest)?, in_bytes("sst", self.source)?);
        let pattern = Pattern {
            block: block.bytes()?,
            count,
            to_stride,
            from_stride,
        };
        let extent = |width| {
            pattern
                .extent(width)
                .ok_or(Error::Overflow { count, width })
        };
        Ok(Layout {
            pattern,
            dest_extent: extent(to_stride)?,
            source_extent: extent(from_stride)?,
        })
    }
}
