//! The operators of reductions and scans.
//!
//! The built-in ones are vectorised. Any `Fn(T, T) -> T` is an operator too. It must be associative
//! and commutative, and the same on every member. A panic in it aborts the PE.
//!
//! ```
//! use farside::{Pod, Zeroable, op::Max};
//!
//! #[derive(Clone, Copy, Pod, Zeroable)]
//! #[bytemuck(crate = "farside::bytemuck")]
//! #[repr(C)]
//! struct Best {
//!     score: f32,
//!     pe: u32,
//! }
//!
//! # let world = farside::init()?;
//! let mine = Best { score: 1.0 + world.my_pe() as f32, pe: world.my_pe() as u32 };
//! let best = world.reduce_value(mine, |a: Best, b: Best| if b.score > a.score { b } else { a })?;
//! assert_eq!(best.score, world.reduce_value(mine.score, Max)?);
//! # farside::Result::Ok(())
//! ```

use bytemuck::Pod;
use farside_core::{Number, Operator};

/// A way to combine two values of `T`: one of this module's operators, or a function.
pub trait Op<T: Pod>: private::Combine<T> {}

impl<T: Pod, O: private::Combine<T>> Op<T> for O {}

pub(crate) mod private {
    use super::{Number, Operator};

    pub trait Combine<T> {
        /// The core's own kernel, if it has one.
        const KERNEL: Option<(Operator, Number)> = None;

        fn combine(&self, a: T, b: T) -> T;
    }
}

impl<T: Pod, F: Fn(T, T) -> T> private::Combine<T> for F {
    #[inline(always)]
    fn combine(&self, a: T, b: T) -> T {
        self(a, b)
    }
}

/// The sum. That of integers wraps around.
#[derive(Clone, Copy, Debug)]
pub struct Sum;
/// The product. That of integers wraps around.
#[derive(Clone, Copy, Debug)]
pub struct Product;
/// The least value.
#[derive(Clone, Copy, Debug)]
pub struct Min;
/// The greatest value.
#[derive(Clone, Copy, Debug)]
pub struct Max;
/// Bitwise and, of integers.
#[derive(Clone, Copy, Debug)]
pub struct And;
/// Bitwise or, of integers.
#[derive(Clone, Copy, Debug)]
pub struct Or;
/// Bitwise exclusive or, of integers.
#[derive(Clone, Copy, Debug)]
pub struct Xor;

macro_rules! kernels {
    ($number:ident $type:ty: $($operator:ident($a:ident, $b:ident) = $result:expr;)*) => {
        kernels!(@each $number $type:
            Min(a, b) = if b < a { b } else { a };
            Max(a, b) = if b > a { b } else { a };
            $($operator($a, $b) = $result;)*
        );
    };
    (@each $number:ident $type:ty: $($operator:ident($a:ident, $b:ident) = $result:expr;)*) => {$(
        impl private::Combine<$type> for $operator {
            const KERNEL: Option<(Operator, Number)> = Some((Operator::$operator, Number::$number));

            #[inline(always)]
            fn combine(&self, $a: $type, $b: $type) -> $type {
                $result
            }
        }
    )*};
}

macro_rules! integers {
    ($number:ident: $($type:ty),*) => {$(
        kernels! { $number $type:
            Sum(a, b) = a.wrapping_add(b);
            Product(a, b) = a.wrapping_mul(b);
            And(a, b) = a & b;
            Or(a, b) = a | b;
            Xor(a, b) = a ^ b;
        }
    )*};
}

integers!(Signed: i8, i16, i32, i64, isize);
integers!(Unsigned: u8, u16, u32, u64, usize);
kernels!(Float f32: Sum(a, b) = a + b; Product(a, b) = a * b;);
kernels!(Float f64: Sum(a, b) = a + b; Product(a, b) = a * b;);
