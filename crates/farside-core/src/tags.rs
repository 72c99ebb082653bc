//! Tagged messages, publications and local recovery. `docs/tags.md` has the design.
//!
//! The protocol is [`farside_proto::tags`]. An [`Engine`] joins it to the wire and to the program's
//! buffers, under one lock. The program's threads drive it while they wait, and a thread of the
//! library does when they are elsewhere.

mod arrivals;
mod calls;
mod checkpoint;
mod collectives;
mod engine;
mod frame;
mod layer;
mod loans;
mod local;
mod prologue;
mod rounds;
mod server;
mod short;
mod wire;

pub(crate) use arrivals::{on_activity, serve};
pub use farside_proto::tags::{NAME_BYTES, Shape, Tag};
pub use local::refuse_one_sided;
pub(crate) use local::{await_replacement, has_seen_death, is_logging, prepare};
pub(crate) use rounds::Started;
pub(crate) use server::{service, start_server};

use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::link;
use crate::runtime::Runtime;
use crate::wait::{Bed, Blocker, Condition};
use engine::Engine;
use farside_sys::streams::Door;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

/// Made on first use, and again after a repair or a finalization.
static ENGINE: Mutex<Option<Engine>> = Mutex::new(None);
/// The node's doors, and this PE's own.
static DOORS: OnceLock<(&[Door], &Door)> = OnceLock::new();
static FINALIZATIONS: AtomicU32 = AtomicU32::new(0);

fn doors() -> (&'static [Door], &'static Door) {
    *DOORS.get().expect("initialization has mapped them")
}

/// Something that the engine's progress brings about.
struct Awaited<L, B> {
    runtime: &'static Runtime,
    /// The PE that has to act, if only one can.
    pe: Option<u32>,
    look: L,
    blocker: B,
    /// False if the wait ended only because data has moved.
    outcome: Result<bool>,
}

impl<L: FnMut(&mut Engine) -> Result<bool>, B: Fn() -> Blocker> Condition for Awaited<L, B> {
    #[inline]
    fn is_met(&mut self) -> bool {
        let mut has_moved = false;
        self.outcome = self.runtime.with_engine(|engine| {
            has_moved = engine.progress(self.pe)?;
            let outcome = (self.look)(engine);
            if !matches!(outcome, Ok(false)) {
                engine.hand_over();
            }
            outcome
        });
        has_moved || !matches!(self.outcome, Ok(false))
    }

    fn blocker(&self) -> Blocker {
        (self.blocker)()
    }

    fn awaited(&self) -> Option<u32> {
        self.pe
    }

    fn bed(&self) -> Option<&'static Bed> {
        let is_near = |pe| self.runtime.space.is_neighbour(pe);
        (link::current().is_none() || self.pe.is_some_and(is_near)).then(|| &doors().1.bed)
    }

    fn comes_by_network(&self) -> bool {
        self.pe.is_some() && self.bed().is_none()
    }
}

impl Runtime {
    pub(crate) fn start_tags(&'static self) -> Result<()> {
        if DOORS.get().is_some() {
            return self.refuse_locally("a second initialization");
        }
        let doors = self.process.node.doors();
        let doors = doors.map_err(Error::system("map the node's memory"))?;
        DOORS.get_or_init(|| (doors, &doors[self.process.index as usize]));
        if is_logging() {
            self.join_locally()?;
        }
        server::allow()
    }

    /// After the last barrier.
    pub(crate) fn close_tags(&self) {
        let mut engine = locked(&ENGINE);
        FINALIZATIONS.fetch_add(1, Relaxed);
        *engine = None;
    }

    #[inline(always)]
    fn with_engine<T>(&'static self, body: impl FnOnce(&mut Engine) -> Result<T>) -> Result<T> {
        let mut engine = locked(&ENGINE);
        let generation = self.era() + FINALIZATIONS.load(Relaxed);
        match &mut *engine {
            Some(engine) if engine.generation == generation => body(engine),
            stale => body(Engine::renew(stale, self, generation)),
        }
    }

    /// Drives the engine until `look` says so. Traffic starts the wait afresh, so that a long
    /// transfer is never taken for a deadlock.
    #[inline]
    fn await_engine(
        &'static self,
        pe: Option<u32>,
        blocker: impl Fn() -> Blocker,
        look: impl FnMut(&mut Engine) -> Result<bool>,
    ) -> Result<()> {
        let mut awaited = Awaited {
            runtime: self,
            pe,
            look,
            blocker,
            outcome: Ok(false),
        };
        loop {
            if let Err(error) = self.waiter.wait(&mut awaited) {
                return match *error {
                    Error::PeerExited { .. } => Error::argument(format!(
                        "waits for {}, but it has exited",
                        awaited.blocker()
                    )),
                    _ => Err(error),
                };
            }
            if std::mem::replace(&mut awaited.outcome, Ok(false))? {
                return Ok(());
            }
        }
    }
}

fn wake_program() {
    doors().1.bed.wake_sleepers();
    link::current().inspect(|link| link.network.wake());
}
