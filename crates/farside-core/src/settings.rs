//! The one table of settings, which come from the environment.

use crate::error::{Error, Result};
use farside_proto::size;
use std::fmt::Write;
use std::time::Duration;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum WaitStyle {
    #[default]
    Auto,
    Spin,
    Yield,
    Sleep,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum OnDeadlock {
    #[default]
    End,
    Warn,
    Ignore,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub symmetric_size: Option<u64>,
    pub print_version: bool,
    pub print_info: bool,
    pub debug: bool,
    pub wait: WaitStyle,
    pub on_deadlock: OnDeadlock,
    pub inline: bool,
    pub vector_bits: u32,
    pub replay_size: u64,
    pub log_size: u64,
    pub network: farside_net::Options,
}

/// What a journal holds.
const LARGEST_REPLAY: u64 = 256 << 20;

type Parsed = std::result::Result<(), String>;

struct Setting {
    name: &'static str,
    /// Parsed like a user's value. `None` leaves the field unset.
    default: Option<&'static str>,
    help: &'static str,
    apply: fn(&mut Settings, &str) -> Parsed,
}

const TABLE: &[Setting] = &[
    Setting {
        name: "SHMEM_SYMMETRIC_SIZE",
        default: None,
        help: "Limit on each PE's symmetric heap, such as 512M or 1.5g; without it, only memory limits it",
        apply: |to, text| set(&mut to.symmetric_size, Some(bytes(text)?)),
    },
    Setting {
        name: "SHMEM_VERSION",
        default: None,
        help: "Any value: print the library's version at start-up",
        apply: |to, _| set(&mut to.print_version, true),
    },
    Setting {
        name: "SHMEM_INFO",
        default: None,
        help: "Any value: print these settings at start-up",
        apply: |to, _| set(&mut to.print_info, true),
    },
    Setting {
        name: "SHMEM_DEBUG",
        default: None,
        help: "Any value: each PE describes its memory and placement at start-up",
        apply: |to, _| set(&mut to.debug, true),
    },
    Setting {
        name: "FARSIDE_WAIT",
        default: Some("auto"),
        help: "How a PE waits: auto, spin, yield or sleep",
        apply: |to, text| {
            use WaitStyle::*;
            choose(
                &mut to.wait,
                text,
                &[
                    ("auto", Auto),
                    ("spin", Spin),
                    ("yield", Yield),
                    ("sleep", Sleep),
                ],
            )
        },
    },
    Setting {
        name: "FARSIDE_DEADLOCK",
        default: Some("end"),
        help: "What a certain deadlock does to the job: end, warn or ignore",
        apply: |to, text| {
            use OnDeadlock::*;
            choose(
                &mut to.on_deadlock,
                text,
                &[("end", End), ("warn", Warn), ("ignore", Ignore)],
            )
        },
    },
    Setting {
        name: "FARSIDE_INLINE",
        default: Some("on"),
        help: "Whether inline operations may bypass the library: on or off",
        apply: |to, text| choose(&mut to.inline, text, SWITCH),
    },
    Setting {
        name: "FARSIDE_VECTOR_BITS",
        default: Some("512"),
        help: "The widest vector registers that reductions and strided copies may use: 128, 256 or 512",
        apply: |to, text| {
            choose(
                &mut to.vector_bits,
                text,
                &[("128", 128), ("256", 256), ("512", 512)],
            )
        },
    },
    Setting {
        name: "FARSIDE_REPLAY_SIZE",
        default: Some("1M"),
        help: "How much of its first collectives' results a PE keeps for its replacement",
        apply: |to, text| set(&mut to.replay_size, bytes(text)?.min(LARGEST_REPLAY)),
    },
    Setting {
        name: "FARSIDE_LOG_SIZE",
        default: Some("1G"),
        help: "Under --recover local, the log that a PE may hold before it waits for a checkpoint",
        apply: |to, text| set(&mut to.log_size, bytes(text)?),
    },
    Setting {
        name: "FARSIDE_LIBFABRIC",
        default: None,
        help: "The path of the libfabric to load, instead of the system's",
        apply: |to, text| {
            set(
                &mut to.network.library,
                (!text.is_empty()).then(|| text.into()),
            )
        },
    },
    Setting {
        name: "FARSIDE_PROVIDER",
        default: None,
        help: "The libfabric provider to use, instead of the best one",
        apply: |to, text| {
            set(
                &mut to.network.provider,
                (!text.is_empty()).then(|| text.into()),
            )
        },
    },
    Setting {
        name: "FARSIDE_INTERFACE",
        default: None,
        help: "The name or address of the network interface to use",
        apply: |to, text| {
            set(
                &mut to.network.interface,
                (!text.is_empty()).then(|| text.into()),
            )
        },
    },
    Setting {
        name: "FARSIDE_RDMA",
        default: Some("on"),
        help: "Whether large transfers use RDMA, or active messages like the rest: on or off",
        apply: |to, text| choose(&mut to.network.rdma, text, SWITCH),
    },
    Setting {
        name: "FARSIDE_BASIC_REGISTRATION",
        default: Some("off"),
        help: "Whether TCP registers memory the way hardware does, for testing: on or off",
        apply: |to, text| choose(&mut to.network.basic_registration, text, SWITCH),
    },
    Setting {
        name: "FARSIDE_NETWORK_BUFFERS",
        default: Some("64M"),
        help: "The cap on each PE's network buffers",
        apply: |to, text| set(&mut to.network.buffer_bytes, bytes(text)? as usize),
    },
    Setting {
        name: "FARSIDE_PIN_LIMIT",
        default: Some("4G"),
        help: "The most memory that each PE pins for RDMA",
        apply: |to, text| set(&mut to.network.pin_limit, bytes(text)? as usize),
    },
    Setting {
        name: "FARSIDE_SILENCE_LIMIT",
        default: Some("7"),
        help: "The seconds that an awaited PE on another node may stay silent, or 0 for no limit",
        apply: |to, text| {
            let seconds: u16 = text
                .trim()
                .parse()
                .map_err(|_| "expected whole seconds, up to 65535")?;
            set(
                &mut to.network.silence_limit,
                (seconds > 0).then(|| Duration::from_secs(seconds.into())),
            )
        },
    },
];

const SWITCH: &[(&str, bool)] = &[("on", true), ("off", false)];

fn bytes(text: &str) -> std::result::Result<u64, String> {
    size::parse(text).map_err(|error| error.to_string())
}

fn set<T>(field: &mut T, value: T) -> Parsed {
    *field = value;
    Ok(())
}

fn choose<T: Copy>(field: &mut T, text: &str, choices: &[(&str, T)]) -> Parsed {
    match choices
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(text.trim()))
    {
        Some(&(_, value)) => set(field, value),
        None => {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            Err(format!("expected one of {}", names.join(", ")))
        }
    }
}

impl Setting {
    /// The name that is set and its value. `SMA_` is the standard's older prefix.
    fn given(&self) -> Option<(String, String)> {
        let older = self
            .name
            .strip_prefix("SHMEM_")
            .map(|rest| format!("SMA_{rest}"));
        [Some(self.name.to_owned()), older]
            .into_iter()
            .flatten()
            .find_map(|name| {
                let value = std::env::var_os(&name)?.to_string_lossy().into_owned();
                Some((name, value))
            })
    }
}

impl Settings {
    pub fn from_environment() -> Result<Self> {
        let mut settings = Self::default();
        for setting in TABLE {
            let default = || Some((setting.name.to_owned(), setting.default?.to_owned()));
            if let Some((name, value)) = setting.given().or_else(default) {
                (setting.apply)(&mut settings, &value).map_err(|cause| Error::Setting {
                    name,
                    value,
                    cause,
                })?;
            }
        }
        Ok(settings)
    }

    /// Every setting with its current value and its meaning.
    pub fn describe() -> String {
        TABLE.iter().fold(String::new(), |mut text, setting| {
            let given = setting.given().map(|(_, value)| value);
            let value = given.as_deref().or(setting.default).unwrap_or("(not set)");
            let _ = writeln!(
                text,
                "  {:<26} {value}\n      {}",
                setting.name, setting.help
            );
            text
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_parse_and_the_manual_has_every_setting() {
        let manual = include_str!("../../../docs/settings.md");
        for setting in TABLE {
            let row = manual
                .lines()
                .find(|line| line.starts_with(&format!("| `{}`", setting.name)));
            let row = row.unwrap_or_else(|| panic!("{} is not documented", setting.name));
            if let Some(default) = setting.default {
                assert!(row.contains(&format!("| `{default}` |")), "{row}");
                assert_eq!((setting.apply)(&mut Settings::default(), default), Ok(()));
            }
        }
    }
}
