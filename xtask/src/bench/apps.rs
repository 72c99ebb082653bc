//! The applications in `bench/apps`, beside Open MPI.

use super::implementation::{Implementation, Setting};
use super::table::{Goal, Table};
use super::timings::{Contender, interleave};
use super::{Options, Section};
use anyhow::Result;

pub const NODE: Section = Section {
    name: "apps-node",
    about: "GUPS, a sort, a graph search and a transpose on one node",
    measure: |options| {
        let apps = [
            App::new("gups", &["22", "1000000"], 3.0),
            App::new("sort", &["2000000"], 1.0),
            App::new("bfs", &["17"], 3.0),
            App::new("transpose", &["2048"], 1.0),
        ];
        compare(Setting::Node, &apps, options)
    },
};

/// The fine-grained ones are smaller here, since the peer takes microseconds for each operation.
pub const NETWORK: Section = Section {
    name: "apps-network",
    about: "The same between virtual nodes, over TCP",
    measure: |options| {
        let apps = [
            App::new("gups", &["22", "50000"], 30.0),
            App::new("sort", &["2000000"], 1.0),
            App::new("bfs", &["12"], 30.0),
            App::new("transpose", &["2048"], 1.0),
        ];
        compare(Setting::Network, &apps, options)
    },
};

struct App {
    name: &'static str,
    arguments: &'static [&'static str],
    speed_up: f64,
}

impl App {
    fn new(name: &'static str, arguments: &'static [&'static str], speed_up: f64) -> Self {
        Self {
            name,
            arguments,
            speed_up,
        }
    }
}

fn compare(setting: Setting, apps: &[App], options: &Options) -> Result<bool> {
    let pes = options.pes().unwrap_or(2);
    let apps: Vec<_> = apps.iter().filter(|app| options.wants(app.name)).collect();
    let implementations = setting.implementations(pes, options)?;
    let mut contenders = (implementations.iter())
        .map(|it| contender(&it.name, it, &[], pes, &apps))
        .collect::<Result<Vec<_>>>()?;
    if let Setting::Node = setting {
        let bare = ["-include", "bench/apps/bare.h"];
        contenders.push(contender("bare", &implementations[0], &bare, pes, &apps)?);
    }
    let timings = interleave(&contenders, options)?;
    let (timings, floor) = timings.split_at(implementations.len());
    let mut table = Table::comparing(&format!("µs, {pes} PEs"), timings);
    for app in &apps {
        table.speed_up(app.name, timings, Goal::AtLeast(app.speed_up));
        let bare = floor.first().and_then(|floor| floor.median(app.name));
        if let Some((ours, bare)) = timings[0].median(app.name).zip(bare) {
            println!("  {:.2} times the floor of bare instructions", ours / bare);
        }
    }
    Ok(table.finish())
}

fn contender<'a>(
    name: &str,
    implementation: &'a Implementation,
    flags: &[&str],
    pes: usize,
    apps: &'a [&App],
) -> Result<Contender<'a>> {
    let compile = |app: &&App| implementation.compile(&format!("bench/apps/{}.c", app.name), flags);
    let programs = apps.iter().map(compile).collect::<Result<Vec<_>>>()?;
    Ok(Contender::new(name, move || {
        (apps.iter().zip(&programs))
            .map(|(app, program)| implementation.launch(pes, program, app.arguments))
            .collect()
    }))
}
