//! Translates the flags of other launchers, so that scripts written for them keep working.

use crate::Options;
use clap::{Args, Command};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// Other names for our long flags.
const SYNONYMS: &[(&str, &str)] = &[
    ("n", "pes"),
    ("np", "pes"),
    ("ntasks", "pes"),
    ("N", "pes-per-node"),
    ("ppn", "pes-per-node"),
    ("npernode", "pes-per-node"),
    ("perhost", "pes-per-node"),
    ("ntasks-per-node", "pes-per-node"),
    ("cpus-per-proc", "cpus-per-pe"),
    ("cpus-per-rank", "cpus-per-pe"),
    ("cpus-per-task", "cpus-per-pe"),
    ("hosts", "host"),
    ("machinefile", "hostfile"),
    ("default-hostfile", "hostfile"),
    ("f", "hostfile"),
    ("launcher-exec", "rsh"),
    ("l", "tag-output"),
    ("label", "tag-output"),
    ("prepend-rank", "tag-output"),
    ("display-map", "report-bindings"),
];

/// Flags that change nothing here, with the number of values that follow each.
const HARMLESS: &[(&str, usize)] = &[
    ("allow-run-as-root", 0),
    ("oversubscribe", 0),
    ("use-hwthread-cpus", 0),
    ("envall", 0),
    ("genvall", 0),
    ("q", 0),
    ("quiet", 0),
    ("envlist", 1),
    ("genvlist", 1),
    ("map-by", 1),
    ("rank-by", 1),
    ("prefix", 1),
    ("mca", 2),
    ("gmca", 2),
    ("omca", 2),
    ("pmixmca", 2),
    ("prtemca", 2),
];

/// Rewrites the arguments of `oshrun` in the spelling that [`Options`] parses. The program and
/// its arguments are left alone, as is everything from the first flag that makes no sense, which
/// the parser then reports.
pub fn normalize(args: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let ours = Options::augment_args(Command::new("oshrun"));
    let args: Vec<OsString> = args.into_iter().collect();
    let mut rest = args.as_slice();
    let mut normal = Vec::new();
    while let Some(used) = translate(&ours, rest, &mut normal) {
        rest = &rest[used..];
    }
    normal.extend_from_slice(rest);
    normal
}

/// Appends our spelling of the flag that starts `args`, and says how many arguments it spans.
fn translate(ours: &Command, args: &[OsString], normal: &mut Vec<OsString>) -> Option<usize> {
    let (name, attached) = split_flag(args.first()?)?;
    if let [_, parameter, command, ..] = args
        && name.ends_with(b"mca")
        && (parameter == "plm_rsh_agent" || parameter == "plm_ssh_agent")
    {
        normal.push(long_flag("rsh", Some(command)));
        return Some(3);
    }
    if let Some(&(_, values)) = HARMLESS.iter().find(|(flag, _)| flag.as_bytes() == name) {
        let used = 1 + values.saturating_sub(attached.iter().len());
        return (used <= args.len()).then_some(used);
    }
    // Hydra gives a variable's name and value as two arguments.
    if let [flag, variable, value, ..] = args
        && (flag == "-env" || flag == "-genv")
        && !variable.as_bytes().contains(&b'=')
    {
        let setting = [variable.as_os_str(), value].join(OsStr::new("="));
        normal.push(long_flag("env", Some(&setting)));
        return Some(3);
    }
    let name = match SYNONYMS.iter().find(|(other, _)| other.as_bytes() == name) {
        Some((_, long)) => long.as_bytes(),
        None if name == b"genv" => b"env",
        None => name,
    };
    let is_short = |short: Option<char>, name: &[u8]| short.is_some_and(|c| name == [c as u8]);
    let known = ours.get_arguments().find(|arg| {
        arg.get_long().is_some_and(|long| long.as_bytes() == name)
            || is_short(arg.get_short(), name)
    });
    let Some(known) = known else {
        // A short flag may carry its value, as in `-n4`.
        let letter = args[0].as_bytes().get(1..2)?;
        ours.get_arguments()
            .find(|arg| is_short(arg.get_short(), letter))?;
        normal.push(args[0].clone());
        return Some(1);
    };
    let (value, used) = match attached {
        None if known.get_action().takes_values() => (Some(args.get(1)?.as_os_str()), 2),
        attached => (attached, 1),
    };
    normal.push(long_flag(known.get_long()?, value));
    Some(used)
}

/// Splits `-name`, `--name` or `--name=value`.
fn split_flag(arg: &OsStr) -> Option<(&[u8], Option<&OsStr>)> {
    let body = arg.as_bytes().strip_prefix(b"-")?;
    let body = body.strip_prefix(b"-").unwrap_or(body);
    let mut parts = body.splitn(2, |&byte| byte == b'=');
    Some((parts.next()?, parts.next().map(OsStr::from_bytes)))
}

fn long_flag(name: &str, value: Option<&OsStr>) -> OsString {
    let mut flag = OsString::from(format!("--{name}"));
    if let Some(value) = value {
        flag.push("=");
        flag.push(value);
    }
    flag
}

#[cfg(test)]
mod tests;
