//! The size of a large profile on disk.

use pwb_counters::profile::{Call, Context, Encoding, Instruction, Line, Profile, Scope};
use pwb_counters::{ContextId, Event, FileId, FunctionId, InstructionId};

use crate::sample::{Recorder, STALLS, new_run, store};
use crate::{scratch, sqlite3};

const INSTRUCTIONS: usize = 200_000;
const FUNCTIONS: usize = 4_000;
const CONTEXTS: usize = 60_000;
const EVENTS: usize = 74;

/// A repeatable number below `limit`.
fn scatter(seed: usize, limit: usize) -> usize {
    let mixed = (seed as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 33) as usize % limit
}

/// Three events that always occur, one of six common ones, and now and then a rare one. Counts have 1 to 6 digits.
fn counts(block: usize, row: usize) -> impl Iterator<Item = (usize, u64)> {
    let count = 1 + scatter(block, 10_usize.pow(1 + scatter(block * 3, 6) as u32)) as u64;
    let rare = (scatter(row * 5, 10) == 0).then(|| (9 + scatter(row * 7, EVENTS - 9), 1 + count / 50));
    [(0, count), (1, count * 2), (2, count), (3 + scatter(row, 6), count)].into_iter().chain(rare)
}

/// The shape of an interpreter's start-up, on a core with many events.
pub fn large() -> Profile {
    let mut recorder = Recorder::new();
    for function in 0..FUNCTIONS {
        recorder.function(&format!("interpreter::Object<{function}>::method(char const*, int)"));
    }
    let mut profile = recorder.profile;
    let more = profile.events.len()..EVENTS;
    profile.events.extend(more.map(|number| Event { name: format!("event_{number}").leak(), ..STALLS }));

    let mut scope = Scope { part: 1, ..Scope::default() };
    for index in 0..INSTRUCTIONS {
        profile.code.instructions.push(Instruction {
            function: FunctionId::new(scatter(index / 10, FUNCTIONS)),
            address: 0x40_0000 + 4 * index as u64,
            bytes: Encoding::new(&[1, 2, 3, 4]),
            line: Some(Line { file: FileId(0), number: 1 + scatter(index / 3, 5000) as u32 }),
            ..Instruction::default()
        });
        scope.instructions.push(InstructionId::new(index));
        scope.taken.push(0);
        scope.instruction_counts.push(counts(index / 5, index));
        if index % 10 == 0 {
            let callee = FunctionId::new(scatter(index, FUNCTIONS));
            scope.calls.push(Call { site: InstructionId::new(index), callee, count: 3 });
            scope.call_counts.push([]);
        }
    }
    for index in 0..CONTEXTS {
        let parent = (index > 0).then(|| ContextId::new(scatter(index, index)));
        scope.contexts.push(Context { parent, function: FunctionId::new(scatter(index * 11, FUNCTIONS)), calls: 3 });
        scope.context_counts.push(counts(index / 2, index / 2));
    }
    profile.scopes.push(scope);
    profile
}

#[test]
fn two_hundred_thousand_instructions_take_under_twenty_megabytes() {
    let (_folder, path) = scratch();
    store(&path, &new_run("large"), &large());
    let size = path.metadata().unwrap().len();
    assert!(size < 20_000_000, "{size} bytes");

    // The last event's letter is not ASCII.
    let expected: u64 =
        (0..INSTRUCTIONS).flat_map(|row| counts(row / 5, row)).filter(|it| it.0 == 73).map(|it| it.1).sum();
    for (view, column) in [("totals", "count"), ("function_events", "self"), ("line_events", "count")] {
        let sum = sqlite3(&path, &format!("SELECT sum({column}) FROM {view} WHERE event = 'event_73'"));
        assert_eq!(sum, [expected.to_string()], "{view}");
    }
}
