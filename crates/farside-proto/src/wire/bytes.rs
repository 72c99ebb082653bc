//! Reading and writing the fields of packets.

use super::{Address, Malformed};

/// Writes each field in turn.
macro_rules! fields {
    ($out:ident, $head:expr $(, $field:expr)*) => {{
        $out(&$head);
        $($out(&$field.to_le_bytes());)*
    }};
}

pub(super) use fields;

#[inline(always)]
pub(super) fn cursor(out: &mut [u8]) -> impl FnMut(&[u8]) {
    let mut used = 0;
    move |piece| {
        out[used..used + piece.len()].copy_from_slice(piece);
        used += piece.len();
    }
}

pub(super) struct Reader<'a>(pub &'a [u8]);

macro_rules! numbers {
    ($($type:ident),*) => {$(
        #[inline(always)]
        pub fn $type(&mut self) -> Result<$type, Malformed> {
            self.array().map($type::from_le_bytes)
        }
    )*};
}

impl<'a> Reader<'a> {
    numbers!(u8, u16, u32, u64, i64);

    #[inline(always)]
    pub fn bytes(&mut self, len: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..len).ok_or(Malformed::Truncated)
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (first, rest) = self.0.split_first_chunk().ok_or(Malformed::Truncated)?;
        self.0 = rest;
        Ok(*first)
    }

    #[inline(always)]
    pub fn code_and_address(&mut self) -> Result<(u8, Address), Malformed> {
        let word = self.u64()?;
        let (region, offset) = ((word >> 8) as u8, word >> 16);
        Ok((word as u8, Address { region, offset }))
    }

    /// The address that shares a word with the record's code.
    #[inline(always)]
    pub fn address(&mut self) -> Result<Address, Malformed> {
        Ok(self.code_and_address()?.1)
    }
}
