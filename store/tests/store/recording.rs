//! A run that is read back equals the one that was stored.

use pwb_counters::profile::{Encoding, Inline, Jump, Line, Profile, Source};
use pwb_counters::{FileId, FunctionId, InlineId, InstructionId};
use pwb_store::{Database, Selection};

use crate::sample::{Recorder, demo, new_run, store};
use crate::{scratch, sqlite3};

/// Something in every table of code and counts. Instructions come in the order that a recording has.
fn detailed() -> Profile {
    let mut r = Recorder::new();
    let [main, _never_run, leaf] = ["main", "never_run", "leaf"].map(|name| r.function(name));
    let call = Some(Line { file: FileId(0), number: 9 });
    let inline = |name: &str, parent| Inline { name: name.into(), parent, call };
    r.profile.code.inlines = vec![inline("outer", None), inline("inner", Some(InlineId(0)))];
    r.profile.code.sources = vec![Source { file: FileId(0), hash: "ab".into(), is_newer: true }];
    for (part, tid) in [(1, 100), (2, 101)] {
        r.enter(main);
        r.run(1, &[1, 2]).compressed = true;
        r.run(2, &[part.into(), 0, 5]).inline = Some(InlineId(1));
        r.enter(leaf);
        r.run(3, &[7, 8]).address = u64::MAX - 3;
        let scope = r.end_scope(part, tid);
        scope.taken[1] = 4;
        scope.jumps.push(Jump { site: InstructionId(1), target: InstructionId(0), count: 4 });
        scope.call_counts = Default::default();
        scope.call_counts.push([(0, 7), (1, 8)]);
    }
    r.profile
}

#[test]
fn nothing_is_lost() {
    let (_folder, path) = scratch();
    let mut profile = detailed();
    let run = store(&path, &new_run("demo"), &profile);
    let db = Database::open(path).unwrap();
    let recording = db.recording(run, &Selection::default()).unwrap();
    profile.code.functions[1] = Default::default();
    assert_eq!(format!("{:#?}", recording.code), format!("{:#?}", profile.code));
    assert_eq!(format!("{:#?}", recording.scopes), format!("{:#?}", profile.scopes));
    assert_eq!(format!("{:?}", recording.breakdown().inlined), format!("{:?}", db.inlined(run).unwrap()));

    let merged = recording.merged();
    assert_eq!((merged.taken, merged.jumps[0].count, merged.calls[0].count), (vec![0, 8, 0], 8, 2));
    assert!(merged.instruction_counts.row(1).eq([(0, 3), (2, 10)]));
    assert!(merged.call_counts.row(0).eq([(0, 14), (1, 16)]));

    let leaf = db.recording_of(run, &Selection { parts: vec![2], threads: vec![] }, &[FunctionId(2)]).unwrap();
    let bytes: Vec<_> = leaf.code.instructions.iter().map(|it| it.bytes).collect();
    assert_eq!((bytes, leaf.scopes.len()), (vec![Encoding::new(&[0x27, 0xbd, 0, 3])], 1));
}

#[test]
fn a_part_or_thread_that_the_run_lacks_is_refused() {
    let (_folder, path) = scratch();
    let run = store(&path, &new_run("demo"), &detailed());
    let db = Database::open(path).unwrap();
    let error = |parts, threads| db.recording(run, &Selection { parts, threads }).unwrap_err().to_string();
    assert_eq!(error(vec![1, 3], vec![]), "run 1 has no part 3; it has 1, 2");
    assert_eq!(error(vec![], vec![1]), "run 1 has no thread 1; it has 100, 101");
}

#[test]
fn an_id_that_leads_nowhere_is_an_error() {
    let damages = [
        "UPDATE raw_instructions SET counts_id = 999",
        "UPDATE raw_instructions SET inline_id = 0",
        "UPDATE raw_contexts SET parent_id = id",
        "UPDATE raw_call_sites SET callee_id = callee_id + 999",
        "UPDATE raw_functions SET id = id + 4000000000",
        "DELETE FROM raw_strings",
        "DELETE FROM raw_objects",
    ];
    for damage in damages {
        let (_folder, path) = scratch();
        let run = store(&path, &new_run("demo"), &demo());
        sqlite3(&path, damage);
        let error = Database::open(path).unwrap().recording(run, &Selection::default()).unwrap_err();
        assert!(error.to_string().contains("a stored run is damaged"), "{damage}: {error}");
    }
}
