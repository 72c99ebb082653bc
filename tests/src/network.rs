//! A private network of hosts on this machine, with a real sshd and a real Slurm on request.
//!
//! Each host has its own network, host name and mounts, and sees this machine's files. The `head`
//! has a bridge, to which the nodes `n1`, `n2`, … are wired. No route leads anywhere else, and
//! nothing outside the namespaces changes. It all takes root.
//!
//! ```text
//! requires!("namespaces", "sshd", "slurm");
//! let network = Network::new(2).with_sshd().with_slurm();
//! let by_ssh = Job::new("hostname", 2).flags(["--host", "n1,n2"]);
//! network.head().run(by_ssh).assert_success();
//! let by_srun = Job::command("srun").args(["-N2", "hostname"]);
//! network.head().run(by_srun).assert_success();
//! ```

use crate::{Job, Outcome, TempDir, scratch};
use rustix::process::{Pid, Signal, kill_process};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// The CPUs that Slurm believes each node to have.
pub const SLURM_CPUS: usize = 4;

/// Keeps a host's namespaces until its input closes, as it does however the test ends. Then it
/// kills what is in them, all of which the test started.
const KEEPER: &str = r#"echo ready
    read -r _
    for _ in 1 2 3; do
        for process in /proc/[0-9]*; do
            if [ "$process" != /proc/$$ ] && [ "$process/ns/net" -ef /proc/$$/ns/net ]; then
                kill -9 "${process#/proc/}" 2>/dev/null
            fi
        done
    done"#;

/// One host of a [`Network`].
pub struct Host {
    pub name: String,
    /// Its IPv4 address: on `br0` for the head, and on `eth0` for a node.
    pub address: String,
    keeper: Child,
}

impl Host {
    #[track_caller]
    fn start(name: String, address: String) -> Self {
        let mut keeper = Command::new("unshare")
            .args(["--net", "--uts", "--mount", "sh", "-c", KEEPER])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("unshare is installed");
        let output = BufReader::new(keeper.stdout.take().expect("it is piped"));
        assert!(output.lines().next().is_some(), "cannot make namespaces");
        Self {
            name,
            address,
            keeper,
        }
    }

    /// Makes `job` start on this host, with its folder, environment and process id unchanged.
    pub fn enter(&self, job: Job) -> Job {
        let enter = r#"exec nsenter --target "$0" --net --uts --mount env -C "$PWD" "$@""#;
        job.wrapper(["sh", "-c", enter, &self.keeper.id().to_string()])
    }

    #[track_caller]
    pub fn run(&self, job: Job) -> Outcome {
        self.enter(job).run()
    }

    /// Runs a shell script here, which must succeed. Its mounts affect this host alone.
    #[track_caller]
    pub fn shell(&self, script: &str, args: &[&Path]) {
        let job = Job::command("sh").args(["-ec", script, "sh"]).args(args);
        self.run(job).assert_success();
    }

    /// The names of the processes on this host, daemons included.
    pub fn processes(&self) -> Vec<String> {
        let all = self.named_processes().into_iter();
        all.map(|(_, name)| name).collect()
    }

    /// Sends `signal` to the processes on this host whose names are `chosen`, and counts them.
    pub fn signal(&self, signal: Signal, chosen: impl Fn(&str) -> bool) -> usize {
        let all = self.named_processes().into_iter();
        all.filter(|(pid, name)| chosen(name) && kill_process(*pid, signal).is_ok())
            .count()
    }

    fn named_processes(&self) -> Vec<(Pid, String)> {
        let namespace = |process: &Path| fs::read_link(process.join("ns/net")).ok();
        let keeper = Path::new("/proc").join(self.keeper.id().to_string());
        let ours = namespace(&keeper);
        let all = fs::read_dir("/proc").expect("/proc is mounted").flatten();
        all.map(|entry| entry.path())
            .filter(|process| *process != keeper && namespace(process) == ours)
            .filter_map(|process| {
                let pid = Pid::from_raw(process.file_name()?.to_str()?.parse().ok()?)?;
                let name = fs::read_to_string(process.join("comm")).ok()?;
                Some((pid, name.trim_end().to_owned()))
            })
            .collect()
    }

    /// Starts a daemon, which lives as long as the host and writes to `log`.
    #[track_caller]
    fn daemon(&self, line: &str, log: &Path) {
        let script = format!("cd \"$(dirname \"$1\")\"; {line} >\"$1\" 2>&1 </dev/null &");
        self.shell(&format!("PATH=$PATH:/usr/sbin; {script}"), &[log]);
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // This closes the keeper's input first.
        let _ = self.keeper.wait();
    }
}

/// A head and its nodes, which know each other by name. Dropping it ends all their processes.
pub struct Network {
    /// The head comes first.
    hosts: Vec<Host>,
    folder: TempDir,
}

impl Network {
    /// Needs the tool `namespaces`.
    #[track_caller]
    pub fn new(nodes: usize) -> Self {
        let names = (1..=nodes).map(|node| format!("n{node}"));
        let names = ["head".to_owned()].into_iter().chain(names);
        let start = |(index, name)| Host::start(name, format!("10.77.0.{}", 100 + index));
        let network = Self {
            hosts: names.enumerate().map(start).collect(),
            folder: scratch(),
        };
        let mut table = String::from("127.0.0.1 localhost\n");
        table.extend(network.each(|host| format!("{} {}\n", host.address, host.name)));
        network.write("hosts", &table);

        let mut wiring = String::from("ip link add br0 type bridge\n");
        for Host { name, keeper, .. } in network.nodes() {
            let keeper = keeper.id();
            wiring += &format!(
                "ip link add {name} type veth peer name eth0 netns {keeper}
                 ip link set {name} master br0 up\n"
            );
        }
        network.head().shell(&wiring, &[]);
        for (index, host @ Host { name, address, .. }) in network.hosts.iter().enumerate() {
            let device = if index == 0 { "br0" } else { "eth0" };
            let script = format!(
                r#"echo {name} >/proc/sys/kernel/hostname
                   mount --bind "$1/hosts" /etc/hosts
                   mount -t tmpfs none /run
                   mount -t tmpfs none /dev/shm
                   ip link set lo up
                   ip address add {address}/24 dev {device}
                   ip link set {device} up"#
            );
            host.shell(&script, &[network.folder()]);
        }
        network
    }

    pub fn head(&self) -> &Host {
        &self.hosts[0]
    }

    pub fn nodes(&self) -> &[Host] {
        &self.hosts[1..]
    }

    /// The node named `n{number}`.
    pub fn node(&self, number: usize) -> &Host {
        &self.nodes()[number - 1]
    }

    /// Holds the daemons' settings and logs. It is also `HOME` for logins, so a `.bashrc` here runs.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Drops everything to and from a node, without telling anybody.
    #[track_caller]
    pub fn cut(&self, number: usize) {
        let script = format!("ip link set {} nomaster", self.node(number).name);
        self.head().shell(&script, &[]);
    }

    /// Undoes [`cut`](Self::cut).
    #[track_caller]
    pub fn mend(&self, number: usize) {
        let script = format!("ip link set {} master br0", self.node(number).name);
        self.head().shell(&script, &[]);
    }

    /// Lets a plain `ssh n1` work from any host to any node. Needs the tool `sshd`.
    #[track_caller]
    pub fn with_sshd(self) -> Self {
        let folder = self.folder().display();
        let keygen = r#"cd "$1"
            ssh-keygen -q -t ed25519 -N '' -f host_key
            ssh-keygen -q -t ed25519 -N '' -f user_key
            echo "* $(cat host_key.pub)" >known_hosts"#;
        self.head().shell(keygen, &[self.folder()]);
        let server = format!(
            "HostKey \"{folder}/host_key\"\nAuthorizedKeysFile \"{folder}/user_key.pub\"\n\
             SetEnv \"HOME={folder}\"\nStrictModes no\nPermitUserRC no\nPidFile none\n\
             PasswordAuthentication no\nKbdInteractiveAuthentication no\n"
        );
        self.write("sshd_config", &server);
        let client = format!(
            "IdentityFile \"{folder}/user_key\"\nIdentitiesOnly yes\nIdentityAgent none\n\
             UserKnownHostsFile \"{folder}/known_hosts\"\nUpdateHostKeys no\nBatchMode yes\n\
             KexAlgorithms curve25519-sha256\n"
        );
        self.write("ssh_config", &client);
        // The real user's own settings must play no part.
        let settings = r#"mount --bind "$1/ssh_config" /etc/ssh/ssh_config
            if [ -d ~root/.ssh ]; then mount -t tmpfs none ~root/.ssh; fi
            mkdir /run/sshd"#;
        for host in &self.hosts {
            host.shell(settings, &[self.folder()]);
        }
        for node in self.nodes() {
            let log = self.folder().join(format!("sshd-{}.log", node.name));
            node.daemon(r#""$(command -v sshd)" -D -e -f "$PWD/sshd_config""#, &log);
        }
        self.wait_for("sshd", || {
            let listens = |log: String| log.contains("Server listening on 0.0.0.0");
            let log = |node: &Host| self.folder().join(format!("sshd-{}.log", node.name));
            let mut logs = self.nodes().iter().map(log).map(fs::read_to_string);
            logs.all(|log| log.is_ok_and(listens))
        });
        self
    }

    /// Runs `slurmctld` on the head and `slurmd` on each node, so that `srun` and `salloc` work on
    /// any host with no settings. Each node has [`SLURM_CPUS`] CPUs. Needs the tool `slurm`.
    #[track_caller]
    pub fn with_slurm(self) -> Self {
        let nodes = self.nodes().len();
        let settings = format!(
            "ClusterName=test\nSlurmctldHost=head\nSlurmUser=root\nAuthType=auth/none\n\
             CredType=cred/none\nProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\n\
             SelectType=select/cons_tres\nSlurmdParameters=config_overrides\nReturnToService=2\n\
             MailProg=/bin/true\nStateSaveLocation=/run/state\nSlurmdSpoolDir=/run/spool\n\
             SlurmctldPidFile=/run/slurmctld.pid\nSlurmdPidFile=/run/slurmd.pid\nTmpFS=/run\n\
             NodeName=n[1-{nodes}] CPUs={SLURM_CPUS}\n\
             PartitionName=all Nodes=ALL Default=YES State=UP\n"
        );
        fs::create_dir(self.folder().join("slurm")).expect("the folder is writable");
        self.write("slurm/slurm.conf", &settings);
        self.write("slurm/cgroup.conf", "CgroupPlugin=cgroup/v1\n");
        for host in &self.hosts {
            let script = r#"mount --bind "$1/slurm" /etc/slurm; mkdir /run/state /run/spool"#;
            host.shell(script, &[self.folder()]);
        }
        let log = |host: &Host| self.folder().join(format!("slurm-{}.log", host.name));
        self.head().daemon("slurmctld -D", &log(self.head()));
        for node in self.nodes() {
            node.daemon("slurmd -D", &log(node));
        }
        let idle = Job::command("sinfo").args(["--noheader", "--format=%D %t"]);
        self.wait_for("Slurm", || {
            self.head().run(idle.clone()).stdout == format!("{nodes} idle\n")
        });
        self
    }

    fn each<T>(&self, describe: impl Fn(&Host) -> T) -> impl Iterator<Item = T> {
        self.hosts.iter().map(describe)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.folder().join(name), text).expect("the folder is writable");
    }

    #[track_caller]
    fn wait_for(&self, daemon: &str, is_ready: impl Fn() -> bool) {
        let start = Instant::now();
        while !is_ready() {
            let late = start.elapsed() > Duration::from_secs(60);
            assert!(!late, "{daemon} did not start\n{}", self.logs());
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// What the daemons have written, for a failure's message.
    pub fn logs(&self) -> String {
        let files = fs::read_dir(self.folder()).into_iter().flatten().flatten();
        let logs = files
            .map(|file| file.path())
            .filter(|path| path.extension().is_some_and(|end| end == "log"));
        logs.map(|log| {
            let text = File::open(&log).and_then(std::io::read_to_string);
            format!("--- {}\n{}", log.display(), text.unwrap_or_default())
        })
        .collect()
    }
}
