//! Copies of evenly spaced blocks.

use crate::copy;
use crate::cpu::Vectors;

/// `count` blocks of `block` bytes, whose starts are so many bytes apart on each side.
#[derive(Clone, Copy, Debug)]
pub struct Pattern {
    pub block: usize,
    pub count: usize,
    pub to_stride: usize,
    pub from_stride: usize,
}

impl Pattern {
    /// The bytes from the first block's start to the last one's end, at `stride`.
    pub fn extent(&self, stride: usize) -> Option<usize> {
        match self.count {
            0 => Some(0),
            count => stride.checked_mul(count - 1)?.checked_add(self.block),
        }
    }

    pub fn is_contiguous(&self) -> bool {
        self.to_stride == self.block && self.from_stride == self.block
    }

    /// Copies the blocks, and writes nothing between them.
    ///
    /// # Safety
    /// Every block must be valid on both sides, and neither stride may be less than a block.
    pub unsafe fn copy(mut self, mut to: *mut u8, mut from: *const u8, vectors: Vectors) {
        // SAFETY: every path accesses the blocks alone.
        unsafe {
            if self.is_contiguous() {
                return copy::bytes(to, from, self.block * self.count);
            }
            let done = self.copy_dense(to, from, vectors);
            self.count -= done;
            to = to.wrapping_add(done * self.to_stride);
            from = from.wrapping_add(done * self.from_stride);
            match self.block {
                1 => self.each(to, from, |to, from| copy::one::<u8>(to, from)),
                2 => self.each(to, from, |to, from| copy::one::<u16>(to, from)),
                4 => self.each(to, from, |to, from| copy::one::<u32>(to, from)),
                8 => self.each(to, from, |to, from| copy::one::<u64>(to, from)),
                16 => self.each(to, from, |to, from| copy::one::<[u64; 2]>(to, from)),
                32 => self.each(to, from, |to, from| copy::one::<[u64; 4]>(to, from)),
                block => self.each(to, from, |to, from| std::ptr::copy(from, to, block)),
            }
        }
    }

    #[inline(always)]
    fn each(&self, to: *mut u8, from: *const u8, copy: impl Fn(*mut u8, *const u8)) {
        for i in 0..self.count {
            copy(
                to.wrapping_add(i * self.to_stride),
                from.wrapping_add(i * self.from_stride),
            );
        }
    }

    /// Copies leading blocks several to a vector, where that pays, and returns how many.
    #[cfg(target_arch = "x86_64")]
    unsafe fn copy_dense(&self, to: *mut u8, from: *const u8, vectors: Vectors) -> usize {
        // Fewer blocks don't repay building the permutation.
        const ENOUGH_BLOCKS: usize = 128;
        let widest = self.to_stride.max(self.from_stride);
        if !vectors.has_byte_permute() || self.count < ENOUGH_BLOCKS || !(1..=16).contains(&widest)
        {
            return 0;
        }
        // SAFETY: `vectors` proves the instructions, and the caller vouches for the blocks.
        unsafe { self.permute(to, from, 64 / widest) }
    }

    #[cfg(not(target_arch = "x86_64"))]
    unsafe fn copy_dense(&self, _: *mut u8, _: *const u8, _: Vectors) -> usize {
        0
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
    unsafe fn permute(&self, to: *mut u8, from: *const u8, per_vector: usize) -> usize {
        use std::arch::x86_64::*;
        let (mut order, mut reads, mut writes) = ([0u8; 64], 0u64, 0u64);
        for block in 0..per_vector {
            for byte in 0..self.block {
                let (source, target) = (
                    block * self.from_stride + byte,
                    block * self.to_stride + byte,
                );
                order[target] = source as u8;
                reads |= 1 << source;
                writes |= 1 << target;
            }
        }
        let vectors = self.count / per_vector;
        // SAFETY: the masks confine each access to blocks, and masked-off bytes never fault.
        unsafe {
            let order = _mm512_loadu_si512(order.as_ptr().cast());
            for first in (0..vectors).map(|vector| vector * per_vector) {
                let loaded =
                    _mm512_maskz_loadu_epi8(reads, from.add(first * self.from_stride).cast());
                let spread = _mm512_permutexvar_epi8(order, loaded);
                _mm512_mask_storeu_epi8(to.add(first * self.to_stride).cast(), writes, spread);
            }
        }
        vectors * per_vector
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_kernel_matches_a_plain_loop(
            block in prop::sample::select(vec![1usize, 2, 3, 4, 8, 16, 32, 40]),
            count in 0..400usize, to_gap in 0..10usize, from_gap in 0..10usize,
        ) {
            let pattern = Pattern { block, count, to_stride: block + to_gap, from_stride: block + from_gap };
            let source: Vec<u8> = (0..pattern.extent(pattern.from_stride).unwrap()).map(|i| (i % 251) as u8).collect();
            let blank = vec![255u8; pattern.extent(pattern.to_stride).unwrap() + 64];
            let mut expected = blank.clone();
            for i in 0..count {
                expected[i * pattern.to_stride..][..block].copy_from_slice(&source[i * pattern.from_stride..][..block]);
            }
            for bits in [128, 512] {
                let mut target = blank.clone();
                // SAFETY: both vectors cover their extents.
                unsafe { pattern.copy(target.as_mut_ptr(), source.as_ptr(), Vectors::up_to(bits)) };
                prop_assert_eq!(&target, &expected);
            }
        }
    }
}
