//! Blocking puts and gets.

use crate::boundary::Call;
use crate::direct;
use crate::error::Result;
use crate::sym::{SymCell, SymSlice};
use bytemuck::Pod;
use farside_core::{Completion, Elements, Operation};

/// What a put does to a signal once its data has arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// Stores this value.
    Set(u64),
    /// Adds this value, atomically.
    Add(u64),
}

/// The shape of a strided transfer. All four count elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strides {
    /// The number of blocks.
    pub count: usize,
    /// The length of each block.
    pub block: usize,
    /// The distance between the starts of blocks in the destination.
    pub dest: usize,
    /// The distance between the starts of blocks in the source.
    pub source: usize,
}

impl Strides {
    /// `count` single elements, this far apart on each side.
    pub fn elements(count: usize, dest: usize, source: usize) -> Self {
        Self {
            count,
            block: 1,
            dest,
            source,
        }
    }

    /// Checks that the blocks lie within slices of these lengths.
    pub(crate) fn fit(
        self,
        call: Call,
        dest: usize,
        source: usize,
    ) -> Result<farside_core::Strides> {
        let Self { count, block, .. } = self;
        let fit = |side: &str, stride: usize, len: usize| {
            let extent = match count {
                0 => 0,
                _ => (count as u128 - 1) * stride as u128 + block as u128,
            };
            if stride < block {
                return call.invalid(format!(
                    "the {side}'s stride is {stride}, which is less than a block of {block}"
                ));
            }
            match isize::try_from(stride) {
                Ok(stride) if extent <= len as u128 => Ok(stride),
                _ => call.invalid(format!(
                    "{count} blocks of {block} at a stride of {stride} do not fit the {side}'s {len} elements"
                )),
            }
        };
        Ok(farside_core::Strides {
            dest: fit("destination", self.dest, dest)?,
            source: fit("source", self.source, source)?,
        })
    }
}

#[inline(always)]
pub(crate) fn elements<T>(count: usize) -> Elements {
    Elements {
        count,
        width: size_of::<T>(),
    }
}

/// # Safety
/// `source` must be valid for the elements until the put is complete.
#[inline(never)]
unsafe fn put_by_library(
    call: Call,
    dest: usize,
    source: *const u8,
    elements: Elements,
    pe: usize,
    completion: Completion,
) -> Result<()> {
    // SAFETY: passed on from the caller.
    call.run_on(pe, |runtime, pe| unsafe {
        runtime.put(dest, source, elements, pe, completion)
    })
}

/// # Safety
/// `dest` must be valid for the elements until the get is complete.
#[inline(never)]
unsafe fn get_by_library(
    call: Call,
    dest: *mut u8,
    source: usize,
    elements: Elements,
    pe: usize,
    completion: Completion,
) -> Result<()> {
    // SAFETY: passed on from the caller.
    call.run_on(pe, |runtime, pe| unsafe {
        runtime.get(dest, source, elements, pe, completion)
    })
}

impl<T: Pod> SymCell<T> {
    /// Writes `value` on `pe`. It arrives by the next [quiet](crate::Context::quiet) or barrier.
    #[inline(always)]
    #[track_caller]
    pub fn put(&self, value: T, pe: usize) -> Result<()> {
        let Some(target) = direct::reach(self.address(), pe) else {
            return direct::rejoin(self.put_slowly(value, pe));
        };
        // SAFETY: every PE has this element, and none has lent it.
        unsafe { direct::write(target, value) };
        Ok(())
    }

    /// Reads the value on `pe`.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self, pe: usize) -> Result<T> {
        match direct::reach(self.address(), pe) {
            // SAFETY: every PE has this element, and none has lent it.
            Some(target) => Ok(unsafe { direct::read(target) }),
            None => direct::rejoin(self.get_slowly(pe)),
        }
    }

    #[cold]
    #[inline(never)]
    #[track_caller]
    fn put_slowly(&self, value: T, pe: usize) -> Result<()> {
        self.as_slice().put(&[value], pe)
    }

    #[cold]
    #[inline(never)]
    #[track_caller]
    fn get_slowly(&self, pe: usize) -> Result<T> {
        let mut value = [T::zeroed()];
        self.as_slice().get(&mut value, pe).map(|()| value[0])
    }
}

impl<T: Pod> SymSlice<T> {
    /// # Safety
    /// `source` must be valid until the put is complete.
    #[inline(always)]
    pub(crate) unsafe fn put_raw(
        &self,
        call: Call,
        source: *const [T],
        pe: usize,
        completion: Completion,
    ) -> Result<()> {
        call.same_len(self.len(), source.len())?;
        let (dest, source, len) = (self.address(), source.cast(), self.len());
        let elements = elements::<T>(len);
        // SAFETY: every PE has these elements and none has lent them. The caller vouches for `source`.
        unsafe {
            match direct::reach(dest, pe) {
                Some(dest) => direct::copy::<T>(dest, source, len),
                None => {
                    direct::rejoin(put_by_library(call, dest, source, elements, pe, completion))?
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// `dest` must be valid until the get is complete.
    #[inline(always)]
    pub(crate) unsafe fn get_raw(
        &self,
        call: Call,
        dest: *mut [T],
        pe: usize,
        completion: Completion,
    ) -> Result<()> {
        call.same_len(dest.len(), self.len())?;
        let (dest, source, len) = (dest.cast(), self.address(), self.len());
        let elements = elements::<T>(len);
        // SAFETY: every PE has these elements and none has lent them. The caller vouches for `dest`.
        unsafe {
            match direct::reach(source, pe) {
                Some(source) => direct::copy::<T>(dest, source, len),
                None => {
                    direct::rejoin(get_by_library(call, dest, source, elements, pe, completion))?
                }
            }
        }
        Ok(())
    }

    /// This PE's own elements.
    #[inline(always)]
    pub(crate) fn own(&self) -> *mut [T] {
        std::ptr::slice_from_raw_parts_mut(self.address() as *mut T, self.len())
    }

    /// Writes `source`, which is as long, to these elements on `pe`. It arrives by the next
    /// [quiet](crate::Context::quiet) or barrier.
    #[inline(always)]
    #[track_caller]
    pub fn put(&self, source: &[T], pe: usize) -> Result<()> {
        // SAFETY: the source is borrowed until the call returns.
        unsafe { self.put_raw(Call::to("put"), source, pe, Completion::OnReturn) }
    }

    /// Like [`put`](Self::put), from this PE's own copy of `source`.
    #[inline]
    #[track_caller]
    pub fn put_from(&self, source: &SymSlice<T>, pe: usize) -> Result<()> {
        // SAFETY: the source is borrowed until the call returns.
        unsafe { self.put_raw(Call::to("put_from"), source.own(), pe, Completion::OnReturn) }
    }

    /// Reads these elements on `pe` into `dest`, which is as long.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self, dest: &mut [T], pe: usize) -> Result<()> {
        // SAFETY: the destination is borrowed until the call returns.
        unsafe { self.get_raw(Call::to("get"), dest, pe, Completion::OnReturn) }
    }

    /// Like [`get`](Self::get), into this PE's own copy of `dest`.
    #[inline]
    #[track_caller]
    pub fn get_into(&self, dest: &SymSlice<T>, pe: usize) -> Result<()> {
        // SAFETY: the destination is borrowed until the call returns, and so is not lent.
        unsafe { self.get_raw(Call::to("get_into"), dest.own(), pe, Completion::OnReturn) }
    }

    /// Like [`get`](Self::get), into a new vector.
    #[track_caller]
    pub fn get_vec(&self, pe: usize) -> Result<Vec<T>> {
        let mut copy = vec![T::zeroed(); self.len()];
        self.get(&mut copy, pe).map(|()| copy)
    }

    /// Like [`put`](Self::put), and then updates `signal` on the same PE. Whoever sees the update
    /// there sees the data too.
    ///
    /// ```
    /// use farside::{Cmp, Signal};
    /// # let world = farside::init()?;
    /// let (data, ready) = (world.alloc::<f32>(3)?, world.alloc_var(0)?);
    /// let next = (world.my_pe() + 1) % world.n_pes();
    /// data.put_signal(&[1.0, 2.0, 3.0], &ready, Signal::Set(1), next)?;
    /// ready.wait_until(Cmp::Eq, 1)?;
    /// assert_eq!(data.to_vec(), [1.0, 2.0, 3.0]);
    /// # farside::Result::Ok(())
    /// ```
    #[inline]
    #[track_caller]
    pub fn put_signal(
        &self,
        source: &[T],
        signal: &SymCell<u64>,
        update: Signal,
        pe: usize,
    ) -> Result<()> {
        let call = Call::to("put_signal");
        call.same_len(self.len(), source.len())?;
        let operation = match update {
            Signal::Set(value) => Operation::Set(value),
            Signal::Add(value) => Operation::Add(value),
        };
        let (dest, address) = (self.address(), signal.address());
        let (source, len) = (source.as_ptr().cast(), self.len());
        // SAFETY: every PE has both objects and none has lent them, and the source is as long.
        unsafe {
            if let Some((dest, word)) = direct::reach(dest, pe).zip(direct::reach(address, pe)) {
                direct::copy::<T>(dest, source, len);
                operation.apply(word, size_of::<u64>());
                return Ok(());
            }
            let signal = farside_core::Signal { address, operation };
            call.run_on(pe, |runtime, pe| {
                runtime.put_signal(
                    dest,
                    source,
                    elements::<T>(len),
                    signal,
                    pe,
                    Completion::OnReturn,
                )
            })
        }
    }

    /// Writes evenly spaced blocks of `source` to evenly spaced places here on `pe`.
    ///
    /// ```
    /// use farside::Strides;
    /// # let world = farside::init()?;
    /// let matrix = world.alloc::<u8>(3 * 3)?;
    /// let column = Strides { count: 3, block: 1, dest: 3, source: 1 };
    /// matrix[1..].put_strided(&[7, 8, 9], column, 0)?;
    /// # world.barrier()?;
    /// assert_eq!(matrix.get_vec(0)?, [0, 7, 0, 0, 8, 0, 0, 9, 0]);
    /// # farside::Result::Ok(())
    /// ```
    #[track_caller]
    pub fn put_strided(&self, source: &[T], shape: Strides, pe: usize) -> Result<()> {
        let call = Call::to("put_strided");
        let strides = shape.fit(call, self.len(), source.len())?;
        let (source, block) = (source.as_ptr().cast(), elements::<T>(shape.block));
        // SAFETY: the blocks fit both sides.
        call.run_on(pe, |runtime, pe| unsafe {
            runtime.put_strided(self.address(), source, strides, block, shape.count, pe)
        })
    }

    /// Reads evenly spaced blocks from here on `pe` into evenly spaced places in `dest`.
    #[track_caller]
    pub fn get_strided(&self, dest: &mut [T], shape: Strides, pe: usize) -> Result<()> {
        let call = Call::to("get_strided");
        let strides = shape.fit(call, dest.len(), self.len())?;
        let (dest, block) = (dest.as_mut_ptr().cast(), elements::<T>(shape.block));
        // SAFETY: the blocks fit both sides.
        call.run_on(pe, |runtime, pe| unsafe {
            runtime.get_strided(dest, self.address(), strides, block, shape.count, pe)
        })
    }
}
