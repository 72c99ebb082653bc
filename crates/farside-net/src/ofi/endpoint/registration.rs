//! Making memory known to the provider.

use super::{Endpoint, Object};
use crate::Result;
use crate::ofi::sys::*;
use crate::os::random;
use farside_proto::wire::Key;
use std::ffi::c_void;
use std::ptr::null_mut;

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

impl Endpoint {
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
}
