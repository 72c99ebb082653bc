//! `farside-apsp`, against a serial search. Its parsers have their own tests.

use farside_tests::{Job, Signal, TempDir, command, scratch};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs;

fn apsp(pes: usize, folder: &TempDir, words: &str) -> Job {
    Job::new(command("farside-apsp"), pes)
        .current_dir(folder)
        .args(words.split(' '))
}

fn read(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

fn names(folder: &TempDir) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

fn numbers(text: &str) -> Vec<Vec<f64>> {
    let row = |line: &str| {
        line.split('\t')
            .map(|field| field.parse().unwrap())
            .collect()
    };
    text.lines().map(row).collect()
}

/// For each vertex, its edges.
fn adjacency(edge_list: &str) -> Vec<Vec<(usize, f64)>> {
    let edges = numbers(edge_list);
    let largest = edges.iter().map(|edge| edge[0].max(edge[1]) as usize).max();
    let mut graph = vec![Vec::new(); largest.unwrap() + 1];
    for edge in edges {
        graph[edge[0] as usize].push((edge[1] as usize, edge[2]));
    }
    graph
}

/// The table, by Dijkstra's algorithm.
fn serial(graph: &[Vec<(usize, f64)>]) -> String {
    let row = |source: usize| {
        let mut distances = vec![f64::INFINITY; graph.len()];
        let mut queue = BinaryHeap::from([Reverse((0, source))]);
        while let Some(Reverse((bits, vertex))) = queue.pop() {
            let distance = f64::from_bits(bits);
            if distance < distances[vertex] {
                distances[vertex] = distance;
                let onward =
                    |&(to, weight): &(usize, f64)| Reverse(((distance + weight).to_bits(), to));
                queue.extend(graph[vertex].iter().map(onward));
            }
        }
        Vec::from_iter(distances.iter().map(f64::to_string)).join("\t") + "\n"
    };
    (0..graph.len()).map(row).collect()
}

fn assert_paths_lead_back(graph: &[Vec<(usize, f64)>], distances: &str, predecessors: &str) {
    let (distances, predecessors) = (numbers(distances), numbers(predecessors));
    assert_eq!(predecessors.len(), graph.len());
    for (source, (distances, before)) in distances.iter().zip(predecessors).enumerate() {
        for mut vertex in 0..graph.len() {
            assert_eq!(
                before[vertex] == -1.0,
                vertex == source || distances[vertex].is_infinite()
            );
            for steps in 0.. {
                let Ok(from) = usize::try_from(before[vertex] as i64) else {
                    break;
                };
                let is_tight = |&(to, weight): &(usize, f64)| {
                    to == vertex && distances[from] + weight == distances[to]
                };
                assert!(graph[from].iter().any(is_tight) && steps < graph.len());
                vertex = from;
            }
        }
    }
}

#[test]
fn every_layout_agrees_with_a_serial_search() {
    // Loops, duplicates, cycles of no weight, fractions, and weights of very different sizes.
    let weights = [0.0, 0.0, 0.1, 0.7, 1.0, 3.0, 2.5e-9, 4e4, 1e17, 1e200];
    let mut state = 7u64;
    let mut random = |bound: u64| {
        state = state
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        (state >> 33) % bound
    };
    let edges: String = (0..90)
        .map(|_| {
            format!(
                "{}\t{}\t{:e}\n",
                random(30),
                random(32),
                weights[random(10) as usize]
            )
        })
        .collect();
    let (folder, graph) = (scratch(), adjacency(&edges));
    fs::write(folder.path().join("graph.txt"), edges).unwrap();
    let (expected, mut seen) = (serial(&graph), None);
    assert!(expected.contains("inf") && expected.contains('.'));
    for (pes, groups, nodes) in [
        (1, 1, ""),
        (3, 3, ""),
        (5, 2, ""),
        (3, 1, "--virtual-nodes=2"),
    ] {
        let words = format!("graph.txt --groups {groups} --out d.tsv --predecessors p.tsv");
        let job = apsp(pes, &folder, &words).flags(nodes.split_whitespace());
        job.run().assert_success().assert_quiet();
        assert_eq!(
            read(&folder, "d.tsv"),
            expected,
            "{pes} PEs, {groups} groups"
        );
        let predecessors = read(&folder, "p.tsv");
        assert_paths_lead_back(&graph, &expected, &predecessors);
        assert_eq!(*seen.get_or_insert(predecessors.clone()), predecessors);
    }
    assert_eq!(names(&folder), ["d.tsv", "graph.txt", "p.tsv"]);
}

#[test]
fn rmat_is_repeatable_and_a_pipe_works_at_both_ends() {
    let folder = scratch();
    apsp(4, &folder, "--rmat 7 -g 2 --save-graph g -o d")
        .run()
        .assert_success();
    let (edges, distances) = (read(&folder, "g"), read(&folder, "d"));
    assert_eq!(distances, serial(&adjacency(&edges)));
    assert_eq!(distances.lines().count(), 128);
    apsp(1, &folder, "--rmat 7 -o -")
        .run()
        .assert_stdout(&distances);
    let reseeded = apsp(1, &folder, "--rmat 7 --seed 2 -o -").run();
    assert_ne!(reseeded.assert_success().stdout, distances);

    // More PEs than vertices, and the lightest of two edges.
    let piped = apsp(4, &folder, "- --groups 1 --out -")
        .stdin("from,to,weight\r\n0,1,5\r\n0,1,2\r\n")
        .run();
    piped.assert_success().assert_stdout("0\t2\ninf\t0\n");
    piped.assert_stderr_contains("1 of 2 pairs have a path: mean length 2.000000, longest 2\n");
}

#[test]
fn bad_input_is_named_once_and_leaves_the_old_output() {
    let folder = scratch();
    for (name, text) in [
        ("bad", "0 1\n\n1 2 -4\n"),
        ("huge", "0 99999999999\n"),
        ("vast", "0 4000000\n"),
        ("d", "old"),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    for (words, status, message) in [
        (
            "bad -o d",
            1,
            "bad: line 3 (\"1 2 -4\"): the weight \"-4\" is negative",
        ),
        (
            "huge -o d",
            1,
            "line 1 (\"0 99999999999\"): the vertex \"99999999999\" is too large",
        ),
        (
            "vast -o d --predecessors p",
            1,
            "the rows of 4000001 vertices take at least",
        ),
        ("missing -o d", 1, "missing: No such file"),
        ("d -o ./d", 1, "is named twice"),
        ("--rmat 2 -o nowhere/d", 1, "cannot write nowhere/d"),
        ("--rmat 2 -o /dev/full --scratch .", 1, "No space left"),
        ("--rmat 40", 2, "the largest scale is 22"),
        ("--rmat 2 --groups 4", 2, "the number of PEs, which is 3"),
        ("--rmat 2 --colour", 2, "--colour"),
    ] {
        let outcome = apsp(3, &folder, words).run();
        outcome
            .assert_status(status)
            .assert_stderr_count(message, 1);
    }
    assert_eq!(read(&folder, "d"), "old");
    assert_eq!(names(&folder), ["bad", "d", "huge", "vast"]);
}

#[test]
fn progress_shows_on_a_terminal() {
    let line = format!(
        "'{}' -n 2 '{}' --rmat 6",
        command("oshrun").display(),
        command("farside-apsp").display()
    );
    let outcome = Job::command("script")
        .args(["-qec", &line, "/dev/null"])
        .run();
    outcome
        .assert_success()
        .assert_stdout_contains(" of 64 sources (");
}

/// The process that has the spool of `pe` open, once that has more than `bytes`.
fn writer(folder: &TempDir, pe: usize, bytes: u64) -> Option<i32> {
    let scratch = names(folder)
        .into_iter()
        .find(|name| name.starts_with('.'))?;
    let spool = folder
        .path()
        .canonicalize()
        .ok()?
        .join(scratch)
        .join(format!("rows-{pe}"));
    (spool.metadata().ok()?.len() > bytes).then_some(())?;
    fs::read_dir("/proc").ok()?.flatten().find_map(|process| {
        let mut open = fs::read_dir(process.path().join("fd")).ok()?.flatten();
        open.find(|fd| fs::read_link(fd.path()).is_ok_and(|file| file == spool))?;
        process.file_name().to_str()?.parse().ok()
    })
}

#[test]
fn killed_pes_change_nothing_in_the_output() {
    let folder = scratch();
    let words = "--rmat 11 --out d --predecessors p";
    let calm = apsp(2, &folder, words).run();
    let summary = calm.assert_success().stdout.lines().nth(1).unwrap();
    let expected = [read(&folder, "d"), read(&folder, "p")];
    // PE 0 has the queue and is alone in its group, and PE 2 shares one.
    let job = apsp(3, &folder, &format!("{words} --groups 2"))
        .timeout(180)
        .spawn();
    for (pe, bytes) in [(2, 0), (0, 300_000)] {
        let mut victim = None;
        job.wait_until("rows are written", |_| {
            victim = writer(&folder, pe, bytes);
            victim.is_some()
        });
        let victim = rustix::process::Pid::from_raw(victim.unwrap()).unwrap();
        rustix::process::kill_process(victim, Signal::KILL).unwrap();
    }
    let outcome = job.wait();
    outcome
        .assert_success()
        .assert_stderr_count("was killed", 2)
        .assert_stdout_contains(summary);
    assert!([read(&folder, "d"), read(&folder, "p")] == expected);
    assert_eq!(names(&folder), ["d", "p"]);
}

#[test]
fn the_launcher_finds_it_outside_the_path() {
    let job = Job::new("farside-apsp", 2).env("PATH", "/usr/bin:/bin");
    let outcome = job.args(["--rmat", "2"]).run();
    outcome
        .assert_status(0)
        .assert_stdout_contains("vertices 4,");
}
