//! A client's collective, checked and started.

use super::plan::{DATA, ENTRY, EXIT, Plan};
use super::steps::{Fold, Span};
use super::{Gasnet, Party, Team};
use crate::active;
use crate::error::Result;
use crate::rma::{Elements, non_null};

/// One collective in this many waits for its receivers.
const THROTTLE: u32 = 64;

/// A root is an image's number.
#[derive(Clone, Copy)]
pub enum Pattern {
    Broadcast(u32),
    Scatter(u32),
    Gather(u32),
    GatherAll,
    Exchange,
    /// Combines the images' arrays element by element, in the order of the images.
    Reduce(u32, Fold),
}

/// Whether all images meet before any data moves, and after all has.
#[derive(Clone, Copy, Default)]
pub struct Syncs {
    pub before: bool,
    pub after: bool,
}

/// One image's part in a collective. `bytes` is the size of a block.
pub struct Collective {
    pub pattern: Pattern,
    pub dest: usize,
    pub source: usize,
    pub bytes: usize,
    pub syncs: Syncs,
}

impl Gasnet {
    /// Starts a collective, and gives its handle.
    ///
    /// # Safety
    /// The buffers that this image uses must stay valid until the collective has ended.
    pub unsafe fn start_collective(
        &self,
        team: &Team,
        party: Party,
        call: &Collective,
    ) -> Result<u64> {
        active::check_free("call a collective")?;
        let &Collective {
            pattern,
            bytes,
            syncs,
            ..
        } = call;
        let place = self.place(team, party)?;
        Elements {
            count: place.roll.size as usize,
            width: bytes,
        }
        .bytes()?;
        let mut plan = Plan::new(&place);
        let [dest, source] = [call.dest, call.source].map(|start| Span { start, len: bytes });
        let root = match pattern {
            Pattern::Broadcast(root)
            | Pattern::Scatter(root)
            | Pattern::Gather(root)
            | Pattern::Reduce(root, _) => plan.rank_of(root)?,
            Pattern::GatherAll | Pattern::Exchange => plan.me(),
        };
        let is_root = root == plan.me();
        let fans_out = matches!(pattern, Pattern::Broadcast(_) | Pattern::Scatter(_));
        if bytes != 0 && (is_root || fans_out) {
            non_null("dst", call.dest as *const u8)?;
        }
        if bytes != 0 && (is_root || !fans_out) {
            non_null("src", call.source as *const u8)?;
        }
        if syncs.before {
            plan.meet(ENTRY, None);
        }
        match pattern {
            Pattern::Broadcast(_) => {
                if is_root {
                    plan.copy(dest, source);
                }
                plan.broadcast(DATA, root, dest);
            }
            Pattern::Scatter(_) => plan.scatter(root, dest, source),
            Pattern::Gather(_) => plan.gather(root, dest, source),
            Pattern::GatherAll => plan.gather_all(dest, source),
            Pattern::Exchange => plan.exchange(dest, |plan, rank| plan.block(source, rank)),
            Pattern::Reduce(_, fold) => plan.reduce(root, dest, source, fold),
        }
        if syncs.after {
            plan.meet(EXIT, None);
        }
        let serial = place.seat.collectives.next(self.runtime.era());
        // SAFETY: passed on from the caller.
        unsafe { self.start(plan.finish(serial, serial.is_multiple_of(THROTTLE))) }
    }
}
