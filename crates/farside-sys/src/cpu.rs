//! The processors: which ones this process may use, and what they can do.

use rustix::thread::{CpuSet, sched_getaffinity};

/// The CPUs that this thread may run on, as a bit mask.
pub type Mask = [u64; CpuSet::MAX_CPU / 64];

/// All CPUs if the kernel has more than a mask holds.
pub fn allowed() -> Mask {
    let Ok(set) = sched_getaffinity(None) else {
        return [u64::MAX; _];
    };
    std::array::from_fn(|word| {
        (0..64)
            .map(|bit| u64::from(set.is_set(word * 64 + bit)) << bit)
            .sum()
    })
}

/// The bytes in a cache line.
pub const LINE: usize = 64;

/// Starts to take a cache line from the other processors, so that a later store need not wait.
#[inline(always)]
pub fn claim_line(address: usize) {
    // SAFETY: the instruction changes nothing and never faults, and processors that lack it ignore it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Sets of vector instructions, each including the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Baseline,
    Avx2,
    Avx512,
    Avx512Bytes,
}

/// Proof that the processor has a set of vector instructions.
#[derive(Clone, Copy, Debug)]
pub struct Vectors(Level);

impl std::fmt::Display for Vectors {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self.0 {
            Level::Baseline => "baseline vectors",
            Level::Avx2 => "AVX2",
            Level::Avx512 => "AVX-512",
            Level::Avx512Bytes => "AVX-512 with VBMI",
        })
    }
}

impl Vectors {
    /// The best that the processor has, with registers of at most `bits`.
    pub fn up_to(bits: u32) -> Self {
        let allowed = match bits {
            0..256 => Level::Baseline,
            256..512 => Level::Avx2,
            _ => Level::Avx512Bytes,
        };
        Self(Self::detect().min(allowed))
    }

    #[cfg(target_arch = "x86_64")]
    fn detect() -> Level {
        use std::arch::is_x86_feature_detected as has;
        match (
            has!("avx2"),
            has!("avx512bw") && has!("avx512dq"),
            has!("avx512vbmi"),
        ) {
            (true, true, true) => Level::Avx512Bytes,
            (true, true, false) => Level::Avx512,
            (true, false, _) => Level::Avx2,
            (false, ..) => Level::Baseline,
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn detect() -> Level {
        Level::Baseline
    }

    pub fn has_avx2(self) -> bool {
        self.0 >= Level::Avx2
    }

    /// AVX-512 F, BW and DQ.
    pub fn has_avx512(self) -> bool {
        self.0 >= Level::Avx512
    }

    /// Those, and VBMI's byte permutation.
    pub fn has_byte_permute(self) -> bool {
        self.0 >= Level::Avx512Bytes
    }
}
