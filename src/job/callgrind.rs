//! Callgrind's options for what is simulated and collected, spelled its way.

use anyhow::ensure;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use pwb_counters::pattern::Pattern;
use pwb_counters::regions::{Action, Collection, RULE_LIMIT, Rule};
use pwb_counters::settings::Settings;
use pwb_counters::simple::{BRANCHES, CACHES, PREFETCH, WRITEBACKS};
use pwb_counters::usage;

use super::idle_options::IdleOptions;

const REGIONS: &str = "Regions and parts";
const SIMULATION: &str = "Simulation";

#[derive(clap::Args, Clone)]
#[command(args_override_self = true)]
pub struct Callgrind {
    /// Collect only while this function is on the stack; * and ? are wildcards
    #[arg(long, value_name = "FUNCTION", help_heading = REGIONS)]
    toggle_collect: Vec<Pattern>,

    /// Drop the counts so far on entering this function
    #[arg(long, value_name = "FUNCTION", help_heading = REGIONS)]
    zero_before: Vec<Pattern>,

    /// End a part on entering this function
    #[arg(long, value_name = "FUNCTION", help_heading = REGIONS)]
    dump_before: Vec<Pattern>,

    /// End a part on leaving this function
    #[arg(long, value_name = "FUNCTION", help_heading = REGIONS)]
    dump_after: Vec<Pattern>,

    /// Start with collection on [default: yes, but no with --toggle-collect]
    #[arg(long, value_name = "yes|no", value_parser = yes_or_no(), hide_possible_values = true)]
    #[arg(help_heading = REGIONS)]
    collect_atstart: Option<bool>,

    /// Start with the model on; without it the guest runs at full speed [default: yes]
    #[arg(long, value_name = "yes|no", value_parser = yes_or_no(), hide_possible_values = true)]
    #[arg(help_heading = REGIONS)]
    instr_atstart: Option<bool>,

    /// Count the jumps within functions by their targets [default: no]
    #[arg(long, value_name = "yes|no", value_parser = yes_or_no(), hide_possible_values = true)]
    #[arg(help_heading = REGIONS, alias = "trace-jump")]
    collect_jumps: Option<bool>,

    /// x86: count loads and stores, and simulate the caches [default: yes]
    #[arg(long, value_name = "yes|no", value_parser = yes_or_no(), hide_possible_values = true)]
    #[arg(help_heading = SIMULATION, alias = "simulate-cache")]
    cache_sim: Option<bool>,

    /// x86: count branches, and simulate their prediction [default: yes]
    #[arg(long, value_name = "yes|no", value_parser = yes_or_no(), hide_possible_values = true)]
    #[arg(help_heading = SIMULATION)]
    branch_sim: Option<bool>,

    /// Count how well cache lines are used: AcCost and SpLoss [default: no]
    #[arg(long, value_name = "yes|no", value_parser = yes_or_no(), hide_possible_values = true)]
    #[arg(help_heading = SIMULATION)]
    cacheuse: Option<bool>,

    /// x86: prefetch runs of lines into the last-level cache [default: no]
    #[arg(long, value_name = "yes|no", value_parser = yes_or_no(), hide_possible_values = true)]
    #[arg(help_heading = SIMULATION)]
    simulate_hwpref: Option<bool>,

    /// x86: count the last-level cache's write-backs [default: no]
    #[arg(long, value_name = "yes|no", value_parser = yes_or_no(), hide_possible_values = true)]
    #[arg(help_heading = SIMULATION)]
    simulate_wb: Option<bool>,

    /// The instruction cache, such as 32768,8,64
    #[arg(long = "I1", value_name = "SIZE,WAYS,LINE", value_parser = geometry, help_heading = SIMULATION)]
    icache: Option<[String; 3]>,

    /// The data cache
    #[arg(long = "D1", value_name = "SIZE,WAYS,LINE", value_parser = geometry, help_heading = SIMULATION)]
    dcache: Option<[String; 3]>,

    /// The last-level cache
    #[arg(long = "LL", alias = "L2", value_name = "SIZE,WAYS,LINE", value_parser = geometry, help_heading = SIMULATION)]
    l2: Option<[String; 3]>,

    /// Both ask for what pwb always does.
    #[arg(long, hide = true, value_parser = ["callgrind", "cachegrind"])]
    tool: Option<String>,

    #[command(flatten)]
    idle: IdleOptions,

    #[arg(skip)]
    pub separates_threads: bool,
}

/// Reads a value as Callgrind writes it.
pub fn yes_or_no() -> impl TypedValueParser<Value = bool> {
    PossibleValuesParser::new(["yes", "no"]).map(|word| word == "yes")
}

fn geometry(text: &str) -> Result<[String; 3], &'static str> {
    let parts: Vec<_> = text.split(',').map(str::to_owned).collect();
    parts.try_into().map_err(|_| "expected SIZE,WAYS,LINE, such as 32768,8,64")
}

impl Callgrind {
    /// What to collect.
    pub fn collection(&self) -> anyhow::Result<Collection> {
        let options = [
            (Action::ToggleCollect, &self.toggle_collect),
            (Action::ZeroBefore, &self.zero_before),
            (Action::DumpBefore, &self.dump_before),
            (Action::DumpAfter, &self.dump_after),
        ];
        let rules =
            options.iter().flat_map(|&(action, it)| it.iter().map(move |it| Rule { action, pattern: it.clone() }));
        let rules: Vec<_> = rules.collect();
        ensure!(rules.len() <= RULE_LIMIT, "at most {RULE_LIMIT} options may name a function; * and ? match several");
        Ok(Collection {
            rules,
            starts_uncollected: !self.collect_atstart.unwrap_or(self.toggle_collect.is_empty()),
            starts_uninstrumented: self.instr_atstart == Some(false),
            separates_threads: self.separates_threads,
            counts_jumps: self.collect_jumps == Some(true),
        })
    }

    /// Changes a core's settings, and tells of the options that it cannot follow.
    pub fn apply(&self, settings: &mut Settings, notify: &mut dyn FnMut(&str)) -> anyhow::Result<()> {
        for (cache, given) in [("icache", &self.icache), ("dcache", &self.dcache), ("l2", &self.l2)] {
            for (part, value) in ["size", "ways", "line"].iter().zip(given.iter().flatten()) {
                settings.set(&format!("{cache}.{part}"), value)?;
            }
        }
        let needs_caches = [self.cacheuse, self.simulate_hwpref, self.simulate_wb].contains(&Some(true));
        let switches = [
            ("--cache-sim", CACHES, self.cache_sim.map(|is_on| is_on || needs_caches), true),
            ("--branch-sim", BRANCHES, self.branch_sim, true),
            ("--cacheuse", usage::SETTING, self.cacheuse, false),
            ("--simulate-hwpref", PREFETCH, self.simulate_hwpref, false),
            ("--simulate-wb", WRITEBACKS, self.simulate_wb, false),
        ];
        for (option, key, given, default) in switches {
            let Some(is_on) = given else { continue };
            let word = if is_on { "yes" } else { "no" };
            if is_on && [PREFETCH, WRITEBACKS].contains(&key) && self.cacheuse == Some(true) {
                notify(&format!("{option}=yes is ignored beside --cacheuse=yes, as Callgrind ignores it"));
            } else if settings.set(key, word).is_err() && is_on != default {
                notify(&format!("{option}={word} is ignored: a MIPS core is always modelled as the chip is built"));
            }
        }
        self.idle.ignored.iter().for_each(|option| notify(&format!("--{option} is ignored")));
        Ok(())
    }
}
