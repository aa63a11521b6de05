//! What the summary says about a run besides its figures, one line for each matter.

use std::collections::BTreeMap;

use pwb_counters::event;
use pwb_store::Database;

use crate::number::{counted, ratio};
use crate::subject::{Subject, file_name, is_unnamed};
use crate::threads::Shares;
use crate::{Error, counters, flat};

const MOST_CAUSES: usize = 4;
/// A library's lack of symbols is worth a word if its unnamed functions have this share of the cost.
const NOTABLE_LIBRARY: f64 = 0.1;

pub fn remarks(db: &Database, subject: &Subject) -> Result<Vec<String>, Error> {
    let threads = Shares::load(db, subject)?.remark(subject);
    let window = db.has_pipeline(subject.run.id)?.then(|| "pwb report --pipeline shows the recorded cycles.".into());
    Ok([causes(subject), threads, window].into_iter().flatten().chain(surprises(db, subject)?).collect())
}

/// The remarks that no view of the figures would make.
pub fn surprises(db: &Database, subject: &Subject) -> Result<Vec<String>, Error> {
    let remarks =
        [parts(db, subject)?, fpu(db, subject)?, unaligned(subject), stripped(subject), libraries(db, subject)?];
    Ok(remarks.into_iter().flatten().collect())
}

fn causes(subject: &Subject) -> Option<String> {
    let total = subject.occurred(event::CYCLES.name)?;
    let causes = counters::causes(subject);
    let shares = causes.iter().take(MOST_CAUSES).map(|cause| (cause.name, 100.0 * cause.cycles as f64 / total as f64));
    let shares: Vec<_> = shares.filter(|&(_, it)| it >= 1.0).map(|(name, it)| format!("{name} {it:.0}%")).collect();
    (!shares.is_empty()).then(|| format!("Cycles by cause: {}; pwb report --counters has the rest.", shares.join(", ")))
}

fn parts(db: &Database, subject: &Subject) -> Result<Option<String>, Error> {
    let parts = db.parts(subject.run.id)?.len();
    let are_summed = parts > 1 && subject.selection.parts.is_empty();
    Ok(are_summed.then(|| format!("These are the sums of {}; pwb report --parts lists them.", counted(parts, "part"))))
}

fn fpu(db: &Database, subject: &Subject) -> Result<Option<String>, Error> {
    let Some(count) = subject.occurred("fpu_instructions") else { return Ok(None) };
    let instructions = counted(count as usize, "FPU instruction");
    let param = |key| db.param(subject.run.id, key);
    let clock = match param("fpu")?.as_deref() {
        Some("none") => return Ok(Some(format!("The kernel emulated {instructions}, at the cost of a trap each."))),
        Some("half") => "half the",
        _ => "the full",
    };
    // A chip from a user's own file may well have an FPU.
    Ok((param("core")?.as_ref() == Some(&subject.run.arch)).then(|| {
        format!(
            "The real chip has no FPU, so one was added at {clock} clock for {instructions}; \
            --set fpu=none costs the kernel's emulation instead."
        )
    }))
}

fn unaligned(subject: &Subject) -> Option<String> {
    let count = subject.occurred("unaligned_accesses")?;
    let (accesses, cost) = if count == 1 { ("access", "a trap") } else { ("accesses", "a trap each") };
    Some(format!(
        "The kernel carried out {} unaligned {accesses}, at the cost of {cost}; \
        pwb report --sort unaligned_accesses shows where.",
        crate::number::grouped(count)
    ))
}

pub fn is_library(name: &str) -> bool {
    name.ends_with(".so") || name.contains(".so.")
}

/// Names the programs and the busy libraries whose cost is mostly in functions that have no name.
fn stripped(subject: &Subject) -> Option<String> {
    let mut costs = BTreeMap::<_, (u64, u64)>::new();
    for function in flat::ranked(subject) {
        let (unnamed, all) = costs.entry(file_name(&function.object)).or_default();
        *all += subject.own(function);
        *unnamed += if is_unnamed(function) { subject.own(function) } else { 0 };
    }
    costs.retain(|name, &mut (unnamed, all)| {
        // The loader is the busiest part of any small program, and not what its author is after.
        let is_loader = name.starts_with("ld.") || name.starts_with("ld-linux");
        let is_busy = ratio(unnamed, subject.total).is_some_and(|share| share >= NOTABLE_LIBRARY);
        unnamed > all / 2 && (!is_library(name) || (is_busy && !is_loader))
    });
    let names: Vec<_> = costs.into_keys().collect();
    (!names.is_empty()).then(|| {
        format!(
            "No symbols for {}: functions are named by address. \
            --symbols takes an unstripped copy or a folder of them.",
            names.join(", ")
        )
    })
}

/// A new libc moves the counts of a program that has not changed.
fn libraries(db: &Database, subject: &Subject) -> Result<Option<String>, Error> {
    let Some(earlier) = db.predecessor(subject.run.id)? else { return Ok(None) };
    let changed = db.changed_objects(earlier, subject.run.id)?;
    let names: Vec<_> = changed.iter().map(|path| file_name(path)).filter(|name| is_library(name)).collect();
    Ok((!names.is_empty())
        .then(|| format!("Changed since run {earlier}, which can move the counts by itself: {}.", names.join(", "))))
}
