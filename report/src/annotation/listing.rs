//! Annotated source and disassembly, laid out for people.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use pwb_counters::pattern::short_name;
use pwb_counters::profile::{Code, Instruction};
use pwb_counters::{FunctionId, event};
use pwb_store::FunctionCost;
use unicode_width::UnicodeWidthStr;

use super::sheet::{Sheet, Weight};
use super::{AnnotatedFile, AnnotatedFunction, AnnotatedInstruction, Annotator, Calls, Detail, Request, SourceState};
use crate::metric::{self, Metric};
use crate::name::shorten;
use crate::number::{counted, grouped, percent, ratio};
use crate::subject::{Subject, file_name, is_unnamed};
use crate::{Cell, Cutoff, Error, printable};

/// Of a function that was not asked for by name, only this many of the costliest rows are shown, with their context.
const HOTTEST_ROWS: usize = 20;
/// The share of a function's cost that a file other than its own must have, if it was not named and if it was.
const NOTABLE_FILE: [f64; 2] = [0.05, 0.01];
/// The most callees listed under a line or an instruction.
const MOST_CALLEES: usize = 5;
/// Only a terminal this wide has room for columns of misses beside the code.
const WIDE: usize = 170;
const LONGEST_NAME: usize = 60;
const TAB_WIDTH: usize = 8;
/// Stands for rows that are left out.
const GAP: &str = "⋮";

pub struct Listing<'a> {
    subject: &'a Subject,
    request: &'a Request,
    /// The events beside the one that ranks.
    columns: Vec<Metric>,
    /// Whether the rows that cost least are left out.
    is_brief: bool,
    hidden_rows: usize,
}

impl<'a> Listing<'a> {
    pub fn new(subject: &'a Subject, request: &'a Request) -> Result<Self, Error> {
        let mut columns = subject.metrics(&request.show)?;
        if columns.is_empty() {
            let is_wide = request.style.width.is_some_and(|width| width >= WIDE);
            let misses = [metric::DCACHE.misses, metric::BRANCH.misses].into_iter().filter(|_| is_wide);
            let usual = [event::INSTRUCTIONS.name].into_iter().chain(misses);
            columns.extend(usual.filter_map(|name| Metric::find(&subject.totals, name)));
        }
        columns.retain(|column| column.name != subject.metric.name);
        let is_brief = !request.is_named() && request.cutoff != Cutoff::All;
        Ok(Self { subject, request, columns, is_brief, hidden_rows: 0 })
    }

    /// What the listings so far have left out.
    pub fn left_out(&self) -> Option<String> {
        (self.hidden_rows != 0).then(|| format!("{} of the cheapest lines and instructions", grouped(self.hidden_rows)))
    }

    /// The sections of a function: its title, its source files and its disassembly.
    pub fn function(
        &mut self,
        function: &FunctionCost,
        annotated: &AnnotatedFunction,
        code: &Code,
        annotator: &mut Annotator,
    ) -> Vec<String> {
        let (subject, detail) = (self.subject, self.request.detail);
        let label = subject.label(function.id);
        let name = format!("{} {}", label.name, label.note);
        let (own, inclusive) = (self.cost(&function.own), self.cost(&function.inclusive));
        let figures = format!("Self {own}, inclusive {inclusive}, {}", counted(function.calls as usize, "call"));
        let mut sections = vec![format!("{}\n{figures}\n", self.request.style.bold(&printable(name.trim_end())))];

        if annotated.files.is_empty() {
            sections[0] += "No source lines are known for it; compile with -g to get them.\n";
        }
        let least_share =
            if self.request.cutoff == Cutoff::All { 0.0 } else { NOTABLE_FILE[usize::from(!self.is_brief)] };
        for (index, file) in annotated.files.iter().enumerate() {
            let share = ratio(subject.metric.of(&file.own), subject.own(function)).unwrap_or(0.0);
            if detail == Detail::Instructions {
                // The disassembly quotes the file all the same.
                let caution = self.caution(file).filter(|_| file.source.state != SourceState::Missing);
                sections[0].extend(caution);
            } else if index != 0 && share < least_share {
                self.hidden_rows += file.lines.len();
            } else {
                sections.push(self.file(file, &function.own));
            }
        }
        if detail != Detail::Lines {
            sections.push(self.disassembly(&annotated.instructions, &function.own, code, annotator));
        }
        sections
    }

    /// A file with the counts of all functions.
    pub fn whole_file(&mut self, file: &AnnotatedFile) -> String {
        let title = self.request.style.bold(&printable(file_name(file.path)));
        format!("{title}\nSelf {}\n\n{}", self.cost(&file.own), self.file(file, &file.own))
    }

    /// Such as "1,200 (3.00%)".
    fn cost(&self, counts: &[u64]) -> String {
        let cost = self.subject.metric.of(counts);
        let share = percent(ratio(cost, self.subject.total).unwrap_or(0.0));
        format!("{} ({share})", grouped(cost))
    }

    fn caution(&self, file: &AnnotatedFile) -> Option<String> {
        let caution = format!("{} {}.", file.source.path.display(), file.source.caution()?);
        Some(self.request.style.bold(&printable(&caution)) + "\n")
    }

    fn sheet(&self, own: &[u64], headings: [&str; 2]) -> Sheet<'_> {
        let is_shown = |metric: &&Metric| !self.request.show.is_empty() || metric.of(own) != 0;
        Sheet::new(self.subject, self.columns.iter().filter(is_shown).collect(), own, headings, self.request.style)
    }

    /// The rows to show, of those that have these costs.
    fn kept<K: Ord>(&self, rows: impl Iterator<Item = (K, u64)>) -> BTreeSet<K> {
        let mut rows: Vec<_> = rows.collect();
        if self.is_brief && rows.len() > HOTTEST_ROWS {
            rows.sort_by_key(|&(_, cost)| Reverse(cost));
            rows.truncate(HOTTEST_ROWS);
            rows.retain(|&(_, cost)| cost != 0);
        }
        rows.into_iter().map(|(key, _)| key).collect()
    }

    /// `own` is the cost that percentages are of.
    fn file(&mut self, file: &AnnotatedFile, own: &[u64]) -> String {
        let metric = &self.subject.metric;
        let kept = self.kept(file.lines.iter().map(|(&number, line)| {
            (number, metric.of(&line.own) + line.inlined.values().map(|counts| metric.of(counts)).sum::<u64>())
        }));
        let is_whole = self.request.cutoff == Cutoff::All && !self.request.files.is_empty();
        let (context, last) = (if is_whole { u32::MAX } else { self.request.context }, file.source.lines.len() as u32);
        let mut shown = kept.clone();
        let mut next = 1;
        for &number in &kept {
            let end = number.saturating_add(context).min(last);
            let start = number.saturating_sub(context);
            // A single line takes no more room than the mark of a gap.
            shown.extend(if start > next + 1 { start } else { next }..=end);
            next = end + 1;
        }
        self.hidden_rows += file.lines.keys().filter(|number| !shown.contains(number)).count();

        let mut sheet = self.sheet(own, ["line", &file.source.path.to_string_lossy()]);
        for &number in &shown {
            if shown.first() != Some(&number) && !shown.contains(&(number - 1)) {
                sheet.remark(GAP.into());
            }
            let (place, text) = (Cell::Id(number.into()), expand_tabs(file.source.line(number).unwrap_or_default()));
            let Some(line) = file.lines.get(&number) else {
                sheet.uncounted(place, text, Weight::Plain);
                continue;
            };
            let indent = " ".repeat(text.len() - text.trim_start_matches(' ').len() + 2);
            sheet.counted(&line.own, place, text);
            for (name, counts) in &line.inlined {
                sheet.remark(format!(
                    "{indent}→ {}: inlined, costing {}",
                    brief(name),
                    grouped(self.subject.metric.of(counts))
                ));
            }
            self.calls(&mut sheet, &line.calls, &indent);
        }
        self.caution(file).unwrap_or_default() + &sheet.render()
    }

    fn calls(&self, sheet: &mut Sheet, calls: &BTreeMap<FunctionId, Calls>, indent: &str) {
        let mut calls: Vec<_> = calls.iter().collect();
        calls.sort_by_key(|(_, calls)| Reverse((self.subject.metric.of(&calls.inclusive), calls.count)));
        let most = if self.request.cutoff == Cutoff::All { usize::MAX } else { MOST_CALLEES };
        for &(&callee, Calls { count, inclusive }) in calls.iter().take(most) {
            let cost = match self.subject.is_recursive(callee, inclusive) {
                true => "recursive".into(),
                false => format!("costing {}", grouped(self.subject.metric.of(inclusive))),
            };
            sheet.remark(format!("{indent}→ {}: {}, {cost}", self.name(callee), counted(*count as usize, "call")));
        }
        if calls.len() > most {
            sheet.remark(format!("{indent}→ {}", counted(calls.len() - most, "more callee")));
        }
    }

    fn name(&self, function: FunctionId) -> String {
        brief(&self.subject.label(function).name)
    }

    fn disassembly(
        &mut self,
        instructions: &[AnnotatedInstruction],
        own: &[u64],
        code: &Code,
        annotator: &mut Annotator,
    ) -> String {
        let kept = self.kept(instructions.iter().map(|it| self.subject.metric.of(&it.own)).enumerate());
        let context = self.request.context as usize;
        let is_shown = |index: &usize| kept.range(index.saturating_sub(context)..=index + context).next().is_some();
        let shown: Vec<usize> = (0..instructions.len()).filter(is_shown).collect();
        self.hidden_rows += instructions.len() - shown.len();

        let mut sheet = self.sheet(own, ["address", "instruction"]);
        let mut last_quote = None;
        let mut previous: Option<(usize, &Instruction)> = None;
        for index in shown {
            let it @ AnnotatedInstruction { instruction, .. } = &instructions[index];
            let end = |before: &Instruction| before.address.saturating_add(before.bytes.len() as u64);
            match previous {
                Some((before, _)) if before + 1 != index => sheet.remark(GAP.into()),
                Some((_, before)) if end(before) < instruction.address => {
                    sheet.remark(format!(
                        "{GAP} {} with no counts",
                        counted((instruction.address - end(before)) as usize, "byte")
                    ));
                }
                _ => {}
            }
            let quote = quote(instruction, code, annotator);
            if quote != last_quote {
                sheet.remark(quote.clone().unwrap_or_else(|| "(no line)".into()));
                last_quote = quote;
            }
            sheet.counted(&it.own, format!("{:x}", instruction.address).into(), self.instruction_text(it));
            self.calls(&mut sheet, &it.calls, "    ");
            previous = Some((index, instruction));
        }
        sheet.render()
    }

    fn instruction_text(&self, it: &AnnotatedInstruction) -> String {
        let words = it.text.split_once(' ').filter(|_| it.text.starts_with(char::is_alphabetic));
        let (mnemonic, operands) = words.unwrap_or((&it.text, ""));
        let mut text = format!("  {mnemonic:<7} {operands}");
        match it.target {
            Some((function, 0)) => text += &format!(" <{}>", self.name(function)),
            // A function that has no symbol is named by an address already.
            Some((function, _)) if self.subject.function(function).is_some_and(is_unnamed) => {}
            Some((function, offset)) => text += &format!(" <{}+{offset:#x}>", self.name(function)),
            None => {}
        }
        if let Some(taken) = it.taken {
            let executed = self.subject.count(event::INSTRUCTIONS.name, &it.own).unwrap_or(taken);
            text += &format!("  taken {} of {}", grouped(taken), grouped(executed));
        }
        text
    }
}

/// The source line that an instruction came from, such as `sort.c:12 (swap)  *a = *b;`.
fn quote(instruction: &Instruction, code: &Code, annotator: &mut Annotator) -> Option<String> {
    let line = instruction.line.filter(|line| line.number != 0)?;
    let inlined = code.inline_chain(instruction.inline).next();
    let inlined = inlined.map(|inline| format!(" ({})", brief(&inline.name))).unwrap_or_default();
    let text = expand_tabs(annotator.source(line.file).line(line.number).unwrap_or_default().trim());
    Some(format!("{}:{}{inlined}  {text}", file_name(&code.files[line.file.index()]), line.number))
}

fn brief(name: &str) -> String {
    shorten(&short_name(name), LONGEST_NAME)
}

fn expand_tabs(line: &str) -> String {
    let mut pieces = line.split('\t');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    let mut columns = text.width();
    for piece in pieces {
        let spaces = TAB_WIDTH - columns % TAB_WIDTH;
        text.extend([&*" ".repeat(spaces), piece]);
        columns += spaces + piece.width();
    }
    text
}
