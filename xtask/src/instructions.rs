//! `cargo xtask instructions`: holds the fast paths to budgets that don't depend on timing.

use crate::{packages, process};
use anyhow::{Context, Result, bail, ensure};
use farside_tests::tools::on_path;
use farside_tests::{Build, Job, cargo, root, scratch, target_dir};
use std::collections::BTreeMap;
use std::fs;

const BUDGETS: &str = "bench/instructions.toml";
const HEADING: &str = "\
# The most instructions that a function with one such call, or a loop of 100, may take on x86-64.
# `cargo xtask instructions` checks them, and sets them with `--update`.
";

const CALLGRIND: &str = "-q --collect-atstart=no --toggle-collect=count_* \
    --combine-dumps=yes --callgrind-out-file=counts";
const PLAIN_PROCESSOR: &str =
    "glibc.cpu.hwcaps=-AVX512F,-AVX2,-AVX,-AVX_Fast_Unaligned_Load,-ERMS,-FSRM,-SSSE3";

/// Room for another version of a compiler.
fn with_slack(count: i64) -> i64 {
    count + (count / 16).max(2)
}

pub fn run(update: bool) -> Result<()> {
    let has_budgets = cfg!(target_arch = "x86_64");
    ensure!(has_budgets || !update, "the budgets are for x86-64");
    packages::require(&[on_path("valgrind", &["valgrind"])])?;
    let mut table: toml::Table = fs::read_to_string(root().join(BUDGETS))?.parse()?;
    let (mut excesses, mut updated) = (Vec::new(), HEADING.to_owned());
    println!("{:20}{:>6}{:>8}", "Instructions", "count", "budget");
    for (path, budgets) in &mut table {
        let budgets = budgets.as_table().context("budgets belong in tables")?;
        let counts = count(job(path)?, &Vec::from_iter(budgets.keys()))?;
        updated += &format!("\n[{path}]\n");
        for (operation, budget) in budgets {
            let row = format!("{path} {operation}");
            let budget = budget.as_integer().context("a budget is a whole number")?;
            let count = counts.get(operation).copied().filter(|&count| count > 0);
            let count = count.with_context(|| format!("callgrind counted no {row}"))?;
            println!("{row:20}{count:6}{budget:8}");
            updated += &format!("{operation} = {}\n", with_slack(count));
            excesses.extend((count > budget).then_some(row));
        }
    }
    if update {
        fs::write(root().join(BUDGETS), updated)?;
    } else if !has_budgets {
        println!("Nothing was checked: the budgets are for x86-64");
    } else if !excesses.is_empty() {
        let rows = excesses.join(", ");
        bail!("over the budget in {BUDGETS}: {rows}. If that is meant, run this with `--update`");
    }
    Ok(())
}

fn job(path: &str) -> Result<Job> {
    let c = Build::new(root().join("bench/instructions.c"));
    Ok(match path {
        "inline" => c.compile().job(2),
        "library" => c.flag("-DFARSIDE_NO_INLINE").compile().job(2),
        "network" => c.compile().job(2).flags(["--virtual-nodes", "2"]),
        "rust" => {
            build_rust()?;
            Job::new(target_dir().join("debug/examples/instructions"), 2)
        }
        _ => bail!("{BUDGETS} names the unknown path {path}"),
    })
}

/// The inline path lies wholly in the `farside` crate, so the crates below need no second build.
fn build_rust() -> Result<()> {
    let mut build = cargo();
    // The whole workspace gives the dependencies the features with which the tests build them.
    build.args(["build", "-q", "--workspace", "--example=instructions"]);
    for setting in [
        "opt-level=3",
        "debug-assertions=false",
        "overflow-checks=false",
        "incremental=false",
    ] {
        build.arg(format!("--config=profile.dev.package.farside.{setting}"));
    }
    process::run(build.arg("--target-dir").arg(target_dir()))
}

/// The fewest instructions that a call of each function `count_NAME` took on PE 0, by `NAME`.
fn count(job: Job, names: &[&String]) -> Result<BTreeMap<String, i64>> {
    let folder = scratch();
    // Callgrind loses a dump that is named by a pattern, or before the toggle.
    let dump = |name| format!(" --dump-after=count_{name}");
    let options = CALLGRIND.to_owned() + &names.iter().map(dump).collect::<String>();
    let on_pe_0 = r#"[ "$FARSIDE_PE" != 0 ] || set -- valgrind --tool=callgrind "$@"; exec "$@""#;
    let job = job.pe_wrapper(["sh", "-c", on_pe_0, "sh"]).args(names);
    let job = job.env("VALGRIND_OPTS", options).timeout(300);
    // Neither the C library nor Farside may choose its code by the processor's model.
    let job = job.env("GLIBC_TUNABLES", PLAIN_PROCESSOR);
    let job = job.env("FARSIDE_VECTOR_BITS", "128");
    // Otherwise a PE would wait and unlock in other ways on a machine that is short of CPUs.
    let job = job.env("FARSIDE_WAIT", "spin").current_dir(&folder);
    job.run().assert_success();
    Ok(least(&fs::read_to_string(folder.path().join("counts"))?))
}

fn least(dumps: &str) -> BTreeMap<String, i64> {
    let mut counts = BTreeMap::new();
    for dump in dumps.split("Trigger: --dump-after=count_").skip(1) {
        let total = dump.lines().find_map(|line| line.strip_prefix("totals: "));
        if let (Some(name), Some(Ok(total))) = (dump.lines().next(), total.map(str::parse)) {
            let least: &mut i64 = counts.entry(name.to_owned()).or_insert(total);
            *least = total.min(*least);
        }
    }
    counts
}
