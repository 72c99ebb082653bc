//! What an installation holds under `share`: manual pages, shell completions and the API reference.

use crate::{ALIASES, Farside, payload};
use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_complete::{Generator, Shell};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Each file's path under `share`, and its contents.
pub fn files() -> Result<Vec<(String, Vec<u8>)>> {
    let header = |name: &str| {
        let content = payload::file(&format!("include/{name}"))?;
        Some(String::from_utf8_lossy(content).into_owned())
    };
    let reference = farside_apigen::reference::files(header).into_iter();
    let mut files: Vec<_> = reference.map(|(path, text)| (path, text.into())).collect();

    let farside = Farside::command().disable_help_subcommand(true);
    let visible = farside.get_subcommands().filter(|sub| !sub.is_hide_set());
    for subcommand in visible {
        files.push(page(&renamed(
            subcommand,
            &format!("farside-{}", subcommand.get_name()),
        ))?);
    }
    let aliases = ALIASES
        .iter()
        .filter_map(|(alias, action)| Some(renamed(farside.find_subcommand(action)?, alias)));
    for command in aliases.chain([farside.clone()]) {
        files.push(page(&command)?);
        // A compiler wrapper has no flags of its own to offer, so the shell's default suits it.
        if !command
            .get_arguments()
            .any(|argument| argument.is_last_set())
        {
            files.extend(completions(&command));
        }
    }
    files.push(apsp_page());
    Ok(files)
}

fn apsp_page() -> (String, Vec<u8>) {
    let help = include_str!("../../farside-apsp/src/help.txt");
    let (about, usage) = help.split_once("\n\n").unwrap_or_default();
    let (mut page, source) = (Roff::new(), format!("Farside {VERSION}"));
    page.control("TH", ["farside-apsp", "1", " ", &source]);
    page.control("SH", ["NAME"])
        .text([roman(format!("farside-apsp - {about}"))]);
    page.control("SH", ["DESCRIPTION"]).control("nf", []);
    page.text([roman(usage)]).control("fi", []);
    page.control("SH", ["SEE ALSO"]).text([roman("oshrun(1)")]);
    ("man/man1/farside-apsp.1".into(), page.render().into())
}

fn renamed(command: &Command, name: &str) -> Command {
    let name = name.to_owned();
    command
        .clone()
        .name(&name)
        .bin_name(&name)
        .display_name(name)
        .hide(false)
}

fn page(command: &Command) -> Result<(String, Vec<u8>)> {
    let mut text = Vec::new();
    let without_notes = command.clone().after_help(None::<&str>);
    let manual = Man::new(without_notes).source(format!("Farside {VERSION}"));
    manual.render(&mut text)?;
    let mut end = Roff::new();
    // They are laid out for a terminal already, and would be refilled.
    if let Some(notes) = command.get_after_help() {
        end.control("SH", ["NOTES"]).control("nf", []);
        end.text([roman(notes.to_string())]).control("fi", []);
    }
    end.control("SH", ["SEE ALSO"]);
    end.text([roman("farside(1), farside(3), oshcc(1), oshrun(1)")]);
    text.extend(end.to_roff().bytes());
    Ok((format!("man/man1/{}.1", command.get_name()), text))
}

fn completions(command: &Command) -> [(String, Vec<u8>); 3] {
    let name = command.get_name();
    [
        (Shell::Bash, format!("bash-completion/completions/{name}")),
        (
            Shell::Zsh,
            format!("zsh/site-functions/{}", Shell::Zsh.file_name(name)),
        ),
        (
            Shell::Fish,
            format!("fish/vendor_completions.d/{name}.fish"),
        ),
    ]
    .map(|(shell, path)| {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command.clone(), name, &mut script);
        (path, script)
    })
}
