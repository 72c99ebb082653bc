//! The arithmetic of reductions, compiled for each width of vector and chosen at run time.

use farside_sys::cpu::Vectors;

/// Sets `out[i]` to `a[i]` combined with `b[i]`. `out` may be `a` or `b`.
pub type Combine = unsafe extern "C" fn(out: *mut u8, a: *const u8, b: *const u8, count: usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Operator {
    And,
    Or,
    Xor,
    Max,
    Min,
    Sum,
    Product,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Number {
    Signed,
    Unsigned,
    Float,
    LongDouble,
    Complex,
}

/// Works on 64-byte arrays, read before they are written. A plain loop would not be vectorised
/// when `out` is an operand.
#[inline(always)]
unsafe fn zip<T: Copy, const LANES: usize>(
    out: *mut T,
    a: *const T,
    b: *const T,
    count: usize,
    op: impl Fn(T, T) -> T,
) {
    let whole = count / LANES * LANES;
    // SAFETY: the caller vouches for `count` elements at each pointer.
    unsafe {
        for at in (0..whole).step_by(LANES) {
            let a = a.add(at).cast::<[T; LANES]>().read_unaligned();
            let b = b.add(at).cast::<[T; LANES]>().read_unaligned();
            out.add(at)
                .cast::<[T; LANES]>()
                .write_unaligned(std::array::from_fn(|lane| op(a[lane], b[lane])));
        }
        for at in whole..count {
            out.add(at)
                .write_unaligned(op(a.add(at).read_unaligned(), b.add(at).read_unaligned()));
        }
    }
}

/// The best kernel that `$vectors` allows for `$op` on `$type`.
macro_rules! kernel {
    (@define $name:ident, $type:ty, $op:expr $(, $features:literal)?) => {
        $(#[cfg(target_arch = "x86_64")] #[target_feature(enable = $features)])?
        unsafe extern "C" fn $name(out: *mut u8, a: *const u8, b: *const u8, count: usize) {
            // SAFETY: passed on from the caller.
            unsafe { zip::<$type, { 64 / size_of::<$type>() }>(out.cast(), a.cast(), b.cast(), count, $op) }
        }
    };
    ($vectors:expr, $type:ty, $op:expr) => {{
        kernel!(@define baseline, $type, $op);
        kernel!(@define avx2, $type, $op, "avx2");
        kernel!(@define avx512, $type, $op, "avx512f,avx512bw,avx512dq");
        match $vectors {
            #[cfg(target_arch = "x86_64")]
            vectors if vectors.has_avx512() => avx512 as Combine,
            #[cfg(target_arch = "x86_64")]
            vectors if vectors.has_avx2() => avx2 as Combine,
            _ => baseline as Combine,
        }
    }};
}

/// Signedness matters only to the comparisons.
macro_rules! integer_kernel {
    ($vectors:expr, $operator:expr, $signed:expr, $int:ty, $uint:ty) => {
        match $operator {
            Operator::And => kernel!($vectors, $uint, |a, b| a & b),
            Operator::Or => kernel!($vectors, $uint, |a, b| a | b),
            Operator::Xor => kernel!($vectors, $uint, |a, b| a ^ b),
            Operator::Max if $signed => kernel!($vectors, $int, Ord::max),
            Operator::Min if $signed => kernel!($vectors, $int, Ord::min),
            Operator::Max => kernel!($vectors, $uint, Ord::max),
            Operator::Min => kernel!($vectors, $uint, Ord::min),
            Operator::Sum => kernel!($vectors, $uint, <$uint>::wrapping_add),
            Operator::Product => kernel!($vectors, $uint, <$uint>::wrapping_mul),
        }
    };
}

macro_rules! float_kernel {
    ($vectors:expr, $operator:expr, $float:ty) => {
        match $operator {
            Operator::Max => kernel!($vectors, $float, |a, b| if b > a { b } else { a }),
            Operator::Min => kernel!($vectors, $float, |a, b| if b < a { b } else { a }),
            Operator::Sum => kernel!($vectors, $float, |a, b| a + b),
            Operator::Product => kernel!($vectors, $float, |a, b| a * b),
            Operator::And | Operator::Or | Operator::Xor => return None,
        }
    };
}

#[inline]
pub(super) fn select(
    operator: Operator,
    number: Number,
    width: usize,
    vectors: Vectors,
) -> Option<Combine> {
    use Number::{Float, Signed, Unsigned};
    let signed = number == Signed;
    Some(match (number, width) {
        (Signed | Unsigned, 1) => integer_kernel!(vectors, operator, signed, i8, u8),
        (Signed | Unsigned, 2) => integer_kernel!(vectors, operator, signed, i16, u16),
        (Signed | Unsigned, 4) => integer_kernel!(vectors, operator, signed, i32, u32),
        (Signed | Unsigned, 8) => integer_kernel!(vectors, operator, signed, i64, u64),
        (Float, 4) => float_kernel!(vectors, operator, f32),
        (Float, 8) => float_kernel!(vectors, operator, f64),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vector_kernels_agree_with_the_baseline_in_place() {
        use Operator::*;
        let bytes = |seed: usize| {
            (0..1000)
                .map(|i| ((i * seed + 7) % 63 + i % 2 * 128) as u8)
                .collect::<Vec<_>>()
        };
        let types = [Number::Signed, Number::Unsigned, Number::Float].into_iter();
        for (number, width) in types.flat_map(|number| [1, 2, 4, 8].map(|width| (number, width))) {
            for operator in [And, Or, Xor, Max, Min, Sum, Product] {
                let results = [128, 256, 512].map(|bits| {
                    let combine = select(operator, number, width, Vectors::up_to(bits))?;
                    let (mut a, b) = (bytes(3), bytes(11));
                    let out = a.as_mut_ptr();
                    // SAFETY: both arrays hold this many elements.
                    unsafe { combine(out, out, b.as_ptr(), 1000 / width) };
                    Some(a)
                });
                assert!(
                    results.iter().all(|result| *result == results[0]),
                    "{number:?} {width} {operator:?}"
                );
                assert_ne!(results[0], Some(bytes(3)));
            }
        }
    }
}
