//! An ordered stream of frames to each PE: a ring on the node, and active messages beyond it.
//!
//! Nothing here waits. A frame names the lives of both ends, so that none outlasts either.

use super::{DOORS, bed_at, doors};
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::link::{self, Impatient};
use crate::runtime::Runtime;
use farside_net::Network;
use farside_proto::tags::{Packet, Remainder};
use farside_sys::streams::Ring;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

const HANDLER: u8 = 32;
/// No head is longer.
const HEAD_BYTES: usize = 128;
/// How long a send waits for a receiver that takes nothing, before it keeps a copy instead.
const PATIENCE: Duration = Duration::from_micros(30);

/// The frames from other nodes. The network is locked while it hands them over.
static ARRIVALS: Mutex<VecDeque<(u32, Vec<u8>)>> = Mutex::new(VecDeque::new());
static HAS_ARRIVALS: AtomicBool = AtomicBool::new(false);

#[derive(Serialize, Deserialize)]
struct Head<P> {
    /// Whether the receiver must look at it even if its program is not waiting. It comes first, and
    /// takes one byte.
    is_urgent: bool,
    /// The sender's life and the receiver's.
    lives: [u32; 2],
    /// A packet's first frame has it, with the size of its whole payload.
    opening: Option<(P, usize)>,
}

pub(super) struct Frame<'a> {
    pub pe: u32,
    pub opening: Option<(Packet, usize)>,
    pub payload: &'a [u8],
}

pub(crate) fn serve(network: &Network) {
    network.register(HANDLER, |delivery| {
        let mut arrivals = locked(&ARRIVALS);
        arrivals.push_back((delivery.source as u32, delivery.payload.to_vec()));
        HAS_ARRIVALS.store(true, Release);
        drop(arrivals);
        if let (Some((_, door)), Some(1)) = (DOORS.get(), delivery.payload.first()) {
            door.ring();
        }
    });
}

#[inline]
pub(super) fn has_arrivals() -> bool {
    HAS_ARRIVALS.load(Acquire)
}

pub(super) struct Wire {
    runtime: &'static Runtime,
    /// By PE: its incarnation under local recovery, and otherwise the engine's generation.
    pub lives: Vec<u32>,
    /// By PE: its seat, if it is on this node.
    seats: Vec<Option<u32>>,
    /// By seat.
    writers: Vec<Option<Ring>>,
    /// Each with its PE and seat.
    readers: Vec<(u32, u32, Ring)>,
    introductions: u32,
    scratch: Vec<u8>,
    /// Why a ring could not be mapped.
    pub failure: Option<Box<Error>>,
}

/// Writes the next frame of `rest` into `room`. Gives its length, and the payload's share of that.
#[inline(always)]
fn compose(room: &mut [u8], rest: &Remainder, lives: [u32; 2], is_urgent: bool) -> (usize, usize) {
    let total = rest.shape.total();
    let head = Head {
        is_urgent,
        lives,
        opening: rest.packet.map(|packet| (packet, total)),
    };
    let head = postcard::to_slice(&head, room).map(|head| head.len());
    let head = head.expect("a frame has room for its head");
    let bytes = (total - rest.sent).min(room.len() - head);
    let payload = &mut room[head..head + bytes];
    rest.shape.read(rest.block, rest.sent, payload);
    (head + bytes, bytes)
}

impl Wire {
    pub fn new(runtime: &'static Runtime, generation: u32) -> Self {
        let (pes, neighbours) = (runtime.process.pes as usize, runtime.process.node.seats());
        let mut seats = vec![None; pes];
        for (index, seat) in (0..).zip(neighbours) {
            seats[seat.pe.load(Relaxed) as usize] = Some(index);
        }
        Self {
            runtime,
            lives: vec![generation; pes],
            seats,
            writers: neighbours.iter().map(|_| None).collect(),
            readers: Vec::new(),
            introductions: 0,
            scratch: Vec::new(),
            failure: None,
        }
    }

    /// A [carrier](farside_proto::tags::Carrier). What was `queued` is urgent, and gets no patience.
    #[inline]
    pub fn carry(&mut self, pe: u32, mut rest: Remainder, queued: bool) -> Option<usize> {
        let lives = [self.runtime.process.pe, pe].map(|pe| self.lives[pe as usize]);
        let (seat, total) = (self.seats[pe as usize], rest.shape.total());
        let (mut sent, mut stuck_since) = (None, None);
        while sent != Some(total) {
            let bytes = match seat {
                Some(seat) => self.write_near(seat, &rest, lives, queued),
                None => self.write_afar(pe, &rest, lives, queued),
            };
            if let Some(bytes) = bytes {
                (rest.packet, rest.sent, stuck_since) = (None, rest.sent + bytes, None);
                sent = Some(rest.sent);
            } else if queued || stuck_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                break;
            } else if let (None, Some(link)) = (seat, link::current()) {
                link.network.progress();
            }
        }
        match seat {
            Some(seat) if queued => doors().0[seat as usize].ring(),
            Some(_) => {}
            None => _ = link::current().inspect(|link| link.network.flush()),
        }
        sent
    }

    #[inline(always)]
    fn write_near(
        &mut self,
        seat: u32,
        rest: &Remainder,
        lives: [u32; 2],
        queued: bool,
    ) -> Option<usize> {
        if self.writers[seat as usize].is_none() {
            self.open_writer(seat);
        }
        let ring = self.writers[seat as usize].as_mut()?;
        let limit = (HEAD_BYTES + rest.shape.total() - rest.sent).min(ring.frame_limit());
        let mut bytes = None;
        ring.write(limit, |room| {
            let (len, payload) = compose(room, rest, lives, queued);
            bytes = Some(payload);
            len
        });
        match bytes {
            Some(_) => bed_at(&doors().0[seat as usize]).wake(),
            None if queued => ring.await_room(),
            None => std::hint::spin_loop(),
        }
        bytes
    }

    #[cold]
    fn open_writer(&mut self, seat: u32) {
        let process = self.runtime.process;
        match process.node.ring_to_write(process.index, seat) {
            Ok(ring) => self.writers[seat as usize] = Some(ring),
            Err(cause) => self.failure = Some(Error::system("map a ring for messages")(cause)),
        }
        doors().0[seat as usize].introduce(process.index);
    }

    /// A failed peer looks like one with no room, until the launcher has dealt with it.
    fn write_afar(
        &mut self,
        pe: u32,
        rest: &Remainder,
        lives: [u32; 2],
        queued: bool,
    ) -> Option<usize> {
        let network = &link::current()?.network;
        self.scratch.resize(network.max_active_len(), 0);
        let (len, bytes) = compose(&mut self.scratch, rest, lives, queued);
        let sent = network.send_active(pe as usize, HANDLER, &self.scratch[..len], &Impatient);
        sent.ok().map(|()| bytes)
    }

    #[cold]
    fn meet_callers(&mut self) -> Result<()> {
        let (process, door) = (self.runtime.process, doors().1);
        self.introductions = door.introductions.load(Acquire);
        for (index, seat) in (0..).zip(process.node.seats()) {
            if door.knows(index) && self.readers.iter().all(|reader| reader.1 != index) {
                let ring = process.node.ring_to_read(index, process.index);
                let ring = ring.map_err(Error::system("map a ring for messages"))?;
                self.readers.push((seat.pe.load(Relaxed), index, ring));
            }
        }
        Ok(())
    }

    /// Gives `take` the frames that have come, those of `first` first, until it returns true. Says
    /// whether there were any.
    #[inline]
    pub fn drain(
        &mut self,
        first: Option<u32>,
        mut take: impl FnMut(Frame) -> Result<bool>,
    ) -> Result<bool> {
        if doors().1.introductions.load(Relaxed) != self.introductions {
            self.meet_callers()?;
        }
        let (lives, me) = (&self.lives, self.runtime.process.pe as usize);
        // Gives `None` for a frame of a life that this PE has yet to hear of.
        let mut open = |pe: u32, bytes: &[u8]| {
            let (
                Head {
                    lives: ends,
                    opening,
                    ..
                },
                payload,
            ) = match postcard::take_from_bytes(bytes) {
                Ok(parts) => parts,
                Err(cause) => return Some(Err(Error::damaged(cause))),
            };
            let frame = Frame {
                pe,
                opening,
                payload,
            };
            match ends == [lives[pe as usize], lives[me]] {
                true => Some(take(frame)),
                false => (ends[0] <= lives[pe as usize]).then_some(Ok(false)),
            }
        };
        if let Some(place) = self.readers.iter().position(|it| Some(it.0) == first) {
            self.readers.swap(0, place);
        }
        let mut has_moved = false;
        for (pe, seat, ring) in &mut self.readers {
            let (mut outcome, mut frames) = (Ok(false), 0);
            // A sender that never pauses must not keep the lock from the program.
            while frames < 64
                && matches!(outcome, Ok(false))
                && ring.read(|bytes| open(*pe, bytes).map(|it| outcome = it).is_some())
            {
                frames += 1;
            }
            has_moved |= frames > 0;
            if frames > 0 && ring.must_wake_writer() {
                doors().0[*seat as usize].ring();
            }
            if outcome? {
                return Ok(true);
            }
        }
        while has_arrivals() {
            let mut arrivals = locked(&ARRIVALS);
            let arrival = arrivals.pop_front();
            HAS_ARRIVALS.store(!arrivals.is_empty(), Release);
            drop(arrivals);
            has_moved = true;
            // A new life is never heard before it is admitted.
            if let Some(true) = arrival
                .and_then(|(pe, bytes)| open(pe, &bytes))
                .transpose()?
            {
                break;
            }
        }
        Ok(has_moved)
    }
}
