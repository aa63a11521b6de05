//! What `pwb run` prints when the guest has ended.

use std::path::Path;

use pwb_counters::event;
use pwb_store::{Database, RunId, shell_words};

use crate::monitor::Monitor;
use crate::number::{percent, ratio};
use crate::remarks::remarks;
use crate::subject::{Subject, TRUNCATED, outcome};
use crate::{Cutoff, Error, Format, Style, Table, flat, metric, printable};

const HOTTEST: usize = 5;
/// The width of a log file, where a name of a thousand letters is no more welcome than on a terminal.
const DEFAULT_WIDTH: usize = 120;

/// The totals, the hottest functions and the next command to try. The run's message is left to the caller, who must
/// print it even when there is no summary.
///
/// `implied_db` is the database that a command without `--db` would use.
pub fn summary(db: &Database, run: RunId, implied_db: &Path, style: Style) -> Result<String, Error> {
    let style = Style { width: style.width.or(Some(DEFAULT_WIDTH)), ..style };
    let path = db.path().to_string_lossy();
    let stored = format!("Stored as run {run} in {}.", printable(&path));
    let subject = match Subject::load(db, run, None) {
        Err(Error::NoCounts { .. }) => return Ok(stored + "\n"),
        subject => subject?,
    };

    let it = &subject.run;
    let title = format!("{} on {} {} after {:.2} s", it.name, it.arch, outcome(it), it.wall_seconds);
    let mut sections = vec![style.bold(&printable(&title)) + "\n"];
    sections.extend([totals(&subject), hottest(&subject)].map(|table| table.render(Format::Table, style)));
    sections.extend(crate::cost::summary(db, run, style)?);
    sections.extend(Monitor::load(db, &subject)?.map(|monitor| monitor.text(Cutoff::Default, style)));
    let remarks = remarks(db, &subject)?.into_iter().chain(it.truncated.then(|| TRUNCATED.into()));
    let remarks: String = remarks.map(|remark| format!("{}\n", printable(&remark))).collect();
    sections.extend(Some(remarks).filter(|remarks| !remarks.is_empty()));
    let db_option = if db.path() == implied_db { String::new() } else { format!(" --db {}", shell_words([&*path])) };
    sections.push(format!("{stored} Next: {}\n", style.bold(&printable(&format!("pwb report {run}{db_option}")))));
    Ok(sections.join("\n"))
}

fn totals(subject: &Subject) -> Table {
    let mut table = Table::new(["", "", ""]);
    let mut push = |name: &str, remark: Option<String>| {
        if let Some(count) = subject.count(name, &subject.total_counts) {
            table.push([name.into(), count.into(), remark.into()]);
        }
    };
    let run = &subject.run;
    let per_instruction = run.cycles.zip(run.instructions).and_then(|(cycles, count)| ratio(cycles, count));
    push(event::INSTRUCTIONS.name, None);
    push(event::CYCLES.name, per_instruction.map(|cycles| format!("{cycles:.2} per instruction, modelled")));
    for event in [event::LOADS, event::STORES, event::BRANCHES] {
        push(event.name, None);
    }
    for rate in [metric::ICACHE, metric::DCACHE, metric::L2, metric::BRANCH, metric::INDIRECT] {
        let share = rate.in_counts(&subject.totals, &subject.total_counts);
        push(rate.misses, share.map(|share| format!("{:>7} of {}", percent(share), rate.of)));
    }
    table
}

fn hottest(subject: &Subject) -> Table {
    let mut table = Table::new([&subject.metric.name, "%", "calls", "function"]);
    for function in flat::ranked(subject).into_iter().take(HOTTEST) {
        let own = subject.own(function);
        table.push([own.into(), subject.share(own), function.calls.into(), subject.label(function.id).into()]);
    }
    table
}
