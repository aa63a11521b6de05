//! The man pages, completions and headers, read by the programs that they are for.

use std::fs;
use std::process::Command;

use crate::page::shell;
use crate::support::*;

fn installed() -> Bench {
    let bench = Bench::new();
    succeed(&mut bench.pwb(["extras", "prefix"]));
    bench
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

#[test]
fn each_man_page_has_the_options_and_examples_of_the_help() {
    let bench = installed();
    let help = succeed(&mut bench.pwb(["--help"]));
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line[2..].split(' ').next()).filter(|name| !["", "help"].contains(name));
    let commands: Vec<Vec<&str>> = names.map(|name| vec![name]).chain([vec![]]).collect();
    assert_eq!(fs::read_dir(bench.path("prefix/share/man/man1")).unwrap().count(), commands.len());

    for command in commands {
        let file = format!("prefix/share/man/man1/{}.1", [&["pwb"], &command[..]].concat().join("-"));
        // Plain text, with every warning and no hyphenation.
        let groff = ["-man", "-Tascii", "-P-cbou", "-ww", "-rHY=0", "-rLL=200n"];
        let output = capture(Command::new("groff").args(groff).arg(bench.path(&file)));
        assert!(output.status.success() && output.stderr.is_empty(), "{file}: {}", text(&output.stderr));
        let page = squeezed(&text(&output.stdout));

        let help = succeed(bench.pwb(command).arg("--help"));
        let (options, examples) = help.split_once("Examples:\n").unwrap();
        let options = options.split([' ', '[']).filter(|word| word.starts_with("--"));
        for expected in options.chain(examples.lines().take_while(|line| !line.is_empty())) {
            assert!(page.contains(&squeezed(expected)), "{file} lacks {expected}");
        }
    }
}

#[test]
fn bash_completes_commands_options_cores_and_labs() {
    let bench = Bench::new();
    for (line, expected) in [
        ("pwb ann", "annotate"),
        ("pwb report --ht", "--html"),
        ("pwb run --sep", "--separate-threads"),
        ("pwb run --arch mips", "mips24k mips34k mips74k"),
        ("pwb export --format f", "folded"),
        ("pwb lab haz", "hazards"),
    ] {
        let script = format!(
            r#"set +eu; source <(pwb completions bash); COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
               _pwb pwb "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; printf '%s\n' "${{COMPREPLY[@]}}" | sort | xargs"#
        );
        assert_eq!(succeed(&mut shell(&bench, &script)).trim(), expected, "{line}");
    }
}

#[test]
fn the_installed_runtime_and_header_build_a_program_as_the_manual_says() {
    let bench = installed();
    bench.write("main.c", "#include <board.h>\n#include <pwb.h>\nint main(void) { return 42; }");
    let recipe = crate::page::Page::read("docs/bare-metal.md").section("Building it yourself");
    succeed(shell(&bench, recipe.last("sh")).env("PREFIX", "prefix"));
    assert_eq!(bench.try_run(&[], "firmware.elf", &[]).status, Some(42));
}

#[test]
fn installing_again_brings_the_files_up_to_date() {
    let bench = installed();
    let header = bench.write("prefix/include/pwb.h", "older");
    succeed(&mut bench.pwb(["extras", "prefix"]));
    assert_eq!(fs::read_to_string(header).unwrap(), include_str!("../../workloads/pwb.h"));

    let refused = capture(&mut bench.pwb(["extras", "prefix/include/pwb.h"]));
    assert!(refused.status.code() == Some(125) && text(&refused.stderr).contains("cannot make the folder"));
}
