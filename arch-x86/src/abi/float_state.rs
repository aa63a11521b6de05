//! The x87 and SSE registers in a signal frame: what `fxsave` writes, and on i386 what `fsave` writes in front of that.

use pwb_counters::Isa;
use pwb_emu::Cpu;
use pwb_emu::Register::FloatImage;

pub const IMAGE_SIZE: usize = 512;

/// `fsave`'s 108 bytes, the status again, and a zero that says that the image follows.
const LEGACY_SIZE: usize = 112;

/// Where the control word, the status word and each register of the stack are in the two forms, and their sizes.
fn common_parts() -> impl Iterator<Item = (usize, usize, usize)> {
    [(0, 0, 2), (4, 2, 2)].into_iter().chain((0..8).map(|index| (28 + 10 * index, 32 + 16 * index, 10)))
}

const LEGACY_TAGS: usize = 8;
const LEGACY_STATUS: usize = 108;
const IMAGE_TAGS: usize = 4;
const EMPTY_TAG: u16 = 3;

pub fn size(isa: Isa) -> usize {
    if isa == Isa::I386 { LEGACY_SIZE + IMAGE_SIZE } else { IMAGE_SIZE }
}

pub fn save(cpu: &mut dyn Cpu, isa: Isa) -> Vec<u8> {
    let image: Vec<u8> = (0..64).flat_map(|index| cpu.get(FloatImage(index)).to_le_bytes()).collect();
    if isa != Isa::I386 {
        return image;
    }
    let mut legacy = vec![0; LEGACY_SIZE];
    for (to, from, size) in common_parts().chain([(LEGACY_STATUS, 2, 2)]) {
        legacy[to..][..size].copy_from_slice(&image[from..][..size]);
    }
    let empty = (0..8).filter(|index| image[IMAGE_TAGS] >> index & 1 == 0);
    legacy[LEGACY_TAGS..][..2].copy_from_slice(&empty.map(|index| EMPTY_TAG << (2 * index)).sum::<u16>().to_le_bytes());
    [legacy, image].concat()
}

/// Where the two forms differ the older counts, since that is the one that `ucontext_t` shows a handler.
pub fn load(cpu: &mut dyn Cpu, state: &[u8]) {
    let (legacy, image) = state.split_at(state.len() - IMAGE_SIZE);
    let mut image = image.to_vec();
    if !legacy.is_empty() {
        common_parts().for_each(|(from, to, size)| image[to..][..size].copy_from_slice(&legacy[from..][..size]));
        let tags = u16::from_le_bytes([legacy[LEGACY_TAGS], legacy[LEGACY_TAGS + 1]]);
        let used = (0..8).filter(|index| tags >> (2 * index) & EMPTY_TAG != EMPTY_TAG);
        image[IMAGE_TAGS] = used.map(|index| 1 << index).sum();
    }
    for (index, &word) in (0..).zip(image.as_chunks().0) {
        cpu.set(FloatImage(index), u64::from_le_bytes(word));
    }
}

/// A handler starts with an empty stack and the usual control words.
pub fn reset(cpu: &mut dyn Cpu) {
    cpu.set(FloatImage(0), 0x37f);
    cpu.set(FloatImage(3), 0x1f80);
}
