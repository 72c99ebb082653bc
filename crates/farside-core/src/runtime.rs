//! One PE's runtime, and how the PEs agree on it at start-up.

use crate::active_set::ActiveSets;
use crate::arena::Arena;
use crate::error::{Error, Result};
use crate::fast_path;
use crate::heap::{Budget, Heap};
use crate::lifecycle::locked;
use crate::link;
use crate::mailbox::{Call, Kind, Mailbox};
use crate::objects::Objects;
use crate::observe::observed;
use crate::process::Process;
use crate::recovery::{self, Recovery, Results};
use crate::settings::Settings;
use crate::space::{Place, Space};
use crate::stall::Stalls;
use crate::team::{self, Plan, Team};
use crate::wait::{Pace, Waiter};
use farside_proto::members::Members;
use farside_sys::cpu::{self, Vectors};
use std::sync::Mutex;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

mod introduction;

pub struct Runtime {
    pub(crate) process: &'static Process,
    pub(crate) space: Space,
    pub(crate) waiter: Waiter,
    pub(crate) vectors: Vectors,
    /// This era's.
    predefined: AtomicPtr<Predefined>,
    pub(crate) heap: Mutex<Heap>,
    pub(crate) arena: Arena,
    pub(crate) active_sets: ActiveSets,
    pub(crate) objects: Objects,
    /// The locks that this PE holds on other nodes.
    pub(crate) locks_afar: Mutex<Vec<Place>>,
    pub(crate) recovery: Recovery,
    pub(crate) results: Results,
    pub(crate) settings: Settings,
}

/// What every era starts with.
pub(crate) struct Predefined {
    world: Team,
    shared: Team,
    /// For the fault-tolerant barrier.
    pub survivors: Mailbox,
}

impl Predefined {
    pub fn new(process: &Process, arena: &Arena, roll: Members) -> Result<Self> {
        let [world, shared, survivors] = arena.fixed_blocks()?;
        let team = |roll: Members, block| {
            let members = team::without_blanks(&roll);
            Team::new(
                process,
                Plan {
                    roll,
                    channel: 0,
                    label: 0,
                },
                members,
                block,
            )
        };
        let neighbours = team::neighbours(process, &roll);
        Ok(Self {
            survivors: team(neighbours.clone(), survivors).mailbox,
            shared: team(neighbours, shared),
            world: team(roll, world),
        })
    }
}

impl Runtime {
    /// Collective over the job.
    pub(crate) fn start(process: &'static Process) -> Result<Self> {
        let settings = Settings::from_environment()?;
        let seats = process.node.seats();
        let neighbours = seats.len() as u32;
        for (word, bits) in process
            .header()
            .cpus
            .iter()
            .zip(cpu::allowed())
            .filter(|(_, bits)| *bits != 0)
        {
            word.fetch_or(bits, Relaxed);
        }
        crate::locality::show_numa_domain(process);
        let arena = Arena::open(process, Mailbox::bytes_for_up_to(neighbours))?;
        let predefined = Box::new(Predefined::new(process, &arena, Members::all(process.pes))?);
        // Virtual nodes share their machine.
        let (sharers, machine_cpus) = process.cluster.as_ref().map_or((neighbours, 0), |cluster| {
            (cluster.machine_pes.max(neighbours), cluster.machine_cpus)
        });

        // Until all have arrived, nobody knows how many CPUs they have between them.
        let mut waiter = Waiter::new(
            process,
            Stalls::new(process, settings.on_deadlock),
            Pace::new(settings.wait, 2, 1),
        );
        let budget = if process.is_replacement() {
            Budget::of_node(process, settings.symmetric_size)
        } else {
            let mine = Budget::measure(seats.len(), sharers, settings.symmetric_size);
            let meeting = waiter.exchange(
                &predefined.world.mailbox,
                Call::plain(Kind::Initialize),
                mine,
            )?;
            // SAFETY: every PE showed a budget.
            (0..neighbours)
                .map(|rank| unsafe { meeting.value(rank) })
                .fold(mine, Budget::least)
        };
        let cpus = process
            .header()
            .cpus
            .iter()
            .map(|word| word.load(Relaxed).count_ones())
            .sum();
        waiter.pace = Pace::new(settings.wait, sharers, machine_cpus.max(cpus));
        let space = Space::map(process, budget)?;
        let budget = match process.is_replacement() {
            true => budget,
            false => link::open(process, &space, &settings, budget)?,
        };

        Ok(Self {
            process,
            space,
            waiter,
            vectors: Vectors::up_to(settings.vector_bits),
            predefined: AtomicPtr::new(Box::into_raw(predefined)),
            heap: Mutex::new(Heap::new(budget)),
            arena,
            active_sets: ActiveSets::default(),
            objects: Objects::default(),
            locks_afar: Mutex::default(),
            recovery: Recovery::default(),
            results: Results::open(process, settings.replay_size)?,
            settings,
        })
    }

    /// Lets inline code in. The listener must not be closing it meanwhile.
    pub(crate) fn open_fast_path(&self) {
        if self.settings.inline && !crate::observe::is_on() && !recovery::is_troubled() {
            fast_path::open(&self.space, self.world().roll());
        }
    }

    /// The barrier of `shmem_finalize`, or of an exit without it.
    pub(crate) fn last_barrier(&self, kind: Kind) -> Result<()> {
        observed!(
            Collective::FullBarrier.on(self.world()),
            self.last_barrier(kind)
        );
        self.close_lanes(None)?;
        self.complete_and_meet(self.world(), Call::plain(kind))
    }

    /// Collective, after the last barrier.
    pub(crate) fn close_network(&self) -> Result<()> {
        let Some(link) = link::current() else {
            return Ok(());
        };
        crate::active::suspend();
        link.close_canvass(&self.waiter)?;
        self.meet(self.world(), Call::plain(Kind::Finalize))?;
        link::close(&self.waiter)
    }

    /// Releases the heap, once the network is closed.
    pub(crate) fn close(&self) -> Result<()> {
        self.clear_heap()?;
        self.space.set_open(false);
        Ok(())
    }

    /// Collective: initializes again after `close`.
    pub(crate) fn reopen(&self) -> Result<()> {
        if self.era() > 0 || recovery::is_troubled() {
            return Error::argument("the library can't be initialized again after a crash");
        }
        self.space.set_open(true);
        self.waiter
            .meet(&self.world().mailbox, Call::plain(Kind::Initialize))?;
        link::open(
            self.process,
            &self.space,
            &self.settings,
            locked(&self.heap).budget,
        )
        .map(drop)
    }

    /// This PE's number at launch, by which the core knows it.
    #[inline]
    pub fn identity(&self) -> u32 {
        self.process.pe
    }

    /// This PE's number as the program sees it.
    #[inline]
    pub fn my_pe(&self) -> u32 {
        self.world().my_pe()
    }

    #[inline]
    pub fn n_pes(&self) -> u32 {
        self.world().n_pes()
    }

    #[inline]
    pub fn world(&self) -> &Team {
        &self.predefined().world
    }

    #[inline(always)]
    pub(crate) fn predefined(&self) -> &Predefined {
        // SAFETY: it came from a box, which is only retired, and so outlives the call.
        unsafe { &*self.predefined.load(Acquire) }
    }

    pub(crate) fn set_predefined(&self, predefined: Predefined) {
        let new = Box::into_raw(Box::new(predefined));
        // SAFETY: the old one came from a box too, and only this swap gets it.
        unsafe { crate::remains::retire_box(self.predefined.swap(new, AcqRel)) };
    }

    /// The PEs whose memory this one can load from and store to.
    pub fn shared(&self) -> &Team {
        &self.predefined().shared
    }

    /// Lets another PE run, if they are short of CPUs.
    pub fn step_aside(&self) {
        self.waiter.step_aside();
    }

    /// The PE that has this number in the world.
    #[inline(always)]
    pub fn check_pe(&self, pe: i32) -> Result<u32> {
        let size = self.n_pes();
        if pe as u32 >= size {
            return Err(Error::NoSuchPe {
                argument: "pe",
                pe,
                scope: "job",
                size,
            }
            .into());
        }
        Ok(self.world().roll().pe(pe as u32))
    }

    pub fn is_symmetric(&self, address: usize) -> bool {
        self.space.find(address).is_some()
    }

    /// Where `pe`'s copy of a symmetric object is mapped, if it is.
    pub fn pointer(&self, address: usize, pe: u32) -> Option<*mut u8> {
        crate::chaos::expose(pe);
        self.space
            .view(self.space.find(address)?, pe)
            .filter(|_| self.space.is_neighbour(pe))
    }
}
