//! The library's settings, parsed from the variables in [the table](farside_sys::settings).

use crate::error::{Error, Result};
use farside_proto::size;
use farside_sys::settings::{self as table, Variable};
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WaitStyle {
    Auto,
    Spin,
    Yield,
    Sleep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OnDeadlock {
    End,
    Warn,
    Ignore,
}

#[derive(Clone, Debug)]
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

const SWITCH: &[(&str, bool)] = &[("on", true), ("off", false)];
const VECTOR_BITS: &[(&str, u32)] = &[("128", 128), ("256", 256), ("512", 512)];
const WAIT_STYLES: &[(&str, WaitStyle)] = &[
    ("auto", WaitStyle::Auto),
    ("spin", WaitStyle::Spin),
    ("yield", WaitStyle::Yield),
    ("sleep", WaitStyle::Sleep),
];
const ON_DEADLOCK: &[(&str, OnDeadlock)] = &[
    ("end", OnDeadlock::End),
    ("warn", OnDeadlock::Warn),
    ("ignore", OnDeadlock::Ignore),
];

impl Settings {
    pub fn from_environment() -> Result<Self> {
        Self::read(Variable::given)
    }

    fn read(given: impl Fn(Variable) -> Option<(String, String)>) -> Result<Self> {
        let value = |variable: Variable| {
            let default = || (variable.to_string(), variable.default.unwrap_or("").into());
            let (name, text) = given(variable).unwrap_or_else(default);
            Value { name, text }
        };
        let is_set = |variable| given(variable).is_some();
        let text = |variable| Some(value(variable).text).filter(|text| !text.is_empty());
        Ok(Self {
            symmetric_size: is_set(table::SYMMETRIC_SIZE)
                .then(|| value(table::SYMMETRIC_SIZE).bytes())
                .transpose()?,
            print_version: is_set(table::VERSION),
            print_info: is_set(table::INFO),
            debug: is_set(table::DEBUG),
            wait: value(table::WAIT).one_of(WAIT_STYLES)?,
            on_deadlock: value(table::DEADLOCK).one_of(ON_DEADLOCK)?,
            inline: value(table::INLINE).one_of(SWITCH)?,
            vector_bits: value(table::VECTOR_BITS).one_of(VECTOR_BITS)?,
            replay_size: value(table::REPLAY_SIZE).bytes()?.min(LARGEST_REPLAY),
            log_size: value(table::LOG_SIZE).bytes()?,
            network: farside_net::Options {
                library: text(table::LIBFABRIC).map(Into::into),
                provider: text(table::PROVIDER),
                interface: text(table::INTERFACE),
                congestion: text(table::TCP_CONGESTION),
                rdma: value(table::RDMA).one_of(SWITCH)?,
                basic_registration: value(table::BASIC_REGISTRATION).one_of(SWITCH)?,
                buffer_bytes: value(table::NETWORK_BUFFERS).bytes()? as usize,
                pin_limit: value(table::PIN_LIMIT).bytes()? as usize,
                silence_limit: value(table::SILENCE_LIMIT).time_limit()?,
                ..Default::default()
            },
        })
    }
}

/// A variable's text, and the name under which it was found.
struct Value {
    name: String,
    text: String,
}

impl Value {
    fn bytes(self) -> Result<u64> {
        size::parse(&self.text).or_else(|error| self.refuse(error.to_string()))
    }

    /// Zero is no limit.
    fn time_limit(self) -> Result<Option<Duration>> {
        match self.text.trim().parse::<u16>() {
            Ok(seconds) => Ok((seconds > 0).then(|| Duration::from_secs(seconds.into()))),
            Err(_) => self.refuse("expected whole seconds, up to 65535".into()),
        }
    }

    fn one_of<T: Copy>(self, choices: &[(&str, T)]) -> Result<T> {
        let is_chosen = |(name, _): &&(&str, T)| name.eq_ignore_ascii_case(self.text.trim());
        if let Some(&(_, choice)) = choices.iter().find(is_chosen) {
            return Ok(choice);
        }
        let names = Vec::from_iter(choices.iter().map(|(name, _)| *name));
        self.refuse(format!("expected one of {}", names.join(", ")))
    }

    fn refuse<T>(self, cause: String) -> Result<T> {
        let Self { name, text: value } = self;
        Err(Error::Setting { name, value, cause }.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::RefCell;

    #[test]
    fn every_variable_of_the_library_is_read_and_its_default_parses() {
        let asked = RefCell::new(Vec::new());
        let settings = Settings::read(|variable| {
            asked.borrow_mut().push(variable);
            None
        });
        settings.unwrap();
        assert_eq!(asked.into_inner(), table::OF_LIBRARY);
    }
}
