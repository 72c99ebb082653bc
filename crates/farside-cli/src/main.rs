//! The `farside` command, also known as `oshcc`, `oshc++`, `oshfort` and `oshrun`.

mod compiler;
mod compiler_line;
mod files;
mod fortran;
mod gasnet;
mod info;
mod install;
mod instrument;
mod location;
mod manual;
mod payload;
mod source;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use compiler::Language;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitCode;

/// The command's other names, each with the subcommand that it stands for.
const ALIASES: [(&str, &str); 7] = [
    ("oshrun", "run"),
    ("oshcc", "cc"),
    ("oshc++", "c++"),
    ("oshcxx", "c++"),
    ("oshCC", "c++"),
    ("oshfort", "fort"),
    ("gasnetrun_ofi", "gasnetrun"),
];

/// Compiles and runs OpenSHMEM programs
#[derive(Parser)]
#[command(name = "farside", version)]
struct Farside {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Run a program, or compile a source file and run it (oshrun)
    #[command(version, display_name = "farside")]
    Run(Box<farside_launch::Options>),
    /// Compile and link C (oshcc)
    Cc(CompilerArguments),
    /// Compile and link C++ (oshc++)
    #[command(name = "c++")]
    Cxx(CompilerArguments),
    /// Compile and link Fortran (oshfort)
    Fort(CompilerArguments),
    /// Run a GASNet client, with the flags of GASNet's own launcher (gasnetrun_ofi)
    #[command(override_usage = gasnet::USAGE, after_help = gasnet::HELP)]
    Gasnetrun {
        #[arg(last = true, hide = true)]
        arguments: Vec<OsString>,
    },
    /// Install the commands, headers, libraries, manual pages, and pkg-config and CMake files
    Install(install::Options),
    /// Show the network providers, interfaces and launchers found, and which would be used
    Info,
    /// List and verify the checkpoints that oshrun --checkpoint-dir has written
    Checkpoints {
        /// The folder that holds them
        #[arg(value_name = "DIR")]
        directory: std::path::PathBuf,
    },
    /// Serve oshrun on one node of a job
    #[command(name = farside_launch::AGENT_SUBCOMMAND, hide = true)]
    Agent,
}

#[derive(Args)]
#[command(after_help = compiler::HELP)]
struct CompilerArguments {
    /// Passed on to the compiler
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

/// Spells any invocation as `farside SUBCOMMAND ...`, in the form that clap reads.
fn canonical(mut words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let invoked = words.next().unwrap_or_default();
    let name = Path::new(&invoked).file_name().unwrap_or_default();
    let alias = ALIASES.iter().find(|(alias, _)| name == *alias);
    let action = alias.map(|(_, action)| action.into());
    let action = action.or_else(|| words.next());
    let mut rest: Vec<_> = words.collect();
    match action.as_deref().and_then(OsStr::to_str) {
        Some("run") => rest = farside_launch::normalize(rest),
        Some("cc" | "c++" | "fort" | "gasnetrun") if rest != ["--help"] => {
            rest.insert(0, "--".into())
        }
        _ => {}
    }
    let head = ["farside".into()].into_iter().chain(action);
    head.chain(rest).collect()
}

fn perform(action: Action) -> Result<u8> {
    match action {
        Action::Run(mut options) => {
            let compiled = source::compile_if_source(&options.command[0], options.checks())?;
            if let Some(program) = &compiled {
                options.source = Some(options.command[0].clone());
                options.command[0] = program.path()?.into();
                options.send_program = true;
            }
            Ok(farside_launch::run(&options)?)
        }
        Action::Cc(line) => compiler::wrap(Language::C, line.arguments),
        Action::Cxx(line) => compiler::wrap(Language::Cxx, line.arguments),
        Action::Fort(line) => compiler::wrap(Language::Fortran, line.arguments),
        Action::Gasnetrun { arguments } => {
            let run = gasnet::translate(arguments)?;
            let words = [OsString::from("oshrun")].into_iter().chain(run.words);
            if run.prints {
                let words = Vec::from_iter(words.clone().map(OsString::into_encoded_bytes));
                let line = shlex::bytes::try_join(words.iter().map(Vec::as_slice))?;
                println!("{}", String::from_utf8_lossy(&line));
            }
            match run.runs {
                true => perform(Farside::parse_from(canonical(words)).action),
                false => Ok(0),
            }
        }
        Action::Install(options) => install::install(&options).map(|()| 0),
        Action::Info => info::print().map(|()| 0),
        Action::Checkpoints { directory } => Ok(farside_launch::list_checkpoints(&directory)?),
        Action::Agent => Ok(farside_launch::serve()),
    }
}

fn main() -> ExitCode {
    match perform(Farside::parse_from(canonical(std::env::args_os())).action) {
        Ok(status) => status.into(),
        Err(error) => {
            eprintln!("farside: {error:#}");
            ExitCode::FAILURE
        }
    }
}
