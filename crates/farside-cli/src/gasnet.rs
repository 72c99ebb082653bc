//! What GASNet's clients expect of an installation: makefile fragments, pkg-config files and
//! `gasnetrun_ofi`.

use anyhow::{Context, Result, bail, ensure};
use farside_sys::settings;
use std::ffi::OsString;

pub const USAGE: &str = "gasnetrun_ofi -n PROCESSES [OPTIONS] [--] PROGRAM [ARGUMENTS...]";

pub const HELP: &str = "\
GASNet's options:
  -n N, -np N     The number of processes
  -N N            Spread them evenly over at most this many hosts
  -c N            CPUs for each process
  -E NAME,...     Pass these variables on to other hosts
  -t              Print the oshrun command instead of running it
  -v              Print it, and run it
  -spawner=NAME   Ignored, as is -k: oshrun uses Slurm inside an allocation, and otherwise ssh

GASNET_SSH_NODEFILE or GASNET_SSH_SERVERS names the hosts. Flags that start with two dashes, written
as --flag=value, go to oshrun.";

/// Each file's path in an installation, and its template.
pub fn templates() -> impl Iterator<Item = (String, String)> {
    let variants =
        ["smp", "ofi"].map(|conduit| ["seq", "parsync", "par"].map(|mode| (conduit, mode)));
    variants.into_iter().flatten().flat_map(|(conduit, mode)| {
        let defines = format!("-DGASNET_{mode} -DGASNET_CONDUIT_{conduit}").to_uppercase();
        [
            (
                format!("include/{conduit}-conduit/{conduit}-{mode}.mak"),
                include_str!("../templates/gasnet.mak"),
            ),
            (
                format!("lib/pkgconfig/gasnet-{conduit}-{mode}.pc"),
                include_str!("../templates/gasnet.pc"),
            ),
        ]
        .map(|(path, template)| (path, template.replace("@DEFINES@", &defines)))
    })
}

/// A command line of `gasnetrun_ofi`, in the words of `oshrun`.
pub struct Run {
    pub words: Vec<OsString>,
    pub prints: bool,
    pub runs: bool,
}

pub fn translate(arguments: Vec<OsString>) -> Result<Run> {
    let mut run = Run {
        words: Vec::new(),
        prints: false,
        runs: true,
    };
    let (mut processes, mut hosts) = (None, None);
    let mut rest = arguments.into_iter().peekable();
    while let Some(flag) = rest.next_if(|word| word.as_encoded_bytes().starts_with(b"-")) {
        let name = flag.to_string_lossy();
        let mut value = || {
            let value = rest
                .next()
                .with_context(|| format!("{name} needs a value"))?;
            anyhow::Ok(value.to_string_lossy().into_owned())
        };
        let count = |text: String| {
            let count = text.parse::<u32>().ok().filter(|&count| count != 0);
            count.with_context(|| format!("{name} needs a positive number, not {text:?}"))
        };
        match &*name {
            "--" => break,
            "-n" | "-np" => processes = Some(count(value()?)?),
            "-N" => hosts = Some(count(value()?)?),
            "-c" => run
                .words
                .push(format!("--cpus-per-pe={}", count(value()?)?).into()),
            "-E" => run.words.extend(
                value()?
                    .split_terminator(',')
                    .map(|name| format!("--env={name}").into()),
            ),
            "-t" => (run.prints, run.runs) = (true, false),
            "-v" => run.prints = true,
            "-k" => {}
            _ if name.starts_with("-spawner=") => {}
            _ if name.starts_with("--") => run.words.push(flag.clone()),
            _ => bail!("gasnetrun_ofi has no flag {name}\nUsage: {USAGE}\n{HELP}"),
        }
    }
    let processes =
        processes.with_context(|| format!("gasnetrun_ofi needs -n\nUsage: {USAGE}\n{HELP}"))?;
    ensure!(
        rest.peek().is_some(),
        "gasnetrun_ofi needs a program\nUsage: {USAGE}\n{HELP}"
    );
    run.words.push(format!("--pes={processes}").into());
    run.words
        .extend(hosts.map(|hosts| format!("--pes-per-node={}", processes.div_ceil(hosts)).into()));
    if let Some(file) = settings::GASNET_SSH_NODEFILE.text() {
        run.words.push(format!("--hostfile={file}").into());
    } else if let Some(servers) = settings::GASNET_SSH_SERVERS.text() {
        let names = servers.split([',', ' ']).filter(|name| !name.is_empty());
        run.words
            .push(format!("--host={}", Vec::from_iter(names).join(",")).into());
    }
    run.words.push("--".into());
    run.words.extend(rest);
    Ok(run)
}
