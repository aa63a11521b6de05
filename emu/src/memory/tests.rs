use std::io::Write;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use super::*;

const PAGE: u64 = PAGE_SIZE;
const READ_WRITE: Protection = Protection::READ.union(Protection::WRITE);

fn region(pages: Range<u64>, backing: Backing) -> Region {
    Region { start: pages.start * PAGE, end: pages.end * PAGE, protection: READ_WRITE, backing, offset: 0 }
}

fn memory_with(region: Region) -> (Memory, SpaceId) {
    let mut memory = Memory::new(MEMORY_LIMIT).unwrap();
    let id = memory.create_space();
    memory.space(id).map(region);
    (memory, id)
}

fn file(contents: &[u8]) -> Rc<MappedFile> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(contents).unwrap();
    MappedFile::new(Rc::new(file), "guest".into(), "host".into())
}

fn byte(space: &mut Space, address: u64) -> Result<u8, Refusal> {
    let mut byte = [0];
    space.read(address, &mut byte).map(|()| byte[0]).map_err(|bad| bad.cause)
}

#[test]
fn regions_split_and_join_again() {
    let (mut memory, id) = memory_with(region(1..5, Backing::Zeros));
    let mut space = memory.space(id);
    space.protect(2 * PAGE..3 * PAGE, Protection::READ);
    assert_eq!(space.region_count(), 3);
    let refused = BadAccess { address: 2 * PAGE, needed: Protection::WRITE, cause: Refusal::Protected };
    assert_eq!(space.write(2 * PAGE - 1, &[1, 2]), Err(refused));
    space.protect(2 * PAGE..3 * PAGE, READ_WRITE);
    assert_eq!(space.region_count(), 1);
    space.unmap(2 * PAGE..3 * PAGE);
    assert_eq!([byte(&mut space, 2 * PAGE - 1), byte(&mut space, 2 * PAGE)], [Ok(1), Err(Refusal::Unmapped)]);
}

#[test]
fn a_moved_file_mapping_keeps_its_offsets_and_changes() {
    let contents = [[1; PAGE as usize].as_slice(), &[2; PAGE as usize], &[3]].concat();
    let (mut memory, id) = memory_with(region(1..5, Backing::File(file(&contents))));
    let mut space = memory.space(id);
    space.write(2 * PAGE, &[9]).unwrap();
    space.relocate(2 * PAGE..5 * PAGE, 10 * PAGE);
    let seen = [10 * PAGE, 11 * PAGE, 11 * PAGE + 1, 12 * PAGE, 2 * PAGE].map(|address| byte(&mut space, address));
    assert_eq!(seen, [Ok(9), Ok(3), Ok(0), Err(Refusal::BeyondFile), Err(Refusal::Unmapped)]);
    space.discard(10 * PAGE..11 * PAGE);
    assert_eq!(byte(&mut space, 10 * PAGE), Ok(2));
}

#[test]
fn a_fork_copies_private_pages_and_shares_the_others() {
    let (mut memory, parent) = memory_with(region(1..2, Backing::Zeros));
    memory.space(parent).map(region(2..3, Backing::Shared(SharedPages::anonymous())));
    memory.space(parent).write(2 * PAGE - 1, &[1, 1]).unwrap();
    let child = memory.fork_space(parent);
    memory.space(child).write(2 * PAGE - 1, &[2, 2]).unwrap();
    memory.space(child).unmap(0..3 * PAGE);
    assert_eq!([2 * PAGE - 1, 2 * PAGE].map(|address| byte(&mut memory.space(parent), address)), [Ok(1), Ok(2)]);
}

#[test]
fn a_freed_frame_is_used_again_and_starts_as_zeros() {
    let (mut memory, id) = memory_with(region(1..2, Backing::Shared(SharedPages::anonymous())));
    let mut space = memory.space(id);
    space.write(PAGE, &[1]).unwrap();
    let (frame, _) = space.resolve(PAGE, Protection::READ).unwrap();
    space.map(region(1..2, Backing::Zeros));
    assert_eq!((space.resolve(PAGE, Protection::READ).unwrap().0, byte(&mut space, PAGE)), (frame, Ok(0)));
}

#[test]
fn only_written_pages_go_back_to_the_file_and_it_keeps_its_size() {
    let mapped = file(&[1; PAGE as usize + 2]);
    let (mut memory, id) =
        memory_with(region(1..3, Backing::Shared(SharedPages::of_file(mapped.clone(), Rc::default(), true))));
    let mut space = memory.space(id);
    assert_eq!(space.resolve(PAGE, Protection::READ).unwrap().1, Protection::READ, "the first store must be noticed");
    space.write(2 * PAGE + 1, &[2, 2]).unwrap();
    mapped.file.write_at(&[3], 0).unwrap();
    space.unmap(0..3 * PAGE);
    assert_eq!(mapped.contents().unwrap(), [&[3], &[1; PAGE as usize][..], &[2]].concat());
}
