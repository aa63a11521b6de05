//! A paused guest as one of its threads sees it, with the names that its debug information gives.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;

use pwb_counters::{Isa, ThreadId};
use pwb_debugger::{Error, Guest, registers};
use pwb_emu::Register;
use pwb_emu::inspect::{Frame, Mapping, Pause};
use pwb_objects::{Globals, TypeId, Types, Variable, VariableError};
use pwb_report::file_name;

/// What has been read of the program and its libraries, by the guest's paths. Every run of a session shares it.
pub struct Library {
    types: Types,
    globals: HashMap<PathBuf, Globals>,
    lines: HashMap<(PathBuf, u64), Option<String>>,
}

impl Library {
    pub fn new(isa: Isa) -> Self {
        Self { types: Types::new(isa.pointer_size()), globals: HashMap::new(), lines: HashMap::new() }
    }
}

pub struct View<'a, 'p> {
    pub pause: &'a mut Pause<'p>,
    pub thread: ThreadId,
    pub library: &'a mut Library,
}

impl<'a, 'p> View<'a, 'p> {
    /// From the paused thread.
    pub fn new(pause: &'a mut Pause<'p>, library: &'a mut Library) -> Self {
        Self { thread: pause.thread(), pause, library }
    }

    /// From another thread.
    pub fn of(&mut self, thread: ThreadId) -> View<'_, 'p> {
        View { pause: self.pause, thread, library: self.library }
    }

    /// Asks the program, which is mapped lowest, and then its libraries, until one has an answer.
    fn ask<T>(&mut self, mut question: impl FnMut(&mut Globals, &mut Types, &Mapping) -> Option<T>) -> Option<T> {
        self.pause.objects(self.thread).into_iter().find_map(|mapping| {
            let read = || self.pause.catalog().globals(mapping.object, &mapping.file.contents().unwrap_or_default());
            let globals = self.library.globals.entry(mapping.file.guest_path.clone()).or_insert_with(read);
            question(globals, &mut self.library.types, &mapping)
        })
    }

    /// The program's code without its libraries. Debug information tells it from those that are linked statically.
    pub fn own_code(&mut self) -> Vec<Range<u64>> {
        let program = self.ask(|globals, _, mapping| Some((globals.described_code().to_vec(), mapping.clone())));
        let Some((described, Mapping { file, bias, .. })) = program else { return Vec::new() };
        if !described.is_empty() {
            return described
                .iter()
                .map(|range| range.start.wrapping_add(bias)..range.end.wrapping_add(bias))
                .collect();
        }
        let space = self.pause.space(self.thread);
        let regions =
            space.regions(0..u64::MAX).filter(|it| it.file().is_some_and(|it| it.guest_path == file.guest_path));
        regions.map(|region| region.start..region.end).collect()
    }

    /// The code that the thread runs next.
    pub fn frame(&mut self) -> Option<Frame> {
        let address = self.pause.address(self.thread);
        self.pause.frame_at(self.thread, address)
    }

    pub fn function(&mut self) -> String {
        self.frame().map_or("[no code]".into(), |frame| frame.function)
    }

    /// As `count_work at tasks.c:74 (tasks+0x8f0)`.
    pub fn describe(&mut self, frame: &Frame) -> String {
        let mapping = self.pause.objects(self.thread).into_iter().find(|mapping| mapping.object == frame.object);
        let Some(path) = mapping.map(|mapping| mapping.file.guest_path.clone()) else {
            return format!("{} ({:#x})", frame.function, frame.address);
        };
        let line = self.library.lines.entry((path.clone(), frame.address)).or_insert_with(|| {
            let (file, line) = self.pause.catalog().line_at(frame.object, frame.address)?;
            Some(format!(" at {}:{line}", file_name(&file)))
        });
        let (line, path) = (line.as_deref().unwrap_or_default(), path.to_string_lossy());
        format!("{}{line} ({}+{:#x})", frame.function, file_name(&path), frame.address)
    }

    /// The same for the thread's next instruction.
    pub fn place(&mut self) -> String {
        self.frame().map_or("no code".into(), |frame| self.describe(&frame))
    }

    /// The pc is that of the next instruction, even in a delay slot.
    pub fn content(&mut self, register: Register) -> u64 {
        if register == Register::Pc {
            self.pause.address(self.thread)
        } else {
            self.pause.register(self.thread, register)
        }
    }
}

impl Guest for View<'_, '_> {
    fn is_big_endian(&self) -> bool {
        self.pause.isa().is_big_endian()
    }

    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Error> {
        self.pause.space(self.thread).peek(address, into).map_err(|bad| Error::Unreadable(bad.address))
    }

    fn register(&mut self, name: &str) -> Option<u64> {
        registers::named(self.pause.isa(), name).map(|register| self.content(register))
    }

    fn variable(&mut self, scopes: &[String], name: &str) -> Option<Result<Variable, VariableError>> {
        self.ask(|globals, types, mapping| {
            let moved = |linked: Variable| Variable { address: linked.address.wrapping_add(mapping.bias), ..linked };
            Some(globals.variable(scopes, name, types)?.map(moved))
        })
    }

    fn named_type(&mut self, name: &str) -> Option<TypeId> {
        self.ask(|globals, types, _| globals.named_type(name, types))
    }

    fn function_at(&mut self, address: u64) -> Option<String> {
        Some(self.pause.frame_at(self.thread, address)?.function)
    }

    fn types(&mut self) -> &mut Types {
        &mut self.library.types
    }
}
