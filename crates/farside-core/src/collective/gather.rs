//! The collectives in which every member takes a piece from every other.

use super::{Buffers, Shown, check_room, staggered};
use crate::error::{Error, Result};
use crate::mailbox::{Call, Echo, Kind};
use crate::observe::observed;
use crate::rma::{Elements, Strides};
use crate::runtime::Runtime;
use crate::space::{Access, Place};
use crate::team::Team;
use farside_sys::copy;
use farside_sys::strided::Pattern;

impl Runtime {
    /// Collective. Concatenates the members' elements, which are as many on each.
    pub fn fcollect(
        &self,
        team: &Team,
        dest: usize,
        source: usize,
        elements: Elements,
    ) -> Result<()> {
        observed!(
            Collective::Fcollect {
                dest,
                source,
                elements
            }
            .on(team),
            self.fcollect(team, dest, source, elements)
        );
        let bytes = elements.bytes()?;
        self.recorded(Kind::Fcollect, bytes, dest, || {
            if !team.has_blanks() {
                return self.concatenate(team, Kind::Fcollect, (dest, usize::MAX), source, bytes);
            }
            let total = Elements {
                count: team.n_pes() as usize,
                width: bytes,
            }
            .bytes()?;
            self.buffers(dest, total, source, bytes)?;
            let call = Call::new(Kind::Fcollect, 0, bytes as u64);
            let (strides, whole) = (
                Strides { dest: 1, source: 1 },
                Elements {
                    count: usize::from(bytes > 0),
                    width: bytes,
                },
            );
            self.fill_slots(team, call, (dest, bytes), source, strides, whole)
                .map(|()| total)
        })
    }

    /// Collective. Concatenates the members' elements, however many each has.
    pub fn collect(
        &self,
        team: &Team,
        dest: usize,
        source: usize,
        elements: Elements,
    ) -> Result<()> {
        self.collect_within(team, (dest, usize::MAX), source, elements)
            .map(drop)
    }

    /// Like `collect`, into an address with room for so many bytes. Gives the bytes used.
    pub fn collect_within(
        &self,
        team: &Team,
        dest: (usize, usize),
        source: usize,
        elements: Elements,
    ) -> Result<usize> {
        observed!(
            Collective::Collect {
                dest: dest.0,
                source,
                elements
            }
            .on(team),
            self.collect_within(team, dest, source, elements)
        );
        let bytes = elements.bytes()?;
        self.recorded_within(Kind::Collect, bytes, dest, || {
            self.concatenate(team, Kind::Collect, dest, source, bytes)
        })
    }

    /// Gives the total.
    fn concatenate(
        &self,
        team: &Team,
        kind: Kind,
        (dest, room): (usize, usize),
        source: usize,
        bytes: usize,
    ) -> Result<usize> {
        let buffers = self.buffers(dest, 0, source, bytes)?;
        let call = Call::new(kind, team.signature().into(), bytes as u64);
        if crate::tags::is_logging() {
            // SAFETY: `source` is checked.
            return unsafe { self.logged_concatenation(team, call, (dest, room), (source, bytes)) };
        }
        let capacity = team.mailbox.capacity();
        if let Some(spanning) = self.spanning(team, call) {
            return spanning.concatenate(
                (dest, room),
                buffers.source,
                bytes,
                kind == Kind::Fcollect,
            );
        }
        let (from, sent) = match bytes <= capacity {
            true => (source as *const u8, bytes),
            false => ((&raw const buffers).cast(), size_of::<Buffers>()),
        };
        // SAFETY: `source` is checked, and the payload has room for either content.
        let fill = |payload| unsafe { copy::bytes(payload, from, sent) };
        let echo = &mut Echo::new();
        // SAFETY: even the smallest payload holds the buffers.
        let meeting = unsafe {
            self.waiter
                .meet_with_echo(&team.mailbox, call, echo, sent, fill)?
        };

        let size_of = |rank| meeting.amount(rank) as usize;
        let total = (0..team.size()).map(size_of).fold(0, usize::saturating_add);
        check_room(total, room)?;
        if total != 0 {
            self.space.locate("dest", dest, total, Access::Write)?;
        }
        let shown = Shown {
            runtime: self,
            mailbox: &team.mailbox,
            meeting: meeting.meeting,
            mine: buffers,
        };
        let (mut offset, mut any_large) = ((0..team.rank()).map(size_of).sum::<usize>(), false);
        for rank in staggered(team.rank(), team.size()) {
            let size = size_of(rank);
            offset = if rank == 0 { 0 } else { offset };
            any_large |= size > capacity;
            let (to, from) = (
                (dest + offset) as *mut u8,
                if size > capacity {
                    shown.source(rank)
                } else {
                    meeting.payload(rank)
                },
            );
            // A source that is its own part of `dest` is being read by the others.
            if !std::ptr::eq(to, from) {
                // SAFETY: `dest` is checked for the total, and each member checked its source.
                unsafe { copy::bytes(to, from, size) };
            }
            offset += size;
        }
        if any_large {
            self.meet(team, call)?;
        }
        Ok(total)
    }

    /// Collective. Sends the i-th run of `elements` in `source` to member i, whose `dest` holds the
    /// runs in the order of their senders.
    pub fn alltoall(
        &self,
        team: &Team,
        dest: usize,
        source: usize,
        strides: Strides,
        elements: Elements,
    ) -> Result<()> {
        observed!(
            Collective::Alltoall {
                dest,
                source,
                strides,
                elements
            }
            .on(team),
            self.alltoall(team, dest, source, strides, elements)
        );
        let members = team.n_pes() as usize;
        let run = elements.bytes()?;
        let total = Elements {
            count: run,
            width: members,
        }
        .bytes()?;
        let detail = Call::digest((strides.dest as u64) << 32 ^ strides.source as u64);
        let call = Call::new(Kind::Alltoall, detail, run as u64).signed(team.signature());
        if total == 0 {
            return self.recorded(Kind::Alltoall, 0, dest, || {
                self.meet(team, call).map(|()| 0)
            });
        }
        let whole = strides.layout(
            Elements {
                count: 1,
                ..elements
            },
            elements.count * members,
        )?;
        let buffers = self.buffers(dest, whole.dest_extent, source, whole.source_extent)?;
        if dest == source && members > 1 {
            return Error::argument("dest is source, but an alltoall can't work in place");
        }
        self.recorded(Kind::Alltoall, run, dest, || {
            if team.has_blanks() {
                let [to, from] = [whole.pattern.to_stride, whole.pattern.from_stride]
                    .map(|stride| stride * elements.count);
                let mine = source + team.my_pe() as usize * from;
                self.fill_slots(team, call, (dest, to), mine, strides, elements)?;
            } else {
                self.exchange_runs(team, call, buffers, whole.pattern)?;
            }
            Ok(whole.dest_extent)
        })
    }

    /// An alltoall of checked buffers, in which `whole` describes all the runs.
    #[inline(always)]
    fn exchange_runs(
        &self,
        team: &Team,
        call: Call,
        buffers: Buffers,
        whole: Pattern,
    ) -> Result<()> {
        let pattern = Pattern {
            count: whole.count / team.size() as usize,
            ..whole
        };
        let (me, run, total) = (
            team.rank() as usize,
            pattern.count * whole.block,
            whole.count * whole.block,
        );
        let [dest, source] = [buffers.dest, buffers.source]
            .map(|place| self.space.own(Place::decode(place)) as usize);
        if crate::tags::is_logging() {
            // SAFETY: the buffers are checked.
            return unsafe { self.logged_alltoall(team, call, [dest, source], whole) };
        }
        if let Some(spanning) = self.spanning(team, call) {
            return spanning.alltoall(buffers, pattern);
        }
        let dest_of =
            |rank: u32| (dest + rank as usize * pattern.count * pattern.to_stride) as *mut u8;

        if total <= team.mailbox.capacity() {
            let pack = Pattern {
                to_stride: pattern.block,
                ..whole
            };
            let unpack = Pattern {
                from_stride: pattern.block,
                ..pattern
            };
            // SAFETY: the buffers are checked, and the payload has room for the packed source.
            unsafe {
                let fill = |payload| pack.copy(payload, source as *const u8, self.vectors);
                let echo = &mut Echo::new();
                let meeting = self
                    .waiter
                    .meet_with_echo(&team.mailbox, call, echo, total, fill)?;
                for rank in 0..team.size() {
                    unpack.copy(
                        dest_of(rank),
                        meeting.payload(rank).add(me * run),
                        self.vectors,
                    );
                }
            }
            return Ok(());
        }
        self.between_rounds(&team.mailbox, call, buffers, |shown| {
            for rank in staggered(team.rank(), team.size()) {
                let from = shown
                    .source(rank)
                    .wrapping_add(me * pattern.count * pattern.from_stride);
                // SAFETY: each member has checked its buffers, for the same size and strides.
                unsafe { pattern.copy(dest_of(rank), from, self.vectors) };
            }
        })
    }
}
