//! Experiments, probes and commands for the debugger, made of the right words in the wrong order.

use std::fs;

use fastrand::Rng;

use super::{CONFINED, install, survive};
use crate::seeds::{for_each_seed, in_turn, one_in, pick};
use crate::support::*;

const ODD: &str = "0 1 -1 4294967296 9223372036854775807 18446744073709551615 99999999999999999999 0x \
    0xffffffffffffffff 0x7fffffff 1e400 nan é 字 \u{202e} \u{1b} \t \\ \" ' * ? % { } [ ] ( ) , . : = + -";

/// Up to so many of the words, with a few odd ones among them.
fn jumble(rng: &mut Rng, words: &str, most: usize) -> String {
    let word = |rng: &mut Rng| {
        let from = if one_in(rng, 6) { ODD } else { words };
        pick(rng, &Vec::from_iter(from.split(' '))).replace('~', " ")
    };
    (0..rng.usize(1..=most)).map(|_| word(rng)).collect()
}

fn install_values(bench: &Bench, seed: u64) {
    install(bench, fs::read(bench.build(in_turn(seed, &Isa::ALL), "debug/values.c", &["-static"])).unwrap());
}

fn toml_value(rng: &mut Rng, depth: u32) -> String {
    let text =
        |rng: &mut Rng| format!("{:?}", jumble(rng, "{a} {b} {arch} {{a}} guest mips34k x86 8K 3 yes main ~ A=", 3));
    let several = |rng: &mut Rng, item: &dyn Fn(&mut Rng) -> String| {
        Vec::from_iter((0..rng.u32(..4)).map(|_| item(rng))).join(", ")
    };
    match rng.u32(..if depth == 0 { 6 } else { 10 }) {
        0..4 => text(rng),
        4 | 5 => {
            pick(rng, &["0", "2", "-1", "9223372036854775807", "1.5", "1e300", "nan", "true", "false", "2020-01-01"])
                .into()
        }
        6..9 => format!("[{}]", several(rng, &|rng| toml_value(rng, depth - 1))),
        _ => format!("{{ {} }}", several(rng, &|rng| toml_line(rng, depth - 1))),
    }
}

fn toml_line(rng: &mut Rng, depth: u32) -> String {
    let keys = "a a b b name args stdin exclude keep arch seed timeout cflags probe env tag set slurm matrix \
        tcs tty cpus env.A tag.b dcache.size dcache \"dcache.size\" set.tcs matrix.a max-instructions \
        \"\" \"a.b\" \"é\" run_id status";
    format!("{} = {}", pick(rng, &Vec::from_iter(keys.split(' '))), toml_value(rng, depth))
}

#[test]
fn jumbled_experiments() {
    let sample = "name = \"sample\"\nprogram = \"guest\"\nargs = [\"{a}\", \"{b}\"]\nexclude = [{ a = 1, b = [[]] }]
[env]\nA = \"{a}\"\n[slurm]\ntime = \"1:00\"
[matrix]\na = [1, 2]\nb = [[], [\"x\", \"y\"]]\narch = [\"mips34k\"]\n\"dcache.size\" = [\"8K\"]";
    for_each_seed(1, |bench, rng, _| {
        fs::rename(bench.assemble(Isa::Mips, "", &[]), bench.path("guest")).unwrap();
        for round in 0..40 {
            let mut lines = Vec::from_iter(sample.lines().map(String::from));
            for _ in 0..rng.u32(1..3).min(round) {
                let at = rng.usize(..lines.len());
                match (rng.u32(..8), lines[at].split_once(" = ")) {
                    (0, _) => drop(lines.remove(at)),
                    (1, _) => lines[at] += &jumble(rng, ODD, 2),
                    (2..5, Some((key, _))) => lines[at] = format!("{key} = {}", toml_value(rng, 3)),
                    _ => lines.insert(at, toml_line(rng, 3)),
                }
            }
            bench.write("jumble.toml", lines.join("\n"));
            let run = survive(bench, &["batch", "--dry-run", "jumble.toml"]);
            let is_refused = round > 0 && run.status == Some(125) && run.stderr.lines().count() == 1;
            assert!(run.status == Some(0) || is_refused, "{:?} {}", run.status, run.stderr);
        }
    });
}

#[test]
fn jumbled_probes() {
    let words = "main ready guest guest! values.c values.c: 47 +0x4 + 0x400700 %return sdt: app: :: ! * ~ < > operator";
    for_each_seed(1, |bench, rng, seed| {
        install_values(bench, seed);
        for _ in 0..10 {
            let spec = jumble(rng, words, 4);
            let run = match rng.bool() {
                true => survive(bench, &["probes", "root/guest", "--", &spec]),
                false => survive(bench, &[&["run", &format!("--probe={spec}")], &CONFINED[..], &["/guest"]].concat()),
            };
            assert!(matches!(run.status, Some(0 | 2 | 125)), "{spec}: {}", run.stderr);
        }
    });
}

#[test]
fn jumbled_debugger_commands() {
    let moves = "break delete continue step next back goto thread threads backtrace counters unwatch dump trace b bt";
    let places = "ready main values.c:47 values.c: * $pc $ra 1 2 3 1: 1000 cycles ~ 0x400000";
    let values = "nodes queue flags grid name greeting large ratio zeros mine main::calls 'values.c':: \
        .items .next ->next .wide .bytes .notify [1] [-1] [0x7fffffffffffffff] * & @ @3 , ,16 + - $sp $pc $4 1 \
        (struct~node~*) (void~*) (char~**) (queue_t~*) ~";
    for_each_seed(1, |bench, rng, seed| {
        install_values(bench, seed);
        let line = |rng: &mut Rng| match rng.u32(..5) {
            0 => {
                format!("{} {}", jumble(rng, moves, 1), if rng.bool() { jumble(rng, places, 2) } else { String::new() })
            }
            _ => format!("{} {}", pick(rng, &["print", "print", "p/x", "watch"]), jumble(rng, values, 5)),
        };
        let lines = Vec::from_iter((0..300).map(|_| line(rng)));
        bench.write("input", format!("break ready\ncontinue\n{}\n", lines.join("\n")));
        let run = survive(bench, &[&["debug"], &CONFINED[..], &["/guest"]].concat());
        assert!(run.status == Some(0), "{}", run.stderr);
    });
}
