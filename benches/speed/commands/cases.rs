//! What `--commands` times. Every line is for `sh`, in which `$N` is the size, `$PWB` pwb and `$W` the workloads.

/// Makes the programs that the cases share.
pub const BUILD: &str = r#"
cp "$W/bench/grow.c" .
gcc -O2 -g grow.c -o grow
gcc -O2 -g -static grow.c -o grow-static
i686-linux-gnu-gcc -O2 -g grow.c -o grow-i386
mips-linux-gnu-gcc -O2 -g grow.c -o grow-mips
mips-linux-gnu-gcc -O2 -g -static grow.c -o grow-mips-static
gcc -O2 -g "$W/bench/hello.c" -o hello
gcc -g -nostdlib -static -DCOUNT=1 "$W/bench/functions.S" -o tiny
echo continue > continue.txt
echo "SELECT seed, cycles FROM many JOIN profile USING (run_id) WHERE function = 'f0'" > one-function.sql
"#;

/// Commands that are timed one after another in one folder.
pub struct Case {
    pub name: &'static str,
    /// The small one and the large one.
    pub sizes: [&'static str; 2],
    /// What comes first, and is not timed.
    pub setup: &'static str,
    /// The one run that `setup` stores is copied until there are `$N`.
    pub multiplies_runs: bool,
    /// The arguments of pwb.
    pub commands: &'static [&'static str],
}

const fn case(name: &'static str, sizes: [&'static str; 2], commands: &'static [&'static str]) -> Case {
    Case { name, sizes, setup: "", multiplies_runs: false, commands }
}

/// Each has a title, and says whether the large size is ten times the small.
pub const TABLES: [(&str, &[Case], bool); 3] =
    [("Running", RUNNING, false), ("Reading a run", READING, false), ("Ten times the size", TENFOLD, true)];

const RUNNING: &[Case] = &[
    case(
        "modes",
        ["1", "10000000"],
        &[
            "run grow calls $N",
            "run grow-static calls $N",
            "run grow-i386 calls $N",
            "run --arch mips34k grow-mips calls $N",
            "run --arch mips74k grow-mips calls $N",
            "run --arch x86-64 grow.c calls $N",
            "run --cache-sim=no --branch-sim=no grow calls $N",
            "run --collect-jumps=yes grow calls $N",
            "run --toggle-collect=main grow calls $N",
            "run --callgrind-out-file=out grow calls $N",
            "run --probe main grow calls $N",
            "run --strace grow calls $N",
            "run --monitor grow-mips calls $N",
            "report --counters",
            "debug grow calls $N < continue.txt",
        ],
    ),
    case(
        "pipeline cycles",
        ["200", "100000"],
        &["run --pipeline=0 --pipeline-cycles=$N grow-mips calls 1", "report --pipeline"],
    ),
    case(
        "probe hits",
        ["1", "1000000"],
        &[
            "run grow calls $N",
            "run --probe step grow calls $N",
            "run --probe step grow-mips calls $N",
            "run --probe step%return grow calls $N",
            "cost",
            "export --format trace -o out",
        ],
    ),
    case("schedules", ["10", "100"], &["explore --schedules $N grow-mips-static threads 3"]),
    Case {
        setup: r#"for program in tiny grow-static grow grow-mips; do
            printf 'program = "%s"\nargs = ["calls", "1"]\nmatrix.seed = [%s]\n' $program "$(seq -s, $N)" > $program.toml
        done"#,
        ..case(
            "runs in a batch",
            ["2", "20"],
            &[
                "batch --jobs 1 tiny.toml",
                "batch --jobs 1 grow-static.toml",
                "batch --jobs 1 grow-mips.toml",
                "batch --jobs 1 grow.toml",
                "batch --jobs 2 grow.toml --db other.db",
                "batch --dry-run grow.toml",
                "output",
            ],
        )
    },
];

const READING: &[Case] = &[Case {
    setup: r#"program=$(PATH=.:/usr/bin command -v $N)
        for name in old new; do "$PWB" run --name $name --collect-jumps=yes $program -c pass; done
        ln -s $program program"#,
    ..case(
        "program",
        ["hello", "python3"],
        &[
            "list",
            "report",
            "report --all --format csv",
            "report --summary",
            "report --graph --all",
            "report --tree --all",
            "report --inlined",
            "report --function malloc",
            "report --html out.html",
            "annotate",
            "annotate --all",
            "diff old new --limit cycles=1%",
            "diff old new --html out.html",
            "export --format callgrind --dump-instr=yes -o out",
            "export --format gmon -o out",
            "export --format pprof -o out",
            "export --format folded -o out",
            "export --format trace -o out",
            "sql 'SELECT * FROM profile'",
            "merge pwb.db --db other.db",
            "probes program --lines",
            "cores",
            "events",
            "lab 1",
        ],
    )
}];

const TENFOLD: &[Case] = &[
    case("calls", ["10000000", "100000000"], &["run grow calls $N"]),
    Case {
        setup: r#"gcc -g -nostdlib -static -DCOUNT=$N "$W/bench/functions.S" -o functions"#,
        ..case("functions", ["5000", "50000"], &["run functions", "report --graph", "annotate", "report --html out"])
    },
    case("call depth", ["20000", "200000"], &["run grow depth $N", "run grow-mips depth $N", "report --tree"]),
    case(
        "call paths",
        ["50000", "500000"],
        &[
            "run grow-mips paths $N",
            "run grow paths $N",
            "report --tree",
            "report --html out",
            "export --format pprof -o out.pb",
        ],
    ),
    case(
        "threads",
        ["300", "3000"],
        &["run grow-mips threads $N", "run grow threads $N", "report", "report --html out"],
    ),
    case("processes", ["300", "3000"], &["run grow processes $N"]),
    case("guest heap, MiB", ["100", "1000"], &["run grow heap $N"]),
    Case {
        setup: r#"printf 'program = "tiny"\nmatrix.seed = [1]\n' > many.toml; "$PWB" batch many.toml"#,
        multiplies_runs: true,
        ..case(
            "runs in the database",
            ["1000", "10000"],
            &["list", "diff 1 $N", "sql < one-function.sql", "run tiny", "merge pwb.db --db other.db"],
        )
    },
];
