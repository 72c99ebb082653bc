//! `farside info`: what this machine offers to a job of several nodes.

use anyhow::Result;
use farside_net::{Options, Provider};
use farside_sys::settings;
use std::io::{self, Write};

pub fn print() -> Result<()> {
    let mut text = format!("farside {}\n", env!("CARGO_PKG_VERSION"));
    for (title, lines) in [
        ("Network", describe_network()),
        ("Launcher", farside_launch::describe_launcher()),
    ] {
        text += &format!("\n{title}\n");
        text.extend(lines.iter().map(|line| format!("  {line}\n")));
    }
    Ok(io::stdout().write_all(text.as_bytes())?)
}

fn describe_network() -> Vec<String> {
    let any = Options {
        library: settings::LIBFABRIC.text().map(Into::into),
        ..Options::default()
    };
    let found = match farside_net::survey(&any) {
        Ok(found) => found,
        Err(error) => return vec![error.to_string(), "jobs run on one node only".into()],
    };
    let wanted = Options {
        provider: settings::PROVIDER.text(),
        interface: settings::INTERFACE.text(),
        ..any
    };
    let choice = match farside_net::survey(&wanted) {
        Ok(allowed) => format!("jobs use {}", describe(&allowed.providers[0])),
        Err(error) => format!("jobs of several nodes would fail: {error}"),
    };
    let providers = found.providers.iter();
    let mut lines = vec![format!("libfabric {}", found.version)];
    lines.extend(providers.map(|provider| format!("provider {}", describe(provider))));
    lines.push(choice);
    lines
}

fn describe(provider: &Provider) -> String {
    let address = provider.address.map(|address| format!(" ({address})"));
    let Provider {
        name, interface, ..
    } = provider;
    format!("{name} on {interface}{}", address.unwrap_or_default())
}
