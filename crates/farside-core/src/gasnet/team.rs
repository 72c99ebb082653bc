//! Teams, and the images that take part in their collectives.
//!
//! An image is a thread that calls collectives. Each is a member in its own right, so a node's images
//! need not meet before they talk to other nodes. Only the team of all nodes has more than one a node.

use super::barrier::Barrier;
use super::{Collective, Gasnet, Pattern, Syncs};
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use farside_proto::digest::digest;
use std::cell::Cell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

/// Who takes part in a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Party {
    Nodes,
    Images,
}

/// A count that starts again in each era.
#[derive(Default)]
pub(super) struct Serial {
    era: AtomicU32,
    count: AtomicU32,
}

impl Serial {
    /// The last number given out in this era, or 0.
    #[inline(always)]
    pub fn last(&self, era: u32) -> u32 {
        if self.era.load(Relaxed) == era {
            self.count.load(Relaxed)
        } else {
            0
        }
    }

    #[inline(always)]
    pub fn next(&self, era: u32) -> u32 {
        let next = self.last(era).wrapping_add(1);
        self.era.store(era, Relaxed);
        self.count.store(next, Relaxed);
        next
    }
}

/// What a member keeps between calls.
#[derive(Default)]
pub(super) struct Seat {
    pub barrier: Barrier,
    pub collectives: Serial,
}

pub(super) struct Images {
    /// By number at launch.
    counts: Box<[u32]>,
    seats: Box<[Seat]>,
}

thread_local! {
    /// This thread's place among its node's images.
    static IMAGE: Cell<Option<u32>> = const { Cell::new(None) };
}

#[derive(Clone, Copy)]
pub(super) struct Member {
    /// As the client counts, the dead included.
    pub number: u32,
    pub pe: u32,
}

/// The living members of a party, by rank.
pub(super) struct Roll {
    era: u32,
    pub channel: u64,
    pub members: Box<[Member]>,
    /// How many numbers there are.
    pub size: u32,
    /// The rank of this node's first member.
    first: u32,
}

/// The calling thread's place in a party.
pub(super) struct Place<'a> {
    pub roll: Arc<Roll>,
    pub rank: u32,
    pub seat: &'a Seat,
}

#[derive(Default)]
pub struct Team {
    identity: u64,
    /// `None` for the team of all nodes, which follows the world through repairs.
    pes: Option<Box<[u32]>>,
    pub(super) seat: Seat,
    rolls: Mutex<[Option<Arc<Roll>>; 2]>,
}

impl Team {
    pub(super) fn world() -> Self {
        Self::default()
    }

    #[inline(always)]
    pub(super) fn is_world(&self) -> bool {
        self.pes.is_none()
    }
}

impl Gasnet {
    #[inline(always)]
    pub fn all_nodes(&self) -> &Team {
        &self.world
    }

    /// The team's PEs, in order.
    pub fn pes_of(&self, team: &Team) -> Vec<u32> {
        match &team.pes {
            Some(pes) => pes.to_vec(),
            None => self.runtime.world().roll().iter().collect(),
        }
    }

    /// Makes this thread the image with this number. `counts` gives each node's images.
    pub fn become_image(&self, counts: &[u32], image: u32) -> Result<()> {
        if let Some(node) = counts.iter().position(|&count| count == 0) {
            return Error::argument(format!(
                "images[{node}] is 0, but every node needs an image"
            ));
        }
        let me = self.runtime.my_pe() as usize;
        let first: u32 = counts[..me].iter().sum();
        if !(first..first + counts[me]).contains(&image) {
            let last = first + counts[me] - 1;
            return Error::argument(format!(
                "my_image is {image}, but this node has images {first} to {last}"
            ));
        }
        self.images.get_or_init(|| {
            let mut by_pe = vec![1; self.peers.len()];
            for (pe, &count) in self.runtime.world().roll().iter().zip(counts) {
                by_pe[pe as usize] = count;
            }
            Images {
                counts: by_pe.into(),
                seats: (0..counts[me]).map(|_| Seat::default()).collect(),
            }
        });
        IMAGE.set(Some(image - first));
        Ok(())
    }

    /// The images of a party that is more than its nodes, and this thread's place among this node's.
    #[inline(always)]
    pub(super) fn image(&self, team: &Team, party: Party) -> Result<Option<(&Images, u32)>> {
        let Some(images) = self
            .images
            .get()
            .filter(|_| party == Party::Images && team.is_world())
        else {
            return Ok(None);
        };
        match IMAGE.get().or((images.seats.len() == 1).then_some(0)) {
            Some(index) => Ok(Some((images, index))),
            None => {
                Error::argument("this thread has not called gasnet_coll_init, so it is no image")
            }
        }
    }

    #[inline(always)]
    pub(super) fn seat<'a>(&'a self, team: &'a Team, party: Party) -> Result<&'a Seat> {
        let image = self.image(team, party)?;
        Ok(image.map_or(&team.seat, |(images, index)| &images.seats[index as usize]))
    }

    pub(super) fn place<'a>(&'a self, team: &'a Team, party: Party) -> Result<Place<'a>> {
        let (image, era) = (self.image(team, party)?, self.runtime.era());
        let slot = &mut locked(&team.rolls)[usize::from(image.is_some())];
        slot.take_if(|roll| roll.era != era);
        let roll = slot
            .get_or_insert_with(|| Arc::new(self.roll(team, image.map(|(images, _)| images), era)));
        Ok(Place {
            rank: roll.first + image.map_or(0, |(_, index)| index),
            roll: roll.clone(),
            seat: self.seat(team, party)?,
        })
    }

    fn roll(&self, team: &Team, images: Option<&Images>, era: u32) -> Roll {
        let (world, mut members, mut size) = (self.runtime.world(), Vec::new(), 0);
        for pe in self.pes_of(team) {
            let count = images.map_or(1, |images| images.counts[pe as usize]);
            if world.rank_of(pe).is_some() {
                members.extend((size..size + count).map(|number| Member { number, pe }));
            }
            size += count;
        }
        let first = members
            .iter()
            .position(|member| member.pe == self.runtime.identity());
        Roll {
            era,
            channel: digest((team.identity, images.is_some())),
            first: first.expect("a PE has only the teams that it is in") as u32,
            members: members.into(),
            size,
        }
    }

    /// This thread's number among the team's images, and among its node's.
    pub fn image_numbers(&self, team: &Team) -> Result<(u32, u32)> {
        let Place { roll, rank, .. } = self.place(team, Party::Images)?;
        Ok((roll.members[rank as usize].number, rank - roll.first))
    }

    /// Collective over the nodes of `parent`. Those with the same colour form a team, in the order
    /// of their keys and then of their ranks.
    pub fn split(&self, parent: &Team, colour: u32, key: u32) -> Result<Team> {
        let place = self.place(parent, Party::Nodes)?;
        let (mine, mut all) = ([colour, key], vec![[0u32; 2]; place.roll.size as usize]);
        let gather = Collective {
            pattern: Pattern::GatherAll,
            dest: all.as_mut_ptr() as usize,
            source: mine.as_ptr() as usize,
            bytes: size_of_val(&mine),
            syncs: Syncs::default(),
        };
        // SAFETY: the buffers outlast the wait, which abandons the operation if it fails.
        self.await_any(&[unsafe { self.start_collective(parent, Party::Nodes, &gather)? }])?;
        let mut members = place.roll.members.to_vec();
        members.retain(|member| all[member.number as usize][0] == colour);
        members.sort_by_key(|member| all[member.number as usize][1]);
        let era = self.runtime.era();
        Ok(Team {
            identity: digest((
                parent.identity,
                era,
                place.seat.collectives.last(era),
                colour,
            )),
            pes: Some(members.iter().map(|member| member.pe).collect()),
            ..Team::default()
        })
    }
}
