//! The flat profile with a row of its own for each inlined function.

use std::cmp::Reverse;
use std::collections::HashMap;

use pwb_counters::FunctionId;
use pwb_counters::pattern::short_name;

use crate::name::shorten;
use crate::number::counted;
use crate::report::Page;
use crate::subject::Subject;
use crate::{Cutoff, Label, Table};

const DEFAULT_FRAMES: usize = 25;
const LONGEST_HOST: usize = 32;

/// A function less what was inlined into it, or one of the functions that were.
struct Frame<'a> {
    function: FunctionId,
    inlined: Option<&'a str>,
    own: Vec<u64>,
    /// With what was inlined into it, but without calls.
    with_inlined: &'a [u64],
}

/// The frames by self cost.
fn ranked(subject: &Subject) -> Vec<Frame<'_>> {
    let frame =
        |function, inlined, own: &[u64], with_inlined| Frame { function, inlined, own: own.into(), with_inlined };
    let mut frames: Vec<_> = subject.ranked(|_| ()).iter().map(|it| frame(it.id, None, &it.own, &it.own)).collect();
    let hosts: HashMap<_, _> = frames.iter().enumerate().map(|(index, frame)| (frame.function, index)).collect();
    for it in &subject.inlined {
        let Some(&host) = hosts.get(&it.function) else { continue };
        frames[host].own.iter_mut().zip(&it.own).for_each(|(count, inlined)| *count = count.saturating_sub(*inlined));
        frames.push(frame(it.function, Some(&it.name), &it.own, &it.inclusive));
    }
    frames.sort_by_key(|frame| Reverse([&frame.own, frame.with_inlined].map(|counts| subject.metric.of(counts))));
    frames
}

pub fn page(subject: &Subject, cutoff: Cutoff) -> Page {
    let frames = ranked(subject);
    let shown = subject.shown(frames.iter().map(|frame| subject.metric.of(&frame.own)), cutoff, DEFAULT_FRAMES);
    let mut table = Table::new(["self", "%", "with inlined", "%", "function"]);
    for frame in &frames[..shown] {
        let [own, all] = [&frame.own, frame.with_inlined].map(|counts| subject.metric.of(counts));
        let mut label = subject.label(frame.function);
        if let Some(name) = frame.inlined {
            let note = format!("(inlined into {}) {}", shorten(&short_name(&label.name), LONGEST_HOST), label.note);
            label = Label { name: name.into(), note: note.trim_end().into(), ..label };
        }
        table.push([own.into(), subject.share(own), all.into(), subject.share(all), label.into()]);
    }
    let left_out = (frames.len() > shown).then(|| counted(frames.len() - shown, "function"));
    Page { caption: "by function, with inlined ones apart", tables: vec![table], left_out }
}

/// Every event of each frame. `inlined` is null for what is left of the function itself.
pub fn data(subject: &Subject, cutoff: Cutoff) -> Table {
    let fixed = ["function_id", "function", "object", "inlined"].map(String::from);
    let mut table = Table::new(fixed.into_iter().chain(subject.event_names()));
    let frames = ranked(subject);
    let shown = subject.shown(frames.iter().map(|frame| subject.metric.of(&frame.own)), cutoff, usize::MAX);
    for frame in &frames[..shown] {
        let counts = frame.own.iter().map(|&count| count.into());
        table.push(subject.identity(frame.function).into_iter().chain([frame.inlined.into()]).chain(counts));
    }
    table
}
