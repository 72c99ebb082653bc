//! The collectives that move data, across nodes. Their buffers have been checked.

use super::bulk::scratch;
use super::{Spanning, concatenate};
use crate::collective::broadcast::Broadcast;
use crate::collective::reduce::{Arithmetic, Fold};
use crate::collective::{Buffers, check_room, staggered};
use crate::error::Result;
use crate::mailbox::{Call, Meeting};
use crate::rma::Completion::ByQuiet;
use crate::space::Place;
use farside_sys::copy;
use farside_sys::strided::Pattern;

/// Up to this total, giving every member all the members' data beats a second round.
const WORTH_GATHERING: usize = 32 << 10;
/// Up to this size, the copies that put an array inside a round's message cost next to nothing.
const WORTH_ENCLOSING: usize = 8 << 10;
/// The memory in which a member scans its share of all members' arrays.
const SCAN_BUFFER: usize = 1 << 20;

/// A private copy, since peers may write to symmetric memory at any time.
unsafe fn read(from: *const u8, bytes: usize) -> Vec<u8> {
    // A round adds its call.
    let mut copied = Vec::with_capacity(bytes + size_of::<Call>());
    // SAFETY: the caller vouches for `from`, and the copy fills the length.
    unsafe {
        copy::bytes(copied.as_mut_ptr(), from, bytes);
        copied.set_len(bytes);
    }
    copied
}

/// Joins two arrays of `bytes`, which must hold elements for `arithmetic`.
unsafe fn joining(arithmetic: Arithmetic, bytes: usize) -> impl Fn(Vec<u8>, &[u8]) -> Vec<u8> {
    move |mut lower, higher| {
        assert!(lower.len() == bytes && higher.len() == bytes);
        let sum = lower.as_mut_ptr();
        // SAFETY: the caller vouches for the elements, and the allocator aligns for any type.
        unsafe { arithmetic.apply(sum, sum, higher.as_ptr(), bytes) };
        lower
    }
}

impl Spanning<'_> {
    fn is_worth_gathering(&self, bytes: usize) -> bool {
        bytes <= self.span.capacity && bytes * self.team.size() as usize <= WORTH_GATHERING
    }

    /// Whether an array goes through the nodes' mailboxes, in one round.
    fn is_small(&self, bytes: usize) -> bool {
        bytes <= self.span.capacity.min(WORTH_ENCLOSING)
    }

    /// This PE's copy of an encoded place.
    fn own(&self, place: u64) -> *mut u8 {
        self.runtime.space.own(Place::decode(place))
    }

    /// Completes this member's transfers, and waits until all have.
    fn close(&self) -> Result<()> {
        self.runtime.quiet()?;
        self.meet()
    }

    /// `root` counts in the team.
    #[inline(never)]
    pub(in crate::collective) fn broadcast(&self, root: u32, job: Broadcast) -> Result<()> {
        let (is_root, root_pe) = (self.team.rank() == root, self.team.pe(root));
        let (dest, source) = (self.own(job.buffers.dest), self.own(job.buffers.source));
        let local_root = self.mailbox().rank_of(root_pe);
        if self.is_small(job.bytes) {
            // SAFETY: the root has checked its source.
            let payload = unsafe { read(source, job.bytes * usize::from(is_root)) };
            let condense = |meeting: Meeting| {
                local_root
                    .and_then(|rank| self.payloads(meeting, job.bytes).nth(rank as usize))
                    .unwrap_or_default()
                    .to_vec()
            };
            let data = self.round(payload, condense, &concatenate)?;
            // SAFETY: a member that receives has checked its dest.
            unsafe {
                copy::bytes(
                    dest,
                    data.as_ptr(),
                    data.len().min(job.bytes) * usize::from(job.receives),
                )
            };
            return Ok(());
        }

        let speaker = local_root.unwrap_or(0);
        let speaks = self.mailbox().rank() == speaker;
        let is_carried = self.carries_broadcast(job.bytes);
        if is_carried && self.is_alone() {
            let (tag, array) = (self.begin_round()?, is_root.then_some(source.cast_const()));
            // SAFETY: the root has checked its source, and a member that receives its dest.
            unsafe {
                copy::bytes(
                    dest,
                    source,
                    job.bytes * usize::from(is_root && job.receives),
                );
                self.carry_broadcast(tag, array, dest, job.bytes)?;
            }
            return Ok(());
        } else if is_carried {
            self.carry_to_leaders(local_root, job)?;
        } else {
            self.meet()?;
            let (tag, node) = (self.span.next_round(), self.span.nodes[root as usize]);
            if speaks {
                let array = if is_root { source } else { dest };
                // SAFETY: the root has checked its source, and the others their dests.
                unsafe { self.broadcast_between_nodes(tag, array, job.bytes, node, root_pe)? };
            }
        }
        let job = if local_root.is_some() {
            job
        } else {
            Broadcast::of_dest(job.buffers, job.bytes, speaks)
        };
        self.runtime
            .broadcast_on_node(self.mailbox(), self.call, speaker, job)
    }

    /// A round that fills the leaders' dests, except on the root's node. The others don't wait for
    /// its end, so a round on the node must follow.
    fn carry_to_leaders(&self, local_root: Option<u32>, job: Broadcast) -> Result<()> {
        let tag = self.begin_round()?;
        let shown = self.runtime.show(self.mailbox(), self.call, job.buffers)?;
        if self.is_leader() {
            let dest = self.own(job.buffers.dest);
            let mut array = local_root.map(|rank| shown.source(rank));
            // SAFETY: the root has checked its source, and leaves it alone until the next round.
            // Any other member has checked its dest.
            unsafe {
                // A card's registration cache can't see a neighbour give its pages back.
                if let (Some(source), Some(1..)) = (array, local_root)
                    && self.runtime.link()?.network.pins_memory()
                {
                    copy::bytes(dest, source, job.bytes);
                    array = Some(dest);
                }
                self.carry_broadcast(tag, array, dest, job.bytes)?;
            }
        }
        Ok(())
    }

    /// Concatenates the members' sources, which are all `bytes` long if `uniform`.
    #[inline(never)]
    pub(in crate::collective) fn concatenate(
        &self,
        (dest, room): (usize, usize),
        source: u64,
        bytes: usize,
        uniform: bool,
    ) -> Result<usize> {
        let locate = |total| {
            check_room(total, room)?;
            self.runtime
                .buffers(dest, total, 0, 0)
                .map(|buffers| buffers.dest)
        };
        if uniform && self.is_worth_gathering(bytes) {
            let dest = self.own(locate(bytes * self.team.size() as usize)?);
            // SAFETY: both buffers are checked, for these sizes.
            unsafe {
                let all = self.gather(&read(self.own(source), bytes))?;
                copy::bytes(dest, all.as_ptr(), all.len());
            }
            return Ok(bytes * self.team.size() as usize);
        }

        let pieces = self
            .runtime
            .gather_values(self.team, self.call, [bytes as u64, source])?;
        let total = pieces.iter().fold(0usize, |total, [bytes, _]| {
            total.saturating_add(*bytes as usize)
        });
        let buffers = Buffers {
            dest: locate(total)?,
            source,
        };
        let longest = pieces
            .iter()
            .map(|[bytes, _]| *bytes as usize)
            .max()
            .unwrap_or(0);
        if self.is_worth_gathering(longest) {
            // SAFETY: the source is checked for this member's size.
            let mut padded = unsafe { read(self.own(source), bytes) };
            padded.resize(longest, 0);
            let all = self.gather(&padded)?;
            let mut to = dest as *mut u8;
            for (piece, [bytes, _]) in all.chunks(longest.max(1)).zip(pieces) {
                let piece = &piece[..bytes as usize];
                // SAFETY: `dest` is checked for the total.
                unsafe { copy::bytes(to, piece.as_ptr(), piece.len()) };
                to = to.wrapping_add(piece.len());
            }
            return Ok(total);
        }
        // The node's members take turns to fetch a piece, so that each crosses the network once.
        let mailbox = self.mailbox();
        let mut end = 0;
        let pieces = (0..).zip(pieces).map(|(rank, [bytes, source]): (u32, _)| {
            end += bytes as usize;
            (
                rank,
                rank % mailbox.size(),
                end - bytes as usize..end,
                Place::decode(source),
            )
        });
        let pieces: Vec<_> = pieces
            .filter(|(_, _, range, _)| !range.is_empty())
            .collect();
        for (rank, _, range, source) in pieces.iter().filter(|piece| piece.1 == mailbox.rank()) {
            let to = (dest + range.start) as *mut u8;
            // SAFETY: `dest` is checked for the total, and each member checked its source.
            unsafe {
                self.runtime
                    .get_from(to, *source, range.len(), self.team.pe(*rank), ByQuiet)?
            };
        }
        self.runtime.quiet()?;
        let shown = self.runtime.show(mailbox, self.call, buffers)?;
        for (_, fetcher, range, _) in pieces.iter().filter(|piece| piece.1 != mailbox.rank()) {
            // SAFETY: each neighbour has checked its dest for the same total.
            unsafe {
                copy::bytes(
                    (dest + range.start) as *mut u8,
                    shown.dest(*fetcher).add(range.start),
                    range.len(),
                )
            };
        }
        self.meet().map(|()| total)
    }

    /// `pattern` is one member's run.
    #[inline(never)]
    pub(in crate::collective) fn alltoall(&self, buffers: Buffers, pattern: Pattern) -> Result<()> {
        let (run, members) = (pattern.block * pattern.count, self.team.size() as usize);
        if self.is_worth_gathering(run * members) {
            let pack = Pattern {
                count: pattern.count * members,
                to_stride: pattern.block,
                ..pattern
            };
            let unpack = Pattern {
                from_stride: pattern.block,
                ..pattern
            };
            let (mut packed, vectors) = (vec![0; run * members], self.runtime.vectors);
            // SAFETY: both buffers are checked, and each slice has the length of its pattern.
            unsafe {
                pack.copy(packed.as_mut_ptr(), self.own(buffers.source), vectors);
                for (rank, theirs) in self.gather(&packed)?.chunks(packed.len()).enumerate() {
                    let to = self
                        .own(buffers.dest)
                        .add(rank * pattern.count * pattern.to_stride);
                    unpack.copy(
                        to,
                        theirs[self.team.rank() as usize * run..][..run].as_ptr(),
                        vectors,
                    );
                }
            }
            return Ok(());
        }
        if pattern.is_contiguous() && self.is_sent_at_once(run)? {
            return self.alltoall_by_messages(buffers, run);
        }
        self.meet()?;
        let dest = Place::decode(buffers.dest)
            .plus(self.team.rank() as usize * pattern.count * pattern.to_stride);
        // A card works during this PE's own copy. TCP does not, and its peers would wait for it.
        let is_own_last = !self.runtime.link()?.network.provider().is_software();
        for rank in staggered(self.team.rank() + u32::from(is_own_last), self.team.size()) {
            let from = self
                .own(buffers.source)
                .wrapping_add(rank as usize * pattern.count * pattern.from_stride);
            // SAFETY: both buffers are checked, and the source is left alone until `close`.
            unsafe {
                match pattern.is_contiguous() {
                    true => self.runtime.put_to(
                        dest,
                        from,
                        pattern.block * pattern.count,
                        self.team.pe(rank),
                        ByQuiet,
                    )?,
                    false => {
                        self.runtime
                            .put_strided_to(dest, from, pattern, self.team.pe(rank))?
                    }
                }
            }
        }
        self.close()
    }

    /// Messages need no leave to land and no receipt, so they travel beside the only round.
    fn alltoall_by_messages(&self, buffers: Buffers, run: usize) -> Result<()> {
        let (team, mailbox) = (self.team, self.mailbox());
        let run_in = |place, rank: u32| self.own(place).wrapping_add(rank as usize * run);
        let afar = || {
            staggered(team.rank(), team.size())
                .filter(|&rank| self.span.nodes[rank as usize] != self.span.this_node)
        };
        // SAFETY: both buffers are checked, and the program leaves them alone during the call.
        self.with_courier(self.span.coming_round(), |courier| unsafe {
            afar().try_for_each(|rank| {
                courier.send_cargo(team.pe(rank), run_in(buffers.source, rank), run)
            })?;
            if let Err(error) = self.meet() {
                courier.give_up();
                return Ok(Err(error));
            }
            courier.flush();
            afar()
                .try_for_each(|rank| {
                    courier.receive_cargo(team.pe(rank), run_in(buffers.dest, rank), run)
                })
                .map(Ok)
        })??;
        self.runtime
            .between_rounds(mailbox, self.call, buffers, |shown| {
                for local in staggered(mailbox.rank(), mailbox.size()) {
                    let rank = team.rank_of(mailbox.pe(local)).expect("it is a member");
                    let from = shown.source(local).wrapping_add(team.rank() as usize * run);
                    // SAFETY: each member has checked its buffers, for the same size.
                    unsafe { copy::bytes(run_in(buffers.dest, rank), from, run) };
                }
            })
    }

    /// # Safety
    /// `arithmetic` must suit the arrays.
    #[inline(never)]
    pub(in crate::collective) unsafe fn reduce(
        &self,
        buffers: Buffers,
        bytes: usize,
        arithmetic: Arithmetic,
        fold: Fold,
    ) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe {
            match fold {
                _ if bytes == 0 => self.meet(),
                Fold::Total if self.is_small(bytes) => {
                    self.reduce_small(buffers, bytes, arithmetic)
                }
                Fold::Total => self.reduce_large(buffers, bytes, arithmetic),
                _ if self.is_worth_gathering(bytes) => {
                    self.scan_small(buffers, bytes, arithmetic, fold)
                }
                _ => self.scan_large(buffers, bytes, arithmetic, fold),
            }
        }
    }

    unsafe fn reduce_small(
        &self,
        buffers: Buffers,
        bytes: usize,
        arithmetic: Arithmetic,
    ) -> Result<()> {
        // SAFETY: every value holds `bytes` of elements, and the allocator aligns for any type.
        unsafe {
            let join = joining(arithmetic, bytes);
            let condense = |meeting: Meeting| {
                let mut payloads = self.payloads(meeting, bytes);
                let first = payloads.next().unwrap_or_default().to_vec();
                payloads.fold(first, &join)
            };
            let total = self.round(read(self.own(buffers.source), bytes), condense, &join)?;
            copy::bytes(
                self.own(buffers.dest),
                total.as_ptr(),
                bytes.min(total.len()),
            );
        }
        Ok(())
    }

    unsafe fn reduce_large(
        &self,
        buffers: Buffers,
        bytes: usize,
        arithmetic: Arithmetic,
    ) -> Result<()> {
        // An array that is carried goes in the first round, which otherwise only compares the calls.
        let is_carried = self.carries_reduction(bytes);
        if !is_carried {
            self.meet()?;
        }
        let tag = self.begin_round()?;
        let dest = self.own(buffers.dest);
        // SAFETY: passed on from the caller.
        let between_nodes = |source: *mut u8| unsafe {
            match is_carried {
                true => {
                    // Unless it is the dest too, no source is read once any member has returned.
                    copy::bytes(dest, source, bytes * usize::from(dest != source));
                    self.carry_reduction(tag, dest, bytes, arithmetic)
                }
                false => self.reduce_between_nodes(tag, dest, source, bytes, arithmetic),
            }
        };
        if self.is_alone() {
            return between_nodes(self.own(buffers.source));
        }
        // SAFETY: passed on from the caller.
        unsafe {
            self.runtime.reduce_on_node(
                self.mailbox(),
                self.call,
                buffers,
                bytes,
                arithmetic,
                Fold::Total,
            )?
        };
        if self.is_leader() {
            between_nodes(dest)?;
        }
        self.runtime.broadcast_on_node(
            self.mailbox(),
            self.call,
            0,
            Broadcast::of_dest(buffers, bytes, self.is_leader()),
        )
    }

    unsafe fn scan_small(
        &self,
        buffers: Buffers,
        bytes: usize,
        arithmetic: Arithmetic,
        fold: Fold,
    ) -> Result<()> {
        // SAFETY: the buffers are checked, and the gathered values are whole aligned elements.
        unsafe {
            let all = self.gather(&read(self.own(buffers.source), bytes))?;
            let (dest, operands) = (
                self.own(buffers.dest),
                fold.operands(self.team.rank(), self.team.size()),
            );
            arithmetic.fold(dest, dest, bytes, operands, |rank| {
                all[rank as usize * bytes..].as_ptr()
            });
        }
        Ok(())
    }

    /// Each member fetches its share of every array, scans it and puts it back.
    unsafe fn scan_large(
        &self,
        buffers: Buffers,
        bytes: usize,
        arithmetic: Arithmetic,
        fold: Fold,
    ) -> Result<()> {
        self.meet()?;
        let (runtime, size) = (self.runtime, self.team.size());
        let share = crate::collective::reduce::share(bytes, self.team.rank(), size);
        let piece = (SCAN_BUFFER / size as usize).next_multiple_of(64).max(64);
        // Row 0 is zeros, and row r + 1 is member r's operand and then the sum up to it.
        let mut rows = scratch(piece * (size as usize + 1));
        let rows = rows.as_mut_ptr().cast::<u8>();
        let row = |index: u32| rows.wrapping_add(index as usize * piece);
        for at in share.clone().step_by(piece) {
            let len = piece.min(share.end - at);
            let [dest, source] =
                [buffers.dest, buffers.source].map(|place| Place::decode(place).plus(at));
            // SAFETY: the arrays are checked, and each quiet ends the transfers' use of the rows.
            unsafe {
                row(0).write_bytes(0, len);
                (0..size).try_for_each(|rank| {
                    runtime.get_from(row(rank + 1), source, len, self.team.pe(rank), ByQuiet)
                })?;
                runtime.quiet()?;
                (1..size).for_each(|rank| {
                    arithmetic.apply(row(rank + 1), row(rank), row(rank + 1), len)
                });
                let result = |rank| row(fold.operands(rank, size));
                (0..size).try_for_each(|rank| {
                    runtime.put_to(dest, result(rank), len, self.team.pe(rank), ByQuiet)
                })?;
                runtime.quiet()?;
            }
        }
        self.meet()
    }
}
