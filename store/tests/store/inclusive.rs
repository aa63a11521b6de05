//! Inclusive costs, against a plain stack that charges each cost to every function on it.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::subsequence;
use proptest::test_runner::RngSeed;
use pwb_counters::FunctionId;
use pwb_counters::profile::Profile;
use pwb_store::{CallCost, Database, FunctionCost, Recording, Selection, subtree_counts};

use crate::sample::{Recorder, chain, new_run, store};
use crate::scratch;

const FUNCTIONS: usize = 5;

#[derive(Clone, Debug)]
enum Step {
    Call(usize),
    Return,
    Run { instructions: u64, stalls: u64 },
}

fn thread() -> impl Strategy<Value = (usize, Vec<Step>)> {
    let step = prop_oneof![
        3 => (0..FUNCTIONS).prop_map(Step::Call),
        2 => Just(Step::Return),
        3 => (1..1000_u64, 0..2_u64).prop_map(|(instructions, stalls)| Step::Run { instructions, stalls }),
    ];
    (0..FUNCTIONS, prop::collection::vec(step, 0..120))
}

/// A number of calls, then instructions and stalls.
type Figures = [u64; 3];

#[derive(Debug, Default, PartialEq)]
struct Answers {
    own: BTreeMap<usize, Figures>,
    inclusive: BTreeMap<usize, Figures>,
    edges: BTreeMap<(usize, usize), Figures>,
}

fn add(sum: &mut Figures, figures: Figures) {
    sum.iter_mut().zip(figures).for_each(|(sum, figure)| *sum += figure);
}

impl Answers {
    fn charge(&mut self, stack: &[usize], cost: Figures) {
        add(self.own.entry(stack[stack.len() - 1]).or_default(), cost);
        let mut seen = BTreeSet::new();
        for (depth, &function) in stack.iter().enumerate().filter(|&(_, &function)| seen.insert(function)) {
            add(self.inclusive.entry(function).or_default(), cost);
            if depth > 0 {
                add(self.edges.entry((stack[depth - 1], function)).or_default(), cost);
            }
        }
    }

    fn stored(functions: &[FunctionCost], calls: &[CallCost]) -> Self {
        let figures = |calls: u64, counts: &[u64]| [calls, counts[0], counts[6]];
        let edge = |it: &CallCost| ((it.caller.index(), it.callee.index()), figures(it.count, &it.inclusive));
        Self {
            own: functions.iter().map(|it| (it.id.index(), figures(it.calls, &it.own))).collect(),
            inclusive: functions.iter().map(|it| (it.id.index(), figures(0, &it.inclusive))).collect(),
            edges: calls.iter().map(edge).collect(),
        }
    }
}

fn stored(profile: &Profile) -> Answers {
    let (_folder, path) = scratch();
    let run = store(&path, &new_run("demo"), profile);
    let db = Database::open(path).unwrap();
    Answers::stored(&db.functions(run).unwrap(), &db.calls(run).unwrap())
}

/// Takes the steps of a thread, both for the profile and on a plain stack.
fn play((root, steps): (usize, Vec<Step>), functions: &[FunctionId], recorder: &mut Recorder, expected: &mut Answers) {
    let mut stack = vec![root];
    recorder.enter(functions[root]);
    expected.charge(&stack, [0; 3]);
    for step in steps {
        match step {
            Step::Call(callee) => {
                recorder.enter(functions[callee]);
                expected.edges.entry((stack[stack.len() - 1], callee)).or_default()[0] += 1;
                expected.own.entry(callee).or_default()[0] += 1;
                stack.push(callee);
                expected.charge(&stack, [0; 3]);
            }
            Step::Return if stack.len() == 1 => {}
            Step::Return => {
                recorder.leave();
                stack.pop();
            }
            Step::Run { instructions, stalls } => {
                recorder.run(1, &[instructions, 0, 0, 0, 0, 0, stalls]);
                expected.charge(&stack, [0, instructions, stalls]);
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn costs_equal_those_of_a_plain_stack(threads in prop::collection::vec(thread(), 1..4)) {
        let mut recorder = Recorder::new();
        let functions = ["same name"; FUNCTIONS].map(|name| recorder.function(name));
        let mut expected = Answers::default();
        for (tid, thread) in (100..).zip(threads) {
            play(thread, &functions, &mut recorder, &mut expected);
            recorder.end_scope(1, tid);
        }
        prop_assert_eq!(stored(&recorder.profile), expected);
    }

    #[test]
    fn so_do_those_of_any_selection_and_none_exceeds_its_total(
        scopes in prop::collection::vec(thread(), 6),
        parts in subsequence(&[1, 2, 3], 0..=3),
        threads in subsequence(&[100, 101], 0..=2),
    ) {
        let mut recorder = Recorder::new();
        let functions = ["same name"; FUNCTIONS].map(|name| recorder.function(name));
        let (mut expected, mut left_out) = <(Answers, Answers)>::default();
        for (index, thread) in (0..).zip(scopes) {
            let (part, tid) = (1 + index % 3, 100 + index / 3);
            let is_in = (parts.is_empty() || parts.contains(&part)) && (threads.is_empty() || threads.contains(&tid));
            play(thread, &functions, &mut recorder, if is_in { &mut expected } else { &mut left_out });
            recorder.end_scope(part, tid);
        }
        let (_folder, path) = scratch();
        let run = store(&path, &new_run("demo"), &recorder.profile);
        let (db, selection) = (Database::open(path).unwrap(), Selection { parts, threads });

        let total = db.selected_totals(run, &selection).unwrap()[0].count;
        prop_assert_eq!(total, expected.own.values().map(|figures| figures[1]).sum::<u64>());
        let recording = db.recording(run, &selection).unwrap();
        let merged = Recording { scopes: vec![recording.merged()], ..recording.clone() };
        for costs in [db.breakdown(run, &selection).unwrap(), recording.breakdown(), merged.breakdown()] {
            prop_assert_eq!(&Answers::stored(&costs.functions, &costs.calls), &expected);
            let functions = costs.functions.iter().map(|function| function.inclusive[0]);
            prop_assert!(functions.chain(costs.calls.iter().map(|call| call.inclusive[0])).all(|cost| cost <= total));
        }
        let contexts = db.contexts(run, &selection, |counts| counts[0]).unwrap();
        prop_assert!(contexts.iter().all(|context| context.inclusive <= total));
        let (tree, subtrees) = (&merged.scopes[0].contexts, subtree_counts(&merged.scopes[0]));
        let roots = (0..tree.len()).filter(|&context| tree[context].parent.is_none());
        let cells = roots.flat_map(|root| subtrees.row(root));
        prop_assert_eq!(cells.filter(|&(event, _)| event == 0).map(|(_, count)| count).sum::<u64>(), total);
    }
}

#[test]
fn a_tree_can_be_very_deep() {
    let answers = stored(&chain(300_000));
    assert_eq!(answers.inclusive, [(0, [0, 300_000, 0]), (1, [0, 299_999, 0])].into());
}

#[test]
fn a_function_with_no_room_in_the_tree_still_includes_itself() {
    let mut r = Recorder::new();
    let (main, leaf) = (r.function("main"), r.function("leaf"));
    for (tid, is_truncated) in [(100, false), (101, true)] {
        r.enter(main);
        r.run(1, &[1]);
        r.enter(leaf);
        r.run(1, &[10]);
        let scope = r.end_scope(1, tid);
        if is_truncated {
            scope.truncated = true;
            scope.contexts.pop();
            scope.context_counts = Default::default();
            scope.context_counts.push([(0, 11)]);
        }
    }
    let answers = stored(&r.profile);
    assert_eq!(answers.own, [(0, [0, 2, 0]), (1, [2, 20, 0])].into());
    assert_eq!(answers.inclusive, [(0, [0, 22, 0]), (1, [0, 20, 0])].into());
}
