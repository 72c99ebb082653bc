//! How providers differ.

use crate::ofi::Provider;
use crate::ofi::sys::*;

/// What rxm and EFA send in one piece.
const HARDWARE_PACKET: usize = 8 << 10;
/// A socket takes in no acknowledgements while it is being written to, so longer writes make the
/// sender and the receiver copy in turns.
const SOFTWARE_TRANSFER: usize = 1 << 20;

/// What the provider demands and allows.
#[derive(Clone, Copy)]
pub(crate) struct Traits {
    pub pins: bool,
    pub needs_local_registration: bool,
    pub max_packet: usize,
    pub max_transfer: usize,
    pub receive_queue: usize,
    pub(super) virtual_addresses: bool,
    pub(super) binds_registrations: bool,
    pub(super) key_mask: u64,
    pub(super) inject: usize,
}

impl Traits {
    /// `info` comes from `fi_getinfo`.
    pub(super) unsafe fn of(info: &fi_info, provider: &Provider) -> Self {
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
