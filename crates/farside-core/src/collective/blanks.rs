//! The collectives that keep a slot for each number, on a team with blanks among its numbers.

use crate::error::Result;
use crate::mailbox::Call;
use crate::rma::{Elements, Strides};
use crate::runtime::Runtime;
use crate::team::Team;

impl Runtime {
    /// Fills each member's slot of `dest` with `elements` from its copy of `source`. Both are
    /// checked, and `slot` is the distance between slots in bytes.
    #[cold]
    pub(super) fn fill_slots(
        &self,
        team: &Team,
        call: Call,
        (dest, slot): (usize, usize),
        source: usize,
        strides: Strides,
        elements: Elements,
    ) -> Result<()> {
        self.meet(team, call)?;
        let one = Elements {
            count: 1,
            ..elements
        };
        for (number, pe) in team.roll().iter().enumerate() {
            // SAFETY: the caller has checked all slots. A get from a blank does nothing.
            unsafe {
                self.get_strided(
                    (dest + number * slot) as _,
                    source,
                    strides,
                    one,
                    elements.count,
                    pe,
                )?
            };
        }
        self.complete_and_meet(team, call)
    }
}
