//! The collectives in which every member takes a piece from every other, across nodes.

use super::Spanning;
use super::data::read;
use crate::collective::{Buffers, check_room, staggered};
use crate::error::Result;
use crate::rma::Completion::ByQuiet;
use crate::space::Place;
use farside_sys::copy;
use farside_sys::strided::Pattern;

impl Spanning<'_> {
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
        let is_own_last = !crate::link::required()?.network.provider().is_software();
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
}
