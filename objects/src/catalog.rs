//! The objects and functions of a run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use pwb_counters::profile::{self, Code, Instruction};
use pwb_counters::{FunctionId, Isa, ObjectId, Role};
use rustc_hash::FxHashMap;

use crate::debug_file::HostFile;
use crate::globals::Globals;
use crate::layout::Function;
use crate::object::{Analysis, File, Foreseen};
use crate::signature::Signature;
use crate::sources;
use crate::spot::{Searched, Site, SiteKind, Spot};
use crate::tables::Tables;

/// Says what is at each address of a run's programs and libraries.
///
/// Its methods panic if given an id that it did not hand out.
pub struct Catalog {
    debug_roots: Vec<PathBuf>,
    /// By guest path and host path.
    foreseen: FxHashMap<(PathBuf, PathBuf), Foreseen>,
    objects: Vec<Object>,
    object_ids: FxHashMap<(PathBuf, Option<blake3::Hash>), ObjectId>,
    /// For each id, the object and the index in its layout.
    functions: Vec<(ObjectId, usize)>,
}

/// What is at one offset of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// The function that holds it.
    pub function: FunctionId,
    /// Its address, as the linker chose it.
    pub address: u64,
    /// The function starts here. A `.cold` part does not count.
    pub is_entry: bool,
    /// The part that this code plays in a call.
    pub role: Role,
    /// How far the function and the role stay the same; at least 1.
    pub bytes_left: u64,
}

struct Object {
    record: profile::Object,
    /// What its unnamed functions are called after.
    short_name: String,
    /// When its file was last written.
    built: Option<SystemTime>,
    /// Waits here until some of its code runs.
    unread: Option<File>,
    analysis: Analysis,
    function_ids: FxHashMap<usize, FunctionId>,
}

impl Object {
    fn analysed(&mut self, debug_roots: &[PathBuf]) -> &mut Self {
        if let Some(file) = self.unread.take() {
            self.analysis = Analysis::new(file, debug_roots);
        }
        self
    }
}

impl Catalog {
    /// Separate debug files are looked for in `usr/lib/debug` beneath each of `debug_roots`. One that is a file, as
    /// from [`crate::symbol_files`], serves the object that it matches.
    pub fn new(debug_roots: Vec<PathBuf>) -> Self {
        let (foreseen, objects, object_ids, functions) = Default::default();
        Self { debug_roots, foreseen, objects, object_ids, functions }
    }

    /// Starts to analyse, on another thread, a file that is likely to be added. This changes no result.
    pub fn foresee(&mut self, guest_path: &Path, host_path: &Path) {
        let analyse = || Foreseen::new(guest_path, host_path, &self.debug_roots);
        self.foreseen.entry((guest_path.into(), host_path.into())).or_insert_with(analyse);
    }

    /// Adds a file of any kind. If it is no sound ELF file, it is one function whose addresses are its offsets.
    /// The same guest path and contents give the same id.
    pub fn add_file(&mut self, guest_path: &Path, host_path: &Path, bytes: Vec<u8>) -> ObjectId {
        let short_name = guest_path.file_name().unwrap_or(guest_path.as_os_str()).to_string_lossy();
        let file = File { guest_path: guest_path.into(), host: HostFile { path: host_path.into(), bytes } };
        self.add(guest_path, &short_name, Some(file))
    }

    /// Adds code that came from no file, as one function called `name`. Its offsets are its run-time addresses.
    /// The same name gives the same id.
    pub fn add_anonymous(&mut self, name: &str) -> ObjectId {
        self.add(name.as_ref(), name, None)
    }

    fn add(&mut self, path: &Path, short_name: &str, file: Option<File>) -> ObjectId {
        let hash = file.as_ref().map(|file| blake3::hash(&file.host.bytes));
        *self.object_ids.entry((path.into(), hash)).or_insert_with(|| {
            let foreseen = file.as_ref().and_then(|file| self.foreseen.remove(&(path.into(), file.host.path.clone())));
            let analysis = foreseen.zip(hash).and_then(|(foreseen, hash)| foreseen.take(hash));
            self.objects.push(Object {
                record: profile::Object { path: path.to_string_lossy().into(), hash: hash.map(|h| h.to_string()) },
                short_name: short_name.into(),
                built: file.as_ref().and_then(|file| sources::modified(&file.host.path)),
                unread: file.filter(|_| analysis.is_none()),
                analysis: analysis.unwrap_or_else(Analysis::opaque),
                function_ids: FxHashMap::default(),
            });
            ObjectId::new(self.objects.len() - 1)
        })
    }

    /// Finds the function at an offset; there always is one. Functions get their ids here, in order of first use.
    pub fn locate(&mut self, object: ObjectId, file_offset: u64) -> Place {
        let Object { analysis, function_ids, .. } = self.objects[object.index()].analysed(&self.debug_roots);
        let location = analysis.layout.locate(file_offset);
        let function = *function_ids.entry(location.function).or_insert_with(|| {
            self.functions.push((object, location.function));
            FunctionId::new(self.functions.len() - 1)
        });
        Place {
            function,
            address: location.address,
            is_entry: location.address == analysis.layout.functions[location.function].address,
            role: location.role,
            bytes_left: location.bytes_left,
        }
    }

    /// Says that a call leads to an offset. In code without symbols, a function then starts there, unless the offset
    /// has been located before. No offset that has been located ever changes its function.
    pub fn note_call(&mut self, object: ObjectId, file_offset: u64) {
        self.objects[object.index()].analysed(&self.debug_roots).analysis.layout.start_function(file_offset);
    }

    /// The name of the function at an offset, and the address there. Unlike [`Self::locate`], this changes nothing.
    pub fn peek(&mut self, object: ObjectId, file_offset: u64) -> (String, u64) {
        let Object { analysis, short_name, .. } = self.objects[object.index()].analysed(&self.debug_roots);
        let location = analysis.layout.look_up(file_offset);
        (analysis.layout.functions[location.function].name(short_name), location.address)
    }

    /// How far an object is from where it was linked, if the code at an offset is mapped at `address`.
    pub fn bias(&mut self, object: ObjectId, file_offset: u64, address: u64) -> u64 {
        let shift = self.objects[object.index()].analysed(&self.debug_roots).analysis.layout.code_shift;
        shift.map_or(0, |shift| address.wrapping_sub(file_offset).wrapping_sub(shift))
    }

    /// The instructions of an object that a spot stands for. A bare address is only looked for if it `is_program`.
    /// `contents` gives the whole file.
    pub fn sites(
        &mut self,
        spot: &Spot,
        id: ObjectId,
        is_program: bool,
        contents: impl FnOnce() -> Vec<u8>,
    ) -> Vec<Site> {
        let Object { record, short_name, analysis, .. } = self.objects[id.index()].analysed(&self.debug_roots);
        spot.sites(&Searched { id, path: &record.path, short_name, is_program, analysis }, contents)
    }

    /// The code in an object that picks, at run time, where a function is.
    pub fn resolvers(&mut self, object: ObjectId) -> Vec<Site> {
        let ifuncs = self.objects[object.index()].analysed(&self.debug_roots).analysis.layout.ifuncs();
        let sites = ifuncs.map(|it| Site { object, address: it.address, name: it.name(), kind: SiteKind::Resolver });
        let mut sites: Vec<_> = sites.collect();
        sites.dedup_by_key(|site| site.address);
        sites
    }

    /// Where the values at a site are.
    pub fn signature(&self, site: &Site, isa: Isa) -> Signature {
        match &site.kind {
            SiteKind::Entry => {
                let info = self.objects[site.object.index()].analysis.debug_info();
                let is_clone = [".constprop", ".isra", ".part"].iter().any(|suffix| site.name.contains(suffix));
                Signature::new(isa, info.and_then(|info| info.prototype(site.address)), is_clone)
            }
            SiteKind::Marker(marker) => Signature { arguments: marker.arguments.clone(), result: None },
            SiteKind::Instruction | SiteKind::Resolver => Signature::default(),
        }
    }

    /// The file and line of each address in an object that has been searched.
    pub fn sources(&self, object: ObjectId, addresses: &[u64]) -> Vec<Option<(String, u32)>> {
        let (info, mut tables) = (self.objects[object.index()].analysis.debug_info(), Tables::default());
        let sources = info.map(|info| info.look_up(addresses.into(), &mut tables));
        let (files, _) = tables.finish();
        let line = |&address: &u64| sources.as_ref()?.at(address).line;
        addresses
            .iter()
            .map(line)
            .map(|line| line.map(|line| (files[line.file.index()].clone(), line.number)))
            .collect()
    }

    /// Every line of such an object on which a statement starts, with the path of its file.
    pub fn lines(&self, object: ObjectId) -> BTreeSet<(String, u64)> {
        self.objects[object.index()].analysis.debug_info().map(|info| info.lines()).unwrap_or_default()
    }

    /// The object that holds a function.
    pub fn object_of(&self, function: FunctionId) -> ObjectId {
        self.functions[function.index()].0
    }

    fn function(&self, id: FunctionId) -> (&Object, &Function) {
        let (object, index) = self.functions[id.index()];
        let object = &self.objects[object.index()];
        (object, &object.analysis.layout.functions[index])
    }

    /// The source file and line of the instruction that was linked at `address`.
    pub fn line_at(&mut self, object: ObjectId, address: u64) -> Option<(String, u32)> {
        let (info, mut tables) =
            (self.objects[object.index()].analysed(&self.debug_roots).analysis.debug_info()?, Tables::default());
        let line = info.look_up(vec![address], &mut tables).at(address).line?;
        Some((tables.finish().0.swap_remove(line.file.index()), line.number))
    }

    /// The variables and types of an object, given the whole file.
    pub fn globals(&mut self, object: ObjectId, contents: &[u8]) -> Globals {
        self.objects[object.index()].analysed(&self.debug_roots).analysis.globals(contents)
    }

    /// The demangled name. It comes from the file, so it may hold any character.
    pub fn function_name(&self, function: FunctionId) -> String {
        let (object, function) = self.function(function);
        function.name(&object.short_name)
    }

    /// The demangled name of every function in the objects of which some code has been located.
    pub fn all_function_names(&self) -> Vec<String> {
        let names = |object: &Object| {
            Vec::from_iter(object.analysis.layout.functions.iter().map(|it| it.name(&object.short_name)))
        };
        self.objects.iter().flat_map(names).collect()
    }

    /// The guest's path to an object.
    pub fn object_path(&self, object: ObjectId) -> &str {
        &self.objects[object.index()].record.path
    }

    /// Fills in `line` and `inline` of each instruction, keeping their order, and adds the tables that they refer to.
    pub fn describe(&self, mut instructions: Vec<Instruction>) -> Code {
        let has_source = |function| self.function(function).1.has_source();
        let ids = || (0..self.functions.len()).map(FunctionId::new);
        let mut functions: Vec<_> = (ids().zip(&self.functions))
            .map(|(id, &(object, _))| profile::Function {
                name: self.function_name(id),
                object,
                address: self.function(id).1.address,
                line: None,
            })
            .collect();

        let mut addresses = vec![Vec::new(); self.objects.len()];
        let entries = ids().map(|id| (id, functions[id.index()].address));
        for (id, address) in entries.chain(instructions.iter().map(|each| (each.function, each.address))) {
            if has_source(id) {
                addresses[functions[id.index()].object.index()].push(address);
            }
        }
        let mut tables = Tables::default();
        let sources: Vec<_> = (self.objects.iter().zip(addresses))
            .map(|(object, addresses)| Some(object.analysis.debug_info()?.look_up(addresses, &mut tables)))
            .collect();
        let source = |id: FunctionId, address| {
            let sources = sources[self.functions[id.index()].0.index()].as_ref();
            sources.filter(|_| has_source(id)).map(|sources| sources.at(address)).unwrap_or_default()
        };

        for instruction in &mut instructions {
            let source = source(instruction.function, instruction.address);
            (instruction.line, instruction.inline) = (source.line, source.inline);
        }
        for (id, function) in ids().zip(&mut functions) {
            let source = source(id, function.address);
            function.line = source.declaration.or(source.line);
        }
        let (files, inlines) = tables.finish();
        let objects = self.objects.iter().map(|object| object.record.clone()).collect();
        let code = Code { objects, functions, files, inlines, instructions, sources: Vec::new() };
        let built: Vec<_> = self.objects.iter().map(|object| object.built).collect();
        Code { sources: sources::survey(&code, &built), ..code }
    }
}
