//! Agreeing, after a repair, on the checkpoint that stands, and making it whole again.

use super::{Newest, SHOWN_BYTES, Session};
use crate::aside::nap_until;
use crate::ending;
use crate::error::{Error, Result};
use bytemuck::{Pod, Zeroable};
use farside_proto::checkpoint::Id;
use farside_proto::checkpoint::survey::{self, Memory};
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

/// A member's [`Memory`], as it travels.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Answer {
    held: [u64; 3],
    marks: [u64; 3],
    is_replacement: u64,
    is_writing: u64,
    /// What its seat shows the launcher.
    progress: u64,
}

impl Answer {
    fn memory(&self) -> Memory {
        let [begun, ready, committed] = self.marks.map(Id);
        Memory {
            held: self.held.map(Id),
            begun,
            ready,
            committed,
        }
    }
}

/// A member that lacks its part, and one on whose node a copy is, by rank.
pub(super) struct Errand {
    pub lacking: u32,
    pub server: Option<u32>,
}

impl Session<'_> {
    /// Collective, once in each era after the first.
    pub(super) fn settle(&mut self) -> Result<()> {
        let era = self.runtime.era();
        if self.kept.era == Some(era) {
            return Ok(());
        }
        self.kept.newest = Newest::Unknown;
        self.kept.is_tidy = false;
        let known = self.kept.store.shelf(self.me()).memory();
        let progress = &self.runtime.process.seat().checkpoints;
        let answers = self.gather(Answer {
            progress: progress.load(SeqCst),
            held: known.held.map(|id| id.0),
            marks: [known.begun, known.ready, known.committed].map(|id| id.0),
            is_replacement: self.runtime.is_catching_up().into(),
            is_writing: (self.kept.desk.pinned() != Id::NONE).into(),
        })?;
        let members: Vec<Memory> = answers.iter().map(Answer::memory).collect();
        let committed = members.iter().map(|member| member.committed).max();
        let committed = committed.unwrap_or_default();

        let mut lost = (0..self.runtime.world().size()).collect();
        for (age, id) in survey::candidates(&members).into_iter().enumerate() {
            let errands = self.find_copies(id, &members)?;
            let unserved = errands.iter().filter(|errand| errand.server.is_none());
            let unserved: Vec<u32> = unserved.map(|errand| errand.lacking).collect();
            if unserved.is_empty() {
                let furthest = answers.iter().map(|answer| answer.progress).max();
                progress.fetch_max(furthest.unwrap_or(0) + u64::from(id > committed), SeqCst);
                self.note_setback(id, committed);
                self.kept.newest = Newest::Held(id);
                self.fetch_copies(id, &errands)?;
                let is_idle = answers.iter().all(|answer| answer.is_writing == 0);
                self.make_safe(id, is_idle)?;
                self.kept.era = Some(era);
                return Ok(());
            }
            if age == 0 || id == committed {
                lost = unserved;
            }
        }

        // With no survivor, the launcher goes on only if there has been a commit.
        let has_survivor = answers.iter().any(|answer| answer.is_replacement == 0);
        // One node forgets nothing, so there a checkpoint that is not whole never was.
        let may_have_forgotten = self.runtime.process.cluster.is_some();
        if committed != Id::NONE
            || may_have_forgotten && (survey::may_have_committed(&members) || !has_survivor)
        {
            self.fall_back(&lost, committed)?;
        } else {
            self.kept.store.forget_after(self.me(), Id::NONE);
        }
        self.kept.era = Some(era);
        Ok(())
    }

    /// Collective. Says who can serve each member whose own node lacks its part of `id`.
    fn find_copies(&self, id: Id, members: &[Memory]) -> Result<Vec<Errand>> {
        let world = self.runtime.world();
        let lacks = |&rank: &u32| !members[rank as usize].held.contains(&id);
        let lacking: Vec<u32> = (0..world.size()).filter(lacks).collect();
        let mut errands = Vec::new();
        for batch in lacking.chunks(SHOWN_BYTES * 8) {
            let mut here = [0u8; SHOWN_BYTES];
            for (bit, &rank) in batch.iter().enumerate() {
                let is_here = self.kept.store.find(world.pe(rank), id).is_some();
                here[bit / 8] |= u8::from(is_here) << (bit % 8);
            }
            let all = self.gather(here)?;
            for (bit, &lacking) in batch.iter().enumerate() {
                let has_it = |&rank: &u32| all[rank as usize][bit / 8] >> (bit % 8) & 1 == 1;
                let servers: Vec<u32> = (0..world.size()).filter(has_it).collect();
                let server = servers.get(bit % servers.len().max(1)).copied();
                errands.push(Errand { lacking, server });
            }
        }
        Ok(errands)
    }

    /// Collective, when every member has its part of `id`. Restores the copies, and commits it.
    fn make_safe(&mut self, id: Id, is_idle: bool) -> Result<()> {
        let (store, me) = (&self.kept.store, self.me());
        // An attempt that was passed over must not come back when its missing PE is shrunk away.
        store.forget_after(me, id);
        let keepers = self.keepers();
        if !keepers.is_empty() {
            let sizes = self.gather(self.held_slot().map_or(0, |slot| store.bytes(slot)))?;
            self.send_copies(id, &keepers, &sizes)?;
        }
        self.meet()?;
        self.adopt(id, is_idle);
        Ok(())
    }

    /// Collective. Turns to the disk for a commit that these ranks have lost.
    fn fall_back(&mut self, lost: &[u32], committed: Id) -> Result<()> {
        self.await_writer()?;
        self.meet()?;
        self.kept.newest = self.load()?.unwrap_or(Newest::Lost {
            first: self.runtime.world().pe(lost[0]),
            count: lost.len(),
        });
        if let Newest::Held(id) = self.kept.newest {
            let path = self.path_of(id.number());
            self.warn(&format!("the checkpoint in memory is lost: using {path}"));
            self.make_safe(id, false)?;
        }
        self.kept.desk.highest.fetch_max(committed.number(), SeqCst);
        Ok(())
    }

    fn note_setback(&self, id: Id, committed: Id) {
        if id < committed {
            let [lost, used] = [committed, id].map(Id::number);
            self.warn(&format!(
                "checkpoint {lost} is not whole for these PEs: using checkpoint {used}"
            ));
        }
    }

    /// Lets this node's writer finish, so that the directory holds all that it will and stays
    /// still. This waits for the disk and for no PE, so it can be no part of a deadlock.
    fn await_writer(&self) -> Result<()> {
        let desk = &self.kept.desk;
        let is_written = || desk.done.get() >= desk.committed.get();
        match nap_until(Duration::from_millis(1), is_written, || {
            !ending::has_begun()
        }) {
            true => Ok(()),
            false => Err(Error::Ending.into()),
        }
    }

    /// Why a rollback is impossible. `first` is a number at launch.
    pub(super) fn lament(&self, first: u32, count: usize) -> String {
        let first = self.runtime.world().number_of(first).unwrap_or(first);
        let pes = match count {
            1 => format!("PE {first}"),
            _ => format!("PE {first} and {} more", count - 1),
        };
        let disk = match &self.kept.directory {
            Some(path) => format!("{} holds no whole checkpoint", path.display()),
            None => "there is none on disk (see oshrun --checkpoint-dir)".to_owned(),
        };
        format!(
            "the checkpoint is lost: no node is left with the memory of {pes} or its copy, and {disk}"
        )
    }
}
