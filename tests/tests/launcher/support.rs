use farside_tests::{Job, Running, TempDir, command, scratch};
use rustix::process::Pid;
use std::fs;

/// A job whose PEs run a shell script.
pub fn script(pes: usize, text: &str) -> Job {
    Job::new("sh", pes).args(["-c", text])
}

/// A shell command line, in which `$OSHRUN` is the launcher.
pub fn shell(line: &str) -> Job {
    let job = Job::command("bash").args(["-c", line]);
    job.env("OSHRUN", command("oshrun"))
}

/// Finds a job's processes, wherever they have moved, by the temporary folder that it was given.
pub struct Tracker(TempDir);

impl Tracker {
    pub fn new() -> Self {
        Self(scratch())
    }

    pub fn follow(&self, job: Job) -> Job {
        job.env("TMPDIR", self.0.path())
    }

    pub fn processes(&self) -> Vec<Process> {
        let mark = format!("TMPDIR={}\0", self.0.path().display());
        let is_marked = |process: &Process| process.read("environ").contains(&mark);
        let entries = fs::read_dir("/proc").unwrap().flatten();
        let ids =
            entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
        ids.map(Process).filter(is_marked).collect()
    }

    pub fn named(&self, name: &str) -> Vec<Process> {
        let mut processes = self.processes();
        processes.retain(|process| process.read("comm").trim_end() == name);
        processes
    }

    #[track_caller]
    pub fn wait_until_gone(&self, job: &Running) {
        job.wait_until("every process to end", |_| self.processes().is_empty());
        self.assert_nothing_left();
    }

    #[track_caller]
    pub fn assert_nothing_left(&self) {
        assert_eq!(self.processes(), []);
        assert_eq!(fs::read_dir(&self.0).unwrap().count(), 0, "files are left");
    }
}

#[derive(Debug, PartialEq)]
pub struct Process(pub Pid);

impl Process {
    /// A file in the process's `/proc` folder, or nothing if it has ended.
    pub fn read(&self, file: &str) -> String {
        let bytes = fs::read(format!("/proc/{}/{file}", self.0)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub fn is_stopped(&self) -> bool {
        self.read("status").contains("(stopped)")
    }

    /// What its descriptors refer to.
    pub fn open_files(&self) -> Vec<String> {
        let links = fs::read_dir(format!("/proc/{}/fd", self.0))
            .unwrap()
            .flatten();
        let targets = links.filter_map(|link| fs::read_link(link.path()).ok());
        targets.map(|path| path.display().to_string()).collect()
    }
}
