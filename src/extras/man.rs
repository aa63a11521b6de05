//! Man pages. clap_mangen writes most of each, but would run the examples together into one paragraph.

use std::io;

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

/// The file name and the text of a page for the program, and of one for each of its commands.
pub fn pages(program: Command) -> Vec<(String, Vec<u8>)> {
    let mut program = program.disable_help_subcommand(true).subcommand_help_heading("COMMANDS");
    program.build();
    let commands = [&program].into_iter().chain(program.get_subcommands());
    commands.map(|command| page(command.clone()).expect("writing to memory succeeds")).collect()
}

fn page(mut command: Command) -> io::Result<(String, Vec<u8>)> {
    let is_program = command.has_subcommands();
    let (notes, mut sections) = after_help(&command);
    sections.control("SH", ["SEE ALSO"]);
    sections.text(if is_program {
        vec![roman("The manual, which starts at README.md. Packages put it in share/doc/pwb.")]
    } else {
        vec![bold("pwb"), roman("(1)")]
    });

    // The default synopsis lists every option.
    let usage = command.render_usage().to_string().replacen("Usage:", "", 1);
    let source = concat!("pwb ", env!("CARGO_PKG_VERSION"));
    // An empty date would be left out, and the fields after it would move up.
    let man = Man::new(command.override_usage(usage)).date(" ").source(source).manual("pwb manual");
    let mut text = Vec::new();
    man.render_title(&mut text)?;
    man.render_name_section(&mut text)?;
    man.render_synopsis_section(&mut text)?;
    man.render_description_section(&mut text)?;
    notes.to_writer(&mut text)?;
    man.render_options_section(&mut text)?;
    if is_program {
        man.render_subcommands_section(&mut text)?;
    }
    sections.to_writer(&mut text)?;
    Ok((man.get_filename(), text))
}

/// What `--help` ends with: its sentences, and its headings with the indented lines beneath them.
fn after_help(command: &Command) -> (Roff, Roff) {
    let (mut notes, mut sections) = (Roff::new(), Roff::new());
    for line in command.get_after_help().unwrap_or(&"".into()).to_string().lines().filter(|line| !line.is_empty()) {
        if let Some(item) = line.strip_prefix("  ") {
            match item.split_once("  ") {
                Some((term, meaning)) => sections.control("TP", []).text([bold(term)]).text([roman(meaning.trim())]),
                None => sections.control("br", []).text([bold(item)]),
            };
        } else if let Some(heading) = line.strip_suffix(':') {
            sections.control("SH", [heading.to_uppercase().as_str()]);
        } else {
            notes.control("PP", []).text([roman(line)]);
        }
    }
    (notes, sections)
}
