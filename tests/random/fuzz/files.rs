//! Damaged programs, through every command that reads one. `objects/tests` has a quicker test of the reading alone.

use std::fs;
use std::ops::Range;
use std::process::Command;

use fastrand::Rng;

use super::{CONFINED, install, survive};
use crate::seeds::{for_each_seed, in_turn, one_in, pick};
use crate::support::*;

const COPIES: usize = 4;

const QUESTIONS: &str = "break ready\nbreak values.c:47\ncontinue\nbacktrace\nprint nodes\nprint queue\nprint flags
print grid\nprint *queue.items[2]->next\nprint main::calls\nprint *(struct node *)&queue\nprint greeting\nprint mine
watch zeros\nnext\ndump\n";

/// The headers and each section, so that small ones are hit as often as large ones.
fn parts(program: &[u8]) -> Vec<Range<usize>> {
    let file = elf::ElfBytes::<elf::endian::AnyEndian>::minimal_parse(program).unwrap();
    let (header, sections) = (file.ehdr, file.section_headers().unwrap());
    let tables =
        [(header.e_phoff, header.e_phnum * header.e_phentsize), (header.e_shoff, header.e_shnum * header.e_shentsize)];
    let headers = [(16, 36), tables[0], tables[0], tables[0], tables[1], tables[1]].map(|(at, size)| (at, size.into()));
    let sections = sections.iter().filter(|it| it.sh_type != elf::abi::SHT_NOBITS && it.sh_size > 0);
    // What is not loaded describes the program, and is read by pwb alone.
    let sections = sections.flat_map(|it| vec![(it.sh_offset, it.sh_size); if it.sh_addr == 0 { 4 } else { 1 }]);
    headers.into_iter().chain(sections).map(|(at, size)| at as usize..(at + size) as usize).collect()
}

fn damage(rng: &mut Rng, program: &[u8]) -> Vec<u8> {
    let (mut bytes, parts) = (program.to_vec(), parts(program));
    for _ in 0..rng.u32(1..8) {
        let part = pick(rng, &parts);
        let (at, width) = (rng.usize(part), pick(rng, &[1, 1, 1, 2, 4, 8]));
        let values = [0, 0xff, 0x7f, 0x80, rng.u8(..), bytes[at] ^ 1 << rng.u32(..8), bytes[at].wrapping_add(1)];
        let value = pick(rng, &values);
        bytes.iter_mut().skip(at - at % width).take(width).for_each(|byte| *byte = value);
    }
    bytes.truncate(if one_in(rng, 30) { rng.usize(..bytes.len()) } else { usize::MAX });
    bytes
}

#[test]
fn damaged_programs() {
    for_each_seed(2, |bench, rng, seed| {
        let isa = in_turn(seed + seed / 4, &Isa::ALL);
        let choices = [["-O0", "-O2"], ["-gdwarf-4", "-gdwarf-5"], ["-pie", "-no-pie"]].map(|flags| pick(rng, &flags));
        let source = pick(rng, &["debug/values.c", "debug/values.c", "probes/markers.c", "probes/calls.c"]);
        let flags =
            [&choices[..], &["-Wl,--dynamic-linker=/lib/loader", "-idirafter", "/usr/include/x86_64-linux-gnu"]];
        let program = fs::read(bench.build(isa, source, &flags.concat())).unwrap();

        fs::create_dir_all(bench.path("root/lib")).unwrap();
        let loader = match isa {
            Isa::Mips | Isa::Mipsel => "ld.so.1",
            Isa::I386 => "ld-linux.so.2",
            Isa::X86_64 => "ld-linux-x86-64.so.2",
        };
        for (name, copy) in [(loader, "root/lib/loader"), ("libc.so.6", "root/lib/libc.so.6")] {
            let path = succeed(Command::new(format!("{}-gcc", isa.triplet())).arg(format!("-print-file-name={name}")));
            fs::copy(path.trim(), bench.path(copy)).unwrap();
        }
        install(bench, &program);
        let run = survive(bench, &[&["run"], &CONFINED[..], &["/guest"]].concat());
        assert!(run.own("instructions").contains_key("main"), "{}", run.stderr);

        let marks = if source.contains("markers") { "--probe=*:*" } else { "--probe=main%return" };
        bench.write("input", QUESTIONS);
        for _ in 0..COPIES {
            install(bench, damage(rng, &program));
            survive(bench, &["probes", "--lines", "root/guest"]);
            let probes = pick(rng, &[vec![], vec!["--probe=guest!*", "--probe=guest!*%return"], vec![marks]]);
            survive(bench, &[&["run"], &CONFINED[..], &probes, &["/guest"]].concat());
            let readers: [&[_]; 4] = [
                &["annotate", "--object=guest"],
                &["report", "--html=page"],
                &["export", "--format=gmon", "-o", "out"],
                &["export", "--format=callgrind", "-o", "out"],
            ];
            survive(bench, pick(rng, &readers));
            survive(bench, &[&["debug"], &CONFINED[..], &["/guest"]].concat());
        }
    });
}
