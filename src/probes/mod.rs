//! `--probe`: records each time that chosen instructions are reached.

mod queue;
mod recorder;
mod spans;
mod unmatched;

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;
use std::str::FromStr;

use pwb_counters::profile::Profile;
use pwb_emu::Machine;
use pwb_emu::inspect::{Inspector, Pause, Reason, Resume};
use pwb_objects::markers::{self, Marker};
use pwb_objects::{Site, SiteKind, Spot};
use pwb_store::{NewRun, ProbeKind, Status};

use self::recorder::Recorder;
use crate::{FAILURE, output};

/// The providers of the markers in `pwb.h`, which are recorded without being asked for.
const OWN_MARKERS: [(&str, ProbeKind); 3] =
    [(markers::BEGIN, ProbeKind::Begin), ("pwb_mark", ProbeKind::Marker), ("pwb_end", ProbeKind::End)];

/// The options for probes.
#[derive(clap::Args, Clone)]
pub struct ProbeOptions {
    /// Record each time this is reached: FUNCTION, FUNCTION%return, FILE:LINE, 0xADDRESS or a marker's PROVIDER:NAME
    #[arg(long, value_name = "SPEC", help_heading = "Probes")]
    probe: Vec<Spec>,

    /// Keep the first N hits of the probes, and only count the others
    #[arg(long, value_name = "N", default_value_t = 5_000_000, help_heading = "Probes")]
    probe_limit: u64,
}

/// What to probe.
#[derive(Clone)]
pub struct Spec {
    pub spot: Spot,
    /// The returns of those functions, not their entries.
    pub is_return: bool,
}

impl FromStr for Spec {
    type Err = pwb_objects::SpotError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let function = text.strip_suffix(ProbeKind::Return.suffix());
        Ok(Self { spot: function.unwrap_or(text).parse()?, is_return: function.is_some() })
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.spot, if self.is_return { ProbeKind::Return.suffix() } else { "" })
    }
}

fn own_kind(marker: &Marker) -> Option<ProbeKind> {
    OWN_MARKERS.iter().find(|(provider, _)| *provider == marker.provider).map(|&(_, kind)| kind)
}

impl Spec {
    /// The name and kind of the probe at one of its sites. Only a function has a return.
    pub fn probe_at<'a>(&self, site: &'a Site) -> Option<(&'a str, ProbeKind)> {
        Some(match &site.kind {
            SiteKind::Entry | SiteKind::Resolver => {
                (&site.name, if self.is_return { ProbeKind::Return } else { ProbeKind::Entry })
            }
            _ if self.is_return => return None,
            SiteKind::Instruction => (&site.name, ProbeKind::Instruction),
            SiteKind::Marker(marker) => {
                own_kind(marker).map_or((&site.name, ProbeKind::Marker), |kind| (&marker.name, kind))
            }
        })
    }
}

/// The probes of a run in progress.
#[derive(Clone)]
pub struct Probes(Rc<RefCell<Recorder>>);

impl ProbeOptions {
    /// Does nothing if no probe is asked for, and the file of the `program` has no marker of `pwb.h`.
    pub fn attach(&self, machine: &mut Machine, program: &[u8]) -> Option<Probes> {
        if self.probe.is_empty() && !markers::read(program).iter().any(|marker| own_kind(marker).is_some()) {
            return None;
        }
        let probes = Probes(Rc::new(RefCell::new(Recorder::new(&self.probe, self.probe_limit, program))));
        machine.attach(Box::new(probes.clone()));
        Some(probes)
    }
}

impl Inspector for Probes {
    fn paused(&mut self, pause: &mut Pause, reasons: &[Reason]) -> Resume {
        self.0.borrow_mut().paused(pause, reasons)
    }
}

impl Probes {
    /// Adds the hits to a run that has ended. It fails if a probe has matched nothing.
    pub fn finish(self, run: &mut NewRun, profile: &mut Profile) {
        let mut recorder = self.0.borrow_mut();
        let (probing, failure) = recorder.finish(profile);
        run.probing = probing;
        if recorder.has_ended_run {
            (*profile, run.probing, run.message) = Default::default();
        }
        let (hits, kept) = run.probing.probes.iter().fold((0, 0), |sums, it| (sums.0 + it.hits, sums.1 + it.kept));
        if let Some(failure) = failure {
            if run.message.is_none() {
                (run.status, run.exit_code) = (Status::Failed, FAILURE.into());
            }
            run.message = Some(run.message.iter().fold(failure, |failure, message| format!("{message}\n{failure}")));
        } else if kept < hits {
            output::warn(&format!("only the first {kept} of {hits} probe hits are kept; --probe-limit keeps more"));
        }
    }
}
