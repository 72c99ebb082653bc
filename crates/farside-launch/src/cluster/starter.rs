//! The commands that start an agent on a node.

use crate::error::{Context, Error};
use crate::layout::{Route, Site};
use crate::{program, slurm};
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::process::Command;

/// The subcommand under which the running executable must call [`serve`](crate::serve).
pub const AGENT_SUBCOMMAND: &str = "agent";
/// The status with which the command ends if the node has no `farside`.
pub const NOT_INSTALLED: i32 = 127;

/// A step of one task with all of the node's share of the allocation. Each node has its own, so
/// that the loss of one leaves the others' lines open.
const SRUN_FLAGS: [&str; 11] = [
    "--no-kill",
    "--nodes=1",
    "--ntasks=1",
    "--ntasks-per-node=1",
    "--whole",
    "--overlap",
    "--cpu-bind=none",
    "--mpi=none",
    "--unbuffered",
    "--quiet",
    "--chdir=/",
];
/// These would have srun alter or divert the link.
const SRUN_STREAM_SETTINGS: [&str; 4] = [
    "SLURM_LABELIO",
    "SLURM_STDINMODE",
    "SLURM_STDOUTMODE",
    "SLURM_STDERRMODE",
];

pub struct Starter {
    pub executable: PathBuf,
    remote_shell: Vec<String>,
}

impl Starter {
    pub fn new(rsh: Option<&str>) -> Result<Self, Error> {
        let line = rsh.map_or_else(remote_shell, Into::into);
        let words = shlex::split(&line).filter(|words| !words.is_empty());
        Ok(Self {
            executable: env::current_exe().cannot("find the farside command itself")?,
            remote_shell: words
                .ok_or_else(|| Error::new(format!("the remote shell {line:?} is not a command")))?,
        })
    }

    pub fn command(&self, site: &Site) -> Command {
        // The same path as here is the best guess at the same version.
        let script = format!(
            r#"test -x "$0" && exec "$0" {AGENT_SUBCOMMAND}; exec farside {AGENT_SUBCOMMAND}"#
        );
        let words = ["/bin/sh", "-c", &script].map(OsStr::new);
        let words = words.into_iter().chain([self.executable.as_os_str()]);
        let name = &site.host.name;
        let mut command;
        match site.route {
            Route::Local | Route::Virtual => {
                command = Command::new(&self.executable);
                command.arg(AGENT_SUBCOMMAND);
            }
            Route::RemoteShell => {
                command = Command::new(&self.remote_shell[0]);
                command.args(&self.remote_shell[1..]);
                command.arg(
                    site.host
                        .user
                        .as_ref()
                        .map_or(name.clone(), |user| format!("{user}@{name}")),
                );
                let line: Vec<_> = ["exec".into()]
                    .into_iter()
                    .chain(words.map(quoted))
                    .collect();
                command.arg(line.join(OsStr::new(" ")));
            }
            Route::Srun => {
                command = Command::new("srun");
                command
                    .args(SRUN_FLAGS)
                    .arg(format!("--nodelist={name}"))
                    .args(words);
                for setting in SRUN_STREAM_SETTINGS {
                    command.env_remove(setting);
                }
            }
        }
        command
    }
}

fn remote_shell() -> String {
    farside_sys::settings::RSH.text().unwrap_or_default()
}

/// Quotes a word in a way that sh, csh and fish all understand.
fn quoted(word: &OsStr) -> OsString {
    let mut text = vec![b'\''];
    for &byte in word.as_bytes() {
        match byte {
            b'\'' | b'\\' | b'!' => text.extend([b'\'', b'\\', byte, b'\'']),
            _ => text.push(byte),
        }
    }
    text.push(b'\'');
    OsString::from_vec(text)
}

/// Lines that say which ways of starting nodes this machine has, and which `oshrun` would use.
pub fn describe_launcher() -> Vec<String> {
    let place = |name: &str| match program::search(name.as_ref(), env::var_os("PATH").as_ref()) {
        Some(path) if path.exists() => path.display().to_string(),
        _ => "not found".into(),
    };
    let shell = remote_shell();
    let program = shlex::Shlex::new(&shell).next().unwrap_or_default();
    let default = match slurm::node_list() {
        Some(list) if slurm::this_node().as_ref() == Some(&list) => {
            "this machine, the only node of the Slurm allocation".into()
        }
        Some(list) => format!("srun, on the Slurm allocation's nodes {list}"),
        None => "this machine".into(),
    };
    vec![
        format!("srun: {}", place("srun")),
        format!("{program}: {}", place(&program)),
        format!("oshrun uses {default}"),
        format!("oshrun --host uses {shell}"),
    ]
}
