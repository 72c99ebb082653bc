//! The results of a PE's first collectives, kept for its replacement to catch up with.

use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::mailbox::{Call, Kind};
use crate::process::Process;
use crate::runtime::Runtime;
use crate::space::Access;
use crate::team::Team;
use bytemuck::{Pod, Zeroable};
use farside_proto::size::Bytes;
use farside_sys::copy;
use farside_sys::journal::{Extent, Journal};
use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

const CLOSED: u8 = 0;
const RECORDING: u8 = 1;
const REPLAYING: u8 = 2;

/// Each record costs a system call, so even a small one counts as this much of the limit.
const LEAST_CHARGE: u64 = 1 << 10;
/// In place of a length.
const TOO_LARGE: u64 = u64::MAX;

thread_local! {
    /// The name of the non-blocking collective that this thread is running, or 0.
    static NAME: Cell<u64> = const { Cell::new(0) };
}

/// Runs a non-blocking collective. Those end in no fixed order, so their results go by a
/// [name](Results::next_name).
pub(crate) fn recording_as<T>(name: Option<u64>, collective: impl FnOnce() -> T) -> T {
    let outer = NAME.replace(name.unwrap_or(u64::MAX));
    let outcome = collective();
    NAME.set(outer);
    outcome
}

fn head_kind(kind: Kind) -> u64 {
    NAME.get() << 8 | kind as u64
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Head {
    /// Under the name of a non-blocking collective.
    kind: u64,
    /// The size that the call was given.
    amount: u64,
    len: u64,
}

pub(crate) struct Results {
    mode: AtomicU8,
    state: Mutex<State>,
}

struct State {
    room: u64,
    /// The non-blocking collectives that have started while results were being kept.
    named: u64,
    /// For a replacement: the journal, and how much of it has been used.
    journal: Vec<u8>,
    position: usize,
}

impl Results {
    pub fn open(process: &Process, room: u64) -> Result<Self> {
        let (mut mode, mut journal) = (CLOSED, Vec::new());
        if process.is_replacement() {
            let read =
                process
                    .node
                    .read_journal(process.index, Journal::Results, Extent::default());
            (mode, journal) = (REPLAYING, read.map_err(Error::system("read a journal"))?.1);
        } else if process.is_supervised() && process.pes > 1 && room >= LEAST_CHARGE {
            mode = RECORDING;
        }
        Ok(Self {
            mode: mode.into(),
            state: Mutex::new(State {
                room,
                named: 0,
                journal,
                position: 0,
            }),
        })
    }

    pub fn next_name(&self) -> Option<u64> {
        (self.mode.load(Relaxed) != CLOSED).then(|| {
            let mut state = locked(&self.state);
            state.named += 1;
            state.named
        })
    }

    /// Says whether it was recording.
    pub(super) fn pause(&self) -> bool {
        self.mode
            .compare_exchange(RECORDING, CLOSED, Relaxed, Relaxed)
            .is_ok()
    }

    pub(super) fn resume(&self, was_recording: bool) {
        if was_recording {
            self.mode.store(RECORDING, Relaxed);
        }
    }

    pub(super) fn stop_recording(&self) {
        self.pause();
    }

    pub fn close(&self) {
        self.mode.store(CLOSED, Relaxed);
        locked(&self.state).journal = Vec::new();
    }
}

impl Runtime {
    /// Runs a collective that was given `amount`, and that says how many bytes it left at `dest`.
    #[inline(always)]
    pub(crate) fn recorded(
        &self,
        kind: Kind,
        amount: usize,
        dest: usize,
        collective: impl FnOnce() -> Result<usize>,
    ) -> Result<()> {
        self.recorded_within(kind, amount, (dest, usize::MAX), collective)
            .map(drop)
    }

    /// Likewise for a `dest` with only so much `room`, and gives those bytes.
    #[inline(always)]
    pub(crate) fn recorded_within(
        &self,
        kind: Kind,
        amount: usize,
        (dest, room): (usize, usize),
        collective: impl FnOnce() -> Result<usize>,
    ) -> Result<usize> {
        let mode = self.results.mode.load(Relaxed);
        if mode == REPLAYING {
            return self.replay_into(kind, amount, dest, room);
        }
        let len = collective()?;
        if mode == RECORDING {
            // SAFETY: the collective has checked that much of `dest`.
            unsafe { self.record(kind, amount, dest as *const u8, len)? };
        }
        Ok(len)
    }

    /// Collective. Like `gather_values`, for values that the program's arguments decide.
    pub fn exchange_values<T: Pod>(&self, team: &Team, value: T) -> Result<Vec<T>> {
        let (kind, width) = (Kind::Split, size_of::<T>());
        let mode = self.results.mode.load(Relaxed);
        if mode == REPLAYING {
            return Ok(bytemuck::pod_collect_to_vec(&self.replay(kind, width)?));
        }
        let all = self.gather_values(team, Call::new(kind, 0, width as u64), value)?;
        if mode == RECORDING {
            // SAFETY: these are the vector's bytes.
            unsafe { self.record(kind, width, all.as_ptr().cast(), size_of_val(&*all))? };
        }
        Ok(all)
    }

    #[cold]
    unsafe fn record(
        &self,
        kind: Kind,
        amount: usize,
        result: *const u8,
        len: usize,
    ) -> Result<()> {
        let mut state = locked(&self.results.state);
        let fits = len as u64 <= state.room;
        let kept = if fits { len } else { 0 };
        let head = Head {
            kind: head_kind(kind),
            amount: amount as u64,
            len: if fits { len as u64 } else { TOO_LARGE },
        };
        let mut record = bytemuck::bytes_of(&head).to_vec();
        record.resize(size_of::<Head>() + kept, 0);
        // SAFETY: the caller vouches for the result, for which there is room.
        unsafe { copy::bytes(record[size_of::<Head>()..].as_mut_ptr(), result, kept) };
        state.room = state.room.saturating_sub(LEAST_CHARGE.max(kept as u64));
        if state.room < LEAST_CHARGE {
            self.results.pause();
        }
        let node = &self.process.node;
        node.append_journal(self.process.index, Journal::Results, &record)
            .map_err(Error::system("write a journal"))
    }

    #[cold]
    fn replay_into(&self, kind: Kind, amount: usize, dest: usize, room: usize) -> Result<usize> {
        let result = self.replay(kind, amount)?;
        crate::collective::check_room(result.len(), room)?;
        if !result.is_empty() {
            self.space
                .locate("dest", dest, result.len(), Access::Write)?;
            // SAFETY: the destination is checked.
            unsafe { copy::bytes(dest as *mut u8, result.as_ptr(), result.len()) };
        }
        Ok(result.len())
    }

    /// The next result of such a call. A replacement may leave out calls that it does not need.
    fn replay(&self, kind: Kind, amount: usize) -> Result<Vec<u8>> {
        let state = &mut *locked(&self.results.state);
        let position = if NAME.get() == 0 {
            &mut state.position
        } else {
            &mut 0
        };
        while let Some(head) = state
            .journal
            .get(*position..)
            .and_then(|rest| rest.get(..size_of::<Head>()))
        {
            let head: Head = bytemuck::pod_read_unaligned(head);
            let start = *position + size_of::<Head>();
            *position = start
                + if head.len == TOO_LARGE {
                    0
                } else {
                    head.len as usize
                };
            if (head.kind, head.amount) == (head_kind(kind), amount as u64) {
                match state.journal.get(start..*position) {
                    Some(result) if head.len != TOO_LARGE => return Ok(result.to_vec()),
                    _ => break,
                }
            }
        }
        Error::argument(format!(
            "this PE replaces one that crashed, and the result of this collective was not kept: \
             either the crash came first, or it is past FARSIDE_REPLAY_SIZE ({}); \
             join the others by shmemx_ftreplace before it, or raise that setting",
            Bytes(self.settings.replay_size.into())
        ))
    }
}
