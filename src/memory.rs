//! Keeps pwb within the memory that the host allows it. docs/limits.md gives the rules.
//!
//! The guest gets a share, so that pwb has room to store its counts. A watcher ends the run if pwb's own tables use that
//! room up. If an allocation fails all the same, pwb says so and exits; SQLite's journal undoes a half-stored run.

use std::alloc::{GlobalAlloc, Layout, System};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{fs, thread};

use pwb_emu::{MEMORY_LIMIT, PAGE_SIZE};
use rustix::process::{Resource, getrlimit};

use crate::FAILURE;

/// The lowest `ulimit` under which a run is started.
const FEWEST_ADDRESSES: u64 = 256 << 20;
/// pwb keeps half of a cap for itself, but no more than this.
const OWN_SHARE: u64 = 2 << 30;
/// How often the watcher looks.
const GLANCE: Duration = Duration::from_millis(10);

/// The most memory that the host allows.
struct Cap {
    bytes: u64,
    source: &'static str,
    counted: Counted,
}

/// What a cap applies to, as a column of `/proc/self/statm`.
#[derive(Clone, Copy, PartialEq)]
enum Counted {
    Addresses = 0,
    Resident = 1,
    Writable = 5,
}

/// How many machines the process may have at once.
static MACHINES: AtomicU64 = AtomicU64::new(1);

/// The caps on memory that is reserved, whether or not it is used.
fn ulimits() -> impl Iterator<Item = Cap> {
    let limits = [(Resource::As, "ulimit -v", Counted::Addresses), (Resource::Data, "ulimit -d", Counted::Writable)];
    limits.into_iter().filter_map(|(it, source, counted)| Some(Cap { bytes: getrlimit(it).current?, source, counted }))
}

/// The tightest cap, unless it leaves the guest [`MEMORY_LIMIT`].
static CAP: LazyLock<Option<Cap>> = LazyLock::new(|| {
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let caps = [(cgroup_cap(&groups, "/sys/fs/cgroup".as_ref()), "the control group"), (installed(), "RAM and swap")];
    let caps = caps.map(|(bytes, source)| Some(Cap { bytes: bytes?, source, counted: Counted::Resident }));
    ulimits()
        .chain(caps.into_iter().flatten())
        .min_by_key(Cap::guest_share)
        .filter(|it| it.guest_share() < MEMORY_LIMIT)
});

impl Cap {
    /// In whole MiB.
    fn guest_share(&self) -> u64 {
        let machines = if self.counted == Counted::Resident { 1 } else { MACHINES.load(Ordering::Relaxed) };
        ((self.bytes - OWN_SHARE.min(self.bytes / 2)) / machines) >> 20 << 20
    }

    fn is_nearly_reached(&self) -> bool {
        let sizes = fs::read_to_string("/proc/self/statm").unwrap_or_default();
        let pages = sizes.split(' ').nth(self.counted as usize).and_then(|pages| pages.parse::<u64>().ok());
        pages.is_some_and(|pages| pages * PAGE_SIZE > self.bytes - OWN_SHARE.min(self.bytes) / 8)
    }
}

fn installed() -> Option<u64> {
    // SAFETY: zeros are a valid `sysinfo`, which the call only fills in.
    let (status, host) = unsafe {
        let mut host: libc::sysinfo = std::mem::zeroed();
        (libc::sysinfo(&mut host), host)
    };
    (status == 0).then(|| (host.totalram + host.totalswap) * u64::from(host.mem_unit))
}

/// The lowest cap of the control groups in the text of `/proc/self/cgroup`, and of those above them.
fn cgroup_cap(groups: &str, mounts: &Path) -> Option<u64> {
    let caps = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (mount, file) = match controllers {
            "" => (mounts.to_owned(), "memory.max"),
            "memory" => (mounts.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let cap = |group| fs::read_to_string(mount.join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group).ancestors().filter_map(cap).min()
    });
    caps.min()
}

/// The memory of a run.
pub fn budget() -> anyhow::Result<pwb_emu::Budget> {
    static IS_SPENT: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
        let watch = || {
            while let Some(cap) = &*CAP {
                thread::sleep(GLANCE);
                IS_SPENT.store(cap.is_nearly_reached(), Ordering::Relaxed);
            }
        };
        // Without a watcher the guest is still held to its share.
        let _ = thread::Builder::new().name("memory".into()).stack_size(1 << 16).spawn(watch);
        Arc::default()
    });
    if let Some(Cap { bytes, source, .. }) = ulimits().min_by_key(|cap| cap.bytes) {
        let (needed, allowed) = (FEWEST_ADDRESSES >> 20, bytes >> 20);
        anyhow::ensure!(allowed >= needed, "a run needs {needed} MiB of memory, and {source} allows {allowed} MiB");
        share_heap();
    }
    let budget = |cap: &Cap| pwb_emu::Budget { guest_bytes: cap.guest_share(), is_spent: IS_SPENT.clone() };
    Ok(CAP.as_ref().map(budget).unwrap_or_default())
}

/// Leaves room for so many machines at once. Call it before the first is made.
pub fn expect_machines(count: u64) {
    MACHINES.store(count, Ordering::Relaxed);
}

/// Has new threads use one heap, so that what one has freed serves the others. A heap of its own also reserves 64 MiB.
/// This suits a single run, whose threads seldom allocate at the same time.
pub fn share_heap() {
    // SAFETY: this only sets a number.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
}

/// Whether at least so many bytes may be reserved.
pub fn may_reserve(bytes: u64) -> bool {
    ulimits().all(|cap| cap.bytes >= bytes)
}

/// Names the limit that a run has reached.
pub fn describe_limit() -> String {
    let Some(cap) = &*CAP else { return format!("the limit of {} GiB of guest memory", MEMORY_LIMIT >> 30) };
    let (all, share) = (cap.bytes >> 20, cap.guest_share() >> 20);
    format!("the limit on memory ({all} MiB by {}, of which the guest may have {share} MiB)", cap.source)
}

/// The system's allocator, with a plain end in place of Rust's abort.
struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

#[inline]
fn checked(memory: *mut u8, size: usize) -> *mut u8 {
    // So large a request is for the contents of a file, and its maker can do without.
    if memory.is_null() && (size as u64) < OWN_SHARE {
        let _ = rustix::io::write(rustix::stdio::stderr(), b"pwb: out of memory; nothing that was stored is lost\n");
        // SAFETY: it may be called at any time, and unlike `exit` it runs nothing that could allocate.
        unsafe { libc::_exit(FAILURE.into()) }
    }
    memory
}

// SAFETY: each request is passed on to the system's allocator unchanged, and its caller upholds the same contract.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { System.realloc(memory, layout, size) }, size)
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_cap_above_a_control_group_counts() {
        let mounts = tempfile::tempdir().unwrap();
        let files = [
            ("jobs/memory.max", "500\n"),
            ("jobs/7/memory.max", "max\n"),
            ("other/memory.max", "100\n"),
            ("memory/memory.limit_in_bytes", "300\n"),
        ];
        for (path, text) in files.map(|(path, text)| (mounts.path().join(path), text)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        assert_eq!(cgroup_cap("0::/jobs/7\n", mounts.path()), Some(500));
        assert_eq!(cgroup_cap("0::/\n", mounts.path()), None);
        // In a container of the first version, the group's own folder is mounted as the top.
        assert_eq!(cgroup_cap("4:memory:/docker/ab12\n1:cpu:/other\n0::/\n", mounts.path()), Some(300));
    }
}
