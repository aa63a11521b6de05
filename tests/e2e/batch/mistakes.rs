//! Files that are wrong, and files that only look different.

use super::*;

#[test]
fn a_mistake_is_named_with_its_line_before_anything_runs() {
    let bench = Bench::new();
    source(&bench, "steps.c");
    let hundred = format!("{:?}", Vec::from_iter(0..100));
    let vast = format!("[matrix]\n{}", (0..20).map(|name| format!("v{name} = {hundred}\n")).collect::<String>());
    let mistakes = [
        ("cflag = '-O1'", 2, "there is no key cflag; the nearest is cflags"),
        ("\n[matirx]\nseed = [1]", 4, "there is no key matirx; the nearest is matrix"),
        ("dcache.sise = '8K'", 2, "the nearest is dcache.size"),
        ("[matrix]\n'dcache.sise' = ['8K']", 3, "the nearest is dcache.size"),
        ("[matrix]\ndcache.size = [\n'8K',\n'8Q']", 5, "dcache.size must be a size"),
        ("[matrix]\ndcache.size = ['8K', 8192]", 3, "has the value \"8K\" twice"),
        ("[matrix]\narch = [\n'x86',\n'mips35k']", 5, "there is no core named \"mips35k\""),
        ("tcs = 2\n[matrix]\narch = ['mips34k', 'x86']", 2, "x86: this core has no setting \"tcs\""),
        ("args = '{sise}'\n[matrix]\nsize = [1]", 2, "has no variable sise; the nearest is size"),
        ("[matrix]\nseed = []", 3, "seed has no values"),
        ("[matrix]\nseed = [1,\n'many']", 4, "invalid value 'many' for '--seed <N>'"),
        ("seed = 1\n[matrix]\nseed = [2]", 4, "seed is also set on line 2"),
        ("arch = ['x86', 'mips24k']", 2, "to try several, put it in [matrix]"),
        ("monitor = 'often'", 2, "monitor must be true or false"),
        ("[matrix]\nseed = [1, 2]\n[[exclude]]\nsed = 1", 5, "has no variable sed; the nearest is seed"),
        ("[matrix]\nseed = [1, 2]\n[[exclude]]\nseed = 3", 5, "seed is never \"3\""),
        ("exclude = { seed = [1, 2] }\n[matrix]\nseed = [1, 2]", 2, "every combination is excluded"),
        ("[matrix]\nseed = [1]\nname = 'late'", 4, "name belongs above [matrix]"),
        ("[matrix]\nseed = [1, 2]\nexclude = [{ seed = 1 }]", 4, "exclude belongs above [matrix]"),
        ("[matrix]\nseed = [1, 2]\nexclude = { seed = 1 }", 4, "exclude belongs above [matrix]"),
        ("tcs = 2\n[matrix]\ndcache.size = ['8K',\n'3K']", 5, "sweep/3K: impossible dcache geometry"),
        ("arch = 'x86'\nD1 = '3072,4,32'", 3, "impossible dcache geometry"),
        ("name = 'Runs'", 2, "cannot be the name of the experiment's view"),
        ("stdin = 'absent'", 2, "there is no file absent"),
        ("[slurm]\narray = '1-5'", 3, "pwb chooses sbatch's --array itself"),
        ("args = [1, 2\nseed = 1", 3, "expected"),
        (&vast, 2, "combinations; the most is 100000"),
    ];
    for (rest, line, message) in mistakes {
        bench.write("sweep.toml", format!("program = 'steps.c'\n{rest}"));
        let Said { status, stderr, .. } = pwb(&bench, &["batch", "sweep.toml"]);
        let is_named = stderr.starts_with(&format!("pwb: sweep.toml, line {line}: ")) && stderr.contains(message);
        assert!(status == Some(125) && is_named && stderr.lines().count() == 1, "{rest}\n{stderr}");
    }
    assert!(!bench.path("pwb.db").exists());
}

#[test]
fn other_ways_to_save_and_spell_a_file_ask_for_the_same_runs() {
    let bench = Bench::new();
    program(&bench, "steps");
    let plain = "program = \"steps\"\nargs = [\"5\"]\n[matrix]\narch = [\"interaptiv\"]\n\"dcache.size\" = [\"16K\"]\n";
    bench.write("sweep.toml", plain);
    batch(&bench, &[]);
    for variant in [
        plain.replace('\n', "\r\n"),
        format!("\u{feff}{plain}"),
        plain.replace("16K", "16KiB"),
        plain.replace("\"16K\"", "16_384"),
        plain.replace("interaptiv", "interAptiv"),
        plain.replace("\"dcache.size\"", "dcache.size"),
        plain.replace("[\"5\"]", "5"),
        format!("seed = 0\ntimeout = 500\nicache.size = '32K'\n{plain}"),
    ] {
        bench.write("sweep.toml", &variant);
        assert_eq!(batch(&bench, &[]), "sweep: 1 run (1 reused)", "{variant}");
        assert_eq!(sql(&bench, "SELECT * FROM sweep"), ["1|interaptiv|16384|exited|0"]);
    }
}
