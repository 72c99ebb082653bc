//! Operations that return at once, with a request by which the program completes them.

use crate::error::{Error, Result};
use crate::link;
use crate::observe::{Outcome, observed};
use crate::runtime::Runtime;
use farside_net::{Interrupted, Milestone, Wait};
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::fence;

mod lanes;
mod workers;

pub(crate) use workers::defers;

/// An operation that may still be under way. Dropping the request does not stop it.
#[derive(Default)]
#[must_use]
pub struct Request(Option<Pending>);

enum Pending {
    Transfers { milestone: Milestone, era: u32 },
    Collective(lanes::Ticket),
}

impl Request {
    /// Whether the operation is known to be over, without another look.
    pub fn is_complete(&self) -> bool {
        self.0.is_none()
    }
}

impl Outcome for Request {
    const NONE: Self = Self(None);

    fn code(&self) -> u64 {
        match &self.0 {
            Some(Pending::Collective(ticket)) => ticket.number,
            _ => 0,
        }
    }
}

/// Looks once instead of waiting.
struct Glance;

impl Wait for Glance {
    fn wait(
        &self,
        _: usize,
        done: &mut dyn FnMut() -> bool,
    ) -> std::result::Result<(), Interrupted> {
        if done() { Ok(()) } else { Err(Interrupted) }
    }
}

impl Runtime {
    /// Starts to complete every operation so far on `pe`, or on all PEs.
    #[inline]
    pub fn start_quiet(&self, pe: Option<u32>) -> Result<Request> {
        observed!(
            Event::Quiet(pe.as_ref().map(std::slice::from_ref)),
            self.start_quiet(pe)
        );
        fence(SeqCst);
        let is_near = |pe| self.space.is_neighbour(pe);
        let Some(link) = link::current().filter(|_| !pe.is_some_and(is_near)) else {
            return Ok(Request::default());
        };
        let pe = pe.map(|pe| pe as usize);
        let milestone = link.call(&self.waiter, |network, _| network.milestone(pe))?;
        let era = self.era();
        Ok(Request(Some(Pending::Transfers { milestone, era })))
    }

    /// Starts a fence, which orders the operations so far before those that follow its completion.
    pub fn start_fence(&self) -> Result<Request> {
        observed!(Event::Fence(None), self.start_fence());
        fence(Release);
        match link::current().map(|link| link.network.fence(&Glance)) {
            Some(Err(_)) => self.start_quiet(None),
            _ => Ok(Request::default()),
        }
    }

    /// Says whether the operation is over. Like a wait, it leaves the request complete on an error.
    pub fn test_request(&'static self, request: &mut Request) -> Result<bool> {
        let is_over = match &request.0 {
            None => true,
            Some(Pending::Collective(ticket)) => self.is_served(ticket),
            Some(Pending::Transfers { milestone, era }) => link::current()
                .filter(|_| *era == self.era())
                .is_none_or(|link| {
                    link.network.progress();
                    link.network.has_passed(milestone).unwrap_or(true)
                }),
        };
        if is_over {
            self.wait_request(request)?;
        } else {
            self.waiter.step_aside();
        }
        Ok(is_over)
    }

    /// Returns when the library is done with the operation's buffers, even after a crash.
    pub fn wait_request(&'static self, request: &mut Request) -> Result<()> {
        match request.0.take() {
            None => {}
            Some(Pending::Collective(ticket)) => self.redeem(&ticket)?,
            // A repair has finished or discarded all earlier traffic.
            Some(Pending::Transfers { era, .. }) if era != self.era() => {
                return Err(Error::Crashed.into());
            }
            Some(Pending::Transfers { milestone, .. }) => {
                let link = crate::link::required()?;
                link.call(&self.waiter, |network, wait| network.pass(&milestone, wait))?;
            }
        }
        fence(Acquire);
        Ok(())
    }
}
