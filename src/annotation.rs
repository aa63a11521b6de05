//! What annotation needs besides the database: the disassemblers, and the places of source files.

use std::path::PathBuf;

use pwb_arch_mips::MipsDecoder;
use pwb_arch_x86::X86Decoder;
use pwb_counters::Isa;
use pwb_counters::profile::{Encoding, Instruction};
use pwb_counters::trace::Transfer;
use pwb_emu::arch::{Condition, Decoder};
use pwb_report::annotation::{Disassembly, SourceFinder, Tools};

use crate::bundled;

const HEADING: &str = "Finding source files";

/// The options of a command that shows source lines.
#[derive(clap::Args, Default)]
pub struct SourcePlaces {
    /// Look in NEW for the files that were compiled in OLD
    #[arg(long, value_name = "OLD=NEW", value_parser = old_and_new, help_heading = HEADING)]
    source_map: Vec<(PathBuf, PathBuf)>,

    /// Also look in this folder, for each file's path or any end of it
    #[arg(long, short = 'I', alias = "include", value_name = "DIR", value_parser = folder, help_heading = HEADING)]
    source_dir: Vec<PathBuf>,
}

fn old_and_new(text: &str) -> Result<(PathBuf, PathBuf), &'static str> {
    let (old, new) = text.split_once('=').ok_or("expected OLD=NEW, such as /build/src=.")?;
    if PathBuf::from(new).exists() { Ok((old.into(), new.into())) } else { Err("NEW does not exist") }
}

fn folder(text: &str) -> Result<PathBuf, &'static str> {
    Some(PathBuf::from(text)).filter(|path| path.is_dir()).ok_or("there is no such folder")
}

impl SourcePlaces {
    pub fn tools(&self) -> Tools {
        let (maps, folders) = (self.source_map.clone(), self.source_dir.clone());
        Tools { disassemble, sources: SourceFinder { maps, folders, bundled: bundled::sources().collect() } }
    }
}

fn disassemble(isa: Isa, instruction: &Instruction) -> Disassembly {
    let decoder: &dyn Decoder = match isa.is_mips() {
        true => &MipsDecoder { big_endian: isa.is_big_endian() },
        false => &X86Decoder { long_mode: isa == Isa::X86_64, counts_accesses: true },
    };
    let mut padded = [0; Encoding::MAX];
    padded[..instruction.bytes.len()].copy_from_slice(&instruction.bytes);
    let branch = decoder.decode(&padded, instruction.compressed).branch;
    let text = decoder.disassemble(&instruction.bytes, instruction.address, instruction.compressed);
    // Every disassembler puts a fixed target last.
    let is_direct = branch.is_some_and(|branch| matches!(branch.transfer, Transfer::Jump | Transfer::Call));
    let operand = text.rsplit(' ').next().filter(|_| is_direct);
    let target = operand.and_then(|operand| u64::from_str_radix(operand.trim_start_matches("0x"), 16).ok());
    Disassembly { text, target, is_conditional: branch.is_some_and(|branch| branch.condition != Condition::Always) }
}
