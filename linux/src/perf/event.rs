//! The descriptor of a perf event: reading it, and its `ioctl` requests.

use pwb_counters::ThreadId;
use pwb_emu::Machine;
use rustix::io::Errno;

use super::attributes::*;
use super::context::{Group, Member, Reading};
use crate::abi::generic::POLLHUP;
use crate::call::{Call, Pointer, Reply, require};
use crate::file::FileObject;

#[derive(Default)]
pub struct Event {
    pub(super) id: u64,
    pub(super) attributes: Attributes,
    /// The thread that it was opened for.
    pub(super) thread: ThreadId,
    /// The thread that opened it.
    pub(super) owner: ThreadId,
}

impl Event {
    fn is_in(&self, group: &Group) -> bool {
        group.0.iter().any(|member| member.is(self))
    }

    /// The count and the two times as the guest reads them, over all threads.
    fn totals(&self, call: &mut Call) -> [u64; 3] {
        let mut reading = Reading::default();
        let members = call.kernel.perf.contexts.values_mut().flat_map(|context| context.members());
        members.filter(|member| member.is(self)).for_each(|member| member.add_to(&mut reading, call.machine));
        let time = |cycles| call.machine.time_of(cycles).as_nanos() as u64;
        let count = if self.attributes.measure.is_time { time(reading.count) } else { reading.count };
        [count, time(reading.enabled), time(reading.running)]
    }

    /// What a read gives, which is nothing for a pinned event that found no counter.
    fn words(&self, call: &mut Call) -> Vec<u64> {
        let context = call.kernel.perf.contexts.get_mut(&self.thread).expect("an open event has a context");
        context.forget_closed();
        let group = context.groups.iter().find(|group| self.is_in(group)).expect("an open event is in a group");
        if group.0[0].is(self) && group.0[0].has_failed() {
            return Vec::new();
        }
        let events: Vec<_> = group.0.iter().filter_map(Member::event).collect();

        let format = self.attributes.read_format;
        let chosen = |words: [(u64, u64); 2]| words.into_iter().filter(|word| format & word.0 != 0).map(|word| word.1);
        let times = |[_, on, running]: [u64; 3]| chosen([(FORMAT_TIME_ENABLED, on), (FORMAT_TIME_RUNNING, running)]);
        let labels = |event: &Self| chosen([(FORMAT_ID, event.id), (FORMAT_LOST, 0)]);
        if format & FORMAT_GROUP == 0 {
            let totals = self.totals(call);
            return [totals[0]].into_iter().chain(times(totals)).chain(labels(self)).collect();
        }
        let head = [events.len() as u64].into_iter().chain(times(events[0].totals(call)));
        head.chain(events.iter().flat_map(|event| [event.totals(call)[0]].into_iter().chain(labels(event)))).collect()
    }
}

impl FileObject for Event {
    fn anonymous_name(&self) -> &'static str {
        "perf_event"
    }

    fn read(&self, call: &mut Call, _: u64, buffer: &mut [u8]) -> Reply<usize> {
        let mut bytes = Vec::new();
        self.words(call).into_iter().for_each(|word| call.abi.encoding().push(&mut bytes, 8, word));
        buffer.get_mut(..bytes.len()).ok_or(Errno::NOSPC)?.copy_from_slice(&bytes);
        Ok(bytes.len())
    }

    /// As for any event that has no buffer for samples.
    fn events(&self, _: &mut Call, _: u32) -> Reply<u32> {
        Ok(POLLHUP)
    }
}

/// Carries out a request if it is one of perf's.
pub fn ioctl(call: &mut Call, event: &Event, request: u32, argument: Pointer) -> Option<Reply> {
    // The upper half says which way data goes and how much, in a form that differs between architectures.
    let [number, family, ..] = request.to_le_bytes();
    (family == b'$').then(|| control(call, event, number, argument).map(|()| 0))
}

fn control(call: &mut Call, event: &Event, request: u8, argument: Pointer) -> Reply<()> {
    const ENABLE: u8 = 0;
    const DISABLE: u8 = 1;
    const RESET: u8 = 3;
    const ID: u8 = 7;
    const WHOLE_GROUP: u64 = 1;
    if request == ID {
        return call.write_integers(argument, 8, &[event.id]);
    }
    // The others are for sampling.
    require(matches!(request, ENABLE | DISABLE | RESET), Errno::INVAL)?;
    let apply = |member: &mut Member, machine: &mut Machine| match request {
        RESET => member.reset(machine),
        _ => member.set_enabled(request == ENABLE),
    };
    call.kernel.perf.change_all(call.machine, |context, machine| {
        context.forget_closed();
        let members = context.groups.iter_mut().filter(|group| event.is_in(group)).flat_map(|group| &mut group.0);
        let chosen = members.filter(|member| argument.0 & WHOLE_GROUP != 0 || member.is(event));
        chosen.for_each(|member| apply(member, machine));
    });
    Ok(())
}
