//! What the head asks of each node.

use crate::cluster::messages::{Job, Placement, Share};
use crate::error::{Context, Error};
use crate::layout::{Route, Site};
use crate::output::Shape;
use crate::placement::{self, Binding};
use crate::signals::{self, RELAYED};
use crate::topology::Topology;
use crate::{Options, program};
use rustix::fs::Mode;
use rustix::process::umask;
use rustix::rand::{GetRandomFlags, getrandom};
use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

pub fn job(options: &Options, sites: &[Site]) -> Result<Box<Job>, Error> {
    let mut secret = [0; 16];
    getrandom(&mut secret, GetRandomFlags::empty()).cannot("make the job's secret")?;
    let executable = options.send_program.then(|| fs::read(&options.command[0]));
    let executable = executable.transpose().cannot("read the program")?;
    let mask = umask(Mode::empty());
    umask(mask);
    let node = |site: &Site| (site.host.name.clone(), site.pes.clone());
    let is_ignored = |signal: &i32| signals::is_ignored(*signal);
    Ok(Box::new(Job {
        secret,
        nodes: sites.iter().map(node).collect(),
        command: options.command.clone(),
        executable: executable.map(Into::into),
        variables: program::variables(options),
        folder: working_folder().cannot("find the working folder")?.into(),
        umask: mask.as_raw_mode(),
        ignored_signals: RELAYED.into_iter().filter(is_ignored).collect(),
        output: Shape::of_this_process(),
        tag_output: options.tag_output,
        silence_limit: options.node_timeout,
        checkpoint_dir: options.claimed_dir.clone(),
    }))
}

/// `whole` is the [`placement`] of the whole job.
pub fn share(index: usize, site: &Site, whole: &Placement) -> Share {
    let placement = match whole {
        Placement::Own { .. } => whole.clone(),
        Placement::Shared { bindings, cpus } => Placement::Shared {
            bindings: bindings[site.pes.start as usize..site.pes.end as usize].to_vec(),
            cpus: *cpus,
        },
    };
    Share {
        this_node: index as u32,
        placement,
        is_local: matches!(site.route, Route::Local | Route::Virtual),
        inheritance: None,
        residents: 0,
        ships_records: false,
    }
}

pub fn placement(options: &Options, sites: &[Site], topology: &Topology) -> Placement {
    let (cpus_per_pe, bind_to) = (options.cpus_per_pe, options.bind_to);
    let Some(last) = sites.last().filter(|site| site.route == Route::Virtual) else {
        return Placement::Own {
            cpus_per_pe,
            bind_to,
        };
    };
    let bindings = placement::bind(topology, last.pes.end as usize, cpus_per_pe, bind_to);
    let mut cpus = BTreeSet::<usize>::new();
    for binding in &bindings {
        match binding {
            Binding::Cpus(own) => cpus.extend(own),
            Binding::Unbound => cpus.extend(topology.cores.iter().flat_map(|core| &core.cpus)),
        }
    }
    let cpus = cpus.len() as u32;
    Placement::Shared { bindings, cpus }
}

/// The shell's name for the folder, if it is right. A link such as `/home` may lead to different
/// places on different nodes.
fn working_folder() -> io::Result<PathBuf> {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let named = env::var_os("PWD").map(PathBuf::from);
    let is_right = |path: &PathBuf| {
        path.is_absolute()
            && identity(path).is_some_and(|found| Some(found) == identity(".".as_ref()))
    };
    named.filter(is_right).map_or_else(env::current_dir, Ok)
}
