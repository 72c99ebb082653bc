//! Messages and published values that are known by name, and local recovery.

use crate::boundary::Call;
use crate::checkpoint::{Protection, State};
use crate::context::narrow;
use crate::error::Result;
use crate::heap;
use crate::world::World;
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use farside_core::tags::{self, NAME_BYTES, Shape};
use farside_core::{Error as Status, lifecycle};
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

/// The logical name of an array of `T`: a word and three numbers.
///
/// ```
/// use farside::Tag;
///
/// let world = farside::init()?;
/// let (me, n) = (world.my_pe(), world.n_pes());
/// let edge = Tag::<f64>::new("edge", [7, 0, 0]);
///
/// world.send(edge, &[me as f64; 4], (me + 1) % n)?;
/// let mut ghosts = [0.0; 4];
/// world.recv(edge, &mut ghosts, (me + n - 1) % n)?;
/// # farside::Result::Ok(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tag<T>(tags::Tag, PhantomData<fn(T) -> T>);

impl<T: Pod> Tag<T> {
    /// The same tag as `shmemx_tag` gives.
    ///
    /// # Panics
    /// If the name has more than 39 bytes, or a null.
    #[track_caller]
    pub fn new(name: &str, index: [i64; 3]) -> Self {
        assert!(
            name.len() < NAME_BYTES && !name.contains('\0'),
            "a tag's name has at most 39 bytes and no null, unlike {name:?}"
        );
        Self(tags::Tag::new(name.as_bytes(), index), PhantomData)
    }
}

impl<T> fmt::Debug for Tag<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A published value on its way here. Dropping it gives the value up.
#[must_use = "the value comes from `wait`"]
pub struct Subscription<T> {
    tag: Tag<T>,
    /// The core writes to its elements, which stay in place even if this is forgotten.
    value: Vec<T>,
}

impl<T: Pod> Subscription<T> {
    /// Waits for the value. It is an error if that has another length.
    #[track_caller]
    pub fn wait(mut self) -> Result<Vec<T>> {
        Call::to("wait").run(|runtime| runtime.wait_delivery(&self.tag.0))?;
        self.take_back();
        Ok(std::mem::take(&mut self.value))
    }
}

impl<T> Subscription<T> {
    fn take_back(&self) {
        let address = self.value.as_ptr() as usize;
        lifecycle::created().inspect(|runtime| runtime.unsubscribe(&self.tag.0, address));
    }
}

impl<T> Drop for Subscription<T> {
    fn drop(&mut self) {
        self.take_back();
    }
}

impl<T> fmt::Debug for Subscription<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Subscription").field(&self.tag).finish()
    }
}

/// # Tagged messages
impl World {
    /// Sends a message, without waiting for its receive. A PE sends each tag once to each other.
    #[track_caller]
    pub fn send<T: Pod>(&self, tag: Tag<T>, values: &[T], pe: usize) -> Result<()> {
        Call::to("send").run_on(pe, |runtime, pe| {
            runtime.send_tagged(&tag.0, cast_slice(values), pe)
        })
    }

    /// Waits for the message with this tag from `pe`. One of another length is an error, and stays.
    #[track_caller]
    pub fn recv<T: Pod>(&self, tag: Tag<T>, values: &mut [T], pe: usize) -> Result<()> {
        let buffer: *mut [u8] = cast_slice_mut(values);
        // SAFETY: the values are borrowed until the call returns, and any bytes are valid for them.
        Call::to("recv").run_on(pe, |runtime, pe| unsafe {
            runtime.receive_tagged(&tag.0, buffer, pe)
        })
    }

    /// Stores a value, once, for any PE to subscribe to until it is [retired](Self::retire).
    #[track_caller]
    pub fn publish<T: Pod>(&self, tag: Tag<T>, values: &[T]) -> Result<()> {
        Call::to("publish").run(|runtime| runtime.publish_tagged(&tag.0, cast_slice(values)))
    }

    /// Sends these elements of a value that this PE has published, and stores no second copy.
    #[track_caller]
    pub fn send_part<T: Pod>(
        &self,
        tag: Tag<T>,
        published: Tag<T>,
        part: Range<usize>,
        pe: usize,
    ) -> Result<()> {
        self.send_strided(tag, published, part, 0, 1, pe)
    }

    /// Like [`send_part`](Self::send_part), for `count` runs that start `stride` elements apart.
    #[track_caller]
    pub fn send_strided<T: Pod>(
        &self,
        tag: Tag<T>,
        published: Tag<T>,
        first: Range<usize>,
        stride: usize,
        count: usize,
        pe: usize,
    ) -> Result<()> {
        let [offset, bytes, stride] =
            [first.start, first.len(), stride].map(|it| it.saturating_mul(size_of::<T>()));
        let shape = Shape {
            offset,
            bytes,
            stride,
            count,
        };
        Call::to("send_part").run(|runtime| {
            runtime.send_part(&tag.0, &published.0, shape, runtime.check_pe(narrow(pe))?)
        })
    }

    /// Asks for a value of `len` elements, which any PE has published or will. It does not block.
    #[track_caller]
    pub fn subscribe<T: Pod>(&self, tag: Tag<T>, len: usize) -> Result<Subscription<T>> {
        Call::to("subscribe").run(|runtime| {
            let Some(bytes) = len.checked_mul(size_of::<T>()) else {
                let (count, width) = (len, size_of::<T>());
                return Err(Status::Overflow { count, width }.into());
            };
            let mut value = vec![T::zeroed(); len];
            let buffer = std::ptr::slice_from_raw_parts_mut(value.as_mut_ptr().cast(), bytes);
            let subscription = Subscription { tag, value };
            // SAFETY: the subscription takes the buffer back before it frees or shows it.
            unsafe { runtime.subscribe(&tag.0, buffer) }.map(|()| subscription)
        })
    }

    /// Waits until this PE's subscriptions have arrived and its publications can be found.
    #[track_caller]
    pub fn delivery_fence(&self) -> Result<()> {
        Call::to("delivery_fence").run(|runtime| runtime.delivery_fence(None))
    }

    /// Likewise for one tag.
    #[track_caller]
    pub fn delivery_fence_tag<T: Pod>(&self, tag: Tag<T>) -> Result<()> {
        Call::to("delivery_fence_tag").run(|runtime| runtime.delivery_fence(Some(&tag.0)))
    }

    /// Gives up a value that this PE has published, once every subscriber has it.
    #[track_caller]
    pub fn retire<T: Pod>(&self, tag: Tag<T>) -> Result<()> {
        Call::to("retire").run(|runtime| runtime.retire(&tag.0))
    }

    /// The size of all that this PE holds for others: published, logged or not yet sent.
    #[track_caller]
    pub fn stored_bytes(&self) -> Result<usize> {
        Call::to("stored_bytes").run(|runtime| runtime.stored_bytes())
    }

    /// Under `oshrun --recover local`, saves `state` with no coordination, so that the other PEs
    /// can trim their logs. It first waits for this PE's subscriptions.
    ///
    /// Allocate and drop symmetric arrays only before [`restore_local`](Self::restore_local): a
    /// replacement has no other way to get them.
    #[track_caller]
    pub fn checkpoint_local(&self, state: &mut (impl State + ?Sized)) -> Result<()> {
        let call = Call::to("checkpoint_local");
        self.check_no_loan(call)?;
        call.run(|runtime| {
            // SAFETY: the state is borrowed until the call returns.
            let _protection = unsafe { Protection::of(state, runtime)? };
            runtime.checkpoint_local()
        })
    }

    /// Gives a replacement the `state` of its last local checkpoint, and says whether there was one.
    #[track_caller]
    pub fn restore_local(&self, state: &mut (impl State + ?Sized)) -> Result<bool> {
        let call = Call::to("restore_local");
        self.check_no_loan(call)?;
        call.run(|runtime| {
            // SAFETY: the state is borrowed until the call returns.
            let _protection = unsafe { Protection::of(state, runtime)? };
            let outcome = runtime.restore_local();
            if let Ok(true) = outcome {
                heap::reconcile(call, runtime);
            }
            outcome
        })
    }
}
