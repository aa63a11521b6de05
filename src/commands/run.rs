//! `pwb run`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use pwb_counters::profile::Profile;
use pwb_emu::Watch;
use pwb_store::{Database, NewRun};

use crate::callgrind_output::CallgrindOutput;
use crate::gdb::GdbOption;
use crate::job::Job;
use crate::output;
use crate::progress::Progress;

const EXAMPLES: &str = "\
Examples:
  pwb run --arch mips34k workload.elf            Profile a MIPS program on a 34K
  pwb run --set dcache.size=8K ./sort input.txt  The same program with a smaller cache
  pwb run --cflags -Os sort.c input.txt          Compile a source file first
  pwb run --name before --quiet gzip -k data     Name the run, and print only errors
  pwb run --gdb ./sort input.txt                 Wait for GDB, and let it steer the run
  pwb run --sysroot rootfs rootfs/usr/bin/lua    Take libraries from an unpacked system
  pwb run --root firmware /usr/sbin/httpd -f     Run a program inside a firmware image";

/// Run a program, count what it does, and store the counts
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    /// Print neither progress nor the summary
    #[arg(long, short)]
    quiet: bool,

    #[command(flatten)]
    gdb: GdbOption,

    #[command(flatten)]
    job: Job,

    #[command(flatten)]
    callgrind: CallgrindOutput,
}

impl Run {
    pub fn execute(mut self, path: &Path) -> anyhow::Result<ExitCode> {
        crate::memory::share_heap();
        self.job.callgrind.separates_threads = self.callgrind.separates_threads();
        let protected = [pwb_store::files_of(path), vec![self.job.describe().program.into()]].concat();
        let files = self.callgrind.plan(protected).inspect_err(|error| store_failure(&self.job, path, error))?;
        let (watch, progress) = (Watch::default(), Progress::new());
        let line = progress.clone();
        let notify = Box::new(move |notice: &str| {
            line.make_way(true);
            output::warn(notice);
        });
        if self.job.is_source() {
            // Dying now would leave the compiler's temporary files behind.
            crate::signals::catch(&watch)?;
        }
        let loaded = self.job.load(pwb_store::files_of(path), watch.clone(), notify);
        let loaded = loaded.map_err(|error| self.gdb.explain(&self.job, error));
        let mut loaded = loaded.inspect_err(|error| store_failure(&self.job, path, error))?;
        loaded.share_terminal(progress.clone());
        // Opened before the run, so that a long one is not wasted on a file that cannot take it.
        let mut db = Database::create_or_open(path)?;
        crate::signals::catch(&watch)?;
        self.gdb.attach(&self.job, &mut loaded, &watch).inspect_err(|error| store_failure(&self.job, path, error))?;

        if let Err(error) = crate::control::serve(&mut loaded.machine, &loaded.run) {
            output::warn(&format!("pwb control will not reach this run: {error}"));
        }
        let ticker = (!self.quiet && !self.gdb.is_given()).then(|| progress.start(watch.instructions));
        let (run, profile) = loaded.run();
        drop(ticker);
        if let Some(message) = &run.message {
            output::warn_with_details(message);
        }
        let id = db.insert(&run, &profile).context("the run could not be stored")?;
        if !self.quiet {
            output::inform(&pwb_report::summary(&db, id, &crate::implied_db(), output::error_style())?);
        }
        if let Some(written) = files.map(|files| files.write(&db, id)).transpose()?.filter(|_| !self.quiet) {
            output::inform(&written);
        }
        Ok(ExitCode::from(run.exit_code as u8))
    }
}

/// Stores a run that could not start, if its name was chosen or is in use: a name must not lead to an older run.
pub(super) fn store_failure(job: &Job, path: &Path, error: &anyhow::Error) {
    let run = NewRun { message: Some(format!("{error:#}")), ..job.describe() };
    if job.name.is_some() || Database::open(path).and_then(|db| db.find(Some(&run.name))).is_ok() {
        // The reason for the failure matters more than one for not storing it.
        let _ = Database::create_or_open(path).and_then(|mut db| db.insert(&run, &Profile::default()));
    }
}
