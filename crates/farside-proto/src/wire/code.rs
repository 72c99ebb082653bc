//! The first byte of each record.

pub const PUT: u8 = 1;
pub const GET: u8 = 2;
pub const PUT_BLOCKS: u8 = 3;
pub const GET_BLOCKS: u8 = 4;
pub const ATOMIC: u8 = 5;
pub const KEY: u8 = 6;
pub const LOCK: u8 = 8;
pub const LETTER: u8 = 9;
pub const OFFER: u8 = 10;
pub const PULL: u8 = 11;
pub const TAKEN: u8 = 12;
pub const ACTIVE: u8 = 13;
pub const DATA: u8 = 14;
pub const READY: u8 = 15;
pub const TRY_LOCK: u8 = 16;
pub const UNLOCK: u8 = 17;
pub const REKEY: u8 = 18;
pub const ACTIVE_PART: u8 = 19;
pub const ACTIVE_END: u8 = 20;
pub const LEASE: u8 = 21;
pub const END_LEASE: u8 = 22;
pub const GRANT: u8 = 23;

/// Whether the code is the low byte of a word, whose other bytes are an address.
#[inline(always)]
pub fn has_address(code: u8) -> bool {
    matches!(code, PUT..=KEY | LOCK | TRY_LOCK | UNLOCK | LEASE)
}

// The bits above an atomic operation's number.
pub const WIDE: u8 = 8;
pub const FETCH: u8 = 16;
