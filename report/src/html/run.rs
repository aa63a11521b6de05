//! The page of one run.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use pwb_store::{Database, FunctionCost, RunId, Selection, Status};
use serde::Serialize;
use serde_json::{Value, json};

use super::document::{Document, Streamed};
use super::tree::{Side, Tree};
use super::{Options, code, facts, metrics, omission, pipeline, time};
use crate::annotation::{Annotator, Tools};
use crate::number::grouped;
use crate::report::narrowing;
use crate::subject::{SHARED_SITES, Subject, TRUNCATED, command_line, outcome};
use crate::{Error, printable, remarks};

/// The page of the selected parts and threads of a run.
pub fn run(db: &Database, id: RunId, selection: &Selection, tools: &Tools, options: &Options) -> Result<String, Error> {
    let subject = Subject::selected(db, id, options.event.as_deref(), selection)?;
    let Subject { run, totals, .. } = &subject;
    let recording = db.recording(id, selection)?;
    let functions = subject.ranked(|function| subject.own(function));
    let mut document = Document::default();

    let columns = metrics::positions(totals, totals);
    let tree = Tree::new(&[Side { scope: recording.merged(), totals, columns, function: &|id| id.index() }], options);
    document.add("tree", &tree);
    document.add("calls", &calls(&subject));
    let mut omissions = Vec::from_iter(tree.omission);
    if selection.is_whole() {
        omissions.extend(time::add(&mut document, db, run, totals.len(), options)?);
        omissions.extend(pipeline::add(&mut document, db, id, totals, options)?);
    }

    let sections =
        code::add(&mut document, Annotator::new(&recording, run.isa, tools), &recording, &functions, options);
    if sections.len() < functions.len() {
        let (hidden, all) = (grouped(functions.len() - sections.len()), grouped(functions.len()));
        omissions.push(omission(&format!("the code of the {hidden} cheapest of {all} functions")));
    }

    let function = |it: &&FunctionCost| {
        let named = facts::named(&it.name, &subject.label(it.id).note, &it.object, it.file.as_deref());
        let code = sections.get(&it.id);
        facts::with(
            named,
            json!({ "id": it.id.0, "calls": it.calls, "own": it.own, "inclusive": it.inclusive, "code": code }),
        )
    };
    let settings = db.surroundings(id)?.params;
    let program = db.program_object(id)?.map(|object| recording.code.objects[object.index()].path.as_str());
    let rest = json!({
        "kind": "run",
        "title": printable(&run.name),
        "subtitle": printable(&format!("{} on {}{}", command_line(run), run.arch, narrowing(selection))),
        "metrics": metrics::describe(totals),
        "event": subject.metric.name,
        "cautions": cautions(&subject),
        "omissions": omissions,
        "about": facts::about(run),
        "remarks": remarks::surprises(db, &subject)?.iter().map(|it| printable(it)).collect::<Vec<_>>(),
        "settings": settings.iter().map(|(key, value)| [printable(key), printable(value)]).collect::<Vec<_>>(),
        "totals": subject.total_counts,
        "sitesCaution": run.shares_sites.then_some(SHARED_SITES),
        "isMips": run.isa.is_some_and(|isa| isa.is_mips()),
        "isWhole": selection.is_whole(),
        "objects": objects(&subject, &functions, program),
    });
    Ok(document.finish(Page { rest, functions: Streamed(functions.iter().map(function)) }))
}

#[derive(Serialize)]
struct Page<F> {
    #[serde(flatten)]
    rest: Value,
    functions: F,
}

fn calls(subject: &Subject) -> impl Serialize {
    Streamed(subject.calls.iter().map(
        |it| json!({ "caller": it.caller.0, "callee": it.callee.0, "count": it.count, "inclusive": it.inclusive }),
    ))
}

fn cautions(subject: &Subject) -> Vec<String> {
    let run = &subject.run;
    let ending = (run.status != Status::Exited || run.exit_code != 0).then(|| {
        let message = run.message.as_deref().unwrap_or_default();
        // What fails a run is not the program's doing.
        let actor = if run.status == Status::Failed { "run" } else { "program" };
        facts::lines(&format!("The {actor} {}.\n{message}", outcome(run)))
    });
    let narrowed = (!subject.selection.is_whole()).then(|| {
        format!("This is only what was counted{}. The views of time need the whole run.", narrowing(&subject.selection))
    });
    [ending, run.truncated.then(|| TRUNCATED.into()), narrowed].into_iter().flatten().collect()
}

/// The program, then the libraries from the costliest down.
fn objects(subject: &Subject, functions: &[&FunctionCost], program: Option<&str>) -> Vec<String> {
    let mut costs = BTreeMap::<&str, u64>::new();
    functions.iter().for_each(|it| *costs.entry(&it.object).or_default() += subject.own(it));
    let mut objects: Vec<_> = costs.into_iter().collect();
    objects.sort_by_key(|&(object, cost)| (Some(object) != program, Reverse(cost)));
    objects.into_iter().map(|(object, _)| printable(object).into_owned()).collect()
}
