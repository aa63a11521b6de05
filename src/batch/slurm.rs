//! Runs the tasks of a plan as a Slurm job array, and merges their databases.
//!
//! The array is named after its folder. A batch that was killed leaves both behind, and the next one waits for the array
//! and takes its results. Nothing that the user wrote is in the script: it all travels in arguments and files.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, ensure};
use pwb_store::Database;

use super::document::{Entry, Mistake, require};
use super::pool::{GLANCE, Pool, advance};
use super::task::{self, Task};
use crate::output;

const SCRIPT: &str = r#"#!/bin/sh
exec "$1" batch --task "$2/$SLURM_ARRAY_TASK_ID.task" --db "$2/$SLURM_ARRAY_TASK_ID.db"
"#;

/// The options that pwb gives sbatch, or that would keep it from following the array.
const OWN_OPTIONS: [&str; 9] =
    ["array", "chdir", "clusters", "error", "job-name", "output", "test-only", "wait", "wrap"];

/// The controller is shared, so it is asked less often as time goes on.
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How often in a row the controller may fail to answer.
const MOST_SILENCES: usize = 5;
const MOST_LOG_LINES: usize = 10;

/// Reads the `[slurm]` table, whose keys are sbatch's long options.
pub fn options(table: &Entry) -> Result<Vec<String>, Mistake> {
    let mut options = Vec::new();
    for Entry { key, line, value } in table.value.entries(&table.key)? {
        let long = key.to_ascii_lowercase().replace('_', "-");
        require!(!OWN_OPTIONS.contains(&&*long), line, "pwb chooses sbatch's --{long} itself");
        options.extend(match value.word(&key)? {
            "false" => None,
            "true" => Some(format!("--{long}")),
            value => Some(format!("--{long}={value}")),
        });
    }
    Ok(options)
}

/// Submits the runs as at most `tasks` tasks, of which at most `at_once` run together.
pub fn submit(
    all: &Task,
    folder: &Path,
    options: &[String],
    tasks: usize,
    at_once: Option<usize>,
) -> anyhow::Result<String> {
    // Slurm reads the path as a pattern, in which nothing stands for a backslash.
    let logs = folder.to_string_lossy().replace('%', "%%");
    ensure!(!logs.contains('\\'), "Slurm cannot write to {}, whose path has a backslash", folder.display());
    let count = all.write_shares(folder, tasks)?;
    let script = folder.join("task.sh");
    fs::write(&script, SCRIPT).with_context(|| format!("cannot write {}", script.display()))?;
    let mut sbatch = Command::new("sbatch");
    sbatch.args(options).args(["--parsable", &format!("--output={logs}/%a.log"), &name_option("job-name", folder)]);
    sbatch.arg(format!("--array=1-{count}{}", at_once.map(|most| format!("%{most}")).unwrap_or_default()));
    let id = ask(sbatch.current_dir(folder).arg(script).arg(env::current_exe()?).arg(folder))?;
    Ok(id.trim().into())
}

/// Waits for the array of this folder, which a signal cancels, and merges what it has stored.
pub fn collect(folder: &Path, db: &mut Database, pool: &Pool) -> anyhow::Result<()> {
    let tasks = (1..).take_while(|number| folder.join(format!("{number}.task")).exists()).count();
    if tasks > 0 {
        wait(folder, tasks, pool).with_context(|| {
            format!("the next batch collects the array's runs, unless you remove {}", folder.display())
        })?;
    }
    for path in task::databases(folder)? {
        db.merge(&Database::open(path)?)?;
    }
    if pool.check().is_ok() {
        // Only trouble is logged, such as a time limit that Slurm enforced.
        let logs =
            (1..=tasks).filter_map(|task| Some((task, fs::read_to_string(folder.join(format!("{task}.log"))).ok()?)));
        let lines =
            logs.flat_map(|(task, log)| log.lines().map(|line| format!("task {task}: {line}")).collect::<Vec<_>>());
        lines.take(MOST_LOG_LINES).for_each(|line| output::warn(&line));
    }
    fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    Ok(pool.check()?)
}

fn wait(folder: &Path, tasks: usize, pool: &Pool) -> anyhow::Result<()> {
    let (bar, name) = (pool.bar("tasks", tasks), name_option("name", folder));
    let user = format!("--user={}", rustix::process::getuid().as_raw());
    let (mut since, mut is_cancelled, mut silences) = (Instant::now(), false, 0);
    loop {
        if let Err(interrupted) = pool.check()
            && !is_cancelled
        {
            // A lost connection is no wish to stop.
            ensure!(interrupted.0 != libc::SIGHUP, interrupted);
            ask(Command::new("scancel").args([&name, &user]))?;
            (since, is_cancelled) = (Instant::now(), true);
        }
        // Without the user's SQUEUE_ variables, which could hide the array.
        let mut squeue = Command::new("squeue");
        let filters = env::vars_os().map(|(key, _)| key).filter(|key| key.as_encoded_bytes().starts_with(b"SQUEUE_"));
        filters.for_each(|key| _ = squeue.env_remove(key));
        match ask(squeue.args(["--all", "--array", "--noheader", "--format=%i", &name, &user])) {
            Ok(left) if left.is_empty() => return Ok(()),
            Ok(left) => {
                silences = 0;
                advance(&bar, tasks.saturating_sub(left.lines().count()));
            }
            Err(error) if silences == MOST_SILENCES => return Err(error),
            Err(_) => silences += 1,
        }
        let until = Instant::now() + (since.elapsed() / 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        while Instant::now() < until && (is_cancelled || pool.check().is_ok()) {
            thread::sleep(GLANCE);
        }
    }
}

fn name_option(option: &str, folder: &Path) -> String {
    format!("--{option}=pwb-{:.12}", super::hash(&folder.as_os_str()).to_hex())
}

/// Runs one of Slurm's commands, and gives what it printed.
fn ask(command: &mut Command) -> anyhow::Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("--on slurm needs {name}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{name} failed: {}", complaint.lines().collect::<Vec<_>>().join("; "));
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
