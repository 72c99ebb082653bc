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
    let contenders = (implementations.iter())
        .map(|implementation| contender(implementation, pes, &apps))
        .collect::<Result<Vec<_>>>()?;
    let timings = interleave(&contenders, options)?;
    let mut table = Table::comparing(&format!("µs, {pes} PEs"), &timings);
    for app in &apps {
        table.speed_up(app.name, &timings, Goal::AtLeast(app.speed_up));
    }
    Ok(table.finish())
}

fn contender<'a>(
    implementation: &'a Implementation,
    pes: usize,
    apps: &'a [&App],
) -> Result<Contender<'a>> {
    let compile = |app: &&App| implementation.compile(&format!("bench/apps/{}.c", app.name), &[]);
    let programs = apps.iter().map(compile).collect::<Result<Vec<_>>>()?;
    Ok(Contender::new(&implementation.name, move || {
        (apps.iter().zip(&programs))
            .map(|(app, program)| implementation.launch(pes, program, app.arguments))
            .collect()
    }))
}
