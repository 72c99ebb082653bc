//! A PMI-1 client, on the socket that Hydra and `srun --mpi=pmi2` leave open.

use crate::error::{Error, Result};
use crate::launcher::{Client, PARTING_TIME};
use crate::mpi;
use crate::peer::Credentials;
use connection::Connection;
use farside_sys::roster::MAX_CARD_BYTES;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::AcqRel;
use std::time::Duration;
use wire::Line;

mod connection;
mod relay;
mod wire;

/// For a request that involves no other PE.
const PATIENCE: Duration = Duration::from_secs(60);
/// Keeps a whole request within the 1024 bytes that some launchers read at once.
const LONGEST_PIECE: usize = 600;
/// No value of ours is longer.
const LONGEST_VALUE: usize = 2 * MAX_CARD_BYTES;

/// What this client has in common with the relay for MPI.
struct Shared {
    connection: Connection,
    /// The libraries that have initialized and not finalized, as bits.
    users: AtomicU8,
}

impl Shared {
    const FARSIDE: u8 = 1;
    const MPI: u8 = 2;

    fn add_user(&self, user: u8) {
        self.users.fetch_or(user, AcqRel);
    }

    /// The last to go finalizes the connection.
    fn remove_users(&self, users: u8) {
        let before = self.users.fetch_and(!users, AcqRel);
        if before != 0 && before & !users == 0 {
            // A launcher that doesn't answer has no more interest in this process.
            let _ = self.ask("finalize", "", "finalize_ack", PARTING_TIME);
        }
    }

    fn ask(&self, call: &'static str, fields: &str, reply: &str, limit: Duration) -> Result<Line> {
        let talk = || {
            let mut turn = self.connection.turn_within(limit)?;
            self.connection
                .send(format!("cmd={call}{fields}\n").as_bytes())?;
            expect(turn.receive(limit)?.ok_or(io::ErrorKind::TimedOut)?, reply)
        };
        talk().map_err(refused(call))
    }
}

pub(crate) struct Pmi {
    shared: Arc<Shared>,
    rank: u32,
    store: String,
    /// The characters that one value may have.
    room: usize,
}

impl Pmi {
    pub fn connect(fd: RawFd, rank: u32) -> Result<Self> {
        if mpi::has_finalized() || Credentials::of_peer(fd).is_err() {
            return Err(Error::ConnectionGone(fd.to_string()));
        }
        let failed = Error::system("share the launcher's connection");
        // SAFETY: the descriptor is open, as just seen, and is the launcher's.
        let socket = unsafe { BorrowedFd::borrow_raw(fd) }.try_clone_to_owned();
        let shared = Arc::new(Shared {
            connection: Connection::new(socket.map_err(&failed)?),
            users: AtomicU8::new(Shared::FARSIDE),
        });
        if mpi::has_initialized() {
            shared.add_user(Shared::MPI);
        } else {
            let version = " pmi_version=1 pmi_subversion=1";
            shared.ask("init", version, "response_to_init", PATIENCE)?;
        }
        let maxes = shared.ask("get_maxes", "", "maxes", PATIENCE)?;
        let room = maxes.field("vallen_max").and_then(|n| n.parse().ok());
        let name = shared.ask("get_my_kvsname", "", "my_kvsname", PATIENCE)?;
        let (Some(room @ 1..), Some(store)) = (room, name.field("kvsname")) else {
            return Err(refused("init")(io::Error::other("it describes no store")));
        };
        relay::install(Arc::clone(&shared), fd).map_err(failed)?;
        Ok(Self {
            shared,
            rank,
            store: store.to_owned(),
            // The launcher's limit counts a terminator.
            room: LONGEST_PIECE.min(room - 1),
        })
    }

    fn address(&self, key: &str, rank: u32, piece: usize) -> String {
        format!(" kvsname={} key={key}-{rank}-{piece}", self.store)
    }
}

impl Client for Pmi {
    fn contribute(&self, key: &str, value: &[u8]) -> Result<()> {
        let connection = &self.shared.connection;
        // On the way out, a busy connection must not cost the whole of our patience.
        drop(
            connection
                .turn_within(PARTING_TIME)
                .map_err(refused("put"))?,
        );
        for (index, piece) in wire::split_value(value, self.room).iter().enumerate() {
            let fields = format!("{} value={piece}", self.address(key, self.rank, index));
            self.shared.ask("put", &fields, "put_result", PATIENCE)?;
        }
        connection
            .send(b"cmd=barrier_in\n")
            .map_err(refused("barrier"))
    }

    fn await_barrier(&self, limit: Duration) -> Result<bool> {
        let listen = || {
            let reply = self
                .shared
                .connection
                .turn_within(PARTING_TIME)?
                .receive(limit)?;
            reply.map(|line| expect(line, "barrier_out")).transpose()
        };
        Ok(listen().map_err(refused("barrier"))?.is_some())
    }

    fn get(&self, key: &str, rank: u32) -> Result<Vec<u8>> {
        let mut value = Vec::new();
        for index in 0..LONGEST_VALUE {
            let address = self.address(key, rank, index);
            let reply = self.shared.ask("get", &address, "get_result", PATIENCE)?;
            match wire::append_piece(&mut value, reply.field("value").unwrap_or_default()) {
                Some(true) => {}
                Some(false) => return Ok(value),
                None => break,
            }
        }
        Err(refused("get")(io::Error::other("the value is garbled")))
    }

    fn abort(&self, status: u8) {
        let request = format!("cmd=abort exitcode={status}\n");
        if self.shared.connection.send(request.as_bytes()).is_ok() {
            // An exit now could reach the launcher first, and be reported in place of the abort.
            std::thread::sleep(PARTING_TIME);
        }
    }

    fn leave(&self, also_for_mpi: bool) {
        let mpi = if also_for_mpi { Shared::MPI } else { 0 };
        self.shared.remove_users(Shared::FARSIDE | mpi);
    }

    fn may_trip_on_signals(&self) -> bool {
        true
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.shared.connection.as_fd())
    }
}

fn expect(reply: Line, command: &str) -> io::Result<Line> {
    if reply.is(command) && reply.is_success() {
        return Ok(reply);
    }
    // The rest of the line could hold the job's secret.
    let field = |name| reply.field(name).unwrap_or_default().escape_debug();
    let (command, code, text) = (field("cmd"), field("rc"), field("msg"));
    Err(io::Error::other(format!(
        "the reply was cmd={command} rc={code} msg={text}"
    )))
}

fn refused(call: &'static str) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Refused {
        call,
        cause: format!("{cause} (PMI-1)"),
    }
}
