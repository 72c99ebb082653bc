//! Choosing a provider and an interface.

use super::library::{Library, text};
use super::sys::*;
use crate::{Error, Options, Result};
use std::ffi::CString;
use std::net::IpAddr;
use std::ptr::{null, null_mut};
use std::sync::{Mutex, PoisonError};

/// Providers that are chosen unasked, best first. The rest are slow or stay on one node.
const HARDWARE: [&str; 6] = ["cxi", "efa", "opx", "psm2", "verbs;ofi_rxm", "psm3"];
const SOFTWARE: [&str; 3] = ["net", "tcp", "tcp;ofi_rxm"];

/// One way to reach other nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Provider {
    /// libfabric's name for it, such as `tcp` or `verbs;ofi_rxm`.
    pub name: String,
    /// The network interface or device.
    pub interface: String,
    pub address: Option<IpAddr>,
}

/// What libfabric offers on this machine.
#[derive(Clone, Debug)]
pub struct Survey {
    pub version: String,
    /// The usable providers that the options allow. The first is the one that would be used.
    pub providers: Vec<Provider>,
}

/// Loads libfabric and lists its providers, without opening any.
pub fn survey(options: &Options) -> Result<Survey> {
    let candidates = Candidates::find(options)?;
    let mut providers: Vec<_> = candidates.ranked.iter().map(|(p, _)| p.clone()).collect();
    providers.dedup();
    Ok(Survey {
        version: candidates.list.library.version_text(),
        providers,
    })
}

impl Provider {
    /// Whether the CPU moves the bytes, and no network card.
    pub fn is_software(&self) -> bool {
        SOFTWARE.contains(&&*self.name)
    }

    /// `info` comes from `fi_getinfo`.
    unsafe fn of(info: &fi_info) -> Self {
        // SAFETY: libfabric fills in the attributes, and says how long the address is.
        unsafe {
            let address: &[u8] = match info.src_addr.is_null() {
                true => &[],
                false => std::slice::from_raw_parts(info.src_addr.cast(), info.src_addrlen),
            };
            let address = match info.addr_format {
                FI_SOCKADDR_IN => address
                    .get(4..)
                    .and_then(<[_]>::first_chunk::<4>)
                    .map(|&a| a.into()),
                FI_SOCKADDR_IN6 => address
                    .get(8..)
                    .and_then(<[_]>::first_chunk::<16>)
                    .map(|&a| a.into()),
                _ => None,
            };
            Self {
                name: text((*info.fabric_attr).prov_name),
                interface: text((*info.domain_attr).name),
                address,
            }
        }
    }

    /// Lower is better, and `None` rules the provider out.
    fn rank(&self, options: &Options) -> Option<impl Ord + use<>> {
        let place = HARDWARE
            .iter()
            .chain(&SOFTWARE)
            .position(|name| *name == self.name);
        let allowed = match &options.provider {
            Some(name) => self.name == *name || self.name.split(';').next() == Some(name),
            // Without a card, psm3 runs on sockets and worse than TCP.
            None => place.is_some() && (self.name != "psm3" || has_rdma_device()),
        };
        let on_interface = options.interface.as_ref().is_none_or(|wanted| {
            self.interface == *wanted || wanted.parse().is_ok_and(|ip| self.address == Some(ip))
        });
        let reach = match self.address {
            Some(address) if address.is_loopback() => 3,
            Some(IpAddr::V4(address)) if address.is_link_local() => 2,
            Some(IpAddr::V6(address)) if address.is_unicast_link_local() => 2,
            _ => 0,
        };
        let is_v6 = self.address.is_some_and(|address| address.is_ipv6());
        (allowed && on_interface).then_some((reach, place.unwrap_or(usize::MAX), is_v6))
    }
}

fn has_rdma_device() -> bool {
    std::fs::read_dir("/sys/class/infiniband").is_ok_and(|mut devices| devices.next().is_some())
}

/// A list that libfabric allocated.
pub(super) struct InfoList {
    pub library: Library,
    first: *mut fi_info,
}

impl Drop for InfoList {
    fn drop(&mut self) {
        if !self.first.is_null() {
            // SAFETY: The list is ours, and nothing points into it any more.
            unsafe { (self.library.freeinfo)(self.first) };
        }
    }
}

pub(super) struct Candidates {
    pub list: InfoList,
    /// Never empty. The pointers lead into `list`.
    pub ranked: Vec<(Provider, *mut fi_info)>,
}

// SAFETY: The list is only read, and libfabric's own functions may be called from any thread.
unsafe impl Sync for Candidates {}

impl Candidates {
    /// Like [`find`](Self::find), but asks libfabric only once in a process's life.
    pub fn remembered(options: &Options) -> Result<&'static Self> {
        static KNOWN: Mutex<Vec<(Options, &Candidates)>> = Mutex::new(Vec::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let asks_the_same = |other: &Options| {
            (&other.library, &other.provider, &other.interface)
                == (&options.library, &options.provider, &options.interface)
                && other.basic_registration == options.basic_registration
        };
        if let Some((_, candidates)) = known.iter().find(|(other, _)| asks_the_same(other)) {
            return Ok(candidates);
        }
        let candidates = Box::leak(Box::new(Self::find(options)?));
        known.push((options.clone(), candidates));
        Ok(candidates)
    }
    pub fn find(options: &Options) -> Result<Self> {
        let library = Library::load(options.library.as_deref())?;
        let list = query(library, options, options.provider.as_deref())?;
        let mut ranked = list.providers();
        ranked.retain(|(provider, _)| provider.rank(options).is_some());
        ranked.sort_by_cached_key(|(provider, _)| provider.rank(options));
        if ranked.is_empty() {
            return Err(no_provider(options, &query(library, options, None)?));
        }
        Ok(Self { list, ranked })
    }
}

impl InfoList {
    fn providers(&self) -> Vec<(Provider, *mut fi_info)> {
        let mut providers = Vec::new();
        let mut next = self.first;
        // SAFETY: The list came from `fi_getinfo`.
        unsafe {
            while let Some(info) = next.as_ref() {
                providers.push((Provider::of(info), next));
                next = info.next;
            }
        }
        providers
    }
}

fn no_provider(options: &Options, all: &InfoList) -> Error {
    let mut found: Vec<_> = all
        .providers()
        .iter()
        .map(|(p, _)| format!("{} on {}", p.name, p.interface))
        .collect();
    found.sort();
    found.dedup();
    let named = options
        .provider
        .iter()
        .map(|name| format!(" named {name:?}"));
    let on = options.interface.iter().map(|name| format!(" on {name:?}"));
    Error::NoProvider {
        wanted: named.chain(on).collect(),
        found: if found.is_empty() {
            "none".into()
        } else {
            found.join(", ")
        },
    }
}

/// Asks for the least that the protocol needs, and accepts every demand that it can meet.
fn query(library: Library, options: &Options, name: Option<&str>) -> Result<InfoList> {
    let name = name.map(CString::new).transpose();
    let name = name.map_err(|_| Error::Invalid("the provider's name holds a null byte".into()))?;
    // SAFETY: Duplicating null allocates empty hints.
    let first = unsafe { (library.dupinfo)(null()) };
    let owned = InfoList { library, first };
    let mut list = InfoList {
        library,
        first: null_mut(),
    };
    // SAFETY: The hints have all their attributes, and libfabric releases the name with `free`.
    let code = unsafe {
        let Some(hints) = owned.first.as_mut() else {
            return Err(Error::System {
                call: "fi_dupinfo",
                cause: "out of memory".into(),
            });
        };
        hints.caps = (FI_MSG | FI_RMA).into();
        hints.mode = FI_CONTEXT | FI_CONTEXT2;
        (*hints.ep_attr).type_ = FI_EP_RDM;
        (*hints.tx_attr).msg_order = FI_ORDER_SAS.into();
        (*hints.rx_attr).msg_order = FI_ORDER_SAS.into();
        let domain = &mut *hints.domain_attr;
        domain.threading = FI_THREAD_DOMAIN;
        domain.data_progress = FI_PROGRESS_MANUAL;
        domain.resource_mgmt = FI_RM_ENABLED;
        domain.mr_mode = match options.basic_registration {
            true => FI_MR_BASIC,
            false => {
                FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT
            }
        } as _;
        if let Some(name) = &name {
            (*hints.fabric_attr).prov_name = libc::strdup(name.as_ptr());
        }
        (library.getinfo)(
            library.interface(),
            null(),
            null(),
            0,
            hints,
            &mut list.first,
        )
    };
    if code.unsigned_abs() != FI_ENODATA {
        library.check("fi_getinfo", code as isize)?;
    }
    Ok(list)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hardware_comes_first_and_loopback_last() {
        let best_first = [
            ("efa", "rdmap0-rdm", None),
            ("verbs;ofi_rxm", "mlx5_0", Some("198.51.100.1")),
            ("net", "eth0", Some("198.51.100.2")),
            ("net", "eth0", Some("2001:db8::2")),
            ("tcp;ofi_rxm", "eth0", Some("198.51.100.2")),
            ("net", "eth0", Some("fe80::2")),
            ("net", "lo", Some("127.0.0.1")),
        ];
        let rank = |(name, interface, address): (&str, &str, Option<&str>)| {
            let address = address.map(|text| text.parse().unwrap());
            Provider {
                name: name.into(),
                interface: interface.into(),
                address,
            }
            .rank(&Options::default())
        };
        assert!(
            best_first
                .map(rank)
                .is_sorted_by(|a, b| a.is_some() && a < b)
        );
        assert!(rank(("shm", "shm", None)).is_none());
    }
}
