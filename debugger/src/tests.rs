//! The language, against a made-up guest.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use pwb_objects::{Member, Number, Shape, TypeId, Types, Variable, VariableError};

use crate::{Command, Error, Guest, Item, State, Viewer};

const START: u64 = 0x100;

/// Has `struct { short a; int low: 3, high: 9; short *p; } s` at [`START`], with `p` pointing at `a`.
struct Sample {
    types: Types,
    memory: Vec<u8>,
    record: TypeId,
}

impl Sample {
    fn new() -> Self {
        let mut types = Types::new(4);
        let [short, int] = [2, 4].map(|size| types.add(Shape::Number(Number::Signed, size)));
        let pointer = types.add(Shape::Pointer(short));
        let members =
            [("a", short, 0, None), ("low", int, 16, Some(3)), ("high", int, 19, Some(9)), ("p", pointer, 32, None)];
        let members =
            members.map(|(name, kind, bit_offset, bits)| Member { name: Some(name.into()), kind, bit_offset, bits });
        let record = types.add(Shape::Record(members.into(), 8));
        // After `a` come the bits 101, 0 0000 0011 and 0000.
        Self { types, memory: vec![0xff, 0xfe, 0b1010_0000, 0b0011_0000, 0, 0, 1, 0], record }
    }

    fn print(&mut self, line: &str) -> Result<String, Error> {
        match line.parse()? {
            Command::Print(expression, radix) => {
                let value = expression.evaluate(self)?;
                Viewer::new(self, radix).value(value)
            }
            Command::Watch(expression) => Item::of(&expression, self).map(|item| item.dump(self)),
            other => Ok(format!("{other:?}")),
        }
    }

    fn state(&mut self, expression: &str) -> State {
        State { items: vec![Item::of(&expression.parse().unwrap(), self).unwrap()] }
    }
}

impl Guest for Sample {
    fn is_big_endian(&self) -> bool {
        true
    }

    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Error> {
        let rest = address.checked_sub(START).and_then(|offset| self.memory.get(offset as usize..));
        into.copy_from_slice(rest.and_then(|rest| rest.get(..into.len())).ok_or(Error::Unreadable(address))?);
        Ok(())
    }

    fn register(&mut self, name: &str) -> Option<u64> {
        (name == "sp").then_some(START)
    }

    fn variable(&mut self, _: &[String], name: &str) -> Option<Result<Variable, VariableError>> {
        (name == "s").then_some(Ok(Variable { address: START, kind: self.record }))
    }

    fn named_type(&mut self, name: &str) -> Option<TypeId> {
        (name == "struct s").then_some(self.record)
    }

    fn function_at(&mut self, _: u64) -> Option<String> {
        None
    }

    fn types(&mut self) -> &mut Types {
        &mut self.types
    }
}

#[test]
fn expressions_mean_what_they_do_in_c() {
    for (line, expected) in [
        ("p s", "{a = -2, low = -3, high = 3, p = 0x100}"),
        ("p/x s.low", "0x5"),
        ("p *s.p + 2 * 3 - 1", "3"),
        ("p &s.p[1]", "0x102"),
        ("p ((struct s *)$sp)->high", "3"),
        ("p *(unsigned char *)0x100@2", "{255, 254}"),
        ("p -s.low", "3"),
    ] {
        assert_eq!(Sample::new().print(line).as_deref(), Ok(expected), "{line}");
    }
}

#[test]
fn mistakes_are_named() {
    for (line, expected) in [
        ("contnue", "did you mean continue?"),
        ("step two", "expected a whole number, and found 'two' (usage: step [N])"),
        ("p s.b", "the members are a, low, high, p"),
        ("p s.p[1", "expected ']' at the end of the line"),
        ("p s.p[100]", "no readable memory at 0x1c8"),
        ("p sp", "the register is $sp"),
        ("watch 5", "ADDRESS,LENGTH"),
        ("watch 0,0x7fffffffffff", "larger than the 64 MiB"),
        (&format!("p {}", "(".repeat(100_000)), "at most 200"),
    ] {
        let message = Sample::new().print(line).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_bit_field_is_tracked_without_its_neighbours() {
    let mut guest = Sample::new();
    let before = ["s.low", "s"].map(|expression| guest.state(expression));
    guest.memory[2] |= 1;
    assert_eq!(guest.state("s.low").hash(true), before[0].hash(true));
    assert_ne!(guest.state("s").hash(true), before[1].hash(true));
    assert_eq!(guest.state("s").changes_since(&before[1], 5, &mut guest), ["s.high: 3 -> 19"]);
}

fn rubbish() -> impl Strategy<Value = String> {
    let word = r"s|s\.p|a|low|p|\$sp|\$|0|1|0x100|0xffffffffffffffff|99999999999999999999|\((int|struct s|void) \*+\)";
    let sign = r"->|::|[-+*&@,.()\[\]' ]";
    let expression = format!("(p|p/x|watch|break \\*|goto|step) ({word}|{sign}){{0,9}}");
    prop_oneof![8 => proptest::string::string_regex(&expression).unwrap(), 1 => "(p |break |goto )?.{0,60}"]
}

fn seeded() -> Config {
    Config { cases: 10_000, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn rubbish_gets_an_answer_or_one_short_line(line in rubbish()) {
        if let Err(error) = Sample::new().print(&line) {
            let message = error.to_string();
            prop_assert!((1..400).contains(&message.chars().count()) && !message.contains('\n'), "{message}");
        }
    }
}
