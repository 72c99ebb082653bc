//! The program that each PE runs: its file, arguments and environment.

use crate::error::Error;
use crate::options::Export;
use crate::report;
use farside_sys::settings;
use rustix::fs::{Access, access};
use rustix::io::Errno;
use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, io};

const NOT_FOUND: u8 = 127;
const NOT_EXECUTABLE: u8 = 126;

pub type Variables = BTreeMap<OsString, OsString>;

pub struct Program {
    pub path: CString,
    pub arguments: Vec<CString>,
    /// The `NAME=VALUE` entries that all PEs have in common.
    pub environment: Vec<CString>,
}

impl Program {
    pub fn find(command: &[OsString], variables: &Variables) -> Result<Self, Error> {
        let name = command.first().ok_or(Error::new("no program was given"))?;
        let path = search(name, variables.get(OsStr::new("PATH")));
        let path = path.or_else(|| installed(name)).ok_or_else(|| {
            let name = name.display();
            let text = format!("cannot run {name}: not found in PATH or the current folder");
            Error::with_status(NOT_FOUND, text)
        })?;
        let entry = |(name, value): (&OsString, &OsString)| {
            c_string(&[name.as_os_str(), value].join(OsStr::new("=")))
        };
        Ok(Self {
            path: c_string(path.as_os_str())?,
            arguments: command
                .iter()
                .map(|a| c_string(a))
                .collect::<Result<_, _>>()?,
            environment: variables.iter().map(entry).collect::<Result<_, _>>()?,
        })
    }

    /// Finds the usual reasons for a refusal without running anything.
    pub fn check(&self) -> Result<(), Error> {
        access(&self.path, Access::EXEC_OK).map_err(|errno| self.refusal(errno))
    }

    /// Explains why `execve` refused the program.
    pub fn refusal(&self, errno: Errno) -> Error {
        let path = Path::new(OsStr::from_bytes(self.path.as_bytes()));
        let (status, cause) = match errno {
            Errno::NOENT if path.exists() => (NOT_FOUND, "its interpreter is missing".into()),
            Errno::NOENT | Errno::NOTDIR => (NOT_FOUND, "no such file".into()),
            Errno::ACCESS if path.is_dir() => (NOT_EXECUTABLE, "it is a folder".into()),
            Errno::ACCESS => (NOT_EXECUTABLE, "no permission to execute it".into()),
            Errno::NOEXEC => (
                NOT_EXECUTABLE,
                "it is neither a program for this machine nor a script that starts with #!".into(),
            ),
            other => (NOT_EXECUTABLE, io::Error::from(other).to_string()),
        };
        Error::with_status(status, format!("cannot run {}: {cause}", path.display()))
    }
}

/// The launcher's environment, as the PEs are to have it.
pub fn variables(options: &crate::Options) -> Variables {
    let mut variables: BTreeMap<_, _> = env::vars_os().collect();
    for Export { name, value } in &options.exports {
        if let Some(value) = value {
            variables.insert(name.clone(), value.clone());
        } else if !variables.contains_key(name) {
            let name = name.display();
            report::print(format_args!("warning: -x {name}: the variable is not set"));
        }
    }
    // A job that starts from within another gets values of its own.
    let own = [
        (settings::TICKET, None),
        (settings::PE, None),
        (settings::NPES, None),
        (
            settings::RECOVERY,
            options.recover.is_some().then(|| "local".into()),
        ),
        (settings::TOOL, crate::tools::variable(options)),
    ];
    for (variable, value) in own {
        match value {
            Some(value) => variables.insert(variable.name.into(), value.into()),
            None => variables.remove(variable.as_ref()),
        };
    }
    variables
}

/// Looks where a shell would and then, as `mpirun` does, in the current folder. A file that can't
/// be executed is the last resort, since it makes for a better message than none.
pub fn search(name: &OsStr, folders: Option<&OsString>) -> Option<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return Some(name.into());
    }
    let folders = folders.map_or(OsStr::new("/usr/bin:/bin"), OsString::as_os_str);
    let files = || {
        let folders = env::split_paths(folders).chain([PathBuf::from(".")]);
        folders
            .map(|folder| folder.join(name))
            .filter(|path| path.is_file())
    };
    let executable = files().find(|path| access(path, Access::EXEC_OK).is_ok());
    executable.or_else(|| files().next())
}

/// A program beside this command, such as `farside-apsp` in an installation that is not in `PATH`.
fn installed(name: &OsStr) -> Option<PathBuf> {
    Some(env::current_exe().ok()?.with_file_name(name)).filter(|path| path.is_file())
}

fn c_string(text: &OsStr) -> Result<CString, Error> {
    CString::new(text.as_bytes()).map_err(|_| Error::new(format!("{text:?} holds a null byte")))
}
