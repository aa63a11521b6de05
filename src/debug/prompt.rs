//! Carries out the user's commands at one stop.

use anyhow::{Context, bail, ensure};
use pwb_counters::ThreadId;
use pwb_debugger::{Command, Expression, Guest, Item, State, Viewer, counters, registers};
use pwb_emu::inspect::{Pause, Target};
use pwb_objects::Spot;
use pwb_report::{Cell, Format, Table};
use pwb_store::Moment;

use super::driver::{Destination, Driver, Motion};
use super::{Session, View, stored};
use crate::output;

const MOST_FRAMES: usize = 200;

pub struct Prompt<'a, 'p> {
    pub driver: &'a mut Driver,
    pub session: &'a mut Session,
    pub pause: &'a mut Pause<'p>,
    pub here: Moment,
    /// The one that the user looks at.
    pub thread: ThreadId,
}

/// Prints answers. A session goes on even if nobody reads them.
pub fn say(lines: impl IntoIterator<Item = impl AsRef<str>>) {
    let text = lines.into_iter().map(|line| format!("{}\n", pwb_report::printable(line.as_ref())));
    let _ = output::print(&String::from_iter(text));
}

fn show(table: &Table) {
    let _ = output::print(&table.render(Format::Table, output::style()));
}

impl<'p> Prompt<'_, 'p> {
    /// Takes commands until one moves the guest.
    pub fn converse(mut self) -> Motion {
        if self.session.history.stops.len() == 1 {
            // Those of the command line could not be checked before.
            for watch in self.session.watches.clone() {
                let _ = Item::of(&watch, &mut self.view())
                    .inspect_err(|it| output::warn(&format!("--watch {watch}: {it}")));
            }
        }
        while let Some(line) = self.session.terminal.read() {
            if line.trim().is_empty() || line.trim_start().starts_with('#') {
                continue;
            }
            match line.parse().map_err(anyhow::Error::from).and_then(|command| self.carry_out(command)) {
                Ok(Some(motion)) => return motion,
                Ok(None) => {}
                Err(error) => output::warn(&format!("{error:#}")),
            }
        }
        Motion::Quit
    }

    fn view(&mut self) -> View<'_, 'p> {
        View { pause: self.pause, thread: self.thread, library: &mut self.session.library }
    }

    fn carry_out(&mut self, command: Command) -> anyhow::Result<Option<Motion>> {
        match command {
            Command::Continue(_) | Command::Step(_) | Command::Next(_) if self.here.is_end => {
                bail!("the program has ended; back and goto lead to earlier states")
            }
            Command::Continue(count) => return Ok(Some(Motion::Continue(count))),
            Command::Next(count) => return Ok(Some(Motion::Next(count))),
            Command::Step(count) => {
                return Ok(Some(Motion::Step(self.thread, self.pause.thread_info(self.thread).instructions + count)));
            }
            Command::Back(count) => {
                let step = self.session.history.before(count).context("there is no earlier stop")?;
                return self.goto(step as u64).map(Some);
            }
            Command::Goto { run: None, step } => return self.goto(step).map(Some),
            Command::Goto { run: Some(run), step } => return stored::goto(self.session, &run, step).map(Some),
            Command::Quit => return Ok(Some(Motion::Quit)),
            Command::Breakpoints => self.list_breakpoints(),
            Command::Break(place) => self.break_in(place.parse()?)?,
            Command::BreakAt(address) => {
                let address = address.number(&mut self.view())?;
                self.break_at(address)?;
            }
            Command::Delete(None) => self.session.breakpoints.clear(),
            Command::Delete(Some(number)) => {
                self.session.breakpoints.remove(&number).with_context(|| format!("there is no breakpoint {number}"))?;
            }
            Command::Registers => self.registers(),
            Command::Print(expression, radix) => {
                let view = &mut self.view();
                let value = expression.evaluate(view)?;
                say(format!("{expression} = {}", Viewer::new(view, radix).value(value)?).lines().map(str::trim_end));
            }
            Command::Threads => self.threads(),
            Command::Thread(tid) => {
                self.thread = self.thread_named(tid)?;
                say([format!("thread {tid} in {}", self.view().place())]);
            }
            Command::Backtrace(tid) => self.backtrace(tid.map_or(Ok(self.thread), |tid| self.thread_named(tid))?),
            Command::Counters(events) => show(&counters(self.pause, self.thread, &events)?),
            Command::Watch(expression) => self.watch(expression)?,
            Command::Unwatch(expression) => self.unwatch(expression)?,
            Command::Dump => self.dump(),
            Command::Trace => say(self.session.history.trace()),
            Command::Help => say(pwb_debugger::help().lines()),
        }
        Ok(None)
    }

    fn goto(&self, step: u64) -> anyhow::Result<Motion> {
        let history = &self.session.history;
        let missing = || format!("there is no state {step}; the last is {}", history.stops.len() - 1);
        let stop = history.stops.get(step as usize).with_context(missing)?.clone();
        Ok(Motion::Goto(
            Destination { stop, name: format!("state {step}"), previous: history.previous[step as usize] }.into(),
        ))
    }

    fn add_breakpoint(&mut self, text: String, target: Target) -> u64 {
        self.session.breakpoints_made += 1;
        self.session.breakpoints.insert(self.session.breakpoints_made, (text, target));
        self.driver.arm_breakpoints(&self.session.breakpoints, self.pause);
        self.session.breakpoints_made
    }

    fn break_in(&mut self, spot: Spot) -> anyhow::Result<()> {
        // An address that is in the guest's code as it runs can hardly be meant as a linked one elsewhere.
        let address = spot.to_string().strip_prefix("0x").and_then(|hex| u64::from_str_radix(hex, 16).ok());
        if let Some(address) = address.filter(|&address| self.pause.frame_at(self.thread, address).is_some()) {
            return self.break_at(address);
        }
        let number = self.add_breakpoint(spot.to_string(), Target::Place(spot.clone()));
        let sites = self.pause.sites(self.driver.armed[&number]).to_vec();
        let found = sites.first().and_then(|site| {
            let mapping = self.pause.objects(self.thread).into_iter().find(|it| it.object == site.object)?;
            self.pause.frame_at(self.thread, site.address.wrapping_add(mapping.bias))
        });
        let others = if sites.len() > 1 { format!(", and in {} more places", sites.len() - 1) } else { String::new() };
        say([match found {
            Some(frame) => format!("breakpoint {number} in {}{others}", self.view().describe(&frame)),
            None => format!("breakpoint {number} at {spot} matches nothing so far: {}", spot.absence()),
        }]);
        Ok(())
    }

    fn break_at(&mut self, address: u64) -> anyhow::Result<()> {
        let address = address & !u64::from(self.pause.isa().is_mips());
        let frame =
            self.pause.frame_at(self.thread, address).with_context(|| format!("there is no code at {address:#x}"))?;
        let number = self.add_breakpoint(format!("*{address:#x}"), Target::Address(address));
        say([format!("breakpoint {number} in {}", self.view().describe(&frame))]);
        Ok(())
    }

    fn list_breakpoints(&self) {
        say(self.session.breakpoints.iter().map(|(number, (text, _))| format!("breakpoint {number} at {text}")));
        say(self.session.breakpoints.is_empty().then_some("there are no breakpoints"));
    }

    fn registers(&mut self) {
        let (isa, mut view) = (self.pause.isa(), self.view());
        let width = 2 + 2 * isa.pointer_size();
        let cell = |(name, register)| format!("{name:>6} {:#0width$x}", view.content(register));
        let cells: Vec<_> = registers::all(isa).into_iter().map(cell).collect();
        say(cells.chunks(4).map(|row| row.join(" ")));
    }

    fn thread_named(&self, tid: u64) -> anyhow::Result<ThreadId> {
        let found = self.pause.threads().into_iter().find(|thread| u64::from(thread.tid) == tid);
        Ok(found.with_context(|| format!("there is no thread {tid}; threads lists them"))?.id)
    }

    fn threads(&mut self) {
        let mut table = Table::new(["", "tid", "pid", "TC", "instructions", "function"]);
        for thread in self.pause.threads() {
            table.push([
                (if thread.id == self.thread { "*" } else { "" }).into(),
                Cell::Id(thread.tid.into()),
                Cell::Id(thread.pid.into()),
                thread.context.map_or(Cell::Null, |context| Cell::Id(context as i64)),
                thread.instructions.into(),
                self.view().of(thread.id).function().into(),
            ]);
        }
        show(&table);
    }

    fn backtrace(&mut self, thread: ThreadId) {
        let (frames, mut view) = (self.pause.frames(thread), self.view());
        let line = |(depth, frame)| format!("#{depth:<2} {}", view.of(thread).describe(frame));
        say(frames.iter().take(MOST_FRAMES).enumerate().map(line));
        say((frames.len() > MOST_FRAMES).then(|| format!("and {} more callers", frames.len() - MOST_FRAMES)));
    }

    fn state(&mut self) -> State {
        let view = &mut View::new(self.pause, &mut self.session.library);
        self.driver.tracker.state(view, &self.session.watches, false)
    }

    fn watch(&mut self, mut expression: Expression) -> anyhow::Result<()> {
        expression.pin_registers(&mut self.view());
        ensure!(!self.session.watches.contains(&expression), "{expression} is tracked already");
        let item = Item::of(&expression, &mut self.view())?;
        say([format!("tracking {expression} = {}", item.summary(&mut self.view()))]);
        self.session.watches.push(expression);
        self.note_watches();
        Ok(())
    }

    fn unwatch(&mut self, unwanted: Option<Expression>) -> anyhow::Result<()> {
        let is_it = |watch: &mut Expression| {
            unwanted.as_ref().is_none_or(|it| it == watch || it.to_string() == watch.to_string())
        };
        let removed = self.session.watches.extract_if(.., is_it).count();
        ensure!(removed > 0 || unwanted.is_none(), "that is not tracked; dump shows what is");
        self.note_watches();
        Ok(())
    }

    fn note_watches(&mut self) {
        let (state, is_big_endian) = (self.state(), self.view().is_big_endian());
        self.session.history.revise(state, is_big_endian, &self.session.watches);
    }

    fn dump(&mut self) {
        let state = self.state();
        say(state.items.is_empty().then_some("nothing is tracked; watch adds a variable or a range"));
        for item in &state.items {
            say(item.dump(&mut self.view()).lines());
        }
    }
}
