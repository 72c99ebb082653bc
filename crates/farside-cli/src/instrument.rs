//! What `--check` adds to a compiler's command: the thread sanitizer's hooks, without its runtime.

use crate::compiler::{Language, joined};
use crate::compiler_line::CompilerLine;
use crate::fortran::{Additions, command, run};
use crate::{files, location, payload};
use anyhow::{Context, Result, bail};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Routines that gcc would expand inline. Each has a fortified twin, named `__NAME_chk`.
const WRITERS: &str = "memcpy memmove mempcpy memset strcpy stpcpy strncpy stpncpy strcat strncat \
    sprintf snprintf vsprintf vsnprintf";
const OLD_WRITERS: &str = "bzero bcopy";
/// These stay built in, since programs use them in constant expressions.
const READERS: &str = "memcmp bcmp strlen strnlen strcmp strncmp";

/// Sanitizers that no compiler combines with the thread sanitizer's hooks, or that define them.
const RIVALS: [&str; 5] = ["address", "hwaddress", "leak", "memory", "thread"];

/// The routines that `farside-capi/hooks/strings.c` wraps.
fn wrapped() -> impl Iterator<Item = String> {
    let plain = [WRITERS, OLD_WRITERS, READERS].map(str::split_whitespace);
    let fortified = WRITERS.split_whitespace().map(|n| format!("__{n}_chk"));
    plain.into_iter().flatten().map(Into::into).chain(fortified)
}

/// Flags that follow the user's, and flags that precede Farside's library in a link.
pub fn additions(
    language: Language,
    compiler: &[OsString],
    prefix: &Path,
    line: &CompilerLine,
) -> Result<Additions> {
    refuse_rivals(&line.arguments)?;
    // A tail call would lose its line.
    let mut compile = words("-fno-optimize-sibling-calls -DFARSIDE_INSTRUMENTED");
    let version = run(command(compiler).arg("--version"))?;
    let mut link = Vec::new();
    if version.contains("clang") {
        compile.extend(words(
            "-fsanitize=thread -fno-sanitize-thread-func-entry-exit -fno-sanitize-link-runtime \
             -Qunused-arguments",
        ));
        // Clang adds its hooks last, and has none for wide vectors or masked ones.
        compile.extend(words("-fno-vectorize -fno-slp-vectorize"));
    } else if version.contains("Free Software Foundation") {
        compile.extend(gcc_flags(language, compiler, prefix)?);
    } else {
        bail!(
            "--check needs gcc, clang or gfortran, and {} is none of them",
            compiler[0].display()
        );
    }
    if line.links {
        if line.static_library {
            link.push(joined("-L", &unwrapped_library(compiler, prefix)?));
        }
        let wraps: String = wrapped().map(|name| format!(",--wrap={name}")).collect();
        link.push(format!("-Wl,--undefined=__tsan_init{wraps}").into());
        link.push("-lfarside_check".into());
    }
    Ok(Additions { compile, link })
}

fn gcc_flags(language: Language, compiler: &[OsString], prefix: &Path) -> Result<Vec<OsString>> {
    // The driver would link libtsan if it saw the flag, so this hands it to the compiler proper.
    let mut flags = vec![joined("-specs=", &prefix.join("lib/farside/check.specs"))];
    // These passes load variables on paths where the source does not.
    flags.extend(words("-fno-tree-loop-im -fno-hoist-adjacent-loads"));
    let version = run(command(compiler).arg("-dumpversion"))?;
    let major = version.trim().split('.').next().unwrap_or_default();
    let major: u32 = major.parse().unwrap_or_default();
    // These expand comparisons inline, after the hooks have been added.
    flags.push("-fno-optimize-strlen".into());
    if major >= 9 {
        flags.push("--param=builtin-string-cmp-inline-length=0".into());
    }
    if major >= 11 {
        flags.extend(words("--param=tsan-instrument-func-entry-exit=0 -Wno-tsan"));
    }
    if !matches!(language, Language::Fortran) {
        let writers = [WRITERS, OLD_WRITERS].map(str::split_whitespace);
        let writers = writers.into_iter().flatten();
        flags.extend(writers.map(|name| format!("-fno-builtin-{name}").into()));
        let header = prefix.join("include/farside/no_builtins.h");
        flags.push(joined("-include", &header));
    } else if run(command(compiler).arg("-dumpmachine"))?.starts_with("x86_64") {
        // Assignments of whole arrays become built-in copies, which no header can redirect.
        flags.push("-mstringop-strategy=libcall".into());
    }
    Ok(flags)
}

fn refuse_rivals(arguments: &[OsString]) -> Result<()> {
    for argument in arguments.iter().filter_map(|argument| argument.to_str()) {
        let sanitizers = argument.strip_prefix("-fsanitize=").unwrap_or_default();
        if let Some(rival) = sanitizers.split(',').find(|name| RIVALS.contains(name)) {
            bail!("--check cannot be combined with -fsanitize={rival}: build the program twice");
        }
    }
    Ok(())
}

/// A folder with a `libfarside.a` whose own copies are not taken for the program's.
fn unwrapped_library(compiler: &[OsString], prefix: &Path) -> Result<PathBuf> {
    location::in_cache("prepare the static library for --check", |cache| {
        let folder = cache.join(format!("check-{}", payload::DIGEST));
        let library = folder.join("libfarside.a");
        if !library.exists() {
            let copy = fs::create_dir_all(&folder)
                .and_then(|()| tempfile::NamedTempFile::new_in(&folder))
                .with_context(|| format!("cannot write in {}", folder.display()))?;
            let objcopy = run(command(compiler).arg("-print-prog-name=objcopy"))?;
            run(Command::new(objcopy.trim_end())
                .args(wrapped().map(|name| format!("--redefine-sym={name}=__real_{name}")))
                .args([&prefix.join("lib/libfarside.a"), copy.path()]))?;
            files::write(&library, &fs::read(copy.path())?, files::DATA)?;
        }
        Ok(folder)
    })
}

fn words(text: &str) -> Vec<OsString> {
    text.split_whitespace().map(OsString::from).collect()
}
