//! What a PE says it is doing in a collective, and the words for two PEs that disagree.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Initialize,
    Finalize,
    Barrier,
    Sync,
    Allocate,
    Free,
    Reallocate,
    Split,
    Broadcast,
    Collect,
    Fcollect,
    Alltoall,
    Alltoallv,
    Reduce,
    /// A leader tells its node the outcome of a round among nodes.
    Relay,
    Lend,
    Return,
    Checkpoint,
    Rollback,
    Exit,
}

/// For each kind in order: its name, and what a difference in its detail means.
const WORDS: [(&str, &str); Kind::Exit as usize + 1] = [
    ("initialization", ""),
    ("finalization", ""),
    ("a barrier", ""),
    ("a sync", ""),
    ("an allocation", "alignments"),
    ("a free", ""),
    ("a reallocation", "blocks"),
    ("a team split", "kinds of split"),
    ("a broadcast", "roots"),
    ("a collect", ""),
    ("an fcollect", ""),
    ("an alltoall", "strides"),
    ("an alltoallv", ""),
    ("a reduction or scan", "types or operations"),
    ("a collective", ""),
    ("the start of a loan", ""),
    ("the end of a loan", ""),
    ("a checkpoint", ""),
    ("a rollback", ""),
    ("an exit without shmem_finalize", ""),
];

/// No size reaches this bit of an amount.
const SIGNATURE_SHIFT: u32 = 48;

/// A collective call, as far as all members must agree on it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    /// The kind in the low byte, under 24 bits of detail.
    pub(super) code: u32,
    /// Usually a size in bytes.
    pub(super) amount: u64,
}

impl Call {
    #[inline(always)]
    pub fn new(kind: Kind, detail: u32, amount: u64) -> Self {
        Self {
            code: detail << 8 | kind as u32,
            amount,
        }
    }

    #[inline(always)]
    pub fn plain(kind: Kind) -> Self {
        Self::new(kind, 0, 0)
    }

    /// Adds a team's [signature](crate::Team::sign) to a call whose amount is a size.
    #[inline(always)]
    pub fn signed(mut self, signature: u16) -> Self {
        self.amount ^= u64::from(signature) << SIGNATURE_SHIFT;
        self
    }

    /// Shortens a value to a detail.
    pub fn digest(value: u64) -> u32 {
        (value.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as u32
    }

    #[inline(always)]
    pub fn agrees(self, other: Self) -> bool {
        self.code == other.code
            && (self.amount == other.amount || self.is(Kind::Collect) || self.is(Kind::Relay))
    }

    pub fn to_bytes(self) -> [u8; 16] {
        bytemuck::cast([u64::from(self.code), self.amount])
    }

    /// Takes a call off the end of a message. One too short for that agrees with nothing.
    pub fn take_from(message: &mut Vec<u8>) -> Self {
        let [code, amount]: [u64; 2] = message
            .last_chunk::<16>()
            .map_or([u64::MAX; 2], |&bytes| bytemuck::cast(bytes));
        message.truncate(message.len().saturating_sub(16));
        Self {
            code: code as u32,
            amount,
        }
    }

    fn is(self, kind: Kind) -> bool {
        self.code as u8 == kind as u8
    }

    fn words(self) -> (&'static str, &'static str) {
        WORDS
            .get(self.code as u8 as usize)
            .copied()
            .unwrap_or(("an unknown call", ""))
    }
}

/// This PE and another are in the same round with different calls.
#[derive(Debug)]
pub struct Mismatch {
    pub(crate) pe: u32,
    pub(crate) mine: Call,
    pub(crate) theirs: Call,
}

impl std::error::Error for Mismatch {}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pe, mine, theirs } = *self;
        let ((my_kind, detail), (their_kind, _)) = (mine.words(), theirs.words());
        let [here, there] = [mine, theirs].map(|call| call.amount % (1 << SIGNATURE_SHIFT));
        // A collect's amounts may differ, so its signature is its detail.
        let only_signatures_differ = match mine.code == theirs.code {
            true => here == there,
            false => mine.is(Kind::Collect) || mine.is(Kind::Fcollect),
        };
        if my_kind != their_kind {
            write!(
                f,
                "PEs are in different collectives: this one is in {my_kind}, and PE {pe} in {their_kind}"
            )
        } else if mine.is(Kind::Lend) || mine.is(Kind::Return) {
            write!(
                f,
                "PEs lend different arrays: this one disagrees with PE {pe}"
            )
        } else if only_signatures_differ {
            write!(
                f,
                "PEs name different arrays or types: this one disagrees with PE {pe}"
            )
        } else if mine.code != theirs.code && mine.is(Kind::Broadcast) {
            write!(
                f,
                "PEs pass different roots: {} here, and {} on PE {pe}",
                mine.code >> 9,
                theirs.code >> 9
            )
        } else if mine.code != theirs.code {
            write!(
                f,
                "PEs pass different {detail}: this one disagrees with PE {pe}"
            )
        } else if mine.is(Kind::Free) {
            write!(
                f,
                "PEs free different blocks: the one at heap offset {here} here, and {there} on PE {pe}"
            )
        } else {
            write!(
                f,
                "PEs pass different sizes: {here} bytes here, and {there} on PE {pe}"
            )
        }
    }
}
