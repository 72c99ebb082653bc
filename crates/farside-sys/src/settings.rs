//! The one table of Farside's environment variables. Whoever uses a variable parses it.

use std::ffi::{OsStr, OsString};
use std::fmt::{self, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    pub name: &'static str,
    /// Parsed like a user's value.
    pub default: Option<&'static str>,
    help: &'static str,
}

/// Defines a constant for each variable, and a list for each group.
macro_rules! table {
    ($($(#[$doc:meta])* $group:ident {
        $($constant:ident: $name:literal $(= $default:literal)?, $help:literal;)*
    })*) => {$(
        $(#[doc = $help]
        pub const $constant: Variable = Variable {
            name: $name,
            default: [$(Some($default),)? None][0],
            help: $help,
        };)*
        $(#[$doc])*
        pub const $group: &[Variable] = &[$($constant),*];
    )*};
}

table! {
    /// What the library reads at its first initialization.
    OF_LIBRARY {
        SYMMETRIC_SIZE: "SHMEM_SYMMETRIC_SIZE",
            "Limit on each PE's symmetric heap, such as 512M or 1.5g; without it, only memory limits it";
        VERSION: "SHMEM_VERSION", "Any value: print the library's version at start-up";
        INFO: "SHMEM_INFO", "Any value: print these settings at start-up";
        DEBUG: "SHMEM_DEBUG", "Any value: each PE describes its memory and placement at start-up";
        WAIT: "FARSIDE_WAIT" = "auto", "How a PE waits: auto, spin, yield or sleep";
        DEADLOCK: "FARSIDE_DEADLOCK" = "end",
            "What a certain deadlock does to the job: end, warn or ignore";
        INLINE: "FARSIDE_INLINE" = "on",
            "Whether inline operations may bypass the library: on or off";
        VECTOR_BITS: "FARSIDE_VECTOR_BITS" = "512",
            "The widest vector registers that reductions and strided copies may use: 128, 256 or 512";
        REPLAY_SIZE: "FARSIDE_REPLAY_SIZE" = "1M",
            "How much of its first collectives' results a PE keeps for its replacement";
        LOG_SIZE: "FARSIDE_LOG_SIZE" = "1G",
            "Under --recover local, the log that a PE may hold before it waits for a checkpoint";
        LIBFABRIC: "FARSIDE_LIBFABRIC", "The path of the libfabric to load, instead of the system's";
        PROVIDER: "FARSIDE_PROVIDER", "The libfabric provider to use, instead of the best one";
        INTERFACE: "FARSIDE_INTERFACE", "The name or address of the network interface to use";
        TCP_CONGESTION: "FARSIDE_TCP_CONGESTION",
            "The congestion control for TCP, instead of the system's with reno in place of bbr";
        RDMA: "FARSIDE_RDMA" = "on",
            "Whether large transfers use RDMA, or active messages like the rest: on or off";
        BASIC_REGISTRATION: "FARSIDE_BASIC_REGISTRATION" = "off",
            "Whether TCP registers memory the way hardware does, for testing: on or off";
        NETWORK_BUFFERS: "FARSIDE_NETWORK_BUFFERS" = "64M", "The cap on each PE's network buffers";
        PIN_LIMIT: "FARSIDE_PIN_LIMIT" = "4G", "The most memory that each PE pins for RDMA";
        SILENCE_LIMIT: "FARSIDE_SILENCE_LIMIT" = "7",
            "The seconds that an awaited PE on another node may stay silent, or 0 for no limit";
    }
    /// What the commands and `gasnet_tools.h` read.
    OF_TOOLS {
        CC: "FARSIDE_CC" = "cc", "The compiler that oshcc runs";
        CXX: "FARSIDE_CXX" = "c++", "The compiler that oshc++ runs";
        FC: "FARSIDE_FC" = "gfortran", "The compiler that oshfort runs";
        CACHE_DIR: "FARSIDE_CACHE_DIR", "The folder for the unpacked library and Fortran's module";
        RSH: "FARSIDE_RSH" = "ssh -x -T -o BatchMode=yes -o ConnectTimeout=8",
            "The remote shell, which has no terminal to ask for a password on";
        GASNET_SSH_NODEFILE: "GASNET_SSH_NODEFILE", "The host file of gasnetrun_ofi";
        GASNET_SSH_SERVERS: "GASNET_SSH_SERVERS", "The hosts of gasnetrun_ofi";
        GASNET_VERBOSEENV: "GASNET_VERBOSEENV", "Whether the GASNet tools print what they look up";
    }
    /// What Farside sets for the processes that it starts.
    PASSED_ON {
        PE: "FARSIDE_PE", "The PE's number, for wrapper scripts";
        NPES: "FARSIDE_NPES", "The number of PEs, for wrapper scripts";
        TICKET: "FARSIDE_TICKET", "The ticket that admits a PE to its seat";
        RECOVERY: "FARSIDE_RECOVERY", "The value of oshrun --recover";
        TOOL: "FARSIDE_TOOL", "The job's tool: check, profile or chaos:SEED";
        RANK_HOLDER: "FARSIDE_RANK_HOLDER", "The process that holds another launcher's rank";
        TEST_LAUNCHER: "FARSIDE_TEST_LAUNCHER", "Makes a Rust test program the launcher, or an agent";
        TEST_JOB: "FARSIDE_TEST_JOB", "Makes a Rust test program a PE of the job with this number";
    }
}

impl Variable {
    /// The name that is set and its value, even if empty. `SMA_` is the standard's older prefix.
    pub fn given(self) -> Option<(String, String)> {
        let older = (self.name.strip_prefix("SHMEM_")).map(|rest| format!("SMA_{rest}"));
        std::iter::once(self.name.to_owned())
            .chain(older)
            .find_map(|name| {
                let value = std::env::var_os(&name)?.to_string_lossy().into_owned();
                Some((name, value))
            })
    }

    /// The value, or the default in place of one that is missing or empty.
    pub fn value(self) -> Option<OsString> {
        let given = std::env::var_os(self.name).filter(|value| !value.is_empty());
        given.or(self.default.map(Into::into))
    }

    /// Likewise, as text.
    pub fn text(self) -> Option<String> {
        Some(self.value()?.to_string_lossy().into_owned())
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl AsRef<OsStr> for Variable {
    fn as_ref(&self) -> &OsStr {
        self.name.as_ref()
    }
}

fn all() -> impl Iterator<Item = &'static Variable> {
    [OF_LIBRARY, OF_TOOLS, PASSED_ON].into_iter().flatten()
}

/// Each of the library's settings, with its value and its meaning.
pub fn describe() -> String {
    OF_LIBRARY.iter().fold(String::new(), |mut text, setting| {
        let given = setting.given().map(|(_, value)| value);
        let value = given.as_deref().or(setting.default).unwrap_or("(not set)");
        let _ = writeln!(text, "  {setting:<26} {value}\n      {}", setting.help);
        text
    })
}

/// The unknown variables in the environment that resemble one of the library's, each with that one.
/// The rest may belong to the site, as `FARSIDE_HOME` would, or to another OpenSHMEM.
pub fn misspelled() -> impl Iterator<Item = (String, Variable)> {
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names.filter_map(|name| meant_by(&name).map(|meant| (name, meant)))
}

fn meant_by(name: &str) -> Option<Variable> {
    let has_prefix = name.starts_with("FARSIDE_") || name.starts_with("SHMEM_");
    if !has_prefix || all().any(|known| known.name == name) {
        return None;
    }
    OF_LIBRARY.iter().copied().find(|known| {
        let slips = if known.name.len() < 16 { 1 } else { 2 };
        strsim::osa_distance(name, known.name) <= slips
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;
    use std::fs;
    use std::path::Path;

    #[test]
    fn the_manual_has_these_variables_and_defaults_and_no_others() {
        let rows = include_str!("../../../docs/settings.md").lines();
        let documented = BTreeMap::from_iter(rows.filter_map(|row| {
            let (name, rest) = row.strip_prefix("| `")?.split_once("` | ")?;
            let default = rest.strip_prefix('`').and_then(|it| it.split_once("` |"));
            Some((name, default.map(|(default, _)| default)))
        }));
        let table = BTreeMap::from_iter(all().map(|it| (it.name, it.default)));
        assert_eq!(documented, table);
    }

    #[test]
    fn only_near_misses_count_as_misspelled() {
        assert_eq!(meant_by("SHMEM_SYMETRIC_SIZE"), Some(SYMMETRIC_SIZE));
        assert_eq!(meant_by("FARSIDE_WIAT"), Some(WAIT));
        assert_eq!(meant_by("FARSIDE_NETWORK_BUFFER"), Some(NETWORK_BUFFERS));
        let others =
            "FARSIDE_HOME FARSIDE_ROOT FARSIDE_VERSION FARSIDE_NO_INLINE SHMEM_CC SMA_INFO";
        for name in others.split(' ').chain(all().map(|it| it.name)) {
            assert_eq!(meant_by(name), None, "{name}");
        }
    }

    fn check_sources(path: &Path) {
        if let Ok(entries) = fs::read_dir(path) {
            return entries.for_each(|entry| check_sources(&entry.unwrap().path()));
        }
        let text = fs::read_to_string(path).unwrap_or_default();
        let names_after = |opening| {
            let rests = text.split(opening).skip(1);
            rests.filter_map(|rest| rest.split('"').next())
        };
        let place = path.display();
        for name in names_after("getenv(\"") {
            assert!(all().any(|it| it.name == name), "{place} reads {name}");
        }
        for prefix in ["FARSIDE", "SHMEM", "GASNET"] {
            let is_read = |call| text.contains(&format!("{call}(\"{prefix}_"));
            let is_stray = is_read("var") || is_read("var_os");
            assert!(!is_stray, "{place} reads a setting past the table");
        }
    }

    #[test]
    fn no_crate_reads_a_setting_past_the_table() {
        for folder in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).unwrap() {
            let folder = folder.unwrap().path();
            for part in ["src", "c", "hooks", "include"] {
                check_sources(&folder.join(part));
            }
        }
    }
}
