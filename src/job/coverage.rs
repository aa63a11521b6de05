//! Makes sure that a run has collected what was asked for, so that a mistyped name never passes for a cost of zero.

use std::collections::{BTreeSet, HashSet};

use pwb_counters::InstructionId;
use pwb_counters::pattern::Pattern;
use pwb_counters::pipeline::{Start, Window};
use pwb_counters::profile::{Code, Profile};
use pwb_counters::regions::{Action, Collection, Rule};
use pwb_emu::Machine;
use pwb_store::Param;

/// The rules that came to nothing, and the names that they might have meant.
pub struct Unmet {
    rules: Vec<Rule>,
    names: Vec<String>,
    /// The window of the pipeline, and whether its function, if it has one, has run.
    window: Option<(Window, bool)>,
}

impl Unmet {
    pub fn of(machine: &mut Machine) -> Self {
        let (rules, window) = (machine.unmet_rules(), machine.window());
        let is_all_met = rules.is_empty() && window.as_ref().is_none_or(|&(_, is_met)| is_met);
        Self { names: if is_all_met { Vec::new() } else { machine.function_names() }, rules, window }
    }

    /// Why the run has not collected what was asked for, if it has not. One that has not exited may have been cut
    /// short before its first instruction.
    pub fn complaint(&self, collection: &Collection, profile: &Profile, has_exited: bool) -> Option<String> {
        let explain = |rule: &Rule| self.explain(&rule.action.to_string(), &rule.pattern, collection, profile);
        let mut lines: Vec<_> = self.rules.iter().map(explain).collect();
        if lines.is_empty() && profile.scopes.is_empty() {
            let cause = match collection {
                Collection { starts_uninstrumented: true, .. } => {
                    Some("instrumentation was off at the start, and no code ran with both it and collection on")
                }
                Collection { starts_uncollected: true, .. } => {
                    Some("collection was off at the start, and was never on for any code")
                }
                _ => has_exited.then_some("the program stopped collection before any code ran"),
            };
            lines.extend(cause.map(|cause| format!("nothing was collected: {cause}, or the counts were zeroed")));
        }
        let missed = self.window.as_ref().filter(|_| profile.pipeline.spans.is_empty());
        lines.extend(missed.map(|(window, is_met)| match &window.start {
            Start::Entry { function, .. } if !is_met => self.explain("--pipeline", function, collection, profile),
            Start::Entry { function, skip: 0 } => format!("--pipeline={function}: it ran with instrumentation off"),
            _ => {
                let end = profile.intervals.iter().map(|interval| interval.end).max().unwrap_or(0);
                format!("--pipeline: the run ended after {end} cycles, before the window began")
            }
        }));
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    fn explain(&self, option: &str, pattern: &Pattern, collection: &Collection, profile: &Profile) -> String {
        let hosts = inlined(&profile.code, |_| true);
        let matches: Vec<_> = self.names.iter().filter(|name| pattern.matches(name)).collect();
        let exists = !matches.is_empty();
        let problem = match (exists, collection.starts_uninstrumented) {
            (false, _) => "no function has that name",
            _ if matches.iter().all(|name| name.ends_with("@plt")) => {
                "a PLT stub only passes a call on; name the function that it leads to"
            }
            (true, false) => "the function was never entered",
            (true, true) => "the function was never entered while instrumentation was on",
        };
        let near = self.names.iter().map(String::as_str).filter(|_| !exists);
        let advice = pattern.advice(near, hosts).map(|advice| format!("; {advice}"));
        format!("{option}={pattern}: {problem}{}", advice.unwrap_or_default())
    }
}

/// The name of each function that was inlined at the chosen instructions, with that of its host.
fn inlined(code: &Code, is_chosen: impl Fn(InstructionId) -> bool) -> BTreeSet<(&str, &str)> {
    let chosen = code.instructions.iter().enumerate().filter(|&(index, _)| is_chosen(InstructionId::new(index)));
    let places = BTreeSet::from_iter(chosen.filter_map(|(_, it)| Some((it.inline?, it.function))));
    let names = places.into_iter().flat_map(|(inline, host)| {
        let chain = std::iter::successors(Some(inline), |inline| code.inlines[inline.index()].parent);
        chain
            .map(move |inline| (code.inlines[inline.index()].name.as_str(), code.functions[host.index()].name.as_str()))
    });
    names.collect()
}

/// Warns of the inlined copies of functions that the rules name, which ran without being entered.
pub fn warning(collection: &Collection, profile: &Profile) -> Option<String> {
    let scopes = profile.scopes.iter().filter(|_| !collection.rules.is_empty());
    let collected: HashSet<_> = scopes.flat_map(|scope| scope.instructions.iter().copied()).collect();
    let warn = |Rule { action, pattern }: &Rule| {
        let is_missed =
            |id| *action != Action::ToggleCollect || collected.contains(&id) != collection.starts_uncollected;
        let mut copies = inlined(&profile.code, is_missed).into_iter();
        let (_, host) = copies.find(|(name, host)| pattern.matches(name) && !pattern.matches(host))?;
        Some(format!("{action}={pattern} does not apply where the function was inlined, as in {host}"))
    };
    let lines: Vec<_> = collection.rules.iter().filter_map(warn).collect();
    (!lines.is_empty()).then(|| lines.join("\n"))
}

/// Whether the options leave out some of what the model counts.
pub fn is_partial(collection: &Collection) -> bool {
    let drops_counts = |rule: &Rule| matches!(rule.action, Action::ToggleCollect | Action::ZeroBefore);
    collection.starts_uncollected || collection.rules.iter().any(drops_counts)
}

/// The options that narrow what is collected, for `run_params`.
pub fn parameters(collection: &Collection) -> Vec<(String, Param)> {
    let mut parameters: Vec<(String, String)> = Vec::new();
    for Rule { action, pattern } in &collection.rules {
        let key = action.to_string().trim_start_matches('-').to_owned();
        match parameters.iter_mut().find(|(known, _)| *known == key) {
            Some((_, patterns)) => *patterns += &format!("; {pattern}"),
            None => parameters.push((key, pattern.to_string())),
        }
    }
    let switches = [
        (collection.starts_uncollected, "collect-atstart", "no"),
        (collection.starts_uninstrumented, "instr-atstart", "no"),
        (collection.counts_jumps, "collect-jumps", "yes"),
    ];
    parameters.extend(switches.iter().filter(|it| it.0).map(|&(_, key, value)| (key.into(), value.into())));
    parameters.into_iter().map(|(key, value)| (key, Param::Text(value))).collect()
}
