//! Makes sure that a run has collected what was asked for, so that a mistyped name never passes for a cost of zero.

use pwb_counters::profile::Profile;
use pwb_counters::regions::{Collection, Rule};
use pwb_emu::Machine;
use pwb_store::Param;

/// The rules that came to nothing, and the names that they might have meant.
pub struct Unmet {
    rules: Vec<Rule>,
    names: Vec<String>,
}

impl Unmet {
    pub fn of(machine: &mut Machine) -> Self {
        let rules = machine.unmet_rules();
        Self { names: if rules.is_empty() { Vec::new() } else { machine.function_names() }, rules }
    }

    /// Why the run has not collected what was asked for, if it has not.
    pub fn complaint(&self, collection: &Collection, profile: &Profile) -> Option<String> {
        let mut lines: Vec<_> = self.rules.iter().map(|rule| self.explain(rule, collection, profile)).collect();
        if lines.is_empty() && profile.scopes.is_empty() {
            let cause = match collection {
                Collection { starts_uninstrumented: true, .. } => {
                    "instrumentation was off at the start, and no code ran with both it and collection on"
                }
                Collection { starts_uncollected: true, .. } => {
                    "collection was off at the start, and was never on for any code"
                }
                _ => "the program stopped collection, and dropped its counts",
            };
            lines.push(format!("nothing was collected: {cause}"));
        }
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    fn explain(&self, Rule { action, pattern }: &Rule, collection: &Collection, profile: &Profile) -> String {
        let code = &profile.code;
        let hosts = code.instructions.iter().flat_map(|instruction| {
            let chain = std::iter::successors(instruction.inline, |inline| code.inlines[inline.index()].parent);
            let host = code.functions[instruction.function.index()].name.as_str();
            chain.map(move |inline| (code.inlines[inline.index()].name.as_str(), host))
        });
        let hosts = std::collections::BTreeSet::from_iter(hosts);
        let exists = self.names.iter().any(|name| pattern.matches(name));
        let problem = match (exists, collection.starts_uninstrumented) {
            (false, _) => "no function has that name",
            (true, false) => "the function was never entered",
            (true, true) => "the function was never entered while instrumentation was on",
        };
        let near = self.names.iter().map(String::as_str).filter(|_| !exists);
        let advice = pattern.advice(near, hosts).map(|advice| format!("; {advice}"));
        format!("{action}={pattern}: {problem}{}", advice.unwrap_or_default())
    }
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
