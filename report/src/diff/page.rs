//! A comparison for people: on a terminal, where the verdict comes last, or in Markdown, where it comes first.
//! The HTML report takes its verdict from here too.

use serde_json::{Value, json};

use super::gate::{Check, Outcome};
use super::{Change, Findings, Measure, Options, Pair, Side};
use crate::number::{counted, grouped, signed, signed_percent};
use crate::subject::{command_line, outcome};
use crate::table::{markdown_code, markdown_text};
use crate::{Cell, Cutoff, Error, Format, Label, Style, Table, printable};

const DEFAULT_FUNCTIONS: usize = 15;
const DEFAULT_DIFFERENCES: usize = 8;
/// A narrower terminal gets no columns for the change in inclusive cost and calls.
const WIDE: usize = 110;
/// The totals that are shown without being asked for.
const MAIN_EVENTS: [&str; 9] = [
    "instructions",
    "cycles",
    "loads",
    "stores",
    "branches",
    "icache_misses",
    "dcache_misses",
    "l2_misses",
    "branch_misses",
];

/// A piece of the page, before it is put in either form.
enum Block {
    Heading(String),
    Sentence(String),
    /// What the cut-off hid.
    Aside(String),
    /// The role of a run, and the run.
    Runs([(&'static str, String); 2]),
    Table(Table),
}

pub(super) fn for_terminal(findings: &Findings, options: &Options) -> Result<String, Error> {
    let style = options.style;
    let blocks = [figures(findings, options, style)?, cautions(findings), checks(findings), verdict(findings)];
    let mut text = String::new();
    let mut is_after_words = false;
    for block in blocks.into_iter().flatten() {
        let is_words = matches!(block, Block::Sentence(_) | Block::Heading(_));
        if !(text.is_empty() || matches!(block, Block::Aside(_)) || is_words && is_after_words) {
            text.push('\n');
        }
        is_after_words = is_words;
        text += &match block {
            Block::Heading(words) => style.bold(&printable(&words)) + "\n",
            Block::Sentence(words) => format!("{}\n", printable(&words)),
            Block::Aside(words) => style.faint(&words) + "\n",
            Block::Runs(runs) => runs.map(|(role, run)| format!("{role:<5} {}\n", printable(&run))).concat(),
            Block::Table(table) => table.render(Format::Table, style),
        };
    }
    Ok(text)
}

pub(super) fn for_markdown(findings: &Findings, options: &Options) -> Result<String, Error> {
    let figures = figures(findings, options, Style::default())?;
    let blocks = [verdict(findings), cautions(findings), checks(findings), figures].into_iter().flatten();
    let texts = blocks.map(|block| match block {
        Block::Heading(words) => format!("### {}\n", markdown_text(&words)),
        Block::Sentence(words) | Block::Aside(words) => markdown_text(&words) + "\n",
        Block::Runs(runs) => runs.map(|(role, run)| format!("- {role} {}\n", markdown_code(&run))).concat(),
        Block::Table(table) => table.markdown_for_people(),
    });
    Ok(texts.collect::<Vec<_>>().join("\n"))
}

/// The verdict and each check, as the HTML report reads them.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Verdict(Value);

pub(super) fn for_html(findings: &Findings) -> Option<Verdict> {
    let checks = findings.checks.iter().map(|check| {
        let function =
            check.function.as_ref().map(|(name, note)| json!({ "name": printable(name), "note": printable(note) }));
        json!({
            "result": result(findings, check),
            "limit": check.allowance.to_string(),
            "event": check.event,
            "function": function,
            "change": [check.change.base, check.change.new],
        })
    });
    Some(Verdict(json!({
        "words": verdict_words(findings)?,
        "hasFailed": findings.has_failed(),
        "checks": checks.collect::<Value>(),
        "reasons": reasons(findings).map(|reason| printable(&reason).into_owned()).collect::<Value>(),
    })))
}

/// The runs, what differed between them, the totals and the functions.
fn figures(findings: &Findings, options: &Options, style: Style) -> Result<Vec<Block>, Error> {
    let [base, new] = findings.comparison.sides();
    let describe = |side: &Side| {
        let run = &side.run;
        let database = (base.database != new.database).then(|| format!(" of {}", side.database.display()));
        let (id, name, database) = (run.id, &run.name, database.unwrap_or_default());
        format!("run {id} ({name}){database}: {} on {} {}", command_line(run), run.arch, outcome(run))
    };
    let mut blocks = vec![Block::Runs([("Base:", describe(base)), ("New:", describe(new))])];
    if let Some(measure) = &findings.measure {
        blocks.extend(differences(findings, options.cutoff));
        blocks.push(totals(findings, measure, options.cutoff));
        blocks.extend(functions(findings, measure, options, style)?);
    }
    Ok(blocks)
}

fn differences(findings: &Findings, cutoff: Cutoff) -> Vec<Block> {
    let all = &findings.comparison.differences;
    let most = if cutoff == Cutoff::All { usize::MAX } else { DEFAULT_DIFFERENCES };
    let mut table = Table::new(["differs", "base", "new"]);
    for it in all.iter().take(most) {
        table.push([it.what.as_str().into(), it.base.as_deref().into(), it.new.as_deref().into()]);
    }
    let hidden = all.len().saturating_sub(most);
    (!all.is_empty()).then_some(Block::Table(table)).into_iter().chain(left_out(hidden, "more difference")).collect()
}

fn left_out(count: usize, noun: &str) -> Option<Block> {
    (count > 0).then(|| Block::Aside(format!("Not shown: {}. --all shows everything.", counted(count, noun))))
}

fn totals(findings: &Findings, ranking: &Measure, cutoff: Cutoff) -> Block {
    let mut events = findings.comparison.events();
    let place = |measure: &Measure| MAIN_EVENTS.iter().position(|name| *name == measure.name);
    events.retain(|it| {
        let is_named = it.name == ranking.name || findings.checks.iter().any(|check| check.event == it.name);
        let total = findings.comparison.total(it);
        cutoff == Cutoff::All || is_named || (place(it).is_some() && total.base.max(total.new) > Some(0))
    });
    events.sort_by_key(|measure| place(measure).unwrap_or(usize::MAX));
    let mut table = Table::new(["total", "base", "new", "change", "%"]);
    for measure in events {
        table.push([measure.name.as_str().into()].into_iter().chain(cells(findings.comparison.total(&measure))));
    }
    Block::Table(table)
}

fn functions(findings: &Findings, measure: &Measure, options: &Options, style: Style) -> Result<Vec<Block>, Error> {
    let mut pairs = findings.ranked(measure);
    let has_changed = |pair: &&Pair| pair.own(measure).difference() != 0 || pair.inclusive(measure).difference() != 0;
    pairs.retain(|pair| options.cutoff == Cutoff::All || has_changed(pair));
    if pairs.is_empty() {
        return Ok(vec![Block::Sentence(format!("No function's {} changed.", measure.name))]);
    }
    let hidden = pairs.split_off(options.cutoff.limit(DEFAULT_FUNCTIONS).min(pairs.len())).len();

    let others = if style.width.is_none_or(|width| width >= WIDE) { &["inclusive", "calls"][..] } else { &[] };
    let mut table = Table::new(["base", "new", "change", "%"].iter().chain(others).chain(&["function"]).copied());
    for pair in pairs {
        let changes = [pair.inclusive(measure), pair.calls()].map(|it| Some(it.difference()).filter(|&it| it != 0));
        let changes = changes.into_iter().take(others.len()).map(|change| change.map(Cell::Change).into());
        table.push(cells(pair.own(measure)).into_iter().chain(changes).chain([label(&pair.name, &pair.note)]));
    }
    let caption = Block::Sentence(format!("Self {} by function, from the greatest change down:", measure.name));
    let table = Block::Table(table.with_bars(&options.bars, Some("change"), style)?);
    Ok([caption, table].into_iter().chain(left_out(hidden, "more function")).collect())
}

fn label(name: &str, note: &str) -> Cell {
    Label { name: name.into(), note: note.into(), ..Label::default() }.into()
}

/// Both counts, their difference, and that in percent.
fn cells(change: Change) -> [Cell; 4] {
    let difference = (change != Change::default()).then(|| Cell::Change(change.difference()));
    [change.base.into(), change.new.into(), difference.into(), relative(change).map(Cell::Figure).into()]
}

fn relative(change: Change) -> Option<String> {
    match (change.base, change.new, change.fraction()) {
        (None, Some(_), _) => Some("new".into()),
        (Some(_), None, _) => Some("gone".into()),
        _ if change.difference() == 0 => None,
        (.., None) => Some("from 0".into()),
        (.., Some(fraction)) => Some(signed_percent(fraction)),
    }
}

fn cautions(findings: &Findings) -> Vec<Block> {
    findings.cautions.iter().cloned().map(Block::Sentence).collect()
}

/// A row for each check, and then the reason for each that could not be made.
fn checks(findings: &Findings) -> Vec<Block> {
    let mut table = Table::new(["result", "limit", "event", "base", "new", "change", "%", "function"]);
    for check in &findings.checks {
        let result = result(findings, check);
        let terms = [result.into(), Cell::Figure(check.allowance.to_string()), check.event.as_str().into()];
        let function = check.function.as_ref().map_or_else(|| "(total)".into(), |(name, note)| label(name, note));
        table.push(terms.into_iter().chain(cells(check.change)).chain([function]));
    }
    let table = (!findings.checks.is_empty()).then_some(Block::Table(table));
    table.into_iter().chain(reasons(findings).map(Block::Sentence)).collect()
}

fn result(findings: &Findings, check: &Check) -> &'static str {
    match check.outcome {
        Outcome::Met if findings.cautions.is_empty() => "ok",
        Outcome::Exceeded => "EXCEEDED",
        Outcome::Met | Outcome::Unchecked(_) => "UNCHECKED",
    }
}

/// A sentence for each check that could not be made.
fn reasons(findings: &Findings) -> impl Iterator<Item = String> {
    findings.checks.iter().filter(|check| matches!(check.outcome, Outcome::Unchecked(_))).filter_map(failure)
}

/// Why a check failed, if it did.
pub(super) fn failure(check: &Check) -> Option<String> {
    let Check { event, allowance, change, .. } = check;
    let subject = match &check.function {
        Some((name, note)) => format!("{event} of {name} {note}").trim_end().to_owned(),
        None => format!("total {event}"),
    };
    match &check.outcome {
        Outcome::Met => None,
        Outcome::Unchecked(reason) => {
            Some(format!("Cannot check the {subject}: {reason}{}", if reason.ends_with('?') { "" } else { "." }))
        }
        Outcome::Exceeded => {
            let (new, rise) = (grouped(change.new.unwrap_or(0)), signed(change.difference()));
            let relative = relative(*change).map(|text| format!(", {text}")).unwrap_or_default();
            Some(format!("The {subject} came to {new} ({rise}{relative}), and the limit is {allowance}."))
        }
    }
}

fn verdict(findings: &Findings) -> Vec<Block> {
    verdict_words(findings).into_iter().map(Block::Heading).collect()
}

fn verdict_words(findings: &Findings) -> Option<String> {
    let all = findings.checks.len();
    let unmet = findings.checks.iter().filter(|check| check.outcome != Outcome::Met).count();
    let words = match (findings.has_failed(), findings.cautions.is_empty()) {
        _ if all == 0 => return None,
        (false, _) => format!("Passed: {} met", counted(all, "limit")),
        (true, true) => format!("Failed: {unmet} of {} not met", counted(all, "limit")),
        (true, false) => "Failed: these runs cannot be compared".into(),
    };
    Some(words)
}
