//! The files that describe the made-up machine.

use std::collections::BTreeMap;
use std::path::Path;

use pwb_emu::MEMORY_LIMIT;

use super::Text::{self, Fixed, OfSystem};
use super::{Entry, Listing};
use crate::call::Call;
use crate::clock::{EPOCH, TICKS_PER_SECOND};

pub const STAND_INS: [(&str, &str); 3] = [
    ("/etc/group", "root:x:0:\nguest:x:1000:\n"),
    ("/etc/hosts", "127.0.0.1\tlocalhost pwb\n::1\tlocalhost\n"),
    ("/etc/passwd", "root:x:0:0:root:/root:/bin/sh\nguest:x:1000:1000:guest:/nonexistent:/bin/sh\n"),
];

const FILES: &[(&str, Text)] = &[
    ("/proc/cpuinfo", OfSystem(processors)),
    ("/proc/loadavg", Fixed("0.00 0.00 0.00 1/1 1000\n")),
    ("/proc/meminfo", OfSystem(memory)),
    ("/proc/stat", OfSystem(activity)),
    ("/proc/sys/kernel/hostname", Fixed("pwb\n")),
    ("/proc/sys/kernel/osrelease", Fixed("6.1.0\n")),
    ("/proc/sys/kernel/ostype", Fixed("Linux\n")),
    ("/proc/sys/net/core/somaxconn", Fixed("4096\n")),
    ("/proc/sys/vm/overcommit_memory", Fixed("0\n")),
    ("/proc/uptime", OfSystem(|call| format!("{:.2} 0.00\n", call.now().as_secs_f64()))),
    ("/proc/version", Fixed("Linux version 6.1.0 (pwb) #1 SMP\n")),
    ("/sys/devices/system/cpu/online", OfSystem(processor_range)),
    ("/sys/devices/system/cpu/possible", OfSystem(processor_range)),
    ("/sys/devices/system/cpu/present", OfSystem(processor_range)),
];

/// The files in `folder`, and the subfolders that lead to others.
pub fn entries(folder: &Path) -> Listing {
    let entry = |&(path, text): &(&str, Text)| {
        let mut rest = Path::new(path).strip_prefix(folder).ok()?.iter();
        let name = rest.next()?.to_string_lossy().into_owned();
        Some((name, if rest.next().is_some() { Entry::Folder } else { Entry::Text(text) }))
    };
    FILES.iter().filter_map(entry).collect::<BTreeMap<_, _>>().into_iter().collect()
}

pub fn processor_range(call: &mut Call) -> String {
    match call.kernel.scheduler.cpus() {
        1 => "0\n".into(),
        count => format!("0-{}\n", count - 1),
    }
}

fn processors(call: &mut Call) -> String {
    let (describe, chip) = (call.abi.platform.describe, call.kernel.fs.chip);
    (0..call.kernel.scheduler.cpus() as usize).map(|index| describe(chip, index) + "\n").collect()
}

/// It is all free, as `sysinfo` says too.
fn memory(call: &mut Call) -> String {
    let total = MEMORY_LIMIT.min(call.abi.addresses.end) >> 10;
    let sizes = ["MemTotal:", "MemFree:", "MemAvailable:"].map(|name| (name, total));
    let zeros = ["Buffers:", "Cached:", "SwapTotal:", "SwapFree:", "Shmem:", "SReclaimable:"].map(|name| (name, 0));
    sizes.iter().chain(&zeros).map(|(name, size)| format!("{name:<16}{size:>8} kB\n")).collect()
}

/// The time is spread evenly over the processors.
fn activity(call: &mut Call) -> String {
    let ticks = |time: std::time::Duration| time.as_millis() as u64 * TICKS_PER_SECOND / 1000;
    let (busy, count) = (ticks(call.machine.busy_time()), u64::from(call.kernel.scheduler.cpus()));
    let idle = ticks(call.now()).saturating_sub(busy);
    let line = |name: String, times: u64| format!("cpu{name} {} 0 0 {} 0 0 0 0 0 0\n", busy * times, idle * times);
    let each: String = (0..count).map(|index| line(index.to_string(), 1)).collect();
    format!("{}{each}btime {}\n", line(" ".into(), count), EPOCH.as_secs())
}
