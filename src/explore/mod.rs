//! Runs a program under many schedules, and compares how they end.
//!
//! The first is the ordinary one. The next few have random turns, and are surveyed for the accesses at which threads meet.
//! Most of the rest repeat one of those up to such an access, and hold the thread there. Which schedules are tried depends
//! on nothing but the program and the options.

mod command_line;
mod findings;
mod trial;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use indicatif::{ProgressBar, ProgressStyle};
use pwb_debugger::Promise;
use pwb_emu::Watch;
use pwb_linux::{Recording, Schedule};
use pwb_report::Format;

use self::command_line::CommandLine;
use self::findings::Findings;
use self::trial::{Runner, Setup, Trial};
use crate::debug::Tracking;
use crate::job::Job;
use crate::output;

/// The status when a schedule crashes, deadlocks or differs.
const FOUND: u8 = 3;
/// One schedule in so many is surveyed, and of the rest one in so many has nothing but random turns.
const SURVEYED: usize = 12;
const RANDOM: usize = 5;

pub struct Request {
    pub schedules: usize,
    pub jobs: usize,
    pub quiet: bool,
    pub format: Format,
    pub tracking: Tracking,
}

pub fn run(job: Job, request: Request, db: &Path) -> anyhow::Result<ExitCode> {
    let watch = Watch::default();
    crate::signals::catch(&watch)?;
    let input = match request.tracking.input()? {
        Some(input) => input,
        None if io::stdin().is_terminal() => Recording::default(),
        None => Recording::of(File::from(io::stdin().as_fd().try_clone_to_owned()?)),
    };
    let mut setup = Setup {
        line: CommandLine::of_this_process(&job),
        built: job.build()?,
        input,
        protected: pwb_store::files_of(db),
        watch: watch.clone(),
        watches: request.tracking.watch.clone(),
        limit: job.max_instructions,
        usual: None,
    };
    let usual = Runner::new(&setup).run(0, false)?;
    // A schedule that takes far longer is taken to hang.
    setup.limit = setup.limit.or(Some(50 * usual.instructions + 100_000_000));
    setup.usual = Some(usual.state.clone());

    let bar = if request.quiet { ProgressBar::hidden() } else { ProgressBar::new(request.schedules as u64) };
    bar.set_style(ProgressStyle::with_template("{bar:30} {pos} of {len} schedules")?);
    bar.inc(1);
    let run_all = |schedules: &[Schedule], is_survey| run_all(&setup, schedules, is_survey, request.jobs, &bar);
    // The factor is coprime to the number of variants, and spreads nearby seeds far apart.
    let first = job.world.seed % Schedule::VARIANTS * 3817;
    let mut random = (first..).map(|variant| Schedule { variant: variant % Schedule::VARIANTS, moment: 0 });
    let left = if usual.is_threaded { request.schedules - 1 } else { 0 };
    let surveyed = run_all(&Vec::from_iter(random.by_ref().take(left.div_ceil(SURVEYED).max(4).min(left))), true);
    let surveyed = surveyed.inspect_err(|_| bar.finish_and_clear())?;

    let mut holds = holds(&surveyed).into_iter();
    let choose =
        |nth: usize| (nth % RANDOM != RANDOM - 1).then(|| Some(holds.next()?.0)).flatten().or_else(|| random.next());
    let rest: Vec<_> = (0..left - surveyed.len()).filter_map(choose).collect();
    let untried = holds.filter(|&(_, is_first)| is_first).count();
    let rest = run_all(&rest, false);
    bar.finish_and_clear();

    let findings = Findings::of([usual].into_iter().chain(surveyed).chain(rest?), untried, &setup, &request.tracking);
    output::print(&findings.render(request.format))?;
    Ok(ExitCode::from(match watch.signal.load(Relaxed) {
        0 if findings.is_clean() => 0,
        0 => FOUND,
        signal => {
            output::warn("interrupted, so the other schedules were not tried");
            128 + signal as u8
        }
    }))
}

/// The schedules that hold a thread: one for each site, then another for each, and so on. The more promising
/// sites come more often. Each schedule says whether it is the first of its site.
fn holds(surveyed: &[Trial]) -> Vec<(Schedule, bool)> {
    let mut sites = BTreeMap::<_, (Promise, Vec<_>)>::new();
    for trial in surveyed {
        let variant = Schedule::of(trial.seed).map_or(0, |schedule| schedule.variant);
        for conflict in &trial.conflicts {
            let schedule = Schedule { variant, moment: conflict.moment };
            let (promise, schedules) = sites.entry(conflict.site).or_default();
            *promise = conflict.promise.max(*promise);
            schedules.extend(schedule.seed().map(|_| schedule));
        }
    }
    // Shuffled, so that neither the first variants nor the first addresses are favoured.
    let shuffled = |schedule: &Schedule| *blake3::hash(&schedule.seed().unwrap_or(0).to_le_bytes()).as_bytes();
    let mut holds = Vec::new();
    for (promise, schedules) in sites.values_mut() {
        schedules.sort_by_cached_key(shuffled);
        let round = |nth: usize| match promise {
            Promise::Race => nth / 2,
            Promise::Possible => nth,
            Promise::Ordered => 2 + 8 * nth,
        };
        holds.extend(schedules.iter().enumerate().map(|(nth, &schedule)| (round(nth), nth == 0, schedule)));
    }
    holds.sort_by_cached_key(|(round, _, schedule)| (*round, shuffled(schedule)));
    holds.into_iter().map(|(_, is_first, schedule)| (schedule, is_first)).collect()
}

/// The trials, in the order of their schedules. A signal leaves some out.
fn run_all(
    setup: &Setup,
    schedules: &[Schedule],
    is_survey: bool,
    jobs: usize,
    bar: &ProgressBar,
) -> anyhow::Result<Vec<Trial>> {
    let next = AtomicUsize::new(0);
    let work = || {
        let (mut runner, mut trials) = (Runner::new(setup), Vec::new());
        for index in std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&index| index < schedules.len())
        {
            let trial = runner.run(schedules[index].seed().expect("only those with a seed are chosen"), is_survey);
            if setup.watch.signal.load(Relaxed) != 0 {
                break;
            }
            trials.push((index, trial));
            bar.inc(1);
        }
        trials
    };
    let mut trials: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs.min(schedules.len())).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("no schedule panics")).collect()
    });
    trials.sort_by_key(|&(index, _)| index);
    trials.into_iter().map(|(_, trial)| trial).collect()
}
