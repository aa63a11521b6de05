//! The references, misses and miss rates of a run, under the names that Callgrind's summary gives them.

use crate::number::ratio;
use crate::report::Page;
use crate::subject::Subject;
use crate::{Cell, Table};

/// The events whose sums are the two sides of a figure: reads and writes, or conditional and indirect branches.
type Sides = [&'static [&'static str]; 2];

const FETCHES: Sides = [&["instructions"], &[]];
const I1: Sides = [&["icache_misses"], &[]];
const LL_FETCHES: Sides = [&["l2_fetch_misses"], &[]];
const DATA: Sides = [&["loads"], &["stores"]];
const D1: Sides = [&["dcache_load_misses"], &["dcache_store_misses"]];
const LL_DATA: Sides = [&["l2_load_misses"], &["l2_store_misses"]];
const ACCESSES: Sides = [&["instructions", "loads"], &["stores"]];
const LL_REFERENCES: Sides = [&["icache_misses", "dcache_load_misses"], &["dcache_store_misses"]];
const LL: Sides = [&["l2_fetch_misses", "l2_load_misses"], &["l2_store_misses"]];
const BRANCHES: Sides = [&["branches"], &["indirect_branches"]];
const MISPREDICTS: Sides = [&["branch_misses"], &["indirect_misses"]];

/// A name, what is counted, and for a rate what it is a share of.
type Figure = (&'static str, Sides, Option<Sides>);

/// The words for the two sides, and the figures that use them.
const GROUPS: [([&str; 2], &[Figure]); 4] = [
    (
        ["", ""],
        &[
            ("I refs", FETCHES, None),
            ("I1 misses", I1, None),
            ("LLi misses", LL_FETCHES, None),
            ("I1 miss rate", I1, Some(FETCHES)),
            ("LLi miss rate", LL_FETCHES, Some(FETCHES)),
        ],
    ),
    (
        ["read", "write"],
        &[
            ("D refs", DATA, None),
            ("D1 misses", D1, None),
            ("LLd misses", LL_DATA, None),
            ("D1 miss rate", D1, Some(DATA)),
            ("LLd miss rate", LL_DATA, Some(DATA)),
        ],
    ),
    (
        ["read", "write"],
        &[("LL refs", LL_REFERENCES, None), ("LL misses", LL, None), ("LL miss rate", LL, Some(ACCESSES))],
    ),
    (
        ["conditional", "indirect"],
        &[
            ("Branches", BRANCHES, None),
            ("Mispredicts", MISPREDICTS, None),
            ("Mispred rate", MISPREDICTS, Some(BRANCHES)),
        ],
    ),
];

/// The total and the two sides, if the run has all their events.
fn counts(subject: &Subject, sides: Sides) -> Option<[u64; 3]> {
    let sum = |events: &[&str]| events.iter().map(|event| subject.count(event, &subject.total_counts)).sum();
    let [first, second]: [Option<u64>; 2] = sides.map(sum);
    Some([first? + second?, first?, second?])
}

/// The total and the two sides of a figure, if the run has it.
fn cells(subject: &Subject, &(_, counted, whole): &Figure) -> Option<[Cell; 3]> {
    if counted == LL_REFERENCES {
        // Without a second level, nothing refers to it.
        counts(subject, LL)?;
    }
    let count = counts(subject, counted)?;
    let mut cells = match whole {
        Some(whole) => {
            let whole = counts(subject, whole)?;
            [0, 1, 2].map(|side| ratio(count[side], whole[side]).map(Cell::Percent).into())
        }
        None => count.map(Cell::from),
    };
    if counted[1].is_empty() {
        cells[1..].fill(Cell::Null);
    }
    Some(cells)
}

pub fn page(subject: &Subject) -> Page {
    let mut table = Table::new([""; 6]);
    let groups = GROUPS.iter().map(|(words, figures)| {
        let row = |figure: &Figure| {
            let [total, first, second] = cells(subject, figure)?;
            let word = |cell: &Cell, word: &str| (*cell != Cell::Null).then_some(word).into();
            let (first_word, second_word) = (word(&first, words[0]), word(&second, words[1]));
            Some([figure.0.into(), total, first, first_word, second, second_word])
        };
        figures.iter().filter_map(row).collect::<Vec<_>>()
    });
    for (index, rows) in groups.filter(|rows| !rows.is_empty()).enumerate() {
        if index != 0 {
            table.push([]);
        }
        rows.into_iter().for_each(|row| table.push(row));
    }
    let mut others = Table::new(["event", "count", "Callgrind", "meaning"]);
    for total in &subject.totals {
        let Some(name) = total.callgrind.as_deref() else { continue };
        others.push([total.event.as_str().into(), total.count.into(), name.into(), total.meaning.as_str().into()]);
    }
    Page { caption: "with the miss rates as Callgrind gives them", tables: vec![table, others], left_out: None }
}

/// A row for each figure. The sides of a figure of branches are the conditional and the indirect ones.
pub fn data(subject: &Subject) -> Table {
    let mut table = Table::new(["figure", "total", "read_or_conditional", "write_or_indirect"]);
    for figure in GROUPS.iter().flat_map(|(_, figures)| *figures) {
        cells(subject, figure).into_iter().for_each(|cells| table.push([figure.0.into()].into_iter().chain(cells)));
    }
    table
}
