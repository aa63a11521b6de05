//! The guest's memory, with a debugger's rights.

use pwb_emu::inspect::Pause;
use pwb_emu::{PAGE_SIZE, Protection, Space};

/// Reads up to the first byte that cannot be read, and says how many that is, unless it is none.
pub fn read(space: &mut Space, address: u64, into: &mut [u8]) -> Option<usize> {
    match space.peek(address, into) {
        Ok(()) => Some(into.len()),
        Err(bad) => Some(bad.address.wrapping_sub(address) as usize).filter(|&length| length > 0),
    }
}

/// Also writes to code and constants, as `ptrace` does, but never to a shared page that the guest may not write.
pub fn write(space: &mut Space, mut address: u64, mut from: &[u8]) -> Option<()> {
    while !from.is_empty() {
        let (region, start) = (space.region_at(address)?, address - address % PAGE_SIZE);
        let (page, protection) = (start..start + PAGE_SIZE, region.protection);
        let bytes = from.split_off(..from.len().min((page.end - address) as usize))?;
        let must_unlock = !protection.contains(Protection::WRITE) && region.shared_location(address).is_none();
        if must_unlock {
            space.protect(page.clone(), protection | Protection::WRITE);
        }
        let written = space.write(address, bytes);
        if must_unlock {
            space.protect(page.clone(), protection);
        }
        written.ok()?;
        address = page.end;
    }
    Some(())
}

/// At the start of a Linux program, this is on the stack after the lists of the arguments and the environment. GDB finds
/// the program's address and its libraries by it.
pub fn auxiliary_vector(pause: &mut Pause) -> Option<Vec<u8>> {
    let size = pause.isa().pointer_size();
    let addresses = (pause.stack_pointer()..).step_by(size);
    let mut space = pause.space(pause.thread());
    let mut words = addresses.map_while(|address| {
        let mut word = vec![0; size];
        space.peek(address, &mut word).ok().map(|()| word)
    });
    let is_null = |word: &Vec<u8>| word.iter().all(|&byte| byte == 0);
    let _count = words.next()?;
    let (_end_of_arguments, _end_of_environment) = (words.find(is_null)?, words.find(is_null)?);
    let mut vector = Vec::new();
    loop {
        let entry = [words.next()?, words.next()?];
        vector.extend(entry.concat());
        if is_null(&entry[0]) {
            return Some(vector);
        }
    }
}
