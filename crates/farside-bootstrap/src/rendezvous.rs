//! The meeting of a node's PEs. The lowest is the host: it creates the node's memory, collects
//! each guest's file of globals, and hands all the descriptors to everybody.

use crate::error::{Error, Result};
use crate::globals;
use crate::greeting::{self, Greeting};
use crate::launcher::Launcher;
use crate::peer::{Credentials, is_readable};
use farside_sys::image::Image;
use farside_sys::job::Node;
use farside_sys::mapping::Mapping;
use farside_sys::process::is_alive;
use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// The descriptors in one message. The kernel takes at most 253.
const BATCH: usize = 128;
const MEET: &str = "meet the node's other PEs";

/// A PE's place in the job.
pub struct Membership {
    pub node: Node,
    /// This PE's index among the node's seats.
    pub index: u32,
    /// Each seat's globals, one after another.
    pub globals: Mapping,
}

struct Neighbour<'a> {
    pe: u32,
    greeting: &'a Greeting,
}

/// Collective over the job. `globals` holds this PE's copy of the image's writable span.
pub fn join(launcher: &Launcher, image: &Image, globals: BorrowedFd<'_>) -> Result<Membership> {
    let mine = Greeting::mine(image.digest()).map_err(Error::system("identify this node"))?;
    // Every PE listens before its door's name is known, so no stranger can take the name.
    let listener = door(&mine)
        .and_then(|door| UnixListener::bind_addr(&door))
        .map_err(Error::system(MEET))?;
    let greetings = launcher.exchange(&mine.encode(), || true)?;
    let greetings = (0..)
        .zip(&greetings)
        .map(|(pe, bytes)| Greeting::decode(bytes).ok_or(Error::Version(pe)))
        .collect::<Result<Vec<_>>>()?;
    let everybody = || {
        (0..)
            .zip(&greetings)
            .map(|(pe, greeting)| Neighbour { pe, greeting })
    };
    if let Some(odd) = everybody().find(|other| other.greeting.image != greetings[0].image) {
        return Err(Error::Executable(odd.pe));
    }
    let neighbours: Vec<_> = everybody()
        .filter(|other| other.greeting.site == mine.site)
        .collect();
    let Some(index) = neighbours.iter().position(|other| *other.greeting == mine) else {
        return Err(Error::Refused {
            call: "store",
            cause: "another process has taken this one's rank".into(),
        });
    };

    let (node, files) = if index == 0 {
        let node = create_node(&greetings, &neighbours)
            .map_err(Error::system("create the job's memory"))?;
        let files = host(&listener, &node, globals, &neighbours[1..])?;
        (node, files)
    } else {
        drop(listener);
        visit(&neighbours[0], globals, neighbours.len())?
    };
    let globals = globals::map_in_a_row(&files, image.writable_span().len())
        .map_err(Error::system("map the neighbours' global variables"))?;
    Ok(Membership {
        node,
        index: index as u32,
        globals,
    })
}

fn door(greeting: &Greeting) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("farside-{}", hex::encode(greeting.door)))
}

fn create_node(greetings: &[Greeting], neighbours: &[Neighbour]) -> io::Result<Node> {
    let pes: Vec<_> = neighbours.iter().map(|neighbour| neighbour.pe).collect();
    let node = Node::create(&pes)?;
    for (seat, neighbour) in node.seats().iter().zip(neighbours) {
        seat.process.store(neighbour.greeting.process, Relaxed);
    }
    // SAFETY: the call has no preconditions.
    let cpus = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(0) as u32;
    if let Some(cluster) = greeting::cluster(greetings, neighbours[0].greeting.site, cpus) {
        node.write_cluster(&cluster)?;
    }
    Ok(node)
}

/// Gives every seat's file of globals.
fn host(
    listener: &UnixListener,
    node: &Node,
    globals: BorrowedFd<'_>,
    guests: &[Neighbour],
) -> Result<Vec<OwnedFd>> {
    let sockets = admit(listener, guests)?;
    let mut files = vec![globals.try_clone_to_owned().map_err(Error::system(MEET))?];
    for (guest, socket) in guests.iter().zip(&sockets) {
        files.extend(receive(socket, 1).map_err(guest.failure())?);
    }
    let all = node.descriptors().into_iter();
    let all: Vec<_> = all.chain(files.iter().map(AsFd::as_fd)).collect();
    for (guest, socket) in guests.iter().zip(&sockets) {
        send(socket, &all).map_err(guest.failure())?;
        // The kernel limits a user's descriptors in flight, so wait for the guest to hang up.
        io::copy(&mut &*socket, &mut io::sink()).map_err(guest.failure())?;
    }
    Ok(files)
}

/// Gives a connection to each guest, in order. Anybody else is turned away unheard.
fn admit(listener: &UnixListener, guests: &[Neighbour]) -> Result<Vec<UnixStream>> {
    let mut sockets: Vec<Option<UnixStream>> = guests.iter().map(|_| None).collect();
    while sockets.iter().any(Option::is_none) {
        if is_readable(listener, Duration::from_millis(100)) {
            let (socket, _) = listener.accept().map_err(Error::system(MEET))?;
            let peer = Credentials::of_peer(socket.as_raw_fd()).map_err(Error::system(MEET))?;
            if let Some(index) = guests.iter().position(|guest| guest.is(peer)) {
                sockets[index] = Some(socket);
            }
        } else if let Some(gone) = guests.iter().find(|g| !is_alive(g.greeting.process)) {
            return Err(Error::Left(gone.pe));
        }
    }
    Ok(sockets.into_iter().flatten().collect())
}

fn visit(host: &Neighbour, globals: BorrowedFd<'_>, seats: usize) -> Result<(Node, Vec<OwnedFd>)> {
    let talk = || {
        let socket = loop {
            match UnixStream::connect_addr(&door(host.greeting)?) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                outcome => break outcome?,
            }
        };
        if !host.is(Credentials::of_peer(socket.as_raw_fd())?) {
            return Err(io::Error::other("the lowest runs as a different user"));
        }
        send(&socket, &[globals])?;
        let mut shared = receive(&socket, 4 + seats)?;
        let files = shared.split_off(4);
        let descriptors = shared.try_into().expect("four are left");
        Ok((Node::open(descriptors)?, files))
    };
    talk().map_err(host.failure())
}

impl Neighbour<'_> {
    fn is(&self, peer: Credentials) -> bool {
        peer.process == self.greeting.process && peer.user == rustix::process::geteuid().as_raw()
    }

    fn failure(&self) -> impl Fn(io::Error) -> Error {
        use io::ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, UnexpectedEof};
        |cause| match cause.kind() {
            BrokenPipe | ConnectionRefused | ConnectionReset | UnexpectedEof => {
                Error::Left(self.pe)
            }
            _ => Error::system(MEET)(cause),
        }
    }
}

fn send(socket: &UnixStream, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
    for batch in fds.chunks(BATCH) {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(BATCH))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(batch));
        let byte = [IoSlice::new(&[0])];
        retry_on_intr(|| sendmsg(socket, &byte, &mut control, SendFlags::NOSIGNAL))?;
    }
    Ok(())
}

fn receive(socket: &UnixStream, count: usize) -> io::Result<Vec<OwnedFd>> {
    let mut fds = Vec::new();
    while fds.len() < count {
        let expected = count.min(fds.len() + BATCH);
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(BATCH))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let mut byte = [0];
        let mut byte = [IoSliceMut::new(&mut byte)];
        let flags = RecvFlags::CMSG_CLOEXEC;
        if retry_on_intr(|| recvmsg(socket, &mut byte, &mut control, flags))?.bytes == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(batch) = message {
                fds.extend(batch);
            }
        }
        if fds.len() != expected {
            return Err(io::Error::other("too many open files (see `ulimit -n`)"));
        }
    }
    Ok(fds)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Read;

    #[test]
    fn descriptors_arrive_in_order_across_batches() {
        let lengths = 0..BATCH + 2;
        let files = lengths.clone().map(globals::create_globals_file);
        let files: Vec<_> = files.map(io::Result::unwrap).collect();
        let (near, far) = UnixStream::pair().unwrap();
        send(&near, &files.iter().map(AsFd::as_fd).collect::<Vec<_>>()).unwrap();
        let length = |file| rustix::fs::fstat(file).unwrap().st_size as usize;
        let received = receive(&far, files.len()).unwrap();
        assert!(received.into_iter().map(length).eq(lengths));
    }

    #[test]
    fn a_stranger_gets_nothing_and_a_dead_guest_is_named() {
        let mut greeting = Greeting::mine(1).unwrap();
        let listener = UnixListener::bind_addr(&door(&greeting).unwrap()).unwrap();
        let mut stranger = UnixStream::connect_addr(&door(&greeting).unwrap()).unwrap();
        // Beyond the kernel's largest process number.
        greeting.process = 1 << 23;
        let greeting = &greeting;
        let outcome = admit(&listener, &[Neighbour { pe: 5, greeting }]);
        assert!(matches!(outcome, Err(Error::Left(5))));
        assert_eq!(stranger.read(&mut [0]).unwrap(), 0);
    }
}
