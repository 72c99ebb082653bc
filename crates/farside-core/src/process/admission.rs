//! How a process gets its seat: from `oshrun`'s ticket, from another launcher, or by itself.

use super::foreign::{self, Foreign};
use super::{FOREIGN, PROCESS, Process, departure, descriptors};
use crate::error::{Error, Result};
use farside_bootstrap::Launch;
use farside_sys::board::Phase;
use farside_sys::image::Image;
use farside_sys::job::{Node, Ticket};
use farside_sys::{pages, process, settings};
use std::os::fd::{FromRawFd, OwnedFd};
use std::sync::Once;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

impl Process {
    /// Takes the seat that `oshrun` gave, or prepares to join another launcher, and moves the
    /// globals to shared memory. A failure is kept for `join` to report.
    ///
    /// # Safety
    /// No other thread may write to the executable's globals or use the environment meanwhile.
    pub unsafe fn load() {
        let launch = Launch::of_this_process();
        let ticket = settings::TICKET.text().unwrap_or_default();
        // SAFETY: passed on from the caller.
        let outcome = unsafe {
            launch.claim();
            match launch.detect() {
                _ if !ticket.is_empty() => Self::admit(&ticket),
                Ok(Some(protocol)) => Foreign::prepare(protocol).map(|foreign| {
                    FOREIGN.get_or_init(|| foreign);
                    None
                }),
                Ok(None) => Ok(None),
                Err(error) => Err(foreign::cannot_start(error)),
            }
        };
        if let Some(outcome) = outcome.transpose() {
            let _ = PROCESS.set(outcome.map_err(|error| error.to_string()));
        }
    }

    /// The process, which becomes a job of one PE if no launcher started it. Under a foreign
    /// launcher, the first call is collective.
    pub fn join() -> Result<&'static Self> {
        static WATCH: Once = Once::new();
        let outcome = PROCESS.get_or_init(|| {
            let joined = FOREIGN
                .get()
                .map_or_else(|| Self::alone(None), Foreign::join);
            joined.map_err(|error| error.to_string())
        });
        let process = outcome
            .as_ref()
            .map_err(|cause| Error::Start(cause.clone()))?;
        if let Some(cause) = &process.refusal {
            return refuse(cause);
        }
        // From here on, a program that this one starts is not a PE of this job.
        process::blank_variable(settings::TICKET);
        descriptors().for_each(process::close_on_exec);
        let mut watching = Ok(());
        if FOREIGN.get().is_some() {
            WATCH.call_once(|| watching = departure::watch_neighbours(process));
        }
        watching.map(|()| process)
    }

    fn alone(lifeline: Option<OwnedFd>) -> Result<Self> {
        let node = Node::create(&[0]).map_err(Error::system("create the job's memory"))?;
        Ok(Self {
            node,
            index: 0,
            pe: 0,
            pes: 1,
            image: dynamic_image()?,
            cluster: None,
            lifeline,
            refusal: None,
        })
    }

    /// Gives `None` in a helper that a PE started before its `shmem_init`.
    unsafe fn admit(ticket: &str) -> Result<Option<Self>> {
        let Some(ticket) = Ticket::parse(ticket).filter(Ticket::is_intact) else {
            return refuse(
                "the descriptors that oshrun passed are gone: \
                 a wrapper between oshrun and the program must leave inherited descriptors open",
            );
        };
        // SAFETY: the supervisor passed these descriptors for the library alone to use.
        let [descriptors @ .., lifeline] = [
            ticket.memory,
            ticket.bell,
            ticket.mail,
            ticket.summons,
            ticket.lifeline,
        ]
        .map(|fd| unsafe { OwnedFd::from_raw_fd(fd) });
        let node = Node::open(descriptors).map_err(Error::system("open the job's memory"))?;
        let Some(seat) = node.seats().get(ticket.seat as usize) else {
            return refuse("the launcher's ticket names a seat that does not exist");
        };
        let (holder, me) = (seat.process.load(Acquire), std::process::id());
        if holder != me && process::is_alive(holder) {
            return Ok(None);
        }
        if seat.phase() != Phase::Outside {
            // As in a debugger's second run. Nobody else needs the used memory.
            if ticket.pes == 1 {
                process::blank_variable(settings::TICKET);
                process::line_buffer_stdout();
                return Self::alone(Some(lifeline)).map(Some);
            }
            return refuse(
                "this PE has already run an OpenSHMEM program: start each with its own oshrun",
            );
        }
        seat.process.store(me, Relaxed);
        let pe = seat.pe.load(Relaxed);
        let image = Image::of_executable();
        let cluster = node
            .cluster()
            .map_err(Error::system("read the job's roster"))?;
        let mut this = Self {
            cluster,
            node,
            index: ticket.seat,
            pe,
            pes: ticket.pes,
            image,
            lifeline: Some(lifeline),
            refusal: None,
        };
        // SAFETY: passed on from the caller.
        let shared = dynamic_image().and_then(|_| unsafe { this.share_globals(holder != 0) });
        this.refusal = shared.err().map(|error| error.to_string());
        process::line_buffer_stdout();
        Ok(Some(this))
    }

    /// `stale` says that an earlier program in this seat has left its globals behind.
    unsafe fn share_globals(&self, stale: bool) -> Result<()> {
        let digest = self.image.digest();
        if self
            .header()
            .image
            .compare_exchange(0, digest, AcqRel, Acquire)
            .is_err_and(|first| first != digest)
        {
            return refuse(
                "the PEs run different executables, so their global variables are not symmetric",
            );
        }
        for (segment, offset) in self.shared_segments() {
            let span = self.image.writable_span().len() as u64;
            self.header().globals_span.store(span, Relaxed);
            let file = self.node.memory();
            let stale_bytes = if stale {
                segment.pages().len() as u64
            } else {
                0
            };
            pages::discard(file, offset..offset + stale_bytes)
                // SAFETY: passed on from the caller.
                .and_then(|()| unsafe { pages::share(segment, file, offset) })
                .map_err(Error::system("move the global variables to shared memory"))?;
        }
        Ok(())
    }
}

pub(super) fn dynamic_image() -> Result<Image> {
    let image = Image::of_executable();
    if !image.is_dynamic {
        return refuse(
            "the program is fully static, which puts the C library's own state among its symmetric \
             globals: link without -static (the static libfarside.a is fine)",
        );
    }
    Ok(image)
}

fn refuse<T>(cause: &str) -> Result<T> {
    Err(Error::Start(cause.to_owned()).into())
}
