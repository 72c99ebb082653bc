//! One reliable, connectionless endpoint with its queue, addresses and registrations.
//!
//! Nothing here is thread-safe: the domain is opened with `FI_THREAD_DOMAIN`.

use super::library::Library;
use super::provider::{Candidates, Provider};
use super::sys::*;
use crate::os::{random, sever_sockets, without_signals};
use crate::{Options, Result};
use farside_proto::wire::Key;
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::RawFd;
use std::ptr::null_mut;

const AGAIN: isize = -(FI_EAGAIN as isize);
const ANY_SOURCE: fi_addr_t = !0;
/// What rxm and EFA send in one piece.
const HARDWARE_PACKET: usize = 8 << 10;
/// A socket takes in no acknowledgements while it is being written to, so longer writes make the
/// sender and the receiver copy in turns.
const SOFTWARE_TRANSFER: usize = 1 << 20;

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

/// Registered memory. It must be dropped before its endpoint.
pub(crate) struct Registration {
    region: Object<fid_mr>,
    pub key: Key,
}

impl Registration {
    pub fn descriptor(&self) -> *mut c_void {
        // SAFETY: The region is open.
        unsafe { (*self.region.0).mem_desc }
    }
}

/// What memory is registered for.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(crate) enum Access {
    Packets = FI_SEND | FI_RECV,
    PutFrom = FI_WRITE,
    GetInto = FI_READ,
    RemoteRead = FI_REMOTE_READ,
    RemoteReadWrite = FI_REMOTE_READ | FI_REMOTE_WRITE,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Put,
    Get,
}

/// Local bytes, with the descriptor of their registration if the provider needs one.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub start: *mut u8,
    pub len: usize,
    pub descriptor: *mut c_void,
}

/// What became of an attempt to start an operation.
#[derive(Clone, Copy)]
pub(crate) enum Posted {
    /// A completion will follow.
    Started,
    /// The provider copied the bytes, and no completion will follow.
    Copied,
    Busy,
    /// With the error's number.
    Failed(isize),
}

impl Posted {
    /// This, if the provider's `code` means success.
    #[inline(always)]
    fn unless(self, code: isize) -> Self {
        match code {
            0 => self,
            AGAIN => Self::Busy,
            _ => Self::Failed(code),
        }
    }
}

pub(crate) struct Completion {
    /// The number that the operation was started with.
    pub context: usize,
    /// The length received.
    pub len: usize,
}

/// An operation that the provider has given up on.
pub(crate) struct Failure {
    pub context: Option<usize>,
    pub cause: String,
}

/// Room for the completions of one poll.
pub(crate) struct Batch([MaybeUninit<fi_cq_msg_entry>; 16]);

impl Batch {
    pub const EMPTY: Self = Self([MaybeUninit::uninit(); 16]);
}

/// What the provider demands and allows.
#[derive(Clone, Copy)]
pub(crate) struct Traits {
    pub pins: bool,
    pub needs_local_registration: bool,
    pub max_packet: usize,
    pub max_transfer: usize,
    pub receive_queue: usize,
    virtual_addresses: bool,
    binds_registrations: bool,
    key_mask: u64,
    inject: usize,
}

impl Traits {
    /// `info` comes from `fi_getinfo`.
    unsafe fn of(info: &fi_info, provider: &Provider) -> Self {
        // SAFETY: libfabric fills in all the attributes.
        let (domain, endpoint, send, receive) = unsafe {
            (
                &*info.domain_attr,
                &*info.ep_attr,
                &*info.tx_attr,
                &*info.rx_attr,
            )
        };
        let mode = match domain.mr_mode as u32 {
            FI_MR_BASIC => FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY,
            mode => mode,
        };
        let (packet, transfer) = if provider.is_software() {
            (usize::MAX, SOFTWARE_TRANSFER)
        } else {
            (HARDWARE_PACKET, usize::MAX)
        };
        Self {
            pins: mode & (FI_MR_ALLOCATED | FI_MR_LOCAL) != 0,
            needs_local_registration: mode & FI_MR_LOCAL != 0,
            max_packet: endpoint.max_msg_size.min(packet),
            max_transfer: endpoint.max_msg_size.min(transfer),
            receive_queue: receive.size,
            virtual_addresses: mode & FI_MR_VIRT_ADDR != 0,
            binds_registrations: mode & FI_MR_ENDPOINT != 0,
            key_mask: u64::MAX >> (64 - 8 * domain.mr_key_size.clamp(1, 8)),
            inject: send.inject_size,
        }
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
    /// Opens the best provider that the options allow.
    pub fn open(options: &Options, pes: usize) -> Result<Self> {
        let candidates = Candidates::remembered(options)?;
        let (provider, info) = &candidates.ranked[0];
        let mut this = Self {
            provider: provider.clone(),
            // SAFETY: `info` points into the candidates' list.
            traits: unsafe { Traits::of(&**info, provider) },
            library: candidates.list.library,
            contexts: Vec::new(),
            addresses: vec![ANY_SOURCE; pes],
            sockets: vec![None; pes],
            info: *info,
            wait_fd: None,
            packet_memory: None,
            endpoint: Object::NONE,
            vector: Object::NONE,
            queue: Object::NONE,
            wait_set: Object::NONE,
            domain: Object::NONE,
            fabric: Object::NONE,
        };
        // SAFETY: As above.
        unsafe { this.open_objects(*info, pes) }?;
        Ok(this)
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
            library.check("fi_enable", self.endpoint.control(FI_ENABLE, null_mut()))
        }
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
            // A software queue spills when it is full, and a short one stays in the cache.
            size: if self.provider.is_software() {
                256
            } else {
                8192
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

    /// Sets the number of contexts and the memory that packets live in, before any operation.
    ///
    /// # Safety
    /// The memory must outlive the endpoint.
    pub unsafe fn prepare(&mut self, contexts: usize, start: *mut u8, len: usize) -> Result<()> {
        self.contexts.resize_with(contexts, Default::default);
        if self.traits.needs_local_registration {
            // SAFETY: Passed on from the caller.
            self.packet_memory = Some(unsafe { self.register(start, len, Access::Packets) }?);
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

    /// Registers memory, under a random key if the provider lets us choose.
    ///
    /// # Safety
    /// The memory must outlive the registration.
    pub unsafe fn register(
        &mut self,
        start: *mut u8,
        len: usize,
        access: Access,
    ) -> Result<Registration> {
        let mut region = Object::<fid_mr>::NONE;
        let (domain, access) = (&self.domain, u64::from(access as u32));
        let mut code = 0;
        // Short keys may collide.
        for _ in 0..8 {
            let key = random()? & self.traits.key_mask;
            // SAFETY: Passed on from the caller.
            code = unsafe {
                call!(
                    (*domain.0).mr,
                    reg(
                        domain.fid(),
                        start.cast(),
                        len,
                        access,
                        0,
                        key,
                        0,
                        &mut region.0,
                        null_mut()
                    )
                )
            };
            if code != -(FI_ENOKEY as isize) {
                break;
            }
        }
        self.library.check("fi_mr_reg", code)?;
        if self.traits.binds_registrations {
            self.library
                .check("fi_mr_bind", region.bind(&self.endpoint, 0))?;
            // SAFETY: `FI_ENABLE` takes no argument.
            self.library.check("fi_mr_enable", unsafe {
                region.control(FI_ENABLE, null_mut())
            })?;
        }
        let key = Key {
            // SAFETY: The region is open and enabled.
            key: unsafe { (*region.0).key },
            start: if self.traits.virtual_addresses {
                start as u64
            } else {
                0
            },
        };
        Ok(Registration { region, key })
    }

    fn context(&mut self, number: usize) -> *mut c_void {
        assert!(number < self.contexts.len());
        self.contexts.as_mut_ptr().wrapping_add(number).cast()
    }

    fn packet_descriptor(&self) -> *mut c_void {
        self.packet_memory
            .as_ref()
            .map_or(null_mut(), Registration::descriptor)
    }

    pub fn describe(&self, code: isize) -> String {
        self.library.describe(code)
    }

    /// # Safety
    /// The bytes are packet memory. They and the context stay untouched until the completion.
    pub unsafe fn receive(&mut self, context: usize, start: *mut u8, len: usize) -> Posted {
        let (context, descriptor) = (self.context(context), self.packet_descriptor());
        let endpoint = self.endpoint.0;
        // SAFETY: Passed on from the caller.
        let code = unsafe {
            call!(
                (*endpoint).msg,
                recv(endpoint, start.cast(), len, descriptor, ANY_SOURCE, context)
            )
        };
        Posted::Started.unless(code)
    }

    /// Sends a packet. With `confirm`, even a small one gets a completion.
    ///
    /// # Safety
    /// As for [`Self::receive`].
    #[inline(always)]
    pub unsafe fn send(
        &mut self,
        context: usize,
        pe: usize,
        packet: *const [u8],
        confirm: bool,
    ) -> Posted {
        let (endpoint, to) = (self.endpoint.0, self.addresses[pe]);
        let (start, len) = (packet.cast(), packet.len());
        if len <= self.traits.inject && !confirm {
            // SAFETY: Passed on from the caller.
            let code = unsafe { call!((*endpoint).msg, inject(endpoint, start, len, to)) };
            return Posted::Copied.unless(code);
        }
        let (context, descriptor) = (self.context(context), self.packet_descriptor());
        // SAFETY: Passed on from the caller.
        let code = unsafe {
            call!(
                (*endpoint).msg,
                send(endpoint, start, len, descriptor, to, context)
            )
        };
        Posted::Started.unless(code)
    }

    /// Starts RDMA. A put completes only once its bytes are in the target's memory.
    ///
    /// # Safety
    /// The local bytes and the context stay valid until the completion.
    pub unsafe fn transfer(
        &mut self,
        context: usize,
        pe: usize,
        direction: Direction,
        mut local: Span,
        remote: Key,
    ) -> Posted {
        let near = iovec {
            iov_base: local.start.cast(),
            iov_len: local.len,
        };
        let far = fi_rma_iov {
            addr: remote.start,
            len: local.len,
            key: remote.key,
        };
        let message = fi_msg_rma {
            msg_iov: &near,
            desc: &mut local.descriptor,
            iov_count: 1,
            addr: self.addresses[pe],
            rma_iov: &far,
            rma_iov_count: 1,
            context: self.context(context),
            data: 0,
        };
        let endpoint = self.endpoint.0;
        // SAFETY: Passed on from the caller. Without `FI_ASYNC_IOV`, the lists are copied.
        let code = unsafe {
            match direction {
                Direction::Put => {
                    let flags = FI_COMPLETION | FI_DELIVERY_COMPLETE;
                    call!((*endpoint).rma, writemsg(endpoint, &message, flags.into()))
                }
                Direction::Get => call!(
                    (*endpoint).rma,
                    readmsg(endpoint, &message, FI_COMPLETION.into())
                ),
            }
        };
        Posted::Started.unless(code)
    }

    /// Lets the provider work, and gives some of what has completed, or a code for
    /// [`Self::take_failure`].
    #[inline(always)]
    pub fn poll<'a>(&mut self, batch: &'a mut Batch) -> Result<&'a [fi_cq_msg_entry], isize> {
        let (queue, entries) = (self.queue.0, batch.0.as_mut_ptr());
        // SAFETY: There is room for as many entries as are asked for.
        match unsafe { call!((*queue).ops, read(queue, entries.cast(), batch.0.len())) } {
            AGAIN => Ok(&[]),
            code @ ..0 => Err(code),
            // SAFETY: The provider wrote `len` entries.
            len => Ok(unsafe { std::slice::from_raw_parts(entries.cast(), len as usize) }),
        }
    }

    #[inline(always)]
    pub fn completion(&self, entry: &fi_cq_msg_entry) -> Option<Completion> {
        let (context, len) = (self.number_of(entry.op_context)?, entry.len);
        Some(Completion { context, len })
    }

    /// The operation that made a poll give `code`. An error is the queue's own.
    pub fn take_failure(&mut self, code: isize) -> Result<Option<Failure>> {
        if code != -(FI_EAVAIL as isize) {
            return self.library.check("fi_cq_read", code).map(|()| None);
        }
        // Two, because the structure has grown in later versions.
        let (queue, mut error) = (self.queue.0, [fi_cq_err_entry::default(); 2]);
        // SAFETY: There is room for the entry.
        let count = unsafe { call!((*queue).ops, readerr(queue, error.as_mut_ptr(), 0)) };
        Ok((count > 0).then(|| Failure {
            context: self.number_of(error[0].op_context),
            cause: self.describe(error[0].err as isize),
        }))
    }

    #[inline(always)]
    fn number_of(&self, context: *mut c_void) -> Option<usize> {
        let distance = context.addr().wrapping_sub(self.contexts.as_ptr().addr());
        Some(distance / size_of::<fi_context2>()).filter(|&number| number < self.contexts.len())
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
