//! The hosts that `--host` and `--hostfile` name, in Open MPI's and Hydra's spellings.

use crate::error::{Context, Error};
use std::fs::File;
use std::io::Read;
use std::net::Ipv6Addr;
use std::path::Path;

const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    pub name: String,
    /// Whom to log in as.
    pub user: Option<String>,
    pub slots: u32,
    pub max_slots: Option<u32>,
}

impl Host {
    pub fn new(name: impl Into<String>, slots: u32) -> Self {
        Self {
            name: name.into(),
            user: None,
            slots,
            max_slots: None,
        }
    }
}

/// Parses `a,b:4`.
pub fn parse_list(text: &str) -> Result<Vec<Host>, String> {
    let entries = text.split(',').map(str::trim);
    entries.filter(|e| !e.is_empty()).map(parse_host).collect()
}

pub fn read_file(path: &Path) -> Result<Vec<Host>, Error> {
    let name = path.display();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .cannot(&format!("read the host file {name}"))?;
    if bytes.len() as u64 > MAX_FILE_BYTES || bytes.contains(&0) {
        return Err(Error::new(format!(
            "the host file {name} is not UTF-8 text of at most 16 MiB"
        )));
    }
    parse_file(&String::from_utf8_lossy(&bytes))
        .map_err(|(line, problem)| Error::new(format!("{name}:{line}: {problem}")))
}

/// An error comes with its line's number.
fn parse_file(text: &str) -> Result<Vec<Host>, (usize, String)> {
    let lines = text.trim_start_matches('\u{feff}').lines();
    let mut hosts = Vec::new();
    for (number, line) in (1..).zip(lines.flat_map(|line| line.split('\r'))) {
        let entry = line.split_once('#').map_or(line, |(entry, _)| entry);
        hosts.extend(parse_line(entry).map_err(|problem| (number, problem))?);
    }
    Ok(hosts)
}

fn parse_line(line: &str) -> Result<Option<Host>, String> {
    let line = line.replace('=', " = ");
    let words: Vec<&str> = line.split_whitespace().collect();
    let Some((first, settings)) = words.split_first() else {
        return Ok(None);
    };
    let mut host = parse_host(first)?;
    let mut slots = None;
    for setting in settings.chunks(3) {
        let &[key, "=", value] = setting else {
            let word = setting[0];
            return Err(format!("expected a setting such as slots=4, not {word:?}"));
        };
        match key.to_ascii_lowercase().replace('-', "_").as_str() {
            "slots" | "count" | "cpu" => slots = Some(parse_count(value)?),
            "max_slots" | "slots_max" => host.max_slots = Some(parse_count(value)?),
            "user" | "username" => host.user = Some(checked_name(value)?),
            // Hydra's own choices of interface and binding.
            "ifhn" | "binding" => {}
            _ => return Err(format!("{key:?} is not one of slots, max_slots and user")),
        }
    }
    // As in Open MPI, `max_slots` alone also gives the slots.
    let implied = host.max_slots.filter(|_| host.slots == 1);
    host.slots = slots.or(implied).unwrap_or(host.slots);
    if host.max_slots.is_some_and(|most| most < host.slots) {
        return Err("max_slots is less than slots".into());
    }
    Ok(Some(host))
}

/// Parses `[USER@]NAME[:SLOTS]`. An IPv6 address needs brackets only before slots.
fn parse_host(text: &str) -> Result<Host, String> {
    let (user, text) = match text.rsplit_once('@') {
        Some((user, rest)) => (Some(checked_name(user)?), rest),
        None => (None, text),
    };
    let address = |text: &str| {
        let inner = text.strip_prefix('[').and_then(|t| t.strip_suffix(']'));
        let inner = inner.unwrap_or(text);
        inner.parse::<Ipv6Addr>().is_ok().then(|| inner.to_owned())
    };
    let (name, slots) = match text.rsplit_once(':') {
        Some((name, slots)) if address(text).is_none() => (name, parse_count(slots)?),
        _ => (text, 1),
    };
    let name = address(name).map_or_else(|| checked_name(name), Ok)?;
    Ok(Host {
        user,
        ..Host::new(name, slots)
    })
}

/// A name becomes an argument of ssh, which must not mistake it for anything else.
fn checked_name(text: &str) -> Result<String, String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    if text.is_empty() || text.starts_with('-') || !text.chars().all(is_plain) {
        return Err(format!("{text:?} is not the name of a host or user"));
    }
    Ok(text.into())
}

fn parse_count(text: &str) -> Result<u32, String> {
    text.parse()
        .map_err(|_| format!("expected a number of slots, not {text:?}"))
}

#[cfg(test)]
mod tests;
