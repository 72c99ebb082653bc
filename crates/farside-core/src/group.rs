//! Groups: teams that their members create alone, from a set.
//!
//! The k-th creation of a set on one member pairs with the k-th on each other, and nothing is kept
//! for a set in between. On a node the first member [invites](invitation) the others to a mailbox.
//! Between nodes they meet on a channel named after the set, whose messages keep their order, and
//! agree there on a channel of the group's own.

use crate::error::{Error, Result};
use crate::handles::Handle;
use crate::mailbox::{Call, Kind};
use crate::objects::{INVALID, TEAM_NUMA, TEAM_SHARED, TEAM_WORLD};
use crate::observe::observed;
use crate::runtime::Runtime;
use crate::team::{self, Plan, Team};
use farside_proto::members::Members;
use farside_proto::set::Set;
use std::hash::{DefaultHasher, Hash, Hasher};

mod invitation;

/// Marks the channels on which teams are founded. Active sets and teams set a higher bit.
const FOUNDING: u64 = 1 << 61;

/// Two independent hashes, the same in every process: one to pair creations, and one to check.
fn fingerprint(name: impl Hash) -> (u64, u64) {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    let key = FOUNDING | hasher.finish() >> 3;
    name.hash(&mut hasher);
    (key, hasher.finish())
}

impl Runtime {
    /// All of the program's PE numbers.
    pub fn world_set(&self) -> Set {
        Set::all(self.n_pes())
    }

    /// The program's numbers of a team's PEs.
    pub fn set_of(&self, team: &Team) -> Set {
        let world = self.world();
        if team.n_pes() == world.n_pes() {
            return self.world_set();
        }
        let numbers = team.roll().iter().filter_map(|pe| world.number_of(pe));
        numbers.collect()
    }

    /// Collective over `set`, which holds the program's numbers, and a barrier among them. Gives the
    /// team of those PEs in ascending order, or [`INVALID`] at once to any other PE.
    pub fn create_group(&self, set: &Set) -> Result<Handle> {
        if set.index_of(self.my_pe()).is_none() {
            return Ok(INVALID);
        }
        let world = self.world();
        let roll = set
            .iter()
            .map(|number| world.check_number("a PE of the set", number as i32));
        self.create_team(roll.collect::<Result<_>>()?)
    }

    /// Like [`split_strided`](Self::split_strided), but collective over the new team alone.
    pub fn create_strided(&self, parent: &Team, triplet: [i32; 3]) -> Result<Option<Handle>> {
        let [start, stride, size] = triplet.map(i64::from);
        let create = |roll: Members| match roll.rank_of(self.identity()) {
            Some(_) => self.create_team(roll),
            None => Ok(INVALID),
        };
        parent
            .roll()
            .select(start, stride, size)
            .map(create)
            .transpose()
    }

    fn create_team(&self, roll: Members) -> Result<Handle> {
        observed!(
            Event::Collective(
                Gathering {
                    roll: &roll.clone(),
                    channel: 1
                },
                Collective::Barrier
            ),
            self.create_team(roll)
        );
        if self.is_catching_up() {
            return self.recreate_team(roll, 0);
        }
        self.quiet_network()?;
        let pes = Vec::from_iter(roll.iter());
        self.register_team(self.found_team(roll, pes)?)
    }

    /// Collective over `roll`, whose PEs pass the same `name`. The team has no handle yet.
    pub(crate) fn found_team(&self, roll: Members, name: impl Hash) -> Result<Team> {
        let (key, check) = fingerprint(name);
        let members = self.living(&roll);
        let _turn = self.take_turn(key)?;
        let neighbours = team::neighbours(self.process, &members);
        let block = match crate::tags::is_logging() {
            // An invitation is in no log, and a replacement would wait for it in vain.
            true => self.idle_mailbox(neighbours.size())?,
            false => self.invite(key, &neighbours)?,
        };
        let on_channel = |channel| {
            let plan = Plan {
                roll: roll.clone(),
                channel,
                label: 0,
            };
            Team::new(self.process, plan, members.clone(), block.clone())
        };
        let founders = on_channel(key);
        let call = Call::new(Kind::Split, Call::digest(check), 0);
        let channels = self.gather_values(&founders, call, self.fresh_channel())?;
        let mut team = on_channel(channels[0]);
        team.mailbox = founders.mailbox;
        Ok(team)
    }

    /// Collective over `group`, and a barrier. Gives the PEs of each `color` a group of their own,
    /// and [`INVALID`] for a negative one.
    pub fn split_group(&self, group: &Team, color: i32) -> Result<Handle> {
        observed!(
            Collective::Barrier.on(group),
            self.split_group(group, color)
        );
        self.quiet_network()?;
        self.split_color(group, color, 0, 0)
    }

    /// Collective over `parent`. Gives the PEs of each `color` a team, ordered by `key` and then as
    /// in the parent, and [`INVALID`] for a negative color.
    pub fn split_color(&self, parent: &Team, color: i32, key: i32, label: u32) -> Result<Handle> {
        observed!(
            Collective::Sync.on(parent),
            self.split_color(parent, color, key, label)
        );
        let choices = self.exchange_values(parent, [color, key])?;
        let mut fellows: Vec<(i32, u32)> = (0..)
            .zip(choices)
            .filter_map(|(rank, [theirs, key])| (theirs == color).then_some((key, rank)))
            .collect();
        fellows.sort_unstable();
        let roll = (color >= 0).then(|| fellows.iter().map(|&(_, rank)| parent.pe(rank)).collect());
        self.split(parent, [(roll, label)]).map(|[team]| team)
    }

    /// Collective over `group`, and a barrier. Gives another team of the same PEs.
    pub fn duplicate_group(&self, group: &Team) -> Result<Handle> {
        observed!(Collective::Barrier.on(group), self.duplicate_group(group));
        self.quiet_network()?;
        self.split(group, [(Some(group.roll().clone()), group.label())])
            .map(|[team]| team)
    }

    /// Collective over the group, and a barrier. Does nothing for [`INVALID`].
    ///
    /// # Safety
    /// As for [`destroy_team`](Self::destroy_team).
    pub unsafe fn free_group(&self, group: Handle) -> Result<()> {
        if let TEAM_WORLD | TEAM_SHARED | TEAM_NUMA = group {
            return Error::argument("a ready-made group can't be freed");
        }
        let Some(team) = self.team(group)? else {
            return Ok(());
        };
        self.barrier(team)?;
        // SAFETY: passed on from the caller.
        unsafe { self.destroy_team(group) }
    }
}
