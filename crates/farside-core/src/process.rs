//! This process's place in the job, which it takes when the library loads.

use crate::ending;
use crate::error::{Error, Result};
use farside_bootstrap::{Launch, Launcher};
use farside_sys::board::{Header, Phase, Seat};
use farside_sys::image::{Image, Segment};
use farside_sys::job::{Node, Ticket, layout};
use farside_sys::mapping::Mapping;
use farside_sys::roster::Cluster;
use farside_sys::{pages, process, settings};
use foreign::Foreign;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::{Once, OnceLock};
use std::time::Duration;

mod departure;
mod foreign;

static PROCESS: OnceLock<std::result::Result<Process, String>> = OnceLock::new();
/// Set when the library loads, if a launcher other than `oshrun` started the process.
static FOREIGN: OnceLock<Foreign> = OnceLock::new();

pub(crate) struct Process {
    pub node: Node,
    /// This PE's index among the node's seats.
    pub index: u32,
    pub pe: u32,
    pub pes: u32,
    pub image: Image,
    /// The job's nodes, unless this is the only one.
    pub cluster: Option<Cluster>,
    /// Closes when the supervisor dies. Only `oshrun` provides one.
    pub lifeline: Option<OwnedFd>,
    /// Why the process can't be a PE. It keeps its seat, so that only one of many says so.
    refusal: Option<String>,
}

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

    /// The process, if it has a seat so far.
    pub fn current() -> Option<&'static Self> {
        PROCESS.get()?.as_ref().ok()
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

    /// The segments that live in the node's file, with their offsets there. A PE with no
    /// neighbour keeps its globals where they are.
    fn shared_segments(&self) -> impl Iterator<Item = (&Segment, u64)> {
        let span = self.image.writable_span();
        let first = layout::GLOBALS + u64::from(self.index) * span.len() as u64;
        segments_from(&self.image, first)
            .filter(|_| self.node.seats().len() > 1 && self.refusal.is_none())
    }

    pub fn is_replacement(&self) -> bool {
        self.node.incarnation(self.index) > 1
    }

    /// Makes the supervisor, if there is one, look at this PE's seat.
    pub fn tell_supervisor(&self) -> Result<()> {
        match self.is_supervised() {
            true => self
                .node
                .send_mail()
                .map_err(Error::system("write to the supervisor")),
            false => Ok(()),
        }
    }

    /// Whether `oshrun` started this PE.
    pub fn is_supervised(&self) -> bool {
        self.lifeline.is_some()
    }

    /// One mapping with each seat's globals at `index * image.writable_span().len()`. Call it
    /// once, and only on a node of several PEs.
    pub fn map_neighbours_globals(&self) -> io::Result<Mapping> {
        if let Some(foreign) = FOREIGN.get() {
            return foreign.take_neighbours_globals();
        }
        let len = self.node.seats().len() * self.image.writable_span().len();
        Mapping::shared(self.node.memory(), layout::GLOBALS, len.max(1), 0)
    }

    /// Collective over a job of several nodes: gives every PE's address card, by PE.
    pub fn exchange_cards(&self, card: &[u8]) -> Result<Vec<Vec<u8>>> {
        if let Some(launcher) = launcher() {
            return foreign::exchange_cards(self, launcher, card);
        }
        let failed = || Error::system("exchange network addresses");
        self.node.post_card(self.index, card).map_err(failed())?;
        // The wait loop needs the network to tell a slow node from a deadlock, and there is none yet.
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

    /// The last act of the PE that ended the job over a mistake or a crash, after it has flushed
    /// its files. It rings the bell, and has a foreign launcher kill the PEs that don't follow.
    pub fn abort_launcher(&self, status: u8) {
        if let Some(launcher) = launcher() {
            departure::abort(self, launcher, status);
        }
    }

    /// Tells a foreign launcher that this PE's exit is orderly, once the other PEs have flushed
    /// their files too. Unless the job is ending, that is left to a handler which `exit` runs
    /// after the runtime's, and which knows the status.
    pub fn leave_launcher(&self) {
        if let (Some(launcher), Some(ending)) = (launcher(), self.header().ending()) {
            departure::depart(self, launcher, ending.status);
        }
    }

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

/// The foreign launcher, once this process has spoken to it.
fn launcher() -> Option<&'static Launcher> {
    FOREIGN.get()?.launcher()
}

/// Whether the process holds any part of a job, even before it has a seat.
pub(crate) fn is_attached() -> bool {
    Process::current().is_some() || FOREIGN.get().is_some()
}

/// The globals that live in shared memory, each with its file and its offset there.
pub(crate) fn shared_globals() -> Vec<(BorrowedFd<'static>, u64, &'static Segment)> {
    match (FOREIGN.get(), Process::current()) {
        (Some(foreign), _) => segments_from(&foreign.image, 0)
            .map(|(segment, offset)| (foreign.globals.as_fd(), offset, segment))
            .collect(),
        (None, Some(process)) => process
            .shared_segments()
            .map(|(segment, offset)| (process.node.memory(), offset, segment))
            .collect(),
        (None, None) => Vec::new(),
    }
}

/// The job's descriptors, which no other process may keep.
pub(crate) fn descriptors() -> impl Iterator<Item = BorrowedFd<'static>> {
    let process = Process::current();
    let others = [
        process.and_then(|process| Some(process.lifeline.as_ref()?.as_fd())),
        FOREIGN.get().map(|foreign| foreign.globals.as_fd()),
        launcher().and_then(Launcher::descriptor),
    ];
    let node = process.map(|process| process.node.descriptors());
    node.into_iter()
        .flatten()
        .chain(others.into_iter().flatten())
}

/// The writable segments, with their offsets in a file that holds them from `first`.
fn segments_from(image: &Image, first: u64) -> impl Iterator<Item = (&Segment, u64)> {
    let start = image.writable_span().start;
    let offset = move |segment: &Segment| first + (segment.pages().start - start) as u64;
    image
        .writable
        .iter()
        .map(move |segment| (segment, offset(segment)))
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
