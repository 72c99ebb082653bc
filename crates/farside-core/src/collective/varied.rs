//! An alltoall in which each pair of members has a size of its own.
//!
//! Neighbours show each other where their slices are, and copy them. Every other slice is one
//! message.

use super::staggered;
use crate::error::{Error, Result};
use crate::mailbox::{Call, Kind};
use crate::observe::observed;
use crate::rma::Elements;
use crate::runtime::Runtime;
use crate::space::{Access, Place};
use crate::team::Team;
use farside_sys::copy;
use std::ops::Range;

/// Parts of a symmetric array, one for each PE of a team, in elements.
#[derive(Clone, Copy)]
pub struct Slices<'a> {
    pub array: usize,
    pub offsets: &'a [usize],
    pub counts: &'a [usize],
}

/// A checked part of this PE's memory.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Slice {
    /// Encoded. It means nothing if there are no bytes.
    place: u64,
    pub bytes: usize,
}

impl Slice {
    pub fn own(self, runtime: &Runtime) -> *mut [u8] {
        std::ptr::slice_from_raw_parts_mut(runtime.space.own(Place::decode(self.place)), self.bytes)
    }

    /// Checks that `pe` sends what fits this slice exactly.
    pub fn expect(self, pe: u32, sent: usize) -> Result<()> {
        if sent == self.bytes {
            return Ok(());
        }
        Error::argument(format!(
            "PEs pass different sizes: PE {pe} sends {sent} bytes, and dest_counts here expects {}",
            self.bytes
        ))
    }
}

impl Runtime {
    /// Collective. Sends the i-th slice of `source` to PE i of the team, and receives that PE's
    /// into the i-th slice of `dest`, which must be as long.
    pub fn alltoallv(&self, team: &Team, dest: Slices, source: Slices, width: usize) -> Result<()> {
        observed!(
            Collective::Alltoallv {
                dest,
                source,
                width
            }
            .on(team),
            self.alltoallv(team, dest, source, width)
        );
        let (to, written) = self.check_slices("dest", team, dest, width, Access::Write)?;
        let (from, read) = self.check_slices("source", team, source, width, Access::Read)?;
        if written.start.max(read.start) < written.end.min(read.end) {
            return Error::argument(
                "dest and source overlap, but an alltoallv can't work in place",
            );
        }
        let call = Call::new(Kind::Alltoallv, 0, width as u64);
        if crate::tags::is_logging() {
            let slices = [&to, &from].map(|all| Vec::from_iter(all.iter().map(|it| it.own(self))));
            let expect = |rank, sent| to[rank as usize].expect(team.pe(rank), sent);
            // SAFETY: the slices are checked.
            return unsafe { self.logged_alltoallv(team, call, slices, expect) };
        }
        self.recorded(Kind::Alltoallv, written.len(), written.start, || {
            if let Some(spanning) = self.spanning(team, call) {
                // SAFETY: the slices are checked.
                unsafe { spanning.exchange_slices(&to, &from)? };
            }
            self.exchange_slices_on_node(team, call, &to, &from)?;
            self.meet(team, call).map(|()| written.len())
        })
    }

    /// The slices by rank, and the addresses that they span.
    fn check_slices(
        &self,
        argument: &'static str,
        team: &Team,
        Slices {
            array,
            offsets,
            counts,
        }: Slices,
        width: usize,
        access: Access,
    ) -> Result<(Vec<Slice>, Range<usize>)> {
        let size = team.n_pes() as usize;
        if offsets.len() != size || counts.len() != size {
            return Error::argument(format!(
                "{argument} needs an offset and a count for each of the team's {size} PEs"
            ));
        }
        let (mut slices, mut span) = (Vec::with_capacity(size), None::<Range<usize>>);
        for (number, pe) in team.roll().iter().enumerate() {
            if team.has_blanks() && team.rank_of(pe).is_none() {
                continue;
            }
            let in_bytes = |count| Elements { count, width }.bytes();
            let (mut slice, bytes) = (Slice::default(), in_bytes(counts[number])?);
            if bytes != 0 {
                let start = array.saturating_add(in_bytes(offsets[number])?);
                let place = self.space.locate(argument, start, bytes, access)?.encode();
                let known = span.unwrap_or(start..start);
                span = Some(known.start.min(start)..known.end.max(start + bytes));
                slice = Slice { place, bytes };
            }
            slices.push(slice);
        }
        let span = span.unwrap_or_default();
        if !span.is_empty() {
            self.space
                .locate(argument, span.start, span.len(), access)?;
        }
        Ok((slices, span))
    }

    /// Each round shows the slices for as many neighbours as a payload has room for.
    fn exchange_slices_on_node(
        &self,
        team: &Team,
        call: Call,
        to: &[Slice],
        from: &[Slice],
    ) -> Result<()> {
        let mailbox = &team.mailbox;
        let by_neighbour = |slices: &[Slice]| -> Vec<Slice> {
            let ranks = (0..team.size()).filter(|&rank| self.space.is_neighbour(team.pe(rank)));
            ranks.map(|rank| slices[rank as usize]).collect()
        };
        let (to, room) = (by_neighbour(to), mailbox.capacity() / size_of::<Slice>());
        let me = mailbox.rank() as usize;
        for (round, shown) in by_neighbour(from).chunks(room).enumerate() {
            // SAFETY: the chunk is cut to the capacity.
            let fill = |payload| unsafe {
                copy::bytes(payload, shown.as_ptr().cast(), size_of_val(shown))
            };
            let meeting = self.waiter.arrive_with(mailbox, call, fill)?.complete()?;
            if round != me / room {
                continue;
            }
            for neighbour in staggered(mailbox.rank(), mailbox.size()) {
                let (mine, pe) = (to[neighbour as usize], mailbox.pe(neighbour));
                // SAFETY: every neighbour has shown its slice for this one, at this position.
                let theirs = unsafe {
                    meeting
                        .payload(neighbour)
                        .cast::<Slice>()
                        .add(me % room)
                        .read()
                };
                mine.expect(pe, theirs.bytes)?;
                let source = self.space.mapped(Place::decode(theirs.place), pe);
                let source = source.expect("a mailbox's members are on this node");
                // SAFETY: each has checked its slice, and they are as long.
                unsafe { copy::bytes(mine.own(self).cast(), source, mine.bytes) };
            }
        }
        Ok(())
    }
}
