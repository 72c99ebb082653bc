//! This process's place in the job, which it takes when the library loads.

use crate::ending;
use crate::error::{Error, Result};
use farside_sys::board::{Header, Phase, Seat};
use farside_sys::image::{Image, Segment};
use farside_sys::job::{Node, TICKET_VARIABLE, Ticket, layout};
use farside_sys::mapping::Mapping;
use farside_sys::roster::Cluster;
use farside_sys::{pages, process};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::time::Duration;

static PROCESS: OnceLock<std::result::Result<Process, String>> = OnceLock::new();

pub(crate) struct Process {
    pub node: Node,
    /// This PE's index among the node's seats.
    pub index: u32,
    pub pe: u32,
    pub pes: u32,
    pub image: Image,
    /// The job's nodes, unless this is the only one.
    pub cluster: Option<Cluster>,
    /// Closes when the supervisor dies. A job of one PE without a launcher has none.
    pub lifeline: Option<OwnedFd>,
}

impl Process {
    /// Takes the seat that the launcher gave, if it gave one, and moves the globals to shared
    /// memory. A failure is kept for `join` to report.
    ///
    /// # Safety
    /// No other thread may write to the executable's globals meanwhile.
    pub unsafe fn load() {
        let Some(ticket) = std::env::var(TICKET_VARIABLE)
            .ok()
            .filter(|text| !text.is_empty())
        else {
            return;
        };
        // SAFETY: passed on from the caller.
        if let Some(outcome) = unsafe { Self::admit(&ticket) }.transpose() {
            let _ = PROCESS.set(outcome.map_err(|error| error.to_string()));
        }
    }

    /// The process, if it has a seat so far.
    pub fn current() -> Option<&'static Self> {
        PROCESS.get()?.as_ref().ok()
    }

    /// The process, which becomes a job of one PE if no launcher started it.
    pub fn join() -> Result<&'static Self> {
        let outcome = PROCESS.get_or_init(|| Self::alone(None).map_err(|error| error.to_string()));
        let process = outcome
            .as_ref()
            .map_err(|cause| Error::Start(cause.clone()))?;
        // From here on, a program that this one starts is not a PE of this job.
        process::blank_variable(TICKET_VARIABLE);
        process.descriptors().for_each(process::close_on_exec);
        Ok(process)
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
        let [memory, bell, mail, lifeline] =
            [ticket.memory, ticket.bell, ticket.mail, ticket.lifeline]
                .map(|fd| unsafe { OwnedFd::from_raw_fd(fd) });
        let node =
            Node::open(memory, bell, mail).map_err(Error::system("open the job's memory"))?;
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
                process::blank_variable(TICKET_VARIABLE);
                process::line_buffer_stdout();
                return Self::alone(Some(lifeline)).map(Some);
            }
            return refuse(
                "this PE has already run an OpenSHMEM program: start each with its own oshrun",
            );
        }
        seat.process.store(me, Relaxed);
        let pe = seat.pe.load(Relaxed);
        let image = dynamic_image()?;
        let cluster = node
            .cluster()
            .map_err(Error::system("read the job's roster"))?;
        let this = Self {
            cluster,
            node,
            index: ticket.seat,
            pe,
            pes: ticket.pes,
            image,
            lifeline: Some(lifeline),
        };
        // SAFETY: passed on from the caller.
        unsafe { this.share_globals(holder != 0)? };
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

    /// The segments that live in the node's file, with their offsets there. A PE with no
    /// neighbour keeps its globals where they are.
    pub fn shared_segments(&self) -> impl Iterator<Item = (&Segment, u64)> {
        let span = self.image.writable_span();
        let first = layout::GLOBALS + u64::from(self.index) * span.len() as u64;
        let segments = self
            .image
            .writable
            .iter()
            .filter(|_| self.node.seats().len() > 1);
        segments.map(move |segment| (segment, first + (segment.pages().start - span.start) as u64))
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.node
            .descriptors()
            .into_iter()
            .chain(self.lifeline.as_ref().map(AsFd::as_fd))
    }

    /// Whether `oshrun` started this PE.
    pub fn is_supervised(&self) -> bool {
        self.lifeline.is_some()
    }

    /// One mapping with each seat's globals at `index * image.writable_span().len()`. Call it
    /// once, and only on a node of several PEs.
    pub fn map_neighbours_globals(&self) -> io::Result<Mapping> {
        let len = self.node.seats().len() * self.image.writable_span().len();
        Mapping::shared(self.node.memory(), layout::GLOBALS, len.max(1), 0)
    }

    /// Collective over a job of several nodes, once: gives every PE's address card, by PE.
    pub fn exchange_cards(&self, card: &[u8]) -> Result<Vec<Vec<u8>>> {
        let failed = || Error::system("exchange network addresses");
        self.node.post_card(self.index, card).map_err(failed())?;
        loop {
            if let Some(cards) = self.node.cards().map_err(failed())? {
                return Ok(cards);
            }
            if ending::has_begun() {
                return Err(Error::Ending.into());
            }
            self.node.await_cards(Duration::from_millis(50));
        }
    }

    /// The last act of the PE that ended the job over a mistake or a crash.
    pub fn abort_launcher(&self, _status: u8) {}

    /// Tells a foreign launcher that this PE's exit is orderly.
    pub fn leave_launcher(&self) {}

    pub fn header(&self) -> &Header {
        self.node.header()
    }

    pub fn seat(&self) -> &Seat {
        &self.node.seats()[self.index as usize]
    }

    /// The seat of `pe`, if it is on this node.
    pub fn seat_of(&self, pe: u32) -> Option<&Seat> {
        let seats = self.node.seats();
        seats
            .binary_search_by_key(&pe, |seat| seat.pe.load(Relaxed))
            .ok()
            .map(|index| &seats[index])
    }
}

fn dynamic_image() -> Result<Image> {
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
