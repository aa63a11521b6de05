//! Puts the page, its charting library and its data into one file.
//!
//! The data is gzipped JSON in Base64, so no name or line of source can end its element, whatever it contains.

use std::io::{BufWriter, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::{Serialize, Serializer};
use serde_json::{Map, json};

macro_rules! page_file {
    ($($part:literal),+) => {
        include_str!(concat!("../../page/", $($part),+))
    };
}

macro_rules! modules {
    ($($name:literal)+) => {
        &[$((concat!("pwb/", $name, ".js"), page_file!("src/", $name, ".js"))),+]
    };
}

/// Each module, under the name that others import it by.
const MODULES: &[(&str, &str)] = modules! {
    "dom" "keys" "main" "metrics" "numbers" "route" "sections" "shell"
    "ui/chart" "ui/colours" "ui/event-columns" "ui/flame" "ui/flame-layout" "ui/lanes" "ui/parts" "ui/table" "ui/tip"
    "run/calls" "run/causes" "run/code" "run/events" "run/flame" "run/functions" "run/heading" "run/listing"
    "run/pipeline" "run/run" "run/summary" "run/threads" "run/time" "run/views"
    "diff/change" "diff/flame" "diff/functions" "diff/summary" "diff/views"
    "experiment/chart" "experiment/measuring" "experiment/views"
};

const STYLES: &[&str] = &[
    page_file!("style/theme.css"),
    page_file!("style/shell.css"),
    page_file!("style/parts.css"),
    page_file!("style/flame.css"),
    page_file!("style/code.css"),
    page_file!("style/pipeline.css"),
];

const CHARTS: &str = page_file!("vendor/chart.umd.min.js");
const LICENCES: [(&str, &str); 2] = [
    ("Chart.js", page_file!("vendor/chart.js-LICENSE.md")),
    ("@kurkle/color, within Chart.js", page_file!("vendor/kurkle-color-LICENSE.md")),
];

/// An array whose items are made as they are written. In a `Value`, each number takes 72 bytes.
pub struct Streamed<I>(pub I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Streamed<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

/// The sections of data so far.
#[derive(Default)]
pub struct Document {
    sections: String,
}

impl Document {
    /// Adds a section, which the page unpacks when a view needs it.
    pub fn add(&mut self, name: &str, data: &impl Serialize) {
        let mut packer = GzEncoder::new(Vec::new(), Compression::default());
        let mut buffer = BufWriter::new(&mut packer);
        let written = serde_json::to_writer(&mut buffer, data).map_err(Into::into).and_then(|()| buffer.flush());
        drop(buffer);
        let packed = BASE64_STANDARD.encode(written.and_then(|()| packer.finish()).expect("memory takes any JSON"));
        self.sections += &format!("<script type=\"application/gzip\" id=\"data-{name}\">{packed}</script>\n");
    }

    /// The bytes that the sections take in the file.
    pub fn size(&self) -> usize {
        self.sections.len()
    }

    /// The whole file. `page` is the section that every view needs.
    pub fn finish(mut self, page: impl Serialize) -> String {
        #[derive(Serialize)]
        struct Versioned<T> {
            #[serde(flatten)]
            page: T,
            version: &'static str,
        }
        self.add("page", &Versioned { page, version: env!("CARGO_PKG_VERSION") });
        // An import map lets the modules stay as they are written, with no bundler.
        let as_url = |source| format!("data:text/javascript;charset=utf-8;base64,{}", BASE64_STANDARD.encode(source));
        let imports: Map<_, _> = MODULES.iter().map(|&(name, source)| (name.into(), as_url(source).into())).collect();
        let contents = [
            format!("<style>\n{}</style>\n", STYLES.join("\n")),
            LICENCES.map(|(name, licence)| format!("<!-- {name}\n\n{licence}-->\n")).concat(),
            format!("<script>\n{CHARTS}\n</script>\n"),
            format!("<script type=\"importmap\">{}</script>\n", json!({ "imports": imports })),
            self.sections,
        ];
        page_file!("index.html").replacen("<!-- contents -->", &contents.concat(), 1)
    }
}
