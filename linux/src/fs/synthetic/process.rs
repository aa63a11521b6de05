//! The files that describe a process or a thread, in the forms that proc(5) gives.

use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use pwb_emu::{Backing, PAGE_SIZE, Protection, Region};
use rustix::io::Errno;

use super::{Task, system};
use crate::address_space::AddressSpace;
use crate::call::{Call, Reply};
use crate::clock::TICKS_PER_SECOND;
use crate::fs::Disk;
use crate::process::{Process, Thread};
use crate::tasks::Tasks;
use crate::user::Ids;

type Writer = fn(&mut Call, Task) -> Reply<Vec<u8>>;

pub const FILES: [(&str, Writer); 8] = [
    ("auxv", |call, task| Ok(call.abi.encoding().integers(call.abi.word(), &memory_of(call, task)?.start.auxiliary))),
    ("cmdline", |call, task| contents(call, task, |memory| memory.start.arguments.clone())),
    ("environ", |call, task| contents(call, task, |memory| memory.start.environment.clone())),
    ("maps", maps),
    ("mounts", |_, _| Ok("/dev/root / ext4 rw 0 0\nproc /proc proc rw 0 0\nsysfs /sys sysfs rw 0 0\n".into())),
    ("stat", stat),
    ("statm", |call, task| Ok(format!("{0} {0} 0 0 0 0 0\n", size(call, task)? / PAGE_SIZE).into())),
    ("status", status),
];

pub fn threads(tasks: &Tasks, pid: u32) -> impl Iterator<Item = &Thread> {
    tasks.get_process(pid).into_iter().flat_map(|process| &process.threads).filter_map(|&id| tasks.get(id))
}

fn process<'a>(call: &'a Call, task: Task) -> Reply<&'a Process> {
    Ok(call.kernel.tasks.get_process(task.pid).ok_or(Errno::SRCH)?)
}

/// Another of the process, if that one has ended.
fn thread<'a>(call: &'a Call, task: Task) -> Option<&'a Thread> {
    threads(&call.kernel.tasks, task.pid).min_by_key(|thread| thread.tid != task.tid)
}

fn memory_of(call: &Call, task: Task) -> Reply<AddressSpace> {
    Ok(process(call, task)?.memory.borrow().clone())
}

fn regions(call: &mut Call, task: Task) -> Reply<Vec<Region>> {
    let (id, end) = (process(call, task)?.memory.borrow().id, call.abi.addresses.end);
    Ok(call.machine.memory().space(id).regions(0..end).cloned().collect())
}

fn size(call: &mut Call, task: Task) -> Reply {
    Ok(regions(call, task)?.iter().map(|region| region.end - region.start).sum())
}

/// Empty if it cannot be read any more.
fn contents(call: &mut Call, task: Task, part: fn(&AddressSpace) -> Range<u64>) -> Reply<Vec<u8>> {
    let memory = memory_of(call, task)?;
    let range = part(&memory);
    let mut bytes = vec![0; (range.end - range.start) as usize];
    let is_read = call.machine.memory().space(memory.id).read(range.start, &mut bytes).is_ok();
    Ok(if is_read { bytes } else { Vec::new() })
}

pub fn name(call: &Call, task: Task) -> String {
    let name = thread(call, task).and_then(|thread| thread.name.split(|&byte| byte == 0).next());
    String::from_utf8_lossy(name.unwrap_or_default()).into()
}

pub fn rename(call: &mut Call, task: Task, name: &[u8]) -> Reply<()> {
    let id = call.kernel.tasks.thread_named(task.tid as i32).ok_or(Errno::SRCH)?;
    call.kernel.tasks.thread(id).set_name(name);
    Ok(())
}

fn state(call: &Call, task: Task) -> &'static str {
    match thread(call, task) {
        None => "Z (zombie)",
        _ if process(call, task).is_ok_and(|process| process.is_stopped) => "T (stopped)",
        Some(thread) if thread.wait.is_blocked => "S (sleeping)",
        Some(_) => "R (running)",
    }
}

fn maps(call: &mut Call, task: Task) -> Reply<Vec<u8>> {
    let (memory, mut text) = (memory_of(call, task)?, Vec::new());
    for region in regions(call, task)? {
        let rights = [(Protection::READ, 'r'), (Protection::WRITE, 'w'), (Protection::EXECUTE, 'x')];
        let rights = String::from_iter(
            rights.map(|(right, letter)| if region.protection.contains(right) { letter } else { '-' }),
        );
        let sharing = if matches!(region.backing, Backing::Shared(_)) { 's' } else { 'p' };
        let (offset, disk, inode, name) = match region.file() {
            Some(file) => {
                let stat = rustix::fs::fstat(file.descriptor());
                let inode = stat.map_or(0, |stat| call.kernel.fs.inodes.of(&stat).number.get());
                (region.offset, Disk::Host as u8, inode, file.guest_path.as_os_str().as_bytes())
            }
            None => (0, 0, 0, memory.name_of(&region).as_bytes()),
        };
        let Region { start, end, .. } = region;
        let line = format!("{start:08x}-{end:08x} {rights}{sharing} {offset:08x} 00:{disk:02x} {inode} ");
        let width = if name.is_empty() { 0 } else { 25 + 6 * call.abi.word() };
        text.extend(format!("{line:width$}").bytes());
        text.extend(name.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\\012"[..]));
        text.push(b'\n');
    }
    Ok(text)
}

fn stat(call: &mut Call, task: Task) -> Reply<Vec<u8>> {
    let (size, count) = (size(call, task)?, threads(&call.kernel.tasks, task.pid).count());
    let time = call.kernel.tasks.named(call.caller, task.pid as i32).map(|process| process.cpu_time(call.machine));
    let (process, start) = (process(call, task)?, memory_of(call, task)?.start);
    // By their numbers in proc(5). The rest are 0.
    let known = [
        (4, process.parent.into()),
        (5, process.group.into()),
        (6, process.session.into()),
        (8, -1),
        (14, time.unwrap_or_default().as_millis() as i64 * TICKS_PER_SECOND as i64 / 1000),
        (18, (20 + process.niceness).into()),
        (19, process.niceness.into()),
        (20, count as i64),
        (23, size as i64),
        (24, (size / PAGE_SIZE) as i64),
        (28, start.stack_pointer as i64),
        (48, start.arguments.start as i64),
        (49, start.arguments.end as i64),
        (50, start.environment.start as i64),
        (51, start.environment.end as i64),
    ];
    let field = |number| format!(" {}", known.iter().find(|field| field.0 == number).map_or(0, |field| field.1));
    let fields: String = (4..=52).map(field).collect();
    Ok(format!("{} ({}) {}{fields}\n", task.tid, name(call, task), &state(call, task)[..1]).into())
}

/// All that is mapped counts as resident.
fn status(call: &mut Call, task: Task) -> Reply<Vec<u8>> {
    let (size, processors) = (format!("{:8} kB", size(call, task)? >> 10), system::processor_range(call));
    let process = process(call, task)?;
    let ids = |Ids([real, effective, saved])| format!("{real}\t{effective}\t{saved}\t{effective}");
    let lines = [
        ("Name", name(call, task).replace('\n', "\\n")),
        ("Umask", format!("{:04o}", process.umask)),
        ("State", state(call, task).into()),
        ("Tgid", task.pid.to_string()),
        ("Pid", task.tid.to_string()),
        ("PPid", process.parent.to_string()),
        ("TracerPid", "0".into()),
        ("Uid", ids(process.credentials.user)),
        ("Gid", ids(process.credentials.group)),
        ("Groups", format!("{} ", process.credentials.group.effective())),
        ("VmSize", size.clone()),
        ("VmRSS", size),
        ("Threads", threads(&call.kernel.tasks, task.pid).count().to_string()),
        ("Cpus_allowed_list", processors.trim_end().into()),
    ];
    Ok(lines.map(|(key, value)| format!("{key}:\t{value}\n")).concat().into())
}
