//! One reliable, connectionless endpoint with its queue, addresses and registrations.
//!
//! Nothing here is thread-safe: the domain is opened with `FI_THREAD_DOMAIN`.

mod congestion;
mod operations;
mod registration;
mod traits;

pub(crate) use operations::{Batch, Completion, Direction, Posted, Span};
pub(crate) use registration::{Access, Registration};

use super::library::Library;
use super::provider::{Candidates, Provider};
use super::sys::*;
use crate::sockets::sever_sockets;
use crate::{Options, Result};
use congestion::Congestion;
use farside_sys::threads::without_signals;
use std::ffi::{c_int, c_void};
use std::net::SocketAddr;
use std::os::fd::RawFd;
use std::ptr::null_mut;
use traits::Traits;

const AGAIN: isize = -(FI_EAGAIN as isize);
const ANY_SOURCE: fi_addr_t = !0;

/// A libfabric object, closed on drop. `T` starts with a `fid`.
struct Object<T>(*mut T);

impl<T> Object<T> {
    const NONE: Self = Self(null_mut());

    fn fid(&self) -> *mut fid {
        self.0.cast()
    }

    fn close(&mut self) {
        if !self.0.is_null() {
            // SAFETY: The object is open. One that refuses to close can only be leaked.
            unsafe { call!((*self.fid()).ops, close(self.fid())) };
            self.0 = null_mut();
        }
    }

    unsafe fn control(&self, command: u32, argument: *mut c_void) -> isize {
        // SAFETY: The object is open, and the caller passes what the command takes.
        unsafe {
            call!(
                (*self.fid()).ops,
                control(self.fid(), command as c_int, argument)
            )
        }
    }

    fn bind<U>(&self, other: &Object<U>, flags: u32) -> isize {
        // SAFETY: Both objects are open.
        unsafe {
            call!(
                (*self.fid()).ops,
                bind(self.fid(), other.fid(), flags.into())
            )
        }
    }
}

impl<T> Drop for Object<T> {
    fn drop(&mut self) {
        self.close();
    }
}

pub(crate) struct Endpoint {
    pub provider: Provider,
    pub traits: Traits,
    library: Library,
    /// The provider's scratch space, one for each operation that may be in flight.
    contexts: Vec<fi_context2>,
    addresses: Vec<fi_addr_t>,
    /// Where the peers listen, on TCP.
    sockets: Vec<Option<SocketAddr>>,
    congestion: Option<Congestion>,
    /// What the endpoint was opened from. It is never freed.
    info: *mut fi_info,
    wait_fd: Option<RawFd>,
    packet_memory: Option<Registration>,
    endpoint: Object<fid_ep>,
    vector: Object<fid_av>,
    queue: Object<fid_cq>,
    wait_set: Object<fid_wait>,
    domain: Object<fid_domain>,
    fabric: Object<fid_fabric>,
}

impl Endpoint {
    /// Chooses the best provider that the options allow. [`Self::open`] must follow.
    pub fn new(options: &Options, pes: usize) -> Result<Self> {
        let candidates = Candidates::remembered(options)?;
        let (provider, info) = &candidates.ranked[0];
        Ok(Self {
            provider: provider.clone(),
            // SAFETY: `info` points into the candidates' list.
            traits: unsafe { Traits::of(&**info, provider) },
            library: candidates.list.library,
            contexts: Vec::new(),
            addresses: vec![ANY_SOURCE; pes],
            sockets: vec![None; pes],
            congestion: match provider.is_software() {
                true => Congestion::choose(options.congestion.as_deref())?,
                false => None,
            },
            info: *info,
            wait_fd: None,
            packet_memory: None,
            endpoint: Object::NONE,
            vector: Object::NONE,
            queue: Object::NONE,
            wait_set: Object::NONE,
            domain: Object::NONE,
            fabric: Object::NONE,
        })
    }

    /// Opens it for this many operations at once, on packets in the given memory.
    ///
    /// # Safety
    /// The memory must outlive the endpoint.
    pub unsafe fn open(&mut self, contexts: usize, start: *mut u8, len: usize) -> Result<()> {
        self.contexts.resize_with(contexts, Default::default);
        // SAFETY: `info` points into the candidates' list, which is never freed.
        unsafe { self.open_objects(self.info, self.addresses.len()) }?;
        if self.traits.needs_local_registration {
            // SAFETY: Passed on from the caller.
            self.packet_memory = Some(unsafe { self.register(start, len, Access::Packets) }?);
        }
        Ok(())
    }

    unsafe fn open_objects(&mut self, info: *mut fi_info, pes: usize) -> Result<()> {
        let library = self.library;
        let mut vector = fi_av_attr {
            count: pes,
            ..Default::default()
        };
        // SAFETY: Each object is used only once it is open, as fi_setup(7) prescribes.
        unsafe {
            let code = (library.fabric)((*info).fabric_attr, &mut self.fabric.0, null_mut());
            library.check("fi_fabric", code as isize)?;
            let fabric = self.fabric.0;
            let code = call!(
                (*fabric).ops,
                domain(fabric, info, &mut self.domain.0, null_mut())
            );
            library.check("fi_domain", code)?;
            let domain = self.domain.0;
            self.open_queue()?;
            let code = call!(
                (*domain).ops,
                av_open(domain, &mut vector, &mut self.vector.0, null_mut())
            );
            library.check("fi_av_open", code)?;
            self.open_endpoint(info)
        }
    }

    unsafe fn open_endpoint(&mut self, info: *mut fi_info) -> Result<()> {
        let (library, domain) = (self.library, self.domain.0);
        // SAFETY: The domain, the address vector and the queue are open.
        unsafe {
            let code = call!(
                (*domain).ops,
                endpoint(domain, info, &mut self.endpoint.0, null_mut())
            );
            library.check("fi_endpoint", code)?;
            library.check("fi_ep_bind", self.endpoint.bind(&self.vector, 0))?;
            library.check(
                "fi_ep_bind",
                self.endpoint.bind(&self.queue, FI_SEND | FI_RECV),
            )?;
            library.check("fi_enable", self.endpoint.control(FI_ENABLE, null_mut()))?;
        }
        self.tune_sockets();
        Ok(())
    }

    /// Ends every operation and connection with no completion, and listens at the same address
    /// again. Registrations and the peers' addresses stay, and the descriptor changes.
    /// Only TCP can do this.
    pub fn restart(&mut self) -> Result<()> {
        let mut address = self.address()?;
        if let Some(own) = parse_socket_address(&address) {
            sever_sockets(own, &self.sockets);
        }
        self.endpoint.close();
        // The queue of rxm would go on calling the old endpoint.
        self.wait_fd = None;
        self.queue.close();
        self.wait_set.close();
        self.open_queue()?;
        // SAFETY: `info` is valid, and the provider copies what it needs from it.
        unsafe {
            let mut info = fi_info {
                src_addr: address.as_mut_ptr().cast(),
                src_addrlen: address.len(),
                ..*self.info
            };
            without_signals(|| self.open_endpoint(&mut info))
        }
    }

    pub fn socket_address(&self, pe: usize) -> Option<SocketAddr> {
        self.sockets[pe]
    }

    /// Opens the completion queue, with a descriptor to sleep on if the provider has one.
    fn open_queue(&mut self) -> Result<()> {
        let (fabric, domain) = (self.fabric.0, self.domain.0);
        let mut attributes = fi_cq_attr {
            // No longer than it must be, so that it stays in the cache. A card may want room for more
            // than our own operations.
            size: match self.provider.is_software() {
                true => self.contexts.len(),
                false => 8192,
            },
            format: FI_CQ_FORMAT_MSG,
            wait_obj: FI_WAIT_FD,
            ..Default::default()
        };
        let mut fd: c_int = -1;
        // SAFETY: The fabric and domain are open, and `FI_GETWAIT` writes a descriptor.
        unsafe {
            // The `fi_trywait` of `net` does nothing, so its descriptor would stay readable
            // for ever. Only `fi_wait` on an explicit set resets it.
            if self.provider.name == "net" {
                let mut set = fi_wait_attr {
                    wait_obj: FI_WAIT_FD,
                    flags: 0,
                };
                if call!(
                    (*fabric).ops,
                    wait_open(fabric, &mut set, &mut self.wait_set.0)
                ) == 0
                {
                    attributes.wait_obj = FI_WAIT_SET;
                    attributes.wait_set = self.wait_set.0;
                }
            }
            let queue = &raw mut self.queue.0;
            if call!(
                (*domain).ops,
                cq_open(domain, &mut attributes, queue, null_mut())
            ) < 0
            {
                attributes.wait_obj = FI_WAIT_NONE;
                let code = call!(
                    (*domain).ops,
                    cq_open(domain, &mut attributes, queue, null_mut())
                );
                return self.library.check("fi_cq_open", code);
            }
            if self.queue.control(FI_GETWAIT, (&raw mut fd).cast()) == 0 {
                self.wait_fd = Some(fd);
            }
        }
        Ok(())
    }

    pub fn address(&mut self) -> Result<Vec<u8>> {
        let mut address = vec![0u8; 256];
        let mut len = address.len();
        let (endpoint, bytes) = (&self.endpoint, address.as_mut_ptr().cast());
        // SAFETY: The buffer is as long as `len` says.
        let code = unsafe { call!((*endpoint.0).cm, getname(endpoint.fid(), bytes, &mut len)) };
        self.library.check("fi_getname", code)?;
        address.truncate(len);
        Ok(address)
    }

    /// Learns the address of a PE. No connection is made yet.
    pub fn add_peer(&mut self, pe: usize, address: &[u8]) -> Result<(), String> {
        // The provider reads as much as its format needs, which may be up to a null byte.
        let mut padded = [0u64; 64];
        if address.len() > 256 {
            return Err("its address is too long".into());
        }
        let (vector, bytes) = (self.vector.0, padded.as_mut_ptr().cast::<u8>());
        let mut handle = ANY_SOURCE;
        // SAFETY: The address fits, and there is room for one result.
        let inserted = unsafe {
            bytes.copy_from(address.as_ptr(), address.len());
            call!(
                (*vector).ops,
                insert(vector, bytes.cast(), 1, &mut handle, 0, null_mut())
            )
        };
        if inserted != 1 {
            return Err(format!(
                "provider {} cannot use its address",
                self.provider.name
            ));
        }
        self.addresses[pe] = handle;
        self.sockets[pe] = parse_socket_address(address).filter(|_| self.provider.is_software());
        Ok(())
    }

    pub fn wait_fd(&self) -> Option<RawFd> {
        self.wait_fd
    }

    /// Whether nothing is ready, and the descriptor will become readable when something is.
    pub fn may_sleep(&mut self) -> bool {
        let (fabric, set) = (self.fabric.0, self.wait_set.0);
        // SAFETY: The objects are open.
        unsafe {
            if !set.is_null() {
                return call!((*set).ops, wait(set, 0)) < 0;
            }
            self.wait_fd.is_none()
                || call!((*fabric).ops, trywait(fabric, &mut self.queue.fid(), 1)) != AGAIN
        }
    }

    /// Ends the operations that use registrations, where that must come before their end. An
    /// endpoint can't close under a registration that is bound to it.
    pub fn stop(&mut self) {
        if !self.traits.binds_registrations {
            self.endpoint.close();
        }
    }

    /// Ends every operation. Nothing but `drop` may follow.
    pub fn close(&mut self) {
        self.wait_fd = None;
        self.stop();
        self.packet_memory = None;
        self.endpoint.close();
        self.vector.close();
        self.queue.close();
        self.wait_set.close();
        self.domain.close();
        self.fabric.close();
        self.contexts = Vec::new();
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        self.close();
    }
}

/// Reads a `sockaddr_in` or a `sockaddr_in6`.
fn parse_socket_address(bytes: &[u8]) -> Option<SocketAddr> {
    let family = u16::from_ne_bytes(*bytes.first_chunk()?);
    let port = u16::from_be_bytes(*bytes.get(2..)?.first_chunk()?);
    match c_int::from(family) {
        libc::AF_INET => Some((*bytes.get(4..)?.first_chunk::<4>()?, port).into()),
        libc::AF_INET6 => Some((*bytes.get(8..)?.first_chunk::<16>()?, port).into()),
        _ => None,
    }
}
