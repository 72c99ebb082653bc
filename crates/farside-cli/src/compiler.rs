//! The compiler wrappers.

use crate::compiler_line::{CompilerLine, Query};
use crate::fortran::{self, Additions};
use crate::{ALIASES, instrument, location, payload};
use anyhow::{Context, Error, Result, bail, ensure};
use farside_sys::settings::{self, Variable};
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

pub const HELP: &str = "\
Every argument goes to the compiler, except for these:
  --check             Let oshrun --check see loads, stores and atomics (compile and link with it)
  -static-libfarside  Link Farside statically
  --showme            Print the command instead of running it (also -show)
  --showme:PART       Print one part: command, compile, link, incdirs, libdirs, libs or version

FARSIDE_CC, FARSIDE_CXX and FARSIDE_FC name the compilers. The defaults are cc, c++ and gfortran.";

#[derive(Clone, Copy)]
pub enum Language {
    C,
    Cxx,
    Fortran,
}

impl Language {
    /// The variable that names the compiler.
    fn setting(self) -> Variable {
        match self {
            Self::C => settings::CC,
            Self::Cxx => settings::CXX,
            Self::Fortran => settings::FC,
        }
    }

    /// The compiler and its leading arguments, as in `ccache gcc`.
    fn compiler(self) -> Result<Vec<OsString>> {
        let variable = self.setting();
        let default = variable.default.unwrap_or_default();
        let setting = variable.value().unwrap_or_default();
        let words = shlex::bytes::split(setting.as_bytes())
            .with_context(|| format!("{variable} has an unfinished quotation: {setting:?}"))?;
        let words: Vec<_> = words.into_iter().map(OsString::from_vec).collect();
        let is_wrapper = |word: &OsString| {
            let name = Path::new(word).file_name().unwrap_or_default();
            name == "farside" || ALIASES.iter().any(|(alias, _)| name == *alias)
        };
        ensure!(
            !words.iter().any(is_wrapper),
            "{variable} must name a compiler such as {default}, not the wrapper {setting:?}"
        );
        Ok(if words.is_empty() {
            vec![default.into()]
        } else {
            words
        })
    }

    fn additions(self, prefix: &Path) -> Result<Additions> {
        Ok(match self {
            Self::Fortran => fortran::additions(&self.compiler()?, prefix),
            Self::C | Self::Cxx => Additions::default(),
        })
    }

    fn instrumentation(self, prefix: &Path, line: &CompilerLine) -> Result<Additions> {
        match line.instruments && line.has_input {
            true => instrument::additions(self, &self.compiler()?, prefix, line),
            false => Ok(Additions::default()),
        }
    }

    /// Explains why `command` did not start.
    pub fn cannot_run(self, command: &Command, error: io::Error) -> Error {
        let (program, variable) = (command.get_program().display(), self.setting());
        Error::new(error).context(format!(
            "cannot run the compiler {program} (install it, or set {variable} to another)"
        ))
    }
}

/// Becomes the compiler, or answers a query and gives the exit status.
pub fn wrap(language: Language, arguments: Vec<OsString>) -> Result<u8> {
    let line = CompilerLine::parse(arguments)?;
    let Some(query) = line.query else {
        let mut command = command(language, &line)?;
        let error = command.exec();
        return Err(language.cannot_run(&command, error));
    };
    let words = match query {
        Query::Everything => words(language, &line)?,
        Query::Command => language.compiler()?,
        Query::Compile => {
            let prefix = location::prefix()?;
            [
                vec![include_flag(&prefix)],
                language.additions(&prefix)?.compile,
                Vec::from_iter(line.instruments.then(|| "-g".into())),
                language.instrumentation(&prefix, &line)?.compile,
            ]
            .concat()
        }
        Query::Link => {
            let prefix = location::prefix()?;
            [
                language.additions(&prefix)?.link,
                language.instrumentation(&prefix, &line)?.link,
                link_flags(&prefix, &line),
            ]
            .concat()
        }
        Query::IncludeFolders => vec![location::prefix()?.join("include").into()],
        Query::LibraryFolders => vec![location::prefix()?.join("lib").into()],
        Query::Libraries => vec!["farside".into()],
        Query::Version => vec!["farside".into(), env!("CARGO_PKG_VERSION").into()],
    };
    let mut text = shlex::bytes::try_join(words.iter().map(|word| word.as_bytes()))?;
    text.push(b'\n');
    io::stdout().write_all(&text)?;
    Ok(0)
}

/// The compiler's command for `line`.
pub fn command(language: Language, line: &CompilerLine) -> Result<Command> {
    let words = words(language, line)?;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    Ok(command)
}

fn words(language: Language, line: &CompilerLine) -> Result<Vec<OsString>> {
    if let Some(flag) = line.fully_static.filter(|_| line.links) {
        bail!(
            "{flag} is not supported: it puts the C library's private state among the program's \
             globals, which other PEs can see and write. To link only Farside statically, use \
             -static-libfarside"
        );
    }
    let prefix = location::prefix()?;
    let mut words = language.compiler()?;
    if let Language::Fortran = language {
        fortran::warn_of_wide_defaults(&line.arguments);
        words.extend(fortran::short_names::flags(&line.arguments, &prefix));
    }
    // First, so that another implementation's shmem.h beside the program's mpi.h cannot win.
    words.extend(line.has_input.then(|| include_flag(&prefix)));
    let additions = match line.has_input {
        true => language.additions(&prefix)?,
        false => Additions::default(),
    };
    words.extend(additions.compile);
    // Before the user's flags, which may ask for more or less.
    words.extend((line.instruments && line.has_input).then(|| "-g".into()));
    words.extend(line.arguments.iter().cloned());
    let instrumentation = language.instrumentation(&prefix, line)?;
    words.extend(instrumentation.compile);
    if line.links {
        words.extend(additions.link);
        words.extend(instrumentation.link);
        words.extend(link_flags(&prefix, line));
    }
    Ok(words)
}

fn include_flag(prefix: &Path) -> OsString {
    joined("-I", &prefix.join("include"))
}

fn link_flags(prefix: &Path, line: &CompilerLine) -> Vec<OsString> {
    let lib = prefix.join("lib");
    let mut flags = vec![joined("-L", &lib)];
    if line.static_library {
        flags.push("-l:libfarside.a".into());
        flags.extend(payload::SYSTEM_LIBRARIES.split(' ').map(OsString::from));
        return flags;
    }
    // Build systems understand -Wl best, but it splits at commas.
    if lib.as_os_str().as_bytes().contains(&b',') {
        flags.extend(["-Xlinker".into(), joined("-rpath=", &lib)]);
    } else {
        flags.push(joined("-Wl,-rpath,", &lib));
    }
    flags.push("-lfarside".into());
    flags
}

pub fn joined(flag: &str, path: &Path) -> OsString {
    [OsStr::new(flag), path.as_os_str()].into_iter().collect()
}
