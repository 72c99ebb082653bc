//! The barrier that no crash interrupts.
//!
//! Every PE hears of deaths in the same order, so survivors that agree on how many there have been
//! agree on who has died.

use super::status;
use crate::error::Result;
use crate::link;
use crate::observe::observed;
use crate::runtime::Runtime;
use crate::wait::Blocker;

impl Runtime {
    /// Collective over the survivors. Completes this PE's operations, and gives the number of
    /// unrepaired deaths, for all of which the handler has run.
    #[inline]
    pub fn ft_barrier(&'static self) -> Result<u32> {
        observed!(Collective::Barrier.on(self.world()), self.ft_barrier());
        if self.is_catching_up() {
            return Ok(0);
        }
        if status::is_troubled() && self.has_body_agreed() {
            return Ok(status::deaths());
        }
        let deaths = self.agree()?;
        if deaths > 0 {
            self.note_agreed_deaths();
        }
        Ok(deaths)
    }

    #[inline]
    pub(super) fn agree(&'static self) -> Result<u32> {
        if crate::tags::is_logging() {
            return self.barrier(self.world()).map(|()| 0);
        }
        if status::is_troubled() {
            status::refuse_in_handler()?;
            // A handler that is still running may have broken this PE's waits. Its death must count,
            // even if the dead PE had come this far.
            drop(self.news());
        }
        let deaths = match link::current() {
            Some(link) => {
                self.listen()?;
                self.quiet_network()?;
                link.vote(&self.waiter)?
            }
            None => {
                self.require_oshrun()?;
                self.waiter
                    .meet_survivors(&self.predefined().survivors, status::deaths())?
            }
        };
        if deaths > status::deaths() {
            self.await_listener(|| Blocker::Launcher, || status::deaths() >= deaths)?;
        }
        Ok(deaths)
    }
}
