//! The window of the pipeline that a run kept.

use std::collections::BTreeMap;

use pwb_store::{Database, RunId, Total};
use serde_json::{Value, json};

use super::document::Document;
use super::{Options, omission};
use crate::number::grouped;
use crate::{Error, pipeline, printable};

const MOST_SPANS: usize = 50_000;

/// Adds the section `pipeline`, and tells what it leaves out.
pub fn add(
    document: &mut Document,
    db: &Database,
    run: RunId,
    totals: &[Total],
    options: &Options,
) -> Result<Option<String>, Error> {
    let mut diagram = db.pipeline(run)?;
    // The cut is between cycles, so that each one that is shown is whole.
    let cut = diagram.spans.get(options.limit(MOST_SPANS)).map(|span| span.start);
    let end = cut.unwrap_or(u64::MAX);
    diagram.spans.retain(|span| span.start < end);
    let left_out = cut.map(|cycle| omission(&format!("the pipeline's window from cycle {} on", grouped(cycle))));

    let spans = diagram.spans.iter().map(|it| {
        json!({
            "start": it.start, "end": end.min(it.end()), "tc": it.tc, "tid": it.tid, "sequence": it.sequence,
            "instruction": it.instruction.0, "state": it.state, "isCharged": it.is_charged, "misses": it.misses,
        })
    });
    let code = diagram.code.iter().map(|(id, it)| {
        let (address, name) = (format!("{:#x}", it.address), printable(&it.function));
        (id.0, json!({ "function": it.function_id.0, "name": name, "address": address, "text": it.text }))
    });
    let meanings = diagram.spans.iter().map(|it| (&it.state, pipeline::meaning(&it.state, totals)));
    let section = json!({
        "spans": spans.collect::<Value>(),
        "code": code.collect::<BTreeMap<_, _>>(),
        "meanings": meanings.collect::<BTreeMap<_, _>>(),
        "omission": left_out,
    });
    document.add("pipeline", &section);
    Ok(left_out)
}
