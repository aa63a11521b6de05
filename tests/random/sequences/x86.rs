//! Writes x86 sequences that never depend on a flag which the manuals leave undefined.

use fastrand::Rng;

use super::{SEQUENCES, displacement, expand, site};
use crate::seeds::{one_in, pick};

const CF: u32 = 1;
const PF: u32 = 4;
const AF: u32 = 0x10;
const ZF: u32 = 0x40;
const SF: u32 = 0x80;
const OF: u32 = 0x800;
const ALL: u32 = CF | PF | AF | ZF | SF | OF;

/// Each with the flags that it reads.
const CONDITIONS: [(&str, u32); 8] =
    [("o", OF), ("b", CF), ("e", ZF), ("be", CF | ZF), ("s", SF), ("p", PF), ("l", SF | OF), ("le", SF | OF | ZF)];

/// Instructions, with the flags that they read, always write, and may leave undefined.
///
/// At the size chosen for the form, `%r` is a register, `%s` the same one each time, `%m` memory and `%x` either, and
/// `%z` is its suffix. `%d`, `%b` and `%p` are registers of 32 bits, 8 bits and a pointer's size. `%u` is memory of
/// any size, `%v` an XMM register, `%w` that or aligned memory, and `%k` an MMX register. `%a` is an address in the
/// arena, `%i` and `%n` are numbers, `%t` is a register of the x87, and `%c` is a condition.
type Form = (&'static str, u32, u32, u32);

const ANY_SIZE: &[Form] = &[
    ("add|sub|cmp %x, %r|%i", 0, ALL, 0),
    ("add|sub|cmp %r, %x", 0, ALL, 0),
    ("adc|sbb %x, %r|%i", CF, ALL, 0),
    ("adc|sbb %s, %x|%s", CF, ALL, 0),
    ("and|or|xor|test %x, %r|%i", 0, ALL, AF),
    ("and|or|xor|test %s, %x|%s", 0, ALL, AF),
    ("mov %x, %r|%i", 0, 0, 0),
    ("mov %r, %m", 0, 0, 0),
    ("mov|xchg %m, %r", 0, 0, 0),
    ("xchg %r, %r", 0, 0, 0),
    ("xadd|cmpxchg %x, %r", 0, ALL, 0),
    ("lock add|sub|xadd|cmpxchg %m, %r", 0, ALL, 0),
    ("lock adc|sbb %m, %r|%i", CF, ALL, 0),
    ("lock and|or|xor %m, %r", 0, ALL, AF),
    ("lock neg|inc|dec|not %m", 0, 0, 0),
    ("inc|dec %x", 0, ALL & !CF, 0),
    ("neg %x", 0, ALL, 0),
    ("not %x", 0, 0, 0),
    ("shl|shr|sar %x, 1", 0, ALL, AF),
    ("shl|shr|sar %x, 2|5|7", 0, ALL, AF | OF),
    ("rol|ror %x, 1", 0, CF | OF, 0),
    ("rol|ror %x, cl|%n", 0, 0, OF),
    ("rcl|rcr %x, 1|cl|%n", CF, 0, OF),
    ("mul|imul %x", 0, ALL, ALL & !(CF | OF)),
    ("shr edx, 28; and ah, 3; div|idiv %x", 0, 0, ALL),
    ("set%c %b", 0, 0, 0),
    ("set%c %u", 0, 0, 0),
    ("mov esi, %a; mov edi, %a; movs%z|stos%z|lods%z", 0, 0, 0),
    ("mov esi, %a; mov edi, %a; mov ecx, %n; cld|std ; rep movs%z|stos%z", 0, 0, 0),
    ("lea esi, [arena + 8180 + %n]; lea edi, [esi + %n]; mov ecx, 0|1|5 ; repe|repne cmps%z|scas%z", 0, 0, 0),
];

const WIDE: &[Form] = &[
    ("imul %r, %x", 0, ALL, ALL & !(CF | OF)),
    ("imul %r, %x, %i", 0, ALL, ALL & !(CF | OF)),
    ("cmov%c %r, %x", 0, 0, 0),
    ("movzx|movsx %r, %b", 0, 0, 0),
    ("movzx|movsx %r, byte ptr %u", 0, 0, 0),
    ("movzx|movsx %d, word ptr %u", 0, 0, 0),
    ("lea %r, [%p + %p * 1|2|4|8 + %i]", 0, 0, 0),
    ("bt|bts|btr|btc %r, %r", 0, CF, ALL & !(CF | ZF)),
    ("bt|bts|btr|btc %x, %n", 0, CF, ALL & !(CF | ZF)),
    ("or %s, 0x100; bsf|bsr %r, %s", 0, ALL, ALL & !ZF),
    ("lzcnt|tzcnt %r, %x", 0, ALL, ALL & !(CF | ZF)),
    ("popcnt %r, %x", 0, ALL, 0),
    ("shld|shrd %x, %r, 1|9|15", 0, ALL, AF | OF),
    ("shl|shr|sar %d|%p , cl", 0, 0, AF | OF),
    ("shld|shrd %d, %d, cl", 0, 0, AF | OF),
    ("bswap %d|%p", 0, 0, 0),
    ("cbw|cwde|cwd|cdq|std|cld|nop", 0, 0, 0),
    ("clc|stc", 0, CF, 0),
    ("cmc", CF, CF, 0),
    ("lahf", ALL & !OF, 0, 0),
    ("sahf", 0, ALL & !OF, 0),
    ("pushf; pop %p", ALL, 0, 0),
    ("push|pop %p", 0, 0, 0),
    ("push|pop %u", 0, 0, 0),
    ("mov|xchg ah|ch|dh , al|dl|ah|ch", 0, 0, 0),
    ("add|sub ah|ch|dl , al|dh|ah", 0, ALL, 0),
    ("movbe %r, %m", 0, 0, 0),
    ("movbe %m, %r", 0, 0, 0),
    ("movsx %s, %b; bt|bts|btr|btc [arena + 8190|4096|12280 ], %s", 0, 0, ALL & !(CF | ZF)),
    ("loop|jecxz 1f; not %r; 1:", 0, 0, 0),
    ("loope|loopne 1f; not %r; 1:", ZF, 0, 0),
    ("and eax, 0x8d5; push xax; popf", 0, ALL, 0),
    ("ON_I386( daa|das|aaa|aas )", CF | AF, 0, ALL & !(CF | AF)),
    ("ON_I386( aam|aad )", 0, 0, CF | AF | OF),
    ("ON_X86_64( cmpxchg16b [arena + 8192|8200|4080|12288 ] )", 0, 0, 0),
    ("cmpxchg8b %u", 0, ZF, 0),
    ("crc32 %d, %d", 0, 0, 0),
    ("ud2", 0, 0, 0),
    // sched_yield
    ("ON_I386( mov eax, 158; int 0x80 ) ON_X86_64( mov eax, 24; syscall )", ALL, 0, 0),
];

const FLOAT: &[Form] = &[
    (
        "addps|subpd|mulps|divpd|sqrtps|minpd|cmpltps|cvtdq2ps|cvttps2dq|haddps|unpcklps|andnps|xorps|movaps %v, %w",
        0,
        0,
        0,
    ),
    (
        "addsd|subss|mulsd|divss|sqrtsd|maxsd|cvtss2sd|cvtsd2ss|movss|movsd|movq|movups|pmovzxbw|movddup %v, %v|%u",
        0,
        0,
        0,
    ),
    ("paddb|psubusw|pmulld|pmaddwd|pcmpeqb|pxor|por|pshufb|packsswb|punpckhbw|psllq|pminub|movdqa %v, %w", 0, 0, 0),
    ("pshufd|shufps|palignr|pblendw|roundpd|insertps %v, %v, %n", 0, 0, 0),
    ("psrlw|pslld|psrldq %v, %n", 0, 0, 0),
    ("movups|movdqu|movq|movss|movhps %u, %v", 0, 0, 0),
    ("movaps|movdqa %w, %v", 0, 0, 0),
    ("comisd|ucomiss|ptest %v, %v", 0, ALL, 0),
    ("pcmpistri|pcmpistrm %v, %v|%u , %n", 0, ALL, 0),
    ("movd|cvtsi2sd|cvtsi2ss %v, %d", 0, 0, 0),
    ("movd|pmovmskb|movmskps|cvttsd2si|cvtss2si %d, %v", 0, 0, 0),
    ("pinsrw %v, %d, %n", 0, 0, 0),
    ("stmxcsr|fnstcw|fnstsw %u", 0, 0, 0),
    ("fld|fild|fadd|fmul|fsubr|fidiv|fst|fstp|fistp|fcomp dword ptr %u", 0, 0, 0),
    ("fld|fild|fdiv|fstp|fisttp qword ptr %u", 0, 0, 0),
    ("fld|fstp tbyte ptr %u", 0, 0, 0),
    ("fadd|fsub|fmul|fdivr st, %t", 0, 0, 0),
    ("faddp|fmulp|fdivp %t, st", 0, 0, 0),
    ("fld|fxch|fstp|fucom %t", 0, 0, 0),
    ("fld1|fldpi|fchs|fabs|fsqrt|frndint|fxam", 0, 0, 0),
    ("fnstsw ax", 0, 0, 0),
    ("fcomi|fucomip st, %t", 0, ALL, 0),
    ("fcmovb|fcmovne|fcmovu st, %t", CF | ZF | PF, 0, 0),
    ("paddw|pmullw|movq %k, %k|%u ; movd %d, %k; emms", 0, 0, 0),
];

const START: &str = r#"#include "x86.inc"
#ifdef __x86_64__
#define ON_X86_64(...) __VA_ARGS__
#define ON_I386(...)
#else
#define ON_X86_64(...)
#define ON_I386(...) __VA_ARGS__
#endif
#define HERE
.lcomm rounds, 4
"#;

struct Writer<'a> {
    rng: &'a mut Rng,
    is_64_bit: bool,
    /// By number. The register that points to the middle of the arena is not among them.
    registers: Vec<usize>,
    base: usize,
    float_share: u32,
    undefined: u32,
    text: String,
    labels: usize,
}

pub fn program(rng: &mut Rng, is_64_bit: bool) -> String {
    let text = START.into();
    let mut writer =
        Writer { rng, is_64_bit, registers: vec![], base: 0, float_share: 0, undefined: 0, text, labels: 0 };
    (0..SEQUENCES).for_each(|index| writer.sequence(index));
    writer.text
}

fn name(number: usize, bits: u32) -> String {
    let word = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"].get(number);
    match (word, bits) {
        (Some(word), 8) => format!("{}l", word.trim_end_matches('x')),
        (Some(word), _) => format!("{}{word}", ["", "e", "r"][bits as usize / 32]),
        (None, _) => format!("r{number}{}", ["b", "w", "d", ""][bits.ilog2() as usize - 3]),
    }
}

impl Writer<'_> {
    fn pointer_bits(&self) -> u32 {
        if self.is_64_bit { 64 } else { 32 }
    }

    fn sequence(&mut self, index: usize) {
        self.base = pick(self.rng, if self.is_64_bit { &[3, 5, 12, 13] } else { &[3, 5] });
        let all = (0..self.pointer_bits() as usize / 4).filter(|number| ![4, self.base].contains(number));
        self.registers = all.take(pick(self.rng, &[3, 6, 14])).collect();
        (self.float_share, self.undefined) = (pick(self.rng, &[0, 0, 20, 80]), 0);
        let base = name(self.base, 32);
        self.text += &format!("sequence{index}: mov {base}, [middle]; lea esp, [{base} + 2048]\n");
        (0..self.rng.u32(1..6)).for_each(|_| self.piece());
        self.text += &format!("cld; jmp back\nform \"jmp sequence{index}\", {}\n", self.undefined);
    }

    fn piece(&mut self) {
        self.labels += 1;
        let label = format!(".L{}", self.labels);
        match self.rng.u32(..8) {
            0 => {
                self.text += &format!("mov dword ptr [rounds], 3; {label}:\n");
                self.straight();
                self.text += &format!("sub dword ptr [rounds], 1; jnz {label}\n");
                self.undefined = 0;
            }
            1 => self.text += &format!("call {label}; jmp 1f; {label}: ret; 1:\n"),
            2..5 => {
                self.straight();
                let Some(condition) = condition(self.rng, self.undefined) else { return };
                self.text += &format!("j{condition} {label}\n");
                let if_taken = self.undefined;
                self.straight();
                self.text += &format!("{label}:\n");
                self.undefined |= if_taken;
            }
            _ => self.straight(),
        }
    }

    fn straight(&mut self) {
        for _ in 0..pick(self.rng, &[1, 2, 4, 8, 16, 40]) {
            let bits = pick(self.rng, &[8, 16, 32, 32, self.pointer_bits(), self.pointer_bits()]);
            let table = match self.rng.u32(..100) {
                chance if chance < self.float_share => FLOAT,
                _ if bits > 8 && self.rng.bool() => WIDE,
                _ => ANY_SIZE,
            };
            let form = pick(self.rng, table);
            self.write(form, bits);
        }
    }

    /// Leaves out a form that would read an undefined flag.
    fn write(&mut self, (form, reads, writes, undefines): Form, bits: u32) {
        let Some(condition) = condition(self.rng, self.undefined).or((!form.contains("%c")).then(String::new)) else {
            return;
        };
        if reads & self.undefined != 0 {
            return;
        }
        let (registers, pointer_bits) = (&self.registers, self.pointer_bits());
        let register = |rng: &mut Rng, bits| match pick(rng, registers) {
            number @ 4.. if bits == 8 && pointer_bits == 32 => ["ah", "ch", "dh"][number % 3].to_owned(),
            number => name(number, bits),
        };
        let (same, mut before, mut may_fault) = (register(self.rng, bits), String::new(), false);
        let mut memory = |rng: &mut Rng, alignment: i32| {
            let ((displacement, is_risky), base) = (displacement(rng), name(self.base, pointer_bits));
            may_fault |= is_risky || alignment == 16;
            let displacement =
                if alignment == 16 && one_in(rng, 20) { displacement } else { displacement & -alignment };
            match rng.u32(..6) {
                0 => format!("[arena + {}]", 8192 + displacement),
                1 if alignment == 1 => {
                    let index = pick(rng, registers);
                    before += &format!("movzx {}, {}; ", name(index, 32), register(rng, 8));
                    format!("[{base} + {} * {} + {displacement}]", name(index, pointer_bits), 1 << rng.u32(..4))
                }
                _ => format!("[{base} + {displacement}]"),
            }
        };
        // Some hosts punish a locked access that crosses a line.
        let alignment = if form.contains("lock") || form.contains("|xchg") { 8 } else { 1 };
        let size = bits.ilog2() as usize - 3;
        let code = expand(self.rng, form, |rng, letter| match (letter, rng.bool()) {
            ('r', _) | ('x', true) => register(rng, bits),
            ('m' | 'x', _) => format!("{} ptr {}", ["byte", "word", "dword", "qword"][size], memory(rng, alignment)),
            ('s', _) => same.clone(),
            ('z', _) => ["b", "w", "d", "q"][size].into(),
            ('d', _) => register(rng, 32),
            ('b', _) => register(rng, 8),
            ('p', _) => register(rng, pointer_bits),
            ('u', _) => memory(rng, 1),
            ('v', _) | ('w', true) => format!("xmm{}", pick(rng, registers)),
            ('w', _) => memory(rng, 16),
            ('k', _) => format!("mm{}", rng.u32(..3)),
            ('t', _) => format!("st({})", rng.u32(..3)),
            ('a', _) => format!("offset arena + {}", 8192 + displacement(rng).0),
            ('i', _) => (pick(rng, &[0, 1, -1, 77, i32::MIN, i32::MAX, 0x1234_5678]) >> (32 - bits.min(32))
                | rng.i32(0..2))
            .to_string(),
            ('n', _) => rng.u32(..20).to_string(),
            ('c', _) => condition.clone(),
            _ => unreachable!("%{letter}"),
        });
        self.text += &site(&(before + &code), self.undefined | undefines);
        self.undefined = self.undefined & !(if may_fault { 0 } else { writes }) | undefines;
    }
}

fn condition(rng: &mut Rng, undefined: u32) -> Option<String> {
    let usable = Vec::from_iter(CONDITIONS.iter().filter(|(_, reads)| reads & undefined == 0));
    Some(format!("{}{}", pick(rng, &["", "n"]), rng.choice(usable)?.0))
}
