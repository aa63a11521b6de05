//! Says why a probe can never be hit.

use std::rc::Rc;

use pwb_counters::profile::Code;
use pwb_emu::inspect::{BreakpointId, Pause};
use pwb_objects::Site;

use super::Spec;

/// The message for a spec that has no probe.
pub fn explain(pause: &mut Pause, spec: &Spec, breakpoint: BreakpointId) -> String {
    if !pause.sites(breakpoint).is_empty() {
        return format!("--probe {spec} matches nothing: only a function has a return");
    }
    let every_function = "*".parse().expect("it is a pattern");
    let advice = spec.spot.pattern().map(|pattern| {
        let objects = pause.objects(pause.thread()).into_iter();
        let sites: Vec<_> =
            objects.flat_map(|it| pause.catalog().sites(&every_function, it.object, false, Vec::new)).collect();
        let near = pattern.advice(sites.iter().map(|site| site.name.as_str()), []);
        near.unwrap_or_else(|| "one that was always inlined has no entry, but its lines can be probed".into())
    });
    let advice = advice.unwrap_or_else(|| "pwb probes PROGRAM lists what can be probed".into());
    format!("--probe {spec} matches nothing: {}; {advice}", spec.spot.absence())
}

/// The message for a site that turns out to lie inside an instruction that ran.
pub fn misplaced(sites: &[(String, Rc<Site>)], code: &Code) -> Option<String> {
    sites.iter().find_map(|(spec, site)| {
        let ran = code.instructions.iter().filter(|it| code.functions[it.function.index()].object == site.object);
        let nearest = ran.filter(|it| it.address <= site.address).max_by_key(|it| it.address)?;
        let is_inside = (1..nearest.bytes.len() as u64).contains(&(site.address - nearest.address));
        is_inside.then(|| format!("--probe {spec} lies inside the instruction at {:#x}", nearest.address))
    })
}
