//! The teaching labs, which are part of the binary. Each is a folder of `workloads/labs`.

use pwb_report::file_name;

/// What starts the first line of a query in a sheet. The name of the file that it is written to follows.
const QUERY_MARK: &str = "-- pwb sql < ";

pub struct Lab {
    pub number: u32,
    pub name: &'static str,
    sheet: &'static str,
    /// By their paths in `workloads`.
    sources: &'static [(&'static str, &'static str)],
}

/// A lab's number, its name, the files in its folder besides the sheet `NAME.md`, and other files of `workloads`.
macro_rules! lab {
    ($number:literal, $name:literal, [$($own:literal),*], [$($shared:literal),*]) => {
        Lab {
            number: $number,
            name: $name,
            sheet: include_str!(concat!("../workloads/labs/", $name, "/", $name, ".md")),
            sources: &[
                $(($own, include_str!(concat!("../workloads/labs/", $name, "/", $own))),)*
                $(($shared, include_str!(concat!("../workloads/", $shared))),)*
            ],
        }
    };
}

pub const LABS: &[Lab] = &[
    lab!(1, "dotprod", ["dotprod.c", "dotprod.toml", "threads.toml"], []),
    lab!(2, "fibonacci", ["fibonacci.cpp", "generator.h", "fibonacci.toml"], []),
    lab!(
        3,
        "caches",
        ["multiply.c", "caches.toml", "walk.c", "mystery.toml", "capacity.toml", "strides.toml", "ways.toml"],
        []
    ),
    lab!(4, "hazards", ["hazards.c", "loops.S", "hazards.toml"], []),
    lab!(5, "counters", ["counters.c", "counters.toml"], ["bare-metal/monitor.c"]),
    lab!(6, "forwarding", ["forward.c", "forwarding.toml", "policies.toml"], []),
    lab!(7, "tracing", ["tracing.toml"], ["tracing.c"]),
    lab!(8, "race", ["race.toml"], ["tasks.c"]),
];

impl Lab {
    /// The lab with this name or number.
    pub fn find(name: &str) -> Option<&'static Self> {
        LABS.iter().find(|lab| lab.name.eq_ignore_ascii_case(name) || name.parse() == Ok(lab.number))
    }

    /// From its sheet's heading, `# Lab N: TITLE`.
    pub fn title(&self) -> &'static str {
        self.sheet.lines().next().and_then(|heading| heading.split_once(": ")).map_or("", |(_, title)| title)
    }

    pub fn sheet_name(&self) -> String {
        format!("{}.md", self.name)
    }

    /// The name and the text of each file that a student gets: the sheet, the sources, and each query of the sheet.
    pub fn files(&self) -> Vec<(String, &'static str)> {
        let sources = self.sources.iter().map(|&(path, text)| (file_name(path).into(), text));
        let queries = self.sheet.split("```sql\n").skip(1).filter_map(|rest| {
            let (query, _) = rest.split_once("```")?;
            Some((query.lines().next()?.strip_prefix(QUERY_MARK)?.to_owned(), query))
        });
        [(self.sheet_name(), self.sheet)].into_iter().chain(sources).chain(queries).collect()
    }
}
