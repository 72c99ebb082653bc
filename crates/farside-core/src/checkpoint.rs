//! Checkpoints of named memory.
//!
//! Each PE copies its regions into a slot of its node's store, and across nodes sends the same part
//! to a second node. A checkpoint is committed once every part and copy is complete. A crash can
//! keep some PEs from learning that, so nothing is overwritten in a new era before the members have
//! settled which checkpoint stands.

mod copies;
mod load;
mod regions;
mod settle;

use crate::ending;
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::mailbox::{Call, Kind};
use crate::observe::observed;
use crate::runtime::Runtime;
use bytemuck::{Pod, Zeroable};
use farside_proto::checkpoint::Id;
use farside_proto::checkpoint::format::{Contents, Label, Manifest};
use farside_proto::size::Bytes;
use farside_sys::checkpoints::desk::Desk;
use farside_sys::checkpoints::store::{Slot, Store};
use regions::Regions;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{SystemTime, UNIX_EPOCH};

/// What a PE may show in a meeting of any size.
const SHOWN_BYTES: usize = 64;

static REGIONS: Mutex<Regions> = Mutex::new(Regions::new());
static KEPT: Mutex<Option<Kept>> = Mutex::new(None);

/// What a rollback would restore. All members agree on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Newest {
    /// Nothing in memory. The disk has not been asked.
    Unknown,
    Nothing,
    /// A commit of this run, complete in every member's own shelf.
    Held(Id),
    /// A checkpoint of another run, read into a slot that is not sealed.
    Inherited {
        slot: Slot,
        number: u64,
        phase: u64,
    },
    /// There was a commit, and these PEs' parts of it are nowhere.
    Lost {
        first: u32,
        count: usize,
    },
}

/// What a process keeps between calls.
struct Kept {
    store: Store,
    desk: Desk,
    directory: Option<PathBuf>,
    /// The era for which `newest` has been settled.
    era: Option<u32>,
    newest: Newest,
    /// The last call was a rollback.
    has_rolled_back: bool,
    /// The parts of the dead, and copies that now go elsewhere, have been freed in this era.
    is_tidy: bool,
    /// The last checkpoint found all disk writers idle.
    was_idle: bool,
}

/// One collective call on the checkpoints.
struct Session<'a> {
    runtime: &'a Runtime,
    kept: &'a mut Kept,
    call: Call,
}

/// What each member says at the start of a checkpoint.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Opening {
    highest: u64,
    pinned: u64,
}

/// What each member says when it has done its share of a step.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Outcome {
    value: u64,
    complaint_bytes: u64,
}

/// Why one PE can't do its share, in words that all can report.
type Share<T> = std::result::Result<T, String>;

impl Runtime {
    /// Names memory for checkpoints to save. Naming it again moves or resizes it, and no bytes make
    /// the name go away.
    ///
    /// # Safety
    /// For as long as it has the name, private memory must stay valid, and every checkpoint may read
    /// and every rollback may write the memory. This call may write it too.
    pub unsafe fn protect(&self, name: &str, address: usize, bytes: usize) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { locked(&REGIONS).name(self, name, address, bytes) }.or_else(Error::argument)
    }

    /// The named memory, checked, with its addresses.
    pub(crate) fn protected(
        &self,
    ) -> Result<Vec<(farside_proto::checkpoint::format::Region, usize)>> {
        let regions = locked(&REGIONS);
        let described = regions.describe(self).or_else(Error::argument)?;
        Ok(described.into_iter().zip(regions.addresses()).collect())
    }

    /// Collective. Completes all traffic, and saves the named memory on every PE or on none.
    pub fn checkpoint(&self) -> Result<()> {
        observed!(Collective::FullBarrier.on(self.world()), self.checkpoint());
        if self.is_catching_up() || self.awaited_phase().is_some() {
            return Ok(());
        }
        crate::remains::note_checkpoint();
        self.complete_messages()?;
        self.with_checkpoints(Kind::Checkpoint, |session| {
            session.settle()?;
            if session.kept.newest == Newest::Unknown {
                session.check_directory()?;
            }
            session.save(None)
        })
    }

    /// Collective. Restores the newest commit, or gives false if there is none.
    #[inline(never)]
    pub fn rollback(&self) -> Result<bool> {
        let frame = regions::stack_position();
        if self.is_catching_up() {
            return Ok(false);
        }
        crate::chaos::deliver_all()?;
        self.complete_messages()?;
        self.with_checkpoints(Kind::Rollback, |session| session.roll_back(frame))
    }

    /// The resilient run that the checkpoint on disk is from, while the program has yet to begin it.
    pub(crate) fn awaited_phase(&self) -> Option<u64> {
        match locked(&KEPT).as_ref()?.newest {
            Newest::Inherited { phase, .. } if phase > self.resilient_runs().0 => Some(phase),
            _ => None,
        }
    }

    /// Fails if a rollback has left data waiting for a name or a resilient run that never came.
    pub fn check_restored(&self) -> Result<()> {
        if let Some(phase) = self.awaited_phase() {
            return Error::argument(format!(
                "the checkpoint on disk was never restored, and is left as it is: \
                 it is from call {phase} of shmemx_run_resilient, which this run has not made"
            ));
        }
        locked(&REGIONS).check_claimed().or_else(Error::argument)
    }

    /// Collective over the living, replacements that catch up included. Agrees on the newest whole
    /// checkpoint of this run for a rollback, and gives this PE's saved layout if there is one.
    pub(crate) fn settle_checkpoints(&self) -> Result<Option<Vec<u8>>> {
        self.with_checkpoints(Kind::Rollback, |session| {
            session.settle()?;
            let slot = match session.kept.newest {
                Newest::Unknown | Newest::Nothing => return Ok(None),
                Newest::Held(_) => session.held_slot().expect("it is held"),
                Newest::Lost { first, count } => {
                    return Error::argument(session.lament(first, count));
                }
                Newest::Inherited { number, .. } => {
                    return Error::argument(format!(
                        "this run's checkpoint is lost: start the job again to resume from {}",
                        session.path_of(number)
                    ));
                }
            };
            let contents = session.contents(slot).or_else(Error::argument)?;
            Ok(Some(contents.manifest.layout))
        })
    }

    #[inline(never)]
    fn with_checkpoints<T>(
        &self,
        kind: Kind,
        body: impl FnOnce(&mut Session) -> Result<T>,
    ) -> Result<T> {
        self.refuse_locally("a collective checkpoint or rollback")?;
        let process = self.process;
        if !process.is_supervised() && process.pes > 1 {
            return Error::argument(
                "checkpoints need oshrun, and another launcher has started this job",
            );
        }
        let mut kept = locked(&KEPT);
        let kept = match &mut *kept {
            Some(kept) => kept,
            none => none.insert(Kept::open(self).map_err(Error::system("open the checkpoints"))?),
        };
        body(&mut Session {
            runtime: self,
            kept,
            call: Call::plain(kind),
        })
    }
}

impl Kept {
    fn open(runtime: &Runtime) -> std::io::Result<Self> {
        let node = &runtime.process.node;
        let desk = Desk::open(node)?;
        Ok(Self {
            store: Store::open(node, runtime.process.pes)?,
            directory: desk.directory(node)?,
            desk,
            era: (runtime.era() == 0).then_some(0),
            newest: Newest::Unknown,
            has_rolled_back: false,
            is_tidy: runtime.era() == 0,
            was_idle: true,
        })
    }
}

impl Session<'_> {
    fn me(&self) -> u32 {
        self.runtime.identity()
    }

    fn gather<T: Pod>(&self, value: T) -> Result<Vec<T>> {
        let runtime = self.runtime;
        runtime.gather_values(runtime.world(), self.call, value)
    }

    fn meet(&self) -> Result<()> {
        let runtime = self.runtime;
        runtime.complete_and_meet(runtime.world(), self.call)
    }

    /// Collective. Gives all members the same answer: each one's value, or the first complaint.
    fn compare(&self, share: Share<u64>) -> Result<Share<Vec<u64>>> {
        let (value, complaint) = match share {
            Ok(value) => (value, String::new()),
            Err(complaint) => (0, complaint),
        };
        let outcomes = self.gather(Outcome {
            value,
            complaint_bytes: complaint.len() as u64,
        })?;
        let Some(rank) = outcomes.iter().position(|it| it.complaint_bytes > 0) else {
            return Ok(Ok(outcomes.iter().map(|it| it.value).collect()));
        };
        let (len, mut text) = (outcomes[rank].complaint_bytes as usize, Vec::new());
        let mut mine = complaint.bytes();
        while text.len() < len {
            let piece: [u8; SHOWN_BYTES] = std::array::from_fn(|_| mine.next().unwrap_or(0));
            text.extend(self.gather(piece)?[rank]);
        }
        Ok(Err(String::from_utf8_lossy(&text[..len]).into_owned()))
    }

    /// Collective. Fails on all members if one has, and otherwise gives each one's `shown` value.
    fn agree<T>(&self, share: Share<T>, shown: impl FnOnce(&T) -> u64) -> Result<(T, Vec<u64>)> {
        let pe = self.runtime.my_pe();
        let share = share.map_err(|complaint| format!("on PE {pe}, {complaint}"));
        let values = self.compare(share.as_ref().map(shown).map_err(String::clone))?;
        values
            .and_then(|values| Ok((share?, values)))
            .or_else(Error::argument)
    }

    /// Says something once for the whole job.
    fn warn(&self, text: &str) {
        if self.runtime.world().rank() == 0 {
            ending::warn(self.runtime.my_pe(), text);
        }
    }

    fn held(&self) -> Id {
        match self.kept.newest {
            Newest::Held(id) => id,
            _ => Id::NONE,
        }
    }

    fn held_slot(&self) -> Option<Slot> {
        self.kept.store.find(self.me(), self.held())
    }

    fn contents(&self, slot: Slot) -> Share<Contents> {
        let contents = self.kept.store.contents(slot);
        contents.map_err(|error| format!("the checkpoint can't be read: {error}"))
    }

    fn view(&mut self, slot: Slot) -> Share<*mut [u8]> {
        let view = self.kept.store.view(slot);
        view.map_err(|error| format!("the checkpoint can't be mapped: {error}"))
    }

    /// Makes room on this node for the part of `pe` in checkpoint `id`.
    fn claim(&mut self, pe: u32, id: Id, bytes: u64) -> Share<(Slot, *mut [u8])> {
        let is_own = pe == self.me();
        // Until `id` has all its copies, the loss of a node may call for the one before.
        let previous = match id == self.held() {
            true => self.kept.store.before(pe, id),
            false => self.held(),
        };
        let pinned = is_own.then(|| self.kept.desk.pinned());
        let kept = [previous, pinned.unwrap_or_default()];
        let slot = self.kept.store.claim(pe, bytes, kept).map_err(|error| {
            let what = if is_own { "a" } else { "another PE's" };
            let bytes = Bytes(bytes.into());
            format!("there is no room for {what} checkpoint of {bytes}: {error}")
        })?;
        Ok((slot, self.view(slot)?))
    }

    /// Takes a checkpoint. One that only repeats a checkpoint on disk keeps that one's `number`.
    fn save(&mut self, number: Option<u64>) -> Result<()> {
        let (runtime, me) = (self.runtime, self.me());
        runtime.quiet_network()?;
        let openings = self.gather(Opening {
            highest: self.kept.desk.highest.load(SeqCst),
            pinned: self.kept.desk.pinned().0,
        })?;
        let highest = openings.iter().map(|it| it.highest).max().unwrap_or(0);
        let is_idle = openings.iter().all(|it| Id(it.pinned) == Id::NONE);
        if highest >= Id::MAX_NUMBER {
            return Error::argument(format!(
                "checkpoints have reached number {highest}, the last"
            ));
        }
        let id = Id::new(runtime.era(), number.unwrap_or(highest + 1));
        // An attempt that failed without a crash had the same id.
        self.kept.store.forget_after(me, self.held());
        self.kept.store.shelf(me).begun.set(id);

        let mut is_news = true;
        let written = self.write_part(id, &mut is_news);
        let keepers = self.keepers();
        if !keepers.is_empty() {
            let store = &self.kept.store;
            let (_, sizes) = self.agree(written.clone(), |&slot| store.bytes(slot))?;
            self.send_copies(id, &keepers, &sizes)?;
        }
        if written.is_ok() {
            self.kept.store.shelf(me).ready.set(id);
        }
        let (_, news) = self.agree(written, |_| is_news.into())?;

        let previous = self.held();
        if news.contains(&1) {
            runtime.process.seat().checkpoints.fetch_add(1, SeqCst);
            // The launcher must know of it before this node is lost.
            runtime.process.tell_supervisor()?;
        }
        self.kept.has_rolled_back = number.is_some();
        self.adopt(id, is_idle);
        if std::mem::replace(&mut self.kept.was_idle, is_idle) && is_idle {
            let released = self.kept.store.release(me, &[id, previous]);
            released.map_err(Error::system("free an old checkpoint"))?;
        }
        self.tidy(&keepers)
    }

    /// Copies the regions to a slot. Clears `is_news` if they are just as a rollback left them, so
    /// that a program which crashes at the same step each time does not seem to get anywhere.
    fn write_part(&mut self, id: Id, is_news: &mut bool) -> Share<Slot> {
        let (runtime, regions) = (self.runtime, locked(&REGIONS));
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        let (contents, header) = Contents::plan(Manifest {
            label: Label {
                run: self.kept.desk.run(),
                id,
                pes: runtime.n_pes(),
                blanks: runtime.n_pes() - runtime.world().size(),
                phase: runtime.resilient_runs().0,
            },
            number: runtime.my_pe(),
            identity: self.me(),
            time: now.map_or(0, |now| now.as_secs()),
            regions: regions.describe(runtime)?,
            layout: runtime.save_layout(),
        })
        .ok_or("the regions are larger than any memory")?;
        if let Some(slot) = self.held_slot().filter(|_| self.kept.has_rolled_back) {
            let (restored, part) = (self.contents(slot)?, self.view(slot)?);
            // SAFETY: the slot holds these contents, and `describe` has checked the regions.
            *is_news = !unsafe { regions.equal(&restored, part) };
        }
        let (slot, part) = self.claim(self.me(), id, contents.bytes())?;
        // SAFETY: likewise, and nobody else writes the slot.
        unsafe { regions.save(&header, &contents, part) };
        self.kept.store.seal(slot, id);
        Ok(slot)
    }

    /// Notes a commit. `is_for_disk` says that all nodes will write it.
    fn adopt(&mut self, id: Id, is_for_disk: bool) {
        self.kept.newest = Newest::Held(id);
        self.kept.store.shelf(self.me()).committed.set(id);
        let desk = &self.kept.desk;
        desk.highest.fetch_max(id.number(), SeqCst);
        if self.kept.directory.is_some() {
            let is_requested = is_for_disk && desk.requested.advance(id);
            if desk.committed.advance(id) || is_requested {
                desk.bell.ring();
            }
        }
    }

    fn roll_back(&mut self, frame: usize) -> Result<bool> {
        let runtime = self.runtime;
        self.meet()?;
        self.settle()?;
        if self.kept.newest == Newest::Unknown {
            self.kept.newest = self.load()?.unwrap_or(Newest::Nothing);
        }
        let (slot, inherited) = match self.kept.newest {
            Newest::Unknown | Newest::Nothing => return Ok(false),
            Newest::Lost { first, count } => return Error::argument(self.lament(first, count)),
            Newest::Held(_) => (self.held_slot().expect("it is held"), None),
            Newest::Inherited { phase, .. } if phase > runtime.resilient_runs().1 + 1 => {
                return Ok(false);
            }
            Newest::Inherited { slot, number, .. } => (slot, Some(number)),
        };
        let mut regions = locked(&REGIONS);
        let plan = self.contents(slot).and_then(|contents| {
            let moves = match inherited {
                Some(number) => regions
                    .plan_resume(runtime, &contents)
                    .map_err(|misfit| self.refusal(number, &misfit))?,
                None => regions.plan_rollback(runtime, &contents, frame)?,
            };
            Ok((contents, moves, self.view(slot)?))
        });
        runtime.release_held_locks()?;
        runtime.quiet_network()?;
        let ((contents, moves, part), _) = self.agree(plan, |_| 0)?;

        let layout = inherited.is_none().then_some(&contents.manifest.layout[..]);
        runtime.restore_layout(layout)?;
        // SAFETY: the slot holds these contents, and the plan has checked the regions.
        unsafe { regions.restore(runtime, moves, &contents, part) };
        drop(regions);
        runtime.free_all_locks(layout)?;
        self.kept.has_rolled_back = true;
        match inherited {
            None => self.meet()?,
            // Later rollbacks need this run's layout, and a copy on another node.
            Some(number) => {
                self.save(inherited)?;
                self.warn(&format!("resuming from {}", self.path_of(number)));
            }
        }
        Ok(true)
    }
}
