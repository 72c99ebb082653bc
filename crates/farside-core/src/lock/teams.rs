//! Locks over a team, whose counters are on one of its members.

use crate::error::Result;
use crate::handles::Handle;
use crate::lifecycle::locked;
use crate::runtime::Runtime;
use crate::space::Place;
use crate::team::Team;
use std::sync::Mutex;

/// Each that this PE holds, with its team, so that a repair can take it again.
static HELD: Mutex<Vec<(Place, Handle)>> = Mutex::new(Vec::new());

impl Runtime {
    pub fn set_team_lock(&self, team: Handle, address: usize) -> Result<()> {
        self.set_lock_in(self.valid_team(team)?, address)?;
        self.note_team_lock(team, address)
    }

    /// Takes the lock if it is free, and says whether it did.
    pub fn try_team_lock(&self, team: Handle, address: usize) -> Result<bool> {
        let taken = self.try_lock_in(self.valid_team(team)?, address)?;
        if taken {
            self.note_team_lock(team, address)?;
        }
        Ok(taken)
    }

    /// Completes this PE's operations, and passes the lock on.
    pub fn clear_team_lock(&self, team: Handle, address: usize) -> Result<()> {
        self.clear_lock_in(self.valid_team(team)?, address)?;
        // Another thread may have taken it again already, so only one note goes.
        let (note, mut held) = ((self.locate_lock(address)?, team), locked(&HELD));
        let position = held.iter().position(|&other| other == note);
        position.map(|position| held.swap_remove(position));
        Ok(())
    }

    fn note_team_lock(&self, team: Handle, address: usize) -> Result<()> {
        let place = self.locate_lock(address)?;
        locked(&HELD).extend((!self.is_catching_up()).then_some((place, team)));
        Ok(())
    }

    /// The team over which this PE holds a lock.
    pub(super) fn team_of_lock(&self, place: Place) -> &Team {
        let note = locked(&HELD)
            .iter()
            .copied()
            .find(|&(held, _)| held == place);
        let team = note.and_then(|(_, team)| self.team(team).ok()?);
        team.unwrap_or(self.world())
    }

    pub(super) fn forget_team_locks(&self) {
        locked(&HELD).clear();
    }
}
