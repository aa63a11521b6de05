//! What was not the same in two runs, besides the program's code. Any of it can move the counts by itself.

use std::collections::{BTreeMap, BTreeSet};

use pwb_counters::simple::{BRANCHES, CACHES};

use super::comparison::Side;
use super::names::stem;
use crate::remarks::is_library;
use crate::subject::file_name;

/// How much of a hash tells files apart for a reader.
const HASH_DIGITS: usize = 8;

const MODEL_VERSION: &str = "model version";
/// What decides which code is counted, and by which rules.
const METHOD: [&str; 5] = ["toggle-collect", "zero-before", "collect-atstart", "instr-atstart", MODEL_VERSION];
/// The settings that turn a model off, and its cycles with it. Only some cores have them.
const MODELS: [&str; 2] = [CACHES, BRANCHES];

/// One thing that differs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// The key of a setting or tag, or words such as `arguments` and `library libc`.
    pub what: String,
    /// Its value in the base run, if it had one.
    pub base: Option<String>,
    /// Its value in the new run.
    pub new: Option<String>,
}

impl Difference {
    /// Whether it is one of how the runs were measured, rather than of what ran.
    pub(super) fn is_of_method(&self) -> bool {
        let what = self.what.as_str();
        METHOD.contains(&what) || (MODELS.contains(&what) && self.base.is_some() && self.new.is_some())
    }
}

/// Named values. A file that was read twice may have two.
type Facts = BTreeMap<String, BTreeSet<String>>;

/// The differences. Those with a value in both runs come first.
pub fn differences(base: &Side, new: &Side) -> Vec<Difference> {
    let mut differences = Vec::new();
    for kind in [command, libraries, settings, inputs] {
        let [base, new] = [base, new].map(|side| {
            let mut facts = Facts::new();
            for (what, value) in kind(side) {
                facts.entry(what).or_default().insert(value);
            }
            facts
        });
        for what in base.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            if base.get(what) != new.get(what) {
                let text = |facts: &Facts| facts.get(what).map(|values| Vec::from_iter(values.clone()).join(", "));
                differences.push(Difference { what: what.clone(), base: text(&base), new: text(&new) });
            }
        }
    }
    // Between architectures, most settings belong to one of them alone.
    differences.sort_by_key(|it| it.base.is_none() || it.new.is_none());
    differences
}

fn command(side: &Side) -> Vec<(String, String)> {
    let facts = [
        ("arguments", side.run.args.clone()),
        ("core", side.run.arch.clone()),
        ("instruction set", side.surroundings.isa.clone().unwrap_or_default()),
        (MODEL_VERSION, side.surroundings.model_version.to_string()),
    ];
    facts.into_iter().filter(|(_, value)| !value.is_empty()).map(|(what, value)| (what.into(), value)).collect()
}

fn settings(side: &Side) -> Vec<(String, String)> {
    // A chip from a file is a core with other settings, so its name says more.
    side.surroundings.params.iter().filter(|(key, _)| key != "core").cloned().collect()
}

fn libraries(side: &Side) -> Vec<(String, String)> {
    let libraries = side.surroundings.objects.iter().filter(|object| is_library(file_name(&object.path)));
    let version = |path, hash| format!("{} {}", file_name(path), short(hash));
    libraries.map(|it| (format!("library {}", stem(&it.path)), version(&it.path, &it.hash))).collect()
}

/// Files go by their names, since two checkouts have other folders.
fn inputs(side: &Side) -> Vec<(String, String)> {
    let objects = &side.surroundings.objects;
    let inputs = side.surroundings.inputs.iter().filter(|input| objects.iter().all(|it| it.hash != input.hash));
    inputs.map(|input| (format!("file {}", file_name(&input.path)), short(&input.hash).to_owned())).collect()
}

fn short(hash: &str) -> &str {
    hash.get(..HASH_DIGITS).unwrap_or(hash)
}
