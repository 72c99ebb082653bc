//! The teams behind the deprecated active-set collectives.
//!
//! Nobody creates an active set, so its members find their mailbox in a directory on the node, and
//! the first to look puts it there. The pSync array is part of the key, which lets threads use one
//! set at once, but is never read or written.

use crate::arena::Block;
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::mailbox::{Call, Mailbox};
use crate::remains;
use crate::runtime::Runtime;
use crate::space::Access;
use crate::team::{self, Plan, Team};
use farside_proto::digest::digest;
use farside_proto::members::Members;
use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex};

/// The arguments that name a set.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Name {
    start: i32,
    log_stride: i32,
    size: i32,
    sync: usize,
}

struct ActiveSet {
    name: Name,
    team: Team,
}

/// The sets that this PE has used. They are kept for the whole era, as no call says when one is done with.
#[derive(Default)]
pub(crate) struct ActiveSets {
    /// Some of `all`. They change only under its lock, so that none outlasts its era.
    recent: [AtomicPtr<ActiveSet>; 32],
    all: Mutex<BTreeMap<Name, Arc<ActiveSet>>>,
    /// The NUMA team, which comes about in the same way.
    pub numa: Mutex<Option<Arc<Team>>>,
}

impl ActiveSets {
    /// At the start of an era.
    pub fn forget(&self) {
        remains::retire(locked(&self.numa).take());
        let mut all = locked(&self.all);
        self.recent
            .iter()
            .for_each(|recent| recent.store(std::ptr::null_mut(), Release));
        remains::retire(std::mem::take(&mut *all));
    }
}

impl Runtime {
    /// The team of PEs `start`, `start` + 2^`log_stride` and so on, which must include this one.
    #[inline]
    pub fn active_set(&self, start: i32, log_stride: i32, size: i32, sync: usize) -> Result<&Team> {
        let name = Name {
            start,
            log_stride,
            size,
            sync,
        };
        let digest = Call::digest(
            sync as u64 ^ (start as u64) << 20 ^ (log_stride as u64) << 36 ^ (size as u64) << 42,
        );
        let recent = &self.active_sets.recent[digest as usize >> 19];
        // SAFETY: the pointer is null or points at a set that is only retired, and so outlives the call.
        let set = match unsafe { recent.load(Acquire).as_ref() } {
            Some(set) if set.name == name => set,
            _ => self.find_active_set(name, recent)?,
        };
        Ok(&set.team)
    }

    #[cold]
    fn find_active_set(&self, name: Name, recent: &AtomicPtr<ActiveSet>) -> Result<&ActiveSet> {
        let mut all = locked(&self.active_sets.all);
        let set = match all.entry(name) {
            Entry::Occupied(known) => Arc::as_ptr(known.get()),
            Entry::Vacant(place) => Arc::as_ptr(place.insert(self.new_active_set(name)?.into())),
        };
        recent.store(set.cast_mut(), Release);
        // SAFETY: the map keeps the set until it is retired, so it outlives the call.
        Ok(unsafe { &*set })
    }

    fn new_active_set(&self, name: Name) -> Result<ActiveSet> {
        let roll = self.members_of(name)?;
        let members = self.living(&roll);
        let sync = self
            .space
            .locate("pSync", name.sync, size_of::<u64>(), Access::Write)?;
        let last = members.pe(members.size() - 1);
        let key = [
            u64::from(members.pe(0)) << 32 | u64::from(last),
            members.size().into(),
            sync.encode(),
        ];
        let block = self.rendezvous(key, team::neighbours(self.process, &members).size())?;
        // Bit 62 keeps the channel clear of the world's, and the hash of other sets'.
        let channel = 1 << 62 | digest(key) >> 2;
        let team = Team::new(
            self.process,
            Plan {
                roll,
                channel,
                label: 0,
            },
            members,
            block,
        );
        Ok(ActiveSet { name, team })
    }

    fn members_of(
        &self,
        Name {
            start,
            log_stride,
            size,
            ..
        }: Name,
    ) -> Result<Members> {
        let stride = (0..32).contains(&log_stride).then(|| 1 << log_stride);
        let members = stride.and_then(|stride| {
            self.world()
                .roll()
                .select(start.into(), stride, size.into())
        });
        let set =
            format!("the active set (PE_start {start}, logPE_stride {log_stride}, PE_size {size})");
        match members {
            Some(members) if members.rank_of(self.process.pe).is_some() => Ok(members),
            Some(_) => Error::argument(format!("{set} does not include this PE")),
            None => Error::argument(format!(
                "{set} is out of range: the job has PEs 0 to {}",
                self.n_pes() - 1
            )),
        }
    }

    /// Finds or adds the mailbox with this key.
    pub(crate) fn rendezvous(&self, key: [u64; 3], size: u32) -> Result<Block> {
        let directory = &self.arena.root().directory;
        let mut fresh: Option<Block> = None;
        let offset = directory[digest(key) as usize % directory.len()].find_or_add(
            key,
            |offset| -> Result<_> { Ok(&Mailbox::header_of(&self.arena.block(offset)?).entry) },
            || {
                let allocate = || self.arena.allocate(Mailbox::bytes_for(size));
                let block = fresh.take().map_or_else(allocate, Ok)?;
                Ok(fresh.insert(block).offset)
            },
        )?;
        if let Some(unused) = fresh.filter(|fresh| fresh.offset != offset) {
            Mailbox::discard(unused, size, &self.arena);
        }
        self.arena.block(offset)
    }
}
