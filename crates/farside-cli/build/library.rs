//! Joins the Rust runtime and its C wrappers into `libfarside.so` and `libfarside.a`.

use crate::files_under;
use anyhow::{Context, Result, ensure};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, thread};

pub const SONAME: &str = "libfarside.so.0";

/// What Rust's standard library needs. Since glibc 2.34, all but libm are part of libc.
pub const SYSTEM_LIBRARIES: [&str; 5] = ["-lpthread", "-ldl", "-lrt", "-lutil", "-lm"];

/// No debug information: a mistake's source line is the first one on the stack that has any.
const C_FLAGS: &str = "-O2 -fPIC -ffunction-sections -std=gnu11 -Wall -Wextra";

/// Builds both libraries and `apsp` in `out`, and gives each library's path in an installation and
/// its file.
pub fn build(root: &Path, work: &Path, out: &Path) -> Result<Vec<(PathBuf, PathBuf)>> {
    let capi = root.join("crates/farside-capi");
    let (runtime, wrappers) = thread::scope(|scope| {
        let runtime = scope.spawn(|| build_runtime(root, work));
        let wrappers = compile(&capi, "c", "", work);
        (runtime.join().expect("it does not panic"), wrappers)
    });
    let object = out.join("farside.o");
    let runtime = runtime?;
    join(&wrappers?, &runtime, &object)?;
    fs::copy(runtime.with_file_name("apsp"), out.join("apsp"))?;

    let archive = out.join("libfarside.a");
    let _ = fs::remove_file(&archive);
    run(tool("AR", "ar").arg("rcsD").args([&archive, &object]))?;

    let shared = out.join(SONAME);
    run(tool("CC", "cc")
        .args(["-shared", "-o"])
        .args([&shared, &object])
        .args(["-Xlinker", "--version-script", "-Xlinker"])
        .arg(version_script(&capi, out)?)
        .arg(format!("-Wl,-soname,{SONAME}"))
        // The library installs signal and exit handlers, so it must outlive a `dlclose`.
        .arg("-Wl,--gc-sections,--strip-debug,--as-needed,-z,defs,-z,nodelete")
        // One library fewer for every PE to load.
        .arg("-static-libgcc")
        .args(SYSTEM_LIBRARIES))?;

    let lib = Path::new("lib");
    Ok(vec![
        (lib.join(SONAME), shared),
        (lib.join("libfarside.a"), archive),
        (lib.join("libfarside_check.a"), hooks(&capi, work, out)?),
        (
            lib.join("farside/check.specs"),
            capi.join("hooks/gcc.specs"),
        ),
    ])
}

/// What `oshcc --check` links into programs. It is one object, so that libraries later on the link
/// line find their wrapped routines too.
fn hooks(capi: &Path, work: &Path, out: &Path) -> Result<PathBuf> {
    let parts = compile(capi, "hooks", "-fvisibility=hidden -fno-builtin", work)?;
    let (object, archive) = (out.join("hooks.o"), out.join("libfarside_check.a"));
    run(tool("CC", "cc")
        .args(["-r", "-nostdlib", "-fno-lto", "-o"])
        .arg(&object)
        .args(parts))?;
    let _ = fs::remove_file(&archive);
    run(tool("AR", "ar").arg("rcsD").args([&archive, &object]))?;
    Ok(archive)
}

/// The symbols have no version, so that a tool built without the library can replace them.
fn version_script(capi: &Path, out: &Path) -> Result<PathBuf> {
    let parts = files_under(&capi.join("c/exports"))?.into_iter();
    let symbols: String = parts.map(fs::read_to_string).collect::<Result<_, _>>()?;
    let script = out.join("exports.map");
    fs::write(&script, format!("{{\nglobal:\n{symbols}local:\n*;\n}};\n"))?;
    Ok(script)
}

fn build_runtime(root: &Path, work: &Path) -> Result<PathBuf> {
    let target = env::var("TARGET")?;
    let status = Command::new(env::var("CARGO")?)
        .current_dir(root)
        .args(["build", "--package=farside-capi", "--profile=runtime"])
        .arg("--package=farside-apsp")
        .args(["--target", &target, "--target-dir"])
        .arg(work)
        // The outer cargo holds the lock on any build folder that the user has configured.
        .env("CARGO_BUILD_BUILD_DIR", work)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .context("cannot run cargo")?;
    ensure!(status.success(), "the runtime did not build");
    Ok(work.join(target).join("runtime/libfarside_capi.a"))
}

/// Compiles every C file in `folder` that `work` does not hold under the hash of what it includes.
fn compile(capi: &Path, folder: &str, flags: &str, work: &Path) -> Result<Vec<PathBuf>> {
    let cache = &work.join(folder);
    let compiler = || {
        let mut cc = tool("CC", "cc");
        cc.args(C_FLAGS.split(' '));
        cc.args(env::var("CFLAGS").unwrap_or_default().split_whitespace());
        cc.current_dir(capi).args(["-g0", "-fno-lto", "-Iinclude"]);
        cc.args(flags.split_whitespace());
        cc
    };
    let mut sources = files_under(&capi.join(folder))?;
    sources.retain(|file| file.extension().is_some_and(|e| e == "c"));
    fs::create_dir_all(cache)?;
    let objects: Vec<_> = sources.iter().map(|_| OnceLock::new()).collect();
    in_parallel(sources.len(), |index| {
        let source = sources[index].strip_prefix(capi)?;
        let mut hasher = DefaultHasher::new();
        (source, format!("{:?}", compiler())).hash(&mut hasher);
        let rule = run(compiler().args(["-w", "-MM"]).arg(source))?;
        for input in rule.split_whitespace().skip(1).filter(|&word| word != "\\") {
            fs::read(capi.join(input)).ok().hash(&mut hasher);
        }
        let object =
            objects[index].get_or_init(|| cache.join(format!("{:016x}.o", hasher.finish())));
        if !object.exists() {
            let unfinished = object.with_extension("part");
            run(compiler().arg("-c").arg(source).arg("-o").arg(&unfinished))?;
            fs::rename(unfinished, object)?;
        }
        Ok(())
    })?;
    let objects: Vec<_> = objects
        .into_iter()
        .filter_map(OnceLock::into_inner)
        .collect();
    for file in files_under(cache)? {
        if !objects.contains(&file) {
            fs::remove_file(file)?;
        }
    }
    Ok(objects)
}

/// Makes one object in which only the wrappers' symbols are global. Being one, it brings its
/// constructor into every static link; and Rust's symbols cannot clash with another library's.
fn join(wrappers: &[PathBuf], runtime: &Path, object: &Path) -> Result<()> {
    run(tool("CC", "cc")
        .args(["-r", "-nostdlib", "-fno-lto", "-o"])
        .arg(object)
        .args(wrappers)
        .arg(runtime))?;
    let listing = run(tool("NM", "nm")
        .args(["--extern-only", "--defined-only"])
        .args(wrappers))?;
    let names = listing.lines().filter_map(|line| line.split(' ').nth(2));
    let globals = object.with_extension("globals");
    fs::write(&globals, names.collect::<Vec<_>>().join("\n") + "\n")?;
    run(tool("OBJCOPY", "objcopy")
        .args(["--strip-debug", "-R", ".llvmbc", "-R", ".llvmcmd"])
        // The linker would discard a section group in favour of another Rust library's.
        .args(["-R", ".group", "--keep-global-symbols"])
        .args([&globals, object]))?;
    Ok(())
}

fn in_parallel(count: usize, task: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
    let next = AtomicUsize::new(0);
    let work = || {
        std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|&index| index < count)
            .try_for_each(&task)
    };
    let jobs = env::var("NUM_JOBS")?.parse::<usize>()?.min(count);
    thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
        let mut workers = workers.into_iter();
        workers.try_for_each(|worker| worker.join().expect("it does not panic"))
    })
}

/// The command that `variable` names, which may have arguments. For another machine, the default
/// comes from the toolchain of the linker that cargo was given.
fn tool(variable: &str, default: &str) -> Command {
    let setting = env::var(variable).ok().filter(|s| !s.trim().is_empty());
    let setting = setting.or_else(|| cross_tool(default)).unwrap_or_default();
    let mut words = setting.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or(default));
    command.args(words);
    command
}

fn cross_tool(name: &str) -> Option<String> {
    let is_cross = env::var("TARGET") != env::var("HOST");
    let compiler = env::var("RUSTC_LINKER").ok().filter(|_| is_cross)?;
    if name == "cc" {
        return Some(compiler);
    }
    run(Command::new(compiler).arg(format!("-print-prog-name={name}"))).ok()
}

/// Runs `command`, passes its warnings on, and gives its output.
fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| {
        format!("cannot run {program}: Farside needs a C compiler and binutils")
    })?;
    let messages = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed:\n{messages}");
    for line in messages.lines() {
        println!("cargo::warning={line}");
    }
    Ok(String::from_utf8(output.stdout)?)
}
