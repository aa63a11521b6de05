//! Variables by their DWARF types, and the tracked state. The expected values are those in the guest's source.

use super::*;

#[test]
fn globals_are_shown_by_type_in_both_byte_orders() {
    let bench = Bench::new();
    for (isa, version) in
        Isa::ALL.into_iter().zip(["-gdwarf-4", "-gdwarf-4", "-gdwarf-2", "-gdwarf-5"]).chain([(Isa::Mips, "-gdwarf-5")])
    {
        let expected = [
            ("queue.items[2]->next->id", "-3"),
            ("queue.items[1]", "0x0"),
            ("queue.word", "16909060"),
            ("queue.bytes", if isa.is_big_endian() { "{1, 2, 3, 4}" } else { "{4, 3, 2, 1}" }),
            ("flags", "{low = 5, sign = -3, colour = BLACK, wide = 78187493530, on = true}"),
            ("flags.sign", "-3"),
            ("nodes[flags.low - 4].id", "2"),
            ("((struct node *)&nodes + 2)->id", "-3"),
            ("large", "-5000000000"),
            ("ratio", "0.1"),
            ("grid", "{{1.5, 2.0}, {3.0, -4.0}}"),
            ("grid[1][0]@2", "{3.0, -4.0}"),
            ("name", r#""a\nb""#),
            ("zeros", "{7, 0 <99 times>}"),
            ("main::calls", "42"),
        ];
        let prints = String::from_iter(expected.map(|(expression, _)| format!("print {expression}\n")));
        let script =
            format!("break ready\ncontinue\n{prints}p greeting\np queue.notify\np name,4\np mine\np *queue.items[1]\n");
        let run = debug(&bench, &[], bench.build(isa, "debug/values.c", &[version]), &[], &script);
        for (expression, value) in expected {
            assert_has(&run.stdout, &[&format!("\n{expression} = {value}\n")]);
        }
        assert_has(&run.stdout, &[" \"hello\"\n", " <ready>\n", "61 0a 62 00"]);
        assert_has(&run.stderr, &["thread-local", "no readable memory at 0x0"]);
    }
}

#[test]
fn cpp_scopes_and_bases_are_followed_and_twins_told_apart() {
    let bench = Bench::new();
    let other = bench.write("other.cpp", "static volatile int twin = 2; int other() { return twin; }");
    let source = "
        struct Base { int a = 1; }; namespace app { struct Both : Base { int b = 2; static int count; } both; }
        int app::Both::count = 3; static volatile int twin = 1; int other(); int main() { return twin + other(); }";
    let program = bench.compile(Isa::X86_64, &bench.write("first.cpp", source), &[other.to_str().unwrap()]);
    let run = debug(&bench, &[], program, &[], "p app::both\np both.a\np Both::count\np twin\np 'other.cpp'::twin");
    assert_has(&run.stdout, &["= {{a = 1}, b = 2}\n", "both.a = 1\n", "count = 3\n", "'other.cpp'::twin = 2\n"]);
    assert_has(&run.stderr, &["write 'first.cpp'::twin or 'other.cpp'::twin"]);
}

#[test]
fn a_state_that_comes_again_has_the_same_hash() {
    let bench = Bench::new();
    let script = "watch flags\nwatch nodes\nbreak ready\ncontinue\ncontinue\ncontinue\ndump\ntrace\nquit";
    let run = debug(&bench, &[], bench.build(Isa::Mips, "debug/values.c", &["-static"]), &[], script);
    let hashes: Vec<String> = states(&run, "hash");
    assert!(hashes[0] == hashes[1] && hashes[1] != hashes[2] && hashes[1] == hashes[3], "{hashes:?}");
    assert_eq!(states::<String>(&run, "function")[1..], ["ready"; 3]);
    assert_eq!(states::<String>(&run, "changes")[2], "flags.sign: -3 -> 6\nnodes[2].id: -3 -> 9");
    assert_has(
        &run.stdout,
        &[&format!("hash {}, seen before in state 0\n  flags.sign: 6 -> -3", hashes[3]), "00 01 00 00"],
    );
}

#[test]
fn an_alias_is_a_variable_and_a_method_called_free_frees_nothing() {
    let bench = Bench::new();
    let source = r#"#include "pwb.h"
        int count = 7; extern int tally __attribute__((alias("count")));
        struct Pool { int used = 5; __attribute__((noipa)) void free() { used--; } };
        int main() { Pool *pool = new Pool; PWB_TRACK(pool, sizeof *pool); pool->free(); pool->free(); }"#;
    let program = bench.compile(Isa::X86_64, &bench.write("pool.cpp", source), &["-static"]);
    let run = debug(&bench, &[], program, &[], "p tally\nbreak Pool::free\ncontinue\ncontinue");
    assert_has(&run.stdout, &["tally = 7\n", "range 1 +0: 0x5 -> 0x4"]);
}

#[test]
fn realloc_ends_a_tracked_range_and_a_huge_text_says_that_it_is_cut() {
    let bench = Bench::new();
    let source = r#"#include <pwb.h>
        #include <stdlib.h>
        char huge[2 << 20] = "start";
        __attribute__((noipa)) void look(void *memory) {}
        int main(void) {
            long *first = calloc(4, sizeof(long)), *fence = malloc(8);
            PWB_TRACK(first, 4 * sizeof(long));
            look(fence);
            look(realloc(first, 1 << 16));
        }"#;
    let program = bench.compile(Isa::X86_64, &bench.write("moved.c", source), &[]);
    let run = debug(&bench, &[], program, &[], "break look\ncontinue\ncontinue\np huge");
    let hashes =
        run.rows("SELECT hash FROM states WHERE run_id = ?1 AND function = 'look'", |row| row.get::<_, String>(0));
    assert!(hashes.len() == 2 && hashes[0] == hashes[1], "{hashes:?}");
    assert!(run.stdout.contains(r#""start"..."#), "{}", run.stdout);
}
