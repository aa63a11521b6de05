//! The page of two runs.

use std::collections::HashMap;

use pwb_counters::FunctionId;
use pwb_store::{Database, RunId, Selection, Total};
use serde_json::{Value, json};

use super::document::Document;
use super::tree::{Side, Tree};
use super::{Options, facts, metrics};
use crate::diff::{Change, Comparison, Measure, Pair, Verdict};
use crate::subject::command_line;
use crate::{Error, printable};

/// The page that compares the second run with the first.
pub fn comparison(
    runs: [(&Database, RunId); 2],
    verdict: Option<&Verdict>,
    options: &Options,
) -> Result<String, Error> {
    let comparison = Comparison::new(runs[0], runs[1])?;
    let first = options.event.as_deref().map_or_else(|| comparison.default_measure(), |it| comparison.measure(it))?;
    let Comparison { base, new, .. } = &comparison;
    let mut events = metrics::union(base.totals.iter().chain(&new.totals));
    events.retain(|it| comparison.measure(&it.event).is_ok());
    let measures = events.iter().map(|it| comparison.measure(&it.event)).collect::<Result<Vec<_>, _>>()?;

    let mut document = Document::default();
    let tree = tree(&comparison, runs, &events, options)?;
    document.add("tree", &tree);

    let totals = by_side(measures.iter().map(|measure| comparison.total(measure)));
    let sides = comparison.sides().into_iter().zip(totals);
    let differences = comparison.differences.iter();
    let differences =
        differences.map(|it| [Some(&*it.what), it.base.as_deref(), it.new.as_deref()].map(|it| it.map(printable)));
    let [base_words, new_words] = [&base.run, &new.run].map(|it| format!("{} on {}", command_line(it), it.arch));
    let title = match base.run.name == new.run.name {
        true => format!("{}: run {} → {}", new.run.name, base.run.id, new.run.id),
        false => format!("{} → {}", base.run.name, new.run.name),
    };
    Ok(document.finish(json!({
        "kind": "diff",
        "title": printable(&title),
        "subtitle": printable(&if base_words == new_words { new_words } else { format!("{base_words} → {new_words}") }),
        "metrics": metrics::describe(&events),
        "event": first.name,
        "cautions": comparison.cautions(),
        "verdict": verdict,
        "omissions": Vec::from_iter(tree.omission),
        "sides": sides.map(|(side, totals)| json!({ "about": facts::about(&side.run), "totals": totals })).collect::<Value>(),
        "differences": differences.collect::<Vec<_>>(),
        "functions": comparison.functions.iter().map(|pair| function(pair, &measures)).collect::<Value>(),
    })))
}

/// The counts of the base run and of the new one, unless it has none.
fn by_side(changes: impl Iterator<Item = Change> + Clone) -> [Option<Vec<u64>>; 2] {
    [changes.clone().map(|it| it.base).collect(), changes.map(|it| it.new).collect()]
}

fn function(pair: &Pair, measures: &[Measure]) -> Value {
    let own = by_side(measures.iter().map(|measure| pair.own(measure)));
    let inclusive = by_side(measures.iter().map(|measure| pair.inclusive(measure)));
    let Change { base, new } = pair.calls();
    let sides = [base, new].into_iter().zip(own).zip(inclusive);
    let sides =
        sides.map(|((calls, own), inclusive)| Some(json!({ "calls": calls?, "own": own, "inclusive": inclusive })));
    let named = facts::named(&pair.name, &pair.note, &pair.object, pair.file.as_deref());
    facts::with(named, json!({ "sides": sides.collect::<Value>() }))
}

/// The contexts of both runs, with each function numbered by its pair.
fn tree(
    comparison: &Comparison,
    runs: [(&Database, RunId); 2],
    events: &[Total],
    options: &Options,
) -> Result<Tree, Error> {
    let pair_of = [0, 1].map(|side| {
        let mut pairs = HashMap::new();
        for (index, pair) in comparison.functions.iter().enumerate() {
            let members = [&pair.base, &pair.new][side].iter().flat_map(|costs| &costs.members);
            pairs.extend(members.map(|member| (member.id, index)));
        }
        move |function: FunctionId| pairs[&function]
    });
    let mut sides = Vec::new();
    for (((db, run), side), function) in runs.into_iter().zip(comparison.sides()).zip(&pair_of) {
        let scope = db.recording(run, &Selection::default())?.merged();
        sides.push(Side { scope, totals: &side.totals, columns: metrics::positions(events, &side.totals), function });
    }
    Ok(Tree::new(&sides, options))
}
