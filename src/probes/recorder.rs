//! Sets the breakpoints of the probes, and turns each pause into hits.

use std::rc::Rc;

use pwb_counters::profile::Profile;
use pwb_emu::inspect::{BreakpointId, Pause, Reason, Resume, Target};
use pwb_objects::markers::Argument;
use pwb_objects::{Dependencies, Program, Signature, Site};
use pwb_store::{Hit, Number, Probe, ProbeKind, Probing};
use rustc_hash::FxHashMap;

use super::queue::{Queue, Start, Use};
use super::spans::{Call, Spans};
use super::{OWN_MARKERS, Spec, unmatched};

/// A site as one probe sees it.
struct Post {
    probe: u32,
    /// Of a region's beginning, the probe at its end.
    end: Option<u32>,
    address: u64,
    /// Read at its first hit.
    signature: Option<Signature>,
}

pub struct Recorder {
    /// Those of `pwb.h` first, and then the user's.
    specs: Vec<Spec>,
    /// One for each spec.
    breakpoints: Vec<BreakpointId>,
    /// Where the program starts, once its libraries are loaded.
    program_entry: Option<u64>,
    entry_breakpoint: Option<BreakpointId>,
    loads_more: bool,
    probes: Vec<Probe>,
    probe_ids: FxHashMap<(String, ProbeKind), u32>,
    posts: Vec<Post>,
    /// By the address of a site, which the engine keeps for the whole run. None if it is not what the spec asks for.
    post_ids: FxHashMap<*const Site, Option<usize>>,
    /// The probes that have been hit in the present pause, since several specs may name one.
    hit_now: Vec<u32>,
    /// How many more hits are kept.
    room: u64,
    queue: Queue,
    spans: Spans,
    /// The sites that were given by address or line, with their specs.
    instructions: Vec<(String, Rc<Site>)>,
    failure: Option<String>,
    pub has_ended_run: bool,
}

impl Recorder {
    pub fn new(specs: &[Spec], limit: u64, program: &[u8]) -> Self {
        let own = OWN_MARKERS.map(|(provider, _)| format!("{provider}:*").parse().expect("it names markers"));
        Self {
            specs: [&own, specs].concat(),
            breakpoints: Vec::new(),
            program_entry: Program::parse(program).ok().map(|program| program.entry),
            entry_breakpoint: None,
            loads_more: Dependencies::parse(program).is_ok_and(|it| it.loads_more),
            probes: Vec::new(),
            probe_ids: FxHashMap::default(),
            posts: Vec::new(),
            post_ids: FxHashMap::default(),
            hit_now: Vec::new(),
            room: limit,
            queue: Queue::default(),
            spans: Spans::default(),
            instructions: Vec::new(),
            failure: None,
            has_ended_run: false,
        }
    }

    pub fn paused(&mut self, pause: &mut Pause, reasons: &[Reason]) -> Resume {
        match reasons {
            [Reason::Start] => {
                let entry = self.program_entry.and_then(|entry| format!("{entry:#x}").parse().ok());
                self.entry_breakpoint = entry.map(|spot| pause.add_breakpoint(Target::Place(spot)));
                self.breakpoints =
                    self.specs.iter().map(|it| pause.add_breakpoint(Target::Place(it.spot.clone()))).collect();
                let reasons = pause.breakpoints_here();
                return self.paused(pause, &reasons);
            }
            [Reason::End] => self.take_stock(pause, true),
            _ => {}
        }
        // A call ends before anything else happens at the instruction after it, and a region begins there first.
        let breakpoints = reasons
            .iter()
            .filter_map(|it| if let Reason::Breakpoint(id, site) = it { Some((*id, site)) } else { None });
        for (id, _) in breakpoints.clone().filter(|(_, site)| site.is_none()) {
            let calls = self.spans.sentry(id).and_then(|sentry| self.spans.pass(pause, sentry));
            calls.into_iter().flatten().rev().for_each(|call| self.record(pause, call.site, call.start));
        }
        self.hit_now.clear();
        for (id, site) in breakpoints {
            match (site, self.breakpoints.iter().position(|&known| known == id)) {
                (Some(site), Some(spec)) => self.reach(pause, spec, site),
                _ if self.entry_breakpoint == Some(id) => {
                    pause.remove_breakpoint(id);
                    self.take_stock(pause, false);
                    self.has_ended_run = self.failure.is_some();
                }
                _ => {}
            }
        }
        self.queue.end_pause(pause);
        if self.has_ended_run { Resume::End } else { Resume::Continue }
    }

    fn probe_id(&mut self, name: &str, kind: ProbeKind) -> u32 {
        *self.probe_ids.entry((name.into(), kind)).or_insert_with(|| {
            self.probes.push(Probe { name: name.into(), kind, hits: 0, kept: 0 });
            self.probes.len() as u32 - 1
        })
    }

    fn post_at(&mut self, spec: usize, site: &Rc<Site>) -> Option<usize> {
        if let Some(&known) = self.post_ids.get(&Rc::as_ptr(site)) {
            return known;
        }
        let post = self.specs[spec].probe_at(site).map(|(name, kind)| {
            let probe = self.probe_id(name, kind);
            let end = (kind == ProbeKind::Begin).then(|| self.probe_id(name, ProbeKind::End));
            self.instructions
                .extend((kind == ProbeKind::Instruction).then(|| (self.specs[spec].to_string(), site.clone())));
            self.posts.push(Post { probe, end, address: site.address, signature: None });
            self.posts.len() - 1
        });
        *self.post_ids.entry(Rc::as_ptr(site)).or_insert(post)
    }

    fn reach(&mut self, pause: &mut Pause, spec: usize, site: &Rc<Site>) {
        let Some(index) = self.post_at(spec, site) else { return };
        let (post, isa, thread) = (&mut self.posts[index], pause.isa(), pause.thread());
        if self.hit_now.contains(&post.probe) {
            return;
        }
        self.hit_now.push(post.probe);
        post.signature.get_or_insert_with(|| pause.catalog().signature(site, isa));
        let (probe, end) = (post.probe, post.end);
        match self.probes[probe as usize].kind {
            ProbeKind::Return => {
                let start = self.start(pause);
                self.spans.enter(pause, Call { site: index, start });
            }
            ProbeKind::End => {
                let start = self.spans.end(thread, probe);
                self.record(pause, index, start);
            }
            _ => {
                self.record(pause, index, None);
                if let Some((end, start)) = end.and_then(|end| Some((end, self.start(pause)?))) {
                    self.spans.begin(thread, end, start);
                }
            }
        }
    }

    fn start(&mut self, pause: &mut Pause) -> Option<Start> {
        let start = (self.room > 0).then(Start::default)?;
        self.queue.push(pause, Use::Start(start.clone()));
        Some(start)
    }

    fn record(&mut self, pause: &mut Pause, post: usize, start: Option<Start>) {
        let Post { probe: id, address, signature: Some(signature), .. } = &self.posts[post] else { return };
        let probe = &mut self.probes[*id as usize];
        probe.hits += 1;
        let Some(room) = self.room.checked_sub(1) else { return };
        (self.room, probe.kept) = (room, probe.kept + 1);
        let thread = pause.thread_info(pause.thread());
        let mut hit = Hit { probe: *id, pid: thread.pid, tid: thread.tid, ..Hit::default() };
        let is_return = probe.kind == ProbeKind::Return;
        let arguments = if is_return { std::slice::from_ref(&signature.result) } else { &signature.arguments };
        let bias = pause.address(thread.id).wrapping_sub(*address);
        for (value, argument) in hit.values.iter_mut().zip(arguments) {
            *value = argument.as_ref().and_then(|argument| read(pause, argument, bias)).unwrap_or_default();
        }
        self.queue.push(pause, Use::Hit(hit, start));
    }

    /// Gives every site its probe, so that one which is never hit is listed too, and looks for a spec without any.
    fn take_stock(&mut self, pause: &mut Pause, is_final: bool) {
        pause.objects(pause.thread());
        let mut unmatched = Vec::new();
        for (spec, id) in self.breakpoints.clone().into_iter().enumerate() {
            let posts = pause.sites(id).iter().filter_map(|site| self.post_at(spec, site)).count();
            unmatched.extend((posts == 0 && spec >= OWN_MARKERS.len()).then_some((spec, id)));
        }
        let is_certain =
            |spec: &Spec| is_final || !(spec.spot.names_object() || self.loads_more && spec.spot.is_name());
        let is_own_marker = |spec: &Spec| self.probes.iter().any(|probe| probe.label() == spec.to_string());
        let mut unmatched = unmatched.into_iter().map(|(spec, id)| (&self.specs[spec], id));
        let first = unmatched.find(|(spec, _)| is_certain(spec) && !is_own_marker(spec));
        self.failure = self.failure.take().or_else(|| first.map(|(spec, id)| unmatched::explain(pause, spec, id)));
    }

    /// The probes with their hits, and why the run fails, if it does.
    pub fn finish(&mut self, profile: &Profile) -> (Probing, Option<String>) {
        let mut probes = std::mem::take(&mut self.probes);
        let log = std::mem::take(&mut self.queue).finish(&profile.stamps).unwrap_or_else(|error| {
            self.failure = Some(format!("cannot keep the probes' hits in {}: {error}", std::env::temp_dir().display()));
            probes.iter_mut().for_each(|probe| probe.kept = 0);
            Default::default()
        });
        let failure = self.failure.take().or_else(|| unmatched::misplaced(&self.instructions, &profile.code));
        (Probing { probes, log }, failure)
    }
}

fn read(pause: &mut Pause, argument: &Argument, bias: u64) -> Option<Number> {
    let bits = pause.evaluate(argument, bias)?;
    Some(match (argument.is_float, argument.size) {
        (true, 4) => Number::Real(f32::from_bits(bits as u32).into()),
        (true, _) => Number::Real(f64::from_bits(bits as u64)),
        (false, _) => Number::Integer(bits),
    })
}
