//! Waiting for, and testing, this PE's own symmetric variables.

use crate::error::Result;
use crate::observe::observed;
use crate::rma::{Elements, non_null};
use crate::runtime::Runtime;
use crate::space::Access;
use crate::wait::{Blocker, Condition};
use farside_sys::word::Operation;
use std::cell::Cell;

/// Each has a bit for the outcomes that it accepts: less, equal and greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal = 0b010,
    NotEqual = 0b101,
    Greater = 0b100,
    GreaterOrEqual = 0b110,
    Less = 0b001,
    LessOrEqual = 0b011,
}

impl Comparison {
    #[inline(always)]
    fn holds(self, left: u64, right: u64) -> bool {
        self as u8 >> (u8::from(left >= right) + u8::from(left > right)) & 1 != 0
    }

    fn symbol(self) -> &'static str {
        ["", "<", "==", "<=", ">", "!=", ">="][self as usize]
    }
}

/// An integer type of 2, 4 or 8 bytes.
#[derive(Clone, Copy, Debug)]
pub struct Integer {
    pub width: usize,
    pub signed: bool,
}

impl Integer {
    /// Maps values of this type to unsigned numbers in the same order.
    #[inline(always)]
    fn key(self, bits: u64) -> u64 {
        bits << (64 - 8 * self.width) ^ u64::from(self.signed) << 63
    }

    fn show(self, bits: u64) -> String {
        let shift = 64 - 8 * self.width;
        match self.signed {
            true => ((bits << shift) as i64 >> shift).to_string(),
            false => (bits << shift >> shift).to_string(),
        }
    }

    /// # Safety
    /// `array` must be valid and aligned up to element `index`.
    #[inline(always)]
    unsafe fn load(self, array: usize, index: usize) -> u64 {
        // SAFETY: the caller vouches for the element, which a fetch only reads.
        unsafe { Operation::Fetch.apply((array + index * self.width) as *mut u8, self.width) }
    }
}

/// One checked variable and what it must become.
struct Variable {
    address: usize,
    integer: Integer,
    comparison: Comparison,
    value: u64,
    seen: u64,
}

impl Condition for Variable {
    #[inline(always)]
    fn is_met(&mut self) -> bool {
        // SAFETY: the variable was checked when this was built.
        self.seen = unsafe { self.integer.load(self.address, 0) };
        self.comparison
            .holds(self.integer.key(self.seen), self.integer.key(self.value))
    }

    fn blocker(&self) -> Blocker {
        let (wanted, seen) = (self.integer.show(self.value), self.integer.show(self.seen));
        Blocker::Variable(format!(
            "its variable {} {wanted} (it is {seen})",
            self.comparison.symbol()
        ))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantifier {
    /// Gives 1 if all variables satisfy the comparison, and otherwise 0.
    All,
    /// Gives the index of one that does, or `usize::MAX`.
    Any,
    /// Writes the indices of all that do to this array, and gives their number.
    Some(*mut usize),
}

/// What the variables are compared with.
#[derive(Clone, Copy, Debug)]
pub enum Values {
    Same(*const u8),
    OneEach(*const u8),
}

/// An array of variables to wait for or test.
#[derive(Clone, Copy)]
pub struct Watch {
    pub quantifier: Quantifier,
    pub variables: usize,
    pub count: usize,
    pub integer: Integer,
    /// Null, or an array whose nonzero entries leave their variables out.
    pub excluded: *const i32,
    pub comparison: Comparison,
    pub values: Values,
}

impl Watch {
    /// # Safety
    /// `excluded` must be valid for the index.
    unsafe fn includes(&self, index: usize) -> bool {
        // SAFETY: passed on from the caller.
        self.excluded.is_null() || unsafe { self.excluded.add(index).read() } == 0
    }

    /// The indices of the variables that an `outcome` shows to satisfy the comparison.
    ///
    /// # Safety
    /// The arrays must be as [`Runtime::watch`] left them when it gave that outcome.
    pub(crate) unsafe fn satisfied(&self, outcome: usize) -> Vec<usize> {
        // SAFETY: passed on from the caller.
        unsafe {
            match (self.quantifier, outcome) {
                (Quantifier::Any, usize::MAX) | (Quantifier::All | Quantifier::Some(_), 0) => {
                    Vec::new()
                }
                (Quantifier::All, _) => (0..self.count).filter(|&it| self.includes(it)).collect(),
                (Quantifier::Any, index) => vec![index],
                (Quantifier::Some(indices), count) => {
                    std::slice::from_raw_parts(indices, count).into()
                }
            }
        }
    }
}

struct Scan {
    watch: Watch,
    /// For `All`, the variables before this one have been seen to satisfy the comparison.
    next: usize,
    outcome: usize,
}

thread_local! {
    /// Seeds where `Any` starts looking. A cursor that only advanced could starve a variable when
    /// the program alternates between arrays.
    static SEED: Cell<u64> = const { Cell::new(0) };
}

fn random_start(count: usize) -> usize {
    let seed = SEED.get();
    SEED.set(seed.wrapping_add(0x9e37_79b9_7f4a_7c15));
    ((u128::from(seed) * count as u128) >> 64) as usize
}

impl Scan {
    fn includes(&self, index: usize) -> bool {
        // SAFETY: the caller of `watch` vouches for the array.
        unsafe { self.watch.includes(index) }
    }

    fn variable(&self, index: usize) -> Variable {
        let Watch {
            variables,
            integer,
            comparison,
            values,
            ..
        } = self.watch;
        let (array, position) = match values {
            Values::Same(value) => (value, 0),
            Values::OneEach(values) => (values, index),
        };
        // SAFETY: the caller of `watch` vouches for the values.
        let value = unsafe { integer.load(array as usize, position) };
        Variable {
            address: variables + index * integer.width,
            integer,
            comparison,
            value,
            seen: 0,
        }
    }

    fn is_satisfied(&self, index: usize) -> bool {
        self.includes(index) && self.variable(index).is_met()
    }
}

impl Condition for Scan {
    fn is_met(&mut self) -> bool {
        let count = self.watch.count;
        match self.watch.quantifier {
            Quantifier::All => {
                let is_pending =
                    |&index: &usize| self.includes(index) && !self.variable(index).is_met();
                self.next = (self.next..count).find(is_pending).unwrap_or(count);
                self.outcome = usize::from(self.next == count);
                self.next == count
            }
            Quantifier::Any => {
                let found = (self.next..count)
                    .chain(0..self.next)
                    .find(|&index| self.is_satisfied(index));
                self.outcome = found.unwrap_or(usize::MAX);
                found.is_some()
            }
            Quantifier::Some(indices) => {
                let satisfied = (0..count)
                    .filter(|&index| self.is_satisfied(index))
                    .enumerate();
                // SAFETY: the caller of `watch` vouches for `count` indices.
                self.outcome = satisfied
                    .map(|(found, index)| unsafe { indices.add(found).write(index) })
                    .count();
                self.outcome != 0
            }
        }
    }

    fn blocker(&self) -> Blocker {
        let (count, symbol) = (self.watch.count, self.watch.comparison.symbol());
        let first = if self.watch.quantifier == Quantifier::All {
            self.next
        } else {
            0
        };
        let index = (first..count)
            .find(|&index| self.includes(index))
            .unwrap_or(0);
        let mut variable = self.variable(index);
        variable.is_met();
        let (wanted, seen) = (
            variable.integer.show(variable.value),
            variable.integer.show(variable.seen),
        );
        let others = if self.watch.quantifier == Quantifier::All {
            ""
        } else {
            ", or another element likewise"
        };
        Blocker::Variable(format!(
            "element {index} of its {count} variables {symbol} {wanted} (it is {seen}){others}"
        ))
    }
}

impl Runtime {
    #[inline(always)]
    fn variable(
        &self,
        address: usize,
        integer: Integer,
        comparison: Comparison,
        value: u64,
    ) -> Result<Variable> {
        self.space
            .locate_word("ivar", address, integer.width, Access::Read)?;
        Ok(Variable {
            address,
            integer,
            comparison,
            value,
            seen: 0,
        })
    }

    /// Waits until the variable satisfies the comparison, and returns the bits that did.
    #[inline(always)]
    pub fn wait_until(
        &self,
        address: usize,
        integer: Integer,
        comparison: Comparison,
        value: u64,
    ) -> Result<u64> {
        observed!(
            Event::Wait {
                variable: address,
                width: integer.width,
                blocks: true
            },
            self.wait_until(address, integer, comparison, value)
        );
        let mut variable = self.variable(address, integer, comparison, value)?;
        self.waiter.wait(&mut variable)?;
        Ok(variable.seen)
    }

    #[inline(always)]
    pub fn test(
        &self,
        address: usize,
        integer: Integer,
        comparison: Comparison,
        value: u64,
    ) -> Result<bool> {
        observed!(
            Event::Wait {
                variable: address,
                width: integer.width,
                blocks: false
            },
            self.test(address, integer, comparison, value)
        );
        let mut variable = self.variable(address, integer, comparison, value)?;
        // A replacement would test for ever, since nobody writes to it.
        Ok(self.waiter.poll(&mut variable)? || self.is_catching_up())
    }

    /// Waits for or tests an array of variables, and returns what its quantifier describes.
    ///
    /// # Safety
    /// The local arrays in `watch` must be valid and aligned for its count.
    pub unsafe fn watch(&self, watch: Watch, blocking: bool) -> Result<usize> {
        observed!(
            Event::Watch {
                watch: &watch,
                blocks: blocking
            },
            // SAFETY: passed on from the caller.
            unsafe { self.watch(watch, blocking) }
        );
        let (count, width) = (watch.count, watch.integer.width);
        if count != 0 {
            self.space
                .locate_word("ivars", watch.variables, width, Access::Read)?;
            self.space.locate(
                "ivars",
                watch.variables,
                Elements { count, width }.bytes()?,
                Access::Read,
            )?;
            let (Values::Same(values) | Values::OneEach(values)) = watch.values;
            non_null("cmp_values", values)?;
            if let Quantifier::Some(indices) = watch.quantifier {
                non_null("indices", indices)?;
            }
        }
        let next = if watch.quantifier == Quantifier::Any {
            random_start(count)
        } else {
            0
        };
        let mut scan = Scan {
            watch,
            next,
            outcome: 0,
        };
        if blocking && (0..count).any(|index| scan.includes(index)) {
            self.waiter.wait(&mut scan)?;
        } else {
            self.waiter.poll(&mut scan)?;
        }
        if self.is_catching_up() && scan.watch.quantifier == Quantifier::All {
            return Ok(1);
        }
        Ok(scan.outcome)
    }
}
