//! The registers as GDB knows them: their order, sizes and types, and where each one's bytes are.

use pwb_counters::{Isa, ThreadId};
use pwb_emu::Register;
use pwb_emu::inspect::Pause;

use super::float_image::{self, MXCSR_OFFSET, STACK_OFFSET, XMM_OFFSET};
use crate::registers;

#[derive(Clone, Copy)]
enum Source {
    /// The low bytes of a register.
    Register(Register),
    /// So many bytes from this offset in what `fxsave` writes.
    Image(usize, usize),
    /// The x87's tag word, of which that image has only a bit for each register.
    Tags,
    /// The system call that Linux would restart. GDB demands it, and there is never one.
    NoCall,
    /// GDB demands it, and pwb does not have it.
    Absent,
}

pub struct Slot {
    /// The name of its group of registers, after `org.gnu.gdb.`.
    feature: &'static str,
    name: String,
    pub size: usize,
    kind: &'static str,
    source: Source,
}

/// GDB's x86 code expects these types of the features that use them.
const TYPES: [(&str, &str); 2] = [
    (
        "i386.core",
        r#"<flags id="eflags" size="4"><field name="CF" start="0" end="0"/><field name="PF" start="2" end="2"/>
<field name="AF" start="4" end="4"/><field name="ZF" start="6" end="6"/><field name="SF" start="7" end="7"/>
<field name="TF" start="8" end="8"/><field name="IF" start="9" end="9"/><field name="DF" start="10" end="10"/>
<field name="OF" start="11" end="11"/></flags>"#,
    ),
    (
        "i386.sse",
        r#"<vector id="v4f" type="ieee_single" count="4"/><vector id="v2d" type="ieee_double" count="2"/>
<vector id="v16i" type="int8" count="16"/><vector id="v8i" type="int16" count="8"/>
<vector id="v4i" type="int32" count="4"/><vector id="v2i" type="int64" count="2"/>
<union id="vec128"><field name="v4_float" type="v4f"/><field name="v2_double" type="v2d"/>
<field name="v16_int8" type="v16i"/><field name="v8_int16" type="v8i"/><field name="v4_int32" type="v4i"/>
<field name="v2_int64" type="v2i"/><field name="uint128" type="uint128"/></union>"#,
    ),
];

const X87_CONTROLS: [(&str, Source); 8] = [
    ("fctrl", Source::Image(0, 2)),
    ("fstat", Source::Image(2, 2)),
    ("ftag", Source::Tags),
    ("fiseg", Source::Image(12, 4)),
    ("fioff", Source::Image(8, 4)),
    ("foseg", Source::Image(20, 4)),
    ("fooff", Source::Image(16, 4)),
    ("fop", Source::Image(6, 2)),
];

fn slot(feature: &'static str, name: impl Into<String>, size: usize, kind: &'static str, source: Source) -> Slot {
    Slot { feature, name: name.into(), size, kind, source }
}

/// In the order of GDB's packets. `has_wide_floats` is MIPS's Status.FR.
pub fn slots(isa: Isa, has_wide_floats: bool) -> Vec<Slot> {
    if isa.is_mips() { mips(has_wide_floats) } else { x86(isa) }
}

fn mips(has_wide_floats: bool) -> Vec<Slot> {
    let word = |feature, name: &str, register| slot(feature, name, 4, "int", Source::Register(register));
    let (size, kind) = if has_wide_floats { (8, "ieee_double") } else { (4, "ieee_single") };
    let mut slots = Vec::from_iter((0..32).map(|n| word("mips.cpu", &format!("r{n}"), Register::General(n))));
    let others = [("lo", Register::Lo(0)), ("hi", Register::Hi(0)), ("pc", Register::Pc)];
    slots.extend(others.map(|(name, register)| word("mips.cpu", name, register)));
    slots.extend(["status", "badvaddr", "cause"].map(|name| slot("mips.cp0", name, 4, "int", Source::Absent)));
    slots.extend((0..32).map(|n| slot("mips.fpu", format!("f{n}"), size, kind, Source::Register(Register::Float(n)))));
    slots.extend([word("mips.fpu", "fcsr", Register::FloatControl), slot("mips.fpu", "fir", 4, "int", Source::Absent)]);
    for n in 1..4 {
        slots.push(word("mips.dsp", &format!("hi{n}"), Register::Hi(n)));
        slots.push(word("mips.dsp", &format!("lo{n}"), Register::Lo(n)));
    }
    slots.push(word("mips.dsp", "dspctl", Register::DspControl));
    slots
}

fn x86(isa: Isa) -> Vec<Slot> {
    let (word, is_long) = (isa.pointer_size(), isa == Isa::X86_64);
    let integer = |(name, register)| {
        let (size, kind) = match register {
            Register::Pc => (word, "code_ptr"),
            Register::General(4 | 5) => (word, "data_ptr"),
            Register::Flags => (4, "eflags"),
            _ => (word, if is_long { "int64" } else { "int32" }),
        };
        slot("i386.core", name, size, kind, Source::Register(register))
    };
    let selector = |(name, n)| slot("i386.core", name, 4, "int32", Source::Register(Register::Selector(n)));
    let stack =
        |n: usize| slot("i386.core", format!("st{n}"), 10, "i387_ext", Source::Image(STACK_OFFSET + 16 * n, 10));
    let xmm = |n: usize| slot("i386.sse", format!("xmm{n}"), 16, "vec128", Source::Image(XMM_OFFSET + 16 * n, 16));
    let base = |(name, n)| slot("i386.segments", name, word, "int", Source::Register(Register::SegmentBase(n)));

    let mut slots = Vec::from_iter(registers::all(isa).into_iter().map(integer));
    slots.extend(["es", "cs", "ss", "ds", "fs", "gs"].into_iter().zip(0..).map(selector));
    slots.extend((0..8).map(stack));
    slots.extend(X87_CONTROLS.map(|(name, source)| slot("i386.core", name, 4, "int", source)));
    slots.extend((0..if is_long { 16 } else { 8 }).map(xmm));
    slots.push(slot("i386.sse", "mxcsr", 4, "int", Source::Image(MXCSR_OFFSET, 4)));
    slots.push(slot("i386.linux", if is_long { "orig_rax" } else { "orig_eax" }, word, "int", Source::NoCall));
    // GDB 13 fails an assertion if an i386 Linux target has these.
    if is_long {
        slots.extend([("fs_base", 4), ("gs_base", 5)].map(base));
    }
    slots
}

/// The target description. With no operating system, GDB leaves stepping to the stub, which can follow an exception.
pub fn xml(isa: Isa, is_bare_metal: bool, slots: &[Slot]) -> String {
    let architecture = match isa {
        Isa::Mips | Isa::Mipsel => "mips",
        Isa::I386 => "i386",
        Isa::X86_64 => "i386:x86-64",
    };
    let system = if is_bare_metal { "none" } else { "GNU/Linux" };
    let mut xml =
        format!(r#"<target version="1.0"><architecture>{architecture}</architecture><osabi>{system}</osabi>"#);
    for group in slots.chunk_by(|a, b| a.feature == b.feature) {
        let feature = group[0].feature;
        xml += &format!(r#"<feature name="org.gnu.gdb.{feature}">"#);
        xml.extend(TYPES.iter().filter(|(user, _)| *user == feature).map(|(_, types)| *types));
        for Slot { name, size, kind, .. } in group {
            xml += &format!(r#"<reg name="{name}" bitsize="{}" type="{kind}"/>"#, size * 8);
        }
        xml += "</feature>";
    }
    xml + "</target>"
}

impl Slot {
    /// Its bytes in the guest's order, unless it is absent.
    pub fn read(&self, pause: &mut Pause, thread: ThreadId) -> Option<Vec<u8>> {
        let value = match self.source {
            Source::Register(register) => pause.register(thread, register).into(),
            Source::Image(offset, length) => float_image::read(pause, thread, offset, length),
            Source::Tags => float_image::tags(pause, thread),
            Source::NoCall => u128::MAX,
            Source::Absent => return None,
        };
        let mut bytes = value.to_le_bytes()[..self.size].to_vec();
        if pause.isa().is_big_endian() {
            bytes.reverse();
        }
        Some(bytes)
    }

    /// Writing what is there already does nothing, since a write ends the block and so could move a count.
    pub fn write(&self, pause: &mut Pause, thread: ThreadId, bytes: &[u8]) {
        if self.read(pause, thread).is_none_or(|old| old == bytes) {
            return;
        }
        let value = number(bytes, pause.isa());
        match self.source {
            Source::Register(register) => pause.set_register(thread, register, value as u64),
            Source::Image(offset, length) => float_image::write(pause, thread, offset, length, value),
            Source::Tags => float_image::set_tags(pause, thread, value),
            Source::NoCall | Source::Absent => {}
        }
    }
}

/// An integer in the guest's byte order.
fn number(bytes: &[u8], isa: Isa) -> u128 {
    let append = |value: u128, byte: &u8| value << 8 | u128::from(*byte);
    if isa.is_big_endian() { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) }
}
