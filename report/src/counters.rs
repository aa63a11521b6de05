//! Where the cycles went: by cause for the run and for each function, and then every other count.

use std::cmp::Reverse;
use std::iter::once;

use pwb_counters::event;

use crate::metric::{Metric, RATES};
use crate::number::{counted, percent, ratio, rounded};
use crate::report::Page;
use crate::subject::Subject;
use crate::table::chart;
use crate::text::wrap;
use crate::{Cell, Cutoff, Order, Style, Table, flat};

const DEFAULT_FUNCTIONS: usize = 12;
/// A cause gets a column if it has this share of the cycles of a function that has [`NOTABLE_FUNCTION`] of the run's.
const NOTABLE: f64 = 0.02;
const NOTABLE_FUNCTION: f64 = 0.005;
/// The columns that the table of functions needs besides its causes, names included.
const FUNCTION_ROOM: usize = 52;
/// A narrower terminal gets short bars, and no column that follows from the others.
const WIDE: usize = 110;
/// The columns that the stack needs besides its meanings, on a narrow terminal and on a wide one.
const STACK_ROOM: [usize; 2] = [44, 72];
const SHORTEST_MEANING: usize = 20;
const DEFAULT_WIDTH: usize = 120;

/// One of the events that add up to `cycles`.
pub struct Cause<'a> {
    /// Without the prefix that all causes share.
    pub name: &'a str,
    pub cycles: u64,
    meaning: &'a str,
    column: usize,
}

/// The causes of a run's cycles, the costliest first.
pub fn causes(subject: &Subject) -> Vec<Cause<'_>> {
    let causes = subject.totals.iter().enumerate().filter_map(|(column, total)| {
        let name = total.event.strip_prefix(event::CAUSE_PREFIX)?;
        Some(Cause { name, cycles: total.count, meaning: &total.meaning, column })
    });
    let mut causes: Vec<_> = causes.collect();
    causes.sort_by_key(|cause| Reverse(cause.cycles));
    causes
}

pub fn page(subject: &Subject, cutoff: Cutoff, style: Style) -> Page {
    let is_shown = |count: u64| count != 0 || cutoff == Cutoff::All;
    let mut causes = causes(subject);
    causes.retain(|cause| is_shown(cause.cycles));
    let (functions, hidden_functions) = by_function(subject, &causes, cutoff, style);
    let stack = (!causes.is_empty()).then(|| stack(subject, &causes, style));
    let tables = stack.into_iter().chain([functions, other_counts(subject, is_shown, is_wide(style))]).collect();

    let zeros = subject.totals.iter().filter(|total| !is_shown(total.count)).count();
    let hidden = [
        (hidden_functions != 0).then(|| counted(hidden_functions, "function")),
        (zeros != 0).then(|| format!("{} that never occurred", counted(zeros, "event"))),
    ];
    let hidden: Vec<_> = hidden.into_iter().flatten().collect();
    let left_out = (!hidden.is_empty()).then(|| hidden.join(", and "));
    Page { caption: "with the cycles per instruction (CPI) of each cause", tables, left_out }
}

/// `count` for each instruction of `counts`.
fn per_instruction(subject: &Subject, count: u64, counts: &[u64]) -> Option<f64> {
    ratio(count, subject.count(event::INSTRUCTIONS.name, counts)?)
}

fn cycles(subject: &Subject, counts: &[u64]) -> u64 {
    subject.count(event::CYCLES.name, counts).unwrap_or(0)
}

fn is_wide(style: Style) -> bool {
    style.width.is_none_or(|width| width >= WIDE)
}

fn stack(subject: &Subject, causes: &[Cause], style: Style) -> Table {
    let total = cycles(subject, &subject.total_counts);
    let is_wide = is_wide(style);
    let figures = |name: &str, count| {
        let cpi = per_instruction(subject, count, &subject.total_counts).map(|cpi| rounded(cpi, 3));
        let share = ratio(count, total).map(Cell::Percent);
        once(name.into()).chain(is_wide.then(|| count.into())).chain([share.into(), cpi.into()])
    };
    let longest_bar = if is_wide { 20 } else { 8 };
    let room = style.width.map(|width| width.saturating_sub(STACK_ROOM[usize::from(is_wide)]).max(SHORTEST_MEANING));

    let mut table = Table::new(once("cause").chain(is_wide.then_some("cycles")).chain(["%", "CPI", "", "meaning"]));
    let bars = chart(&Vec::from_iter(causes.iter().map(|cause| Some(cause.cycles as f64))), longest_bar);
    for (cause, bar) in causes.iter().zip(bars) {
        let meaning = cause.meaning.strip_prefix("Cycles ").unwrap_or(cause.meaning).trim_end_matches('.');
        let mut lines = wrap(meaning, room.unwrap_or(usize::MAX)).into_iter();
        table.push(figures(cause.name, cause.cycles).chain([bar.into(), lines.next().into()]));
        lines.for_each(|line| table.push(vec![Cell::Null; 4 + usize::from(is_wide)].into_iter().chain([line.into()])));
    }
    table.push(figures("total", total));
    table
}

/// The costliest functions with their own CPI split by cause, and how many functions were left out.
fn by_function(subject: &Subject, causes: &[Cause], cutoff: Cutoff, style: Style) -> (Table, usize) {
    let mut functions = flat::ranked(subject);
    let shown = subject.shown(functions.iter().map(|it| subject.own(it)), cutoff, DEFAULT_FUNCTIONS);
    let hidden = functions.split_off(shown).len();

    let least = NOTABLE_FUNCTION * cycles(subject, &subject.total_counts) as f64;
    let is_notable = |cause: &&Cause| {
        let busy = functions.iter().filter(|it| cycles(subject, &it.own) as f64 >= least);
        let mut shares = busy.filter_map(|it| ratio(it.own[cause.column], cycles(subject, &it.own)));
        cutoff == Cutoff::All || shares.any(|share| share >= NOTABLE)
    };
    let default_width = if cutoff == Cutoff::All { usize::MAX } else { DEFAULT_WIDTH };
    let mut room = style.width.unwrap_or(default_width).saturating_sub(FUNCTION_ROOM);
    let fits = |cause: &&Cause| room.checked_sub(cause.name.len() + 2).map(|left| room = left).is_some();
    let columns: Vec<_> = causes.iter().filter(is_notable).take_while(fits).collect();
    let has_rest = columns.len() < causes.len();

    let names = columns.iter().map(|cause| cause.name).chain(has_rest.then_some("other"));
    let mut table = Table::new([subject.metric.name.as_str(), "%", "CPI"].into_iter().chain(names).chain(["function"]));
    for function in functions {
        let (own, total) = (subject.own(function), cycles(subject, &function.own));
        let parts = columns.iter().map(|cause| function.own[cause.column]);
        let rest = has_rest.then(|| total.saturating_sub(parts.clone().sum()));
        // Blanks in place of zeros let the causes that matter stand out.
        let cpi = |count| per_instruction(subject, count, &function.own).map(|cpi| rounded(cpi, 2));
        let cpis = once(total).chain(parts).chain(rest).map(|count| cpi(count).filter(|&cpi| cpi > 0.0).into());
        table.push([own.into(), subject.share(own)].into_iter().chain(cpis).chain([subject.label(function.id).into()]));
    }
    (table, hidden)
}

fn other_counts(subject: &Subject, is_shown: impl Fn(u64) -> bool, is_wide: bool) -> Table {
    let (totals, counts) = (&subject.totals, &subject.total_counts);
    let mut table =
        Table::new(["event", "count"].into_iter().chain(is_wide.then_some("per 1,000 instructions")).chain(["rate"]));
    let others =
        totals.iter().filter(|it| it.event != event::CYCLES.name && !it.event.starts_with(event::CAUSE_PREFIX));
    for total in others.filter(|total| is_shown(total.count)) {
        let frequency = per_instruction(subject, total.count, counts).map(|each| rounded(1000.0 * each, 2));
        let rate = RATES.iter().find(|rate| rate.misses == total.event);
        let rate =
            rate.and_then(|rate| Some(format!("{:>7} of {}", percent(rate.in_counts(totals, counts)?), rate.of)));
        let row = [total.event.as_str().into(), total.count.into()].into_iter();
        table.push(row.chain(is_wide.then(|| frequency.into())).chain([rate.into()]));
    }
    table
}

/// A row for the whole run, which names no function, and then one for each function's own code.
pub fn data(subject: &Subject, cutoff: Cutoff) -> Table {
    let fixed = ["function_id", "function", "object", "cpi"].map(String::from);
    let mut table = Table::new(fixed.into_iter().chain(subject.event_names()));
    let (functions, shown) = flat::choose(subject, Order::Own, cutoff, None);
    let functions = functions[..shown].iter().map(|it| (subject.identity(it.id), &it.own));
    let cycles = Metric::find(&subject.totals, event::CYCLES.name);
    for (identity, counts) in once(([const { Cell::Null }; 3], &subject.total_counts)).chain(functions) {
        let cpi = cycles.as_ref().and_then(|cycles| per_instruction(subject, cycles.of(counts), counts));
        table.push(identity.into_iter().chain([cpi.into()]).chain(counts.iter().map(|&count| count.into())));
    }
    table
}
