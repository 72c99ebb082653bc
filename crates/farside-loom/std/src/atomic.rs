//! Atomics with the layout of the real ones, since the runtime finds its own in zeroed memory. The
//! first use of an address assigns it one of loom's, which then holds the value.

use loom::sync::atomic::AtomicU64 as Modelled;
use std::cell::{Cell, RefCell, UnsafeCell};
use std::rc::Rc;
use std::sync::atomic::Ordering::{self, Relaxed};

/// The addresses that one model may use.
const WORDS: usize = 24;

#[derive(Clone, Copy, PartialEq)]
pub enum Orderings {
    AsWritten,
    /// A model that still passes with these does not test the ordering.
    AllRelaxed,
}

// Loom runs all of a model's threads on one of the system's.
thread_local! {
    static ASSIGNED: RefCell<Vec<(usize, Rc<Modelled>)>> = const { RefCell::new(Vec::new()) };
    static SWAPPED: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
    static ORDERINGS: Cell<Orderings> = const { Cell::new(Orderings::AsWritten) };
}

/// Runs `model` under each schedule with up to three preemptions, and each value that a load may see.
pub fn explore(orderings: Orderings, model: fn()) {
    ORDERINGS.set(orderings);
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(move || {
        // Loom counts making an atomic as a write, which must precede every thread.
        ASSIGNED.set((0..WORDS).map(|_| (0, Rc::new(Modelled::new(0)))).collect());
        SWAPPED.take();
        model();
    });
}

fn modelled(address: usize) -> Rc<Modelled> {
    ASSIGNED.with_borrow_mut(|words| {
        let word = words.iter_mut().find(|(at, _)| [address, 0].contains(at));
        let (at, word) = word.expect("the model uses too many atomics");
        *at = address;
        Rc::clone(word)
    })
}

fn effective(ordering: Ordering) -> Ordering {
    match ORDERINGS.get() {
        Orderings::AsWritten => ordering,
        Orderings::AllRelaxed => Relaxed,
    }
}

pub fn fence(ordering: Ordering) {
    if effective(ordering) != Relaxed {
        loom::sync::atomic::fence(ordering);
    }
}

/// A value in the high bits of a word, where sums wrap as they do in its own type.
pub trait Word: Copy {
    fn widen(self) -> u64;
    fn narrow(word: u64) -> Self;
}

macro_rules! words {
    ($($integer:ty),+) => {$(
        impl Word for $integer {
            fn widen(self) -> u64 {
                (self as u64) << (64 - Self::BITS)
            }

            fn narrow(word: u64) -> Self {
                (word >> (64 - Self::BITS)) as Self
            }
        }
    )+};
}
words!(u8, u16, u32, u64, usize);

impl Word for bool {
    fn widen(self) -> u64 {
        self.into()
    }

    fn narrow(word: u64) -> Self {
        word != 0
    }
}

impl<T> Word for *mut T {
    fn widen(self) -> u64 {
        self.expose_provenance() as u64
    }

    fn narrow(word: u64) -> Self {
        std::ptr::with_exposed_provenance_mut(word as usize)
    }
}

#[derive(Default)]
#[repr(transparent)]
pub struct Atomic<T>(UnsafeCell<T>);

pub type AtomicBool = Atomic<bool>;
pub type AtomicU8 = Atomic<u8>;
pub type AtomicU16 = Atomic<u16>;
pub type AtomicU32 = Atomic<u32>;
pub type AtomicU64 = Atomic<u64>;
pub type AtomicUsize = Atomic<usize>;
pub type AtomicPtr<T> = Atomic<*mut T>;

// SAFETY: the cell is never written.
unsafe impl<T> Sync for Atomic<T> {}
// SAFETY: like a real atomic, it owns nothing.
unsafe impl<T> Send for Atomic<T> {}

macro_rules! updates {
    ($($name:ident),+) => {$(
        pub fn $name(&self, value: T, ordering: Ordering) -> T {
            T::narrow(self.word().$name(value.widen(), effective(ordering)))
        }
    )+};
}

impl<T: Word> Atomic<T> {
    pub const fn new(zero: T) -> Self {
        Self(UnsafeCell::new(zero))
    }

    /// # Safety
    /// As for the real one.
    pub unsafe fn from_ptr<'a>(pointer: *mut T) -> &'a Self {
        // SAFETY: the layouts are the same, and the caller vouches for the pointer.
        unsafe { &*pointer.cast() }
    }

    fn word(&self) -> Rc<Modelled> {
        // SAFETY: the cell is never written.
        let first = unsafe { *self.0.get() };
        assert_eq!(first.widen(), 0, "a modelled atomic must start as zero");
        modelled(self.0.get() as usize)
    }

    pub fn load(&self, ordering: Ordering) -> T {
        T::narrow(self.word().load(effective(ordering)))
    }

    pub fn store(&self, value: T, ordering: Ordering) {
        let word = self.word();
        // Loom lets a plain store fall between the halves of a swap, which no processor does.
        match SWAPPED.with_borrow(|swapped| swapped.contains(&(self.0.get() as usize))) {
            true => _ = word.swap(value.widen(), effective(ordering)),
            false => word.store(value.widen(), effective(ordering)),
        }
    }

    pub fn swap(&self, value: T, ordering: Ordering) -> T {
        SWAPPED.with_borrow_mut(|swapped| swapped.push(self.0.get() as usize));
        T::narrow(self.word().swap(value.widen(), effective(ordering)))
    }

    pub fn compare_exchange(
        &self,
        old: T,
        new: T,
        success: Ordering,
        failure: Ordering,
    ) -> Result<T, T> {
        let (success, failure) = (effective(success), effective(failure));
        let outcome = self
            .word()
            .compare_exchange(old.widen(), new.widen(), success, failure);
        outcome.map(T::narrow).map_err(T::narrow)
    }

    updates!(
        fetch_add, fetch_sub, fetch_and, fetch_or, fetch_xor, fetch_max
    );
}
