//! A quiet in two steps, the first of which never waits.

use crate::engine::Mark;
use crate::{Network, Result, Wait};

/// The puts, gets and atomics that had been started at some moment.
#[derive(Clone, Default)]
pub struct Milestone(Vec<(usize, Mark)>);

impl Network {
    /// Sends what is packed, and marks every operation so far on `pe`, or on all PEs.
    pub fn milestone(&self, pe: Option<usize>) -> Result<Milestone> {
        match pe {
            Some(pe) => self.milestone_of(&[pe]),
            None => {
                let pes = self.lock().unsettled_peers().to_vec();
                self.milestone_of(&pes)
            }
        }
    }

    pub(crate) fn milestone_of(&self, pes: &[usize]) -> Result<Milestone> {
        let mut engine = self.lock();
        let mut marks = Vec::with_capacity(pes.len());
        for &pe in pes {
            if !engine.is_abandoned(pe) {
                engine.check(pe)?;
                marks.push((pe, engine.mark(pe)));
            }
        }
        Ok(Milestone(marks))
    }

    /// Whether the operations are complete, those on abandoned PEs aside. It makes no
    /// [`progress`](Self::progress) itself.
    pub fn has_passed(&self, milestone: &Milestone) -> Result<bool> {
        let (engine, mut is_complete) = (self.lock(), true);
        for &(pe, mark) in &milestone.0 {
            if !engine.is_abandoned(pe) {
                engine.check(pe)?;
                is_complete &= engine.has_reached(pe, mark);
            }
        }
        Ok(is_complete)
    }

    /// Waits until the milestone [has passed](Self::has_passed).
    pub fn pass(&self, milestone: &Milestone, wait: &dyn Wait) -> Result<()> {
        let mut marks = milestone.0.iter();
        marks.try_for_each(|&(pe, mark)| self.settle(pe, mark, wait))
    }
}
