//! Describes each block that Unicorn translates: its function, its instructions, and the paths through it.

use std::hash::BuildHasher;
use std::path::PathBuf;
use std::sync::Arc;

use hashbrown::HashTable;
use pwb_counters::pattern::Pattern;
use pwb_counters::profile::{Code, Encoding, Instruction};
use pwb_counters::regions::{Mark, Rule};
use pwb_counters::trace::{Block, Exit, Header, Operand, Path, Step, Transfer};
use pwb_counters::{FunctionId, InstructionId, Isa, ObjectId, PathId, Role};
use pwb_objects::{Catalog, Place};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::arch::{Branch, Condition, Decoder, Recorded, Source};
use crate::inspect::Frame;
use crate::{Protection, Space};

/// A block as Unicorn has translated it.
#[derive(Default)]
pub(crate) struct Scan {
    /// The address of each instruction, and the index of its first access in `accesses`.
    pub instructions: Vec<(u64, usize)>,
    /// The address after the last instruction.
    pub end: u64,
    /// Each has its index within its instruction as its source.
    pub accesses: Vec<Recorded>,
    /// It is MIPS16 code.
    pub compressed: bool,
    /// If it starts in a delay slot, the address of the branch.
    pub pending_branch: Option<u64>,
    /// The path that has just led to it, if that is known.
    pub came_from: Option<PathId>,
}

/// What has to be added to a translated block.
pub(crate) struct Plan {
    pub block: Arc<Block>,
    /// Where each operand of the block comes from.
    pub sources: Vec<Source>,
    /// The instruction that must not run. It is the block's last.
    pub trap: Option<usize>,
    /// The instructions that wait for the timing while several hardware contexts run.
    pub rendezvous: Vec<usize>,
    pub branch: Option<Branch>,
    /// The headers of the paths, in the order of [`exits`].
    pub headers: Vec<Header>,
}

/// The block has to be translated again with this many instructions.
pub(crate) struct TooLong(pub usize);

/// A part of a block that ran by itself.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    /// So many instructions from its start.
    Prefix(usize),
    /// All but so many instructions from its start, and whether its records stay as long as the whole's.
    Suffix(usize, bool),
    /// The instruction at this index, carried out by the host.
    Single(usize, Option<Operand>, bool, Exit),
}

struct Described {
    path: Path,
    branch: Option<Branch>,
}

pub(crate) struct Translator {
    pub decoder: Box<dyn Decoder>,
    pub catalog: Catalog,
    pub is_big_endian: bool,
    pub rules: Vec<Rule>,
    /// What the rules say of each function, if there are any.
    pub marks: FxHashMap<FunctionId, Option<Arc<Mark>>>,
    /// What the pipeline's window waits for.
    pub window_function: Option<Pattern>,
    /// Some of that has run.
    pub has_met_window: bool,
    instructions: Vec<Instruction>,
    /// By function, address and encoding, which it finds in `instructions`.
    instruction_ids: HashTable<InstructionId>,
    /// By [`PathId`].
    blocks: Vec<Described>,
    /// Paths that the host has made for blocks that were left early.
    partial_paths: FxHashMap<(PathId, Part), PathId>,
    /// Where calls from MIPS16 code return to.
    compressed_returns: FxHashSet<u64>,
    /// Paths that have not gone into a chunk yet.
    pub new_paths: Vec<Path>,
}

impl Translator {
    pub fn new(isa: Isa, decoder: Box<dyn Decoder>, debug_roots: Vec<PathBuf>) -> Self {
        Self {
            decoder,
            catalog: Catalog::new(debug_roots),
            is_big_endian: isa.is_big_endian(),
            rules: Vec::new(),
            marks: FxHashMap::default(),
            window_function: None,
            has_met_window: false,
            instructions: Vec::new(),
            instruction_ids: HashTable::new(),
            blocks: Vec::new(),
            partial_paths: FxHashMap::default(),
            compressed_returns: FxHashSet::default(),
            new_paths: Vec::new(),
        }
    }

    pub fn plan(&mut self, scan: &Scan, space: &mut Space) -> Result<Plan, TooLong> {
        let start = scan.pending_branch.unwrap_or(scan.instructions[0].0);
        let mut code = vec![0; (scan.end - start) as usize + Encoding::MAX];
        // The read may run into an unmapped page, but only after the bytes that Unicorn has just translated.
        let _ = space.read_as(Protection::READ, start, &mut code);
        if self.is_call_target(scan) {
            let (object, offset) = self.object_at(space, start);
            self.catalog.note_call(object, offset);
        }
        let place = self.locate(space, start);

        let mut exit_site = None;
        let mut branch = None;
        let mut in_delay_slot = false;
        let (mut steps, mut operands, mut sources) = (Vec::with_capacity(scan.instructions.len()), vec![], vec![]);
        let mut recorded = Vec::new();
        let (mut trap, mut rendezvous) = (None, Vec::new());
        let starts =
            scan.pending_branch.map(|address| (address, 0)).into_iter().chain(scan.instructions.iter().copied());
        let ends = starts.clone().skip(1).chain([(scan.end, scan.accesses.len())]);
        for ((address, first_access), (end, last_access)) in starts.zip(ends) {
            let offset = address - start;
            if trap.is_some() || (offset >= place.bytes_left && !in_delay_slot && !steps.is_empty()) {
                return Err(TooLong(steps.len()));
            }
            let bytes = &code[offset as usize..];
            let decoded = self.decoder.decode(bytes, scan.compressed);
            let bytes = Encoding::new(&bytes[..decoded.size.unwrap_or((end - address) as usize)]);
            let id = self.instruction_id(place.function, place.address + offset, bytes, scan.compressed);
            let step = Step { id, address, bytes, compressed: scan.compressed };
            if !std::mem::take(&mut in_delay_slot) {
                (exit_site, branch) = (Some(step), decoded.branch);
                in_delay_slot = branch.is_some_and(|branch| branch.has_delay_slot);
            }
            if scan.pending_branch == Some(address) {
                continue;
            }
            trap = decoded.traps.then_some(steps.len());
            rendezvous.extend(decoded.synchronises.then_some(steps.len()));
            recorded.clear();
            if !decoded.traps {
                recorded.extend_from_slice(&scan.accesses[first_access..last_access]);
                self.decoder.choose_operands(&step, &mut recorded);
            }
            operands.extend(recorded.iter().map(|r| Operand { step: steps.len() as u8, kind: r.kind, size: r.size }));
            sources.extend(recorded.iter().map(|recorded| recorded.source));
            if 1 + operands.len() + MOST_EXIT_WORDS > Header::MAX_WORDS {
                return Err(TooLong(steps.len()));
            }
            steps.push(step);
        }
        // A branch whose slot is in the next block takes effect there.
        let branch = branch.filter(|_| !in_delay_slot);
        if scan.compressed && branch.is_some_and(|branch| branch.transfer.is_call()) {
            self.compressed_returns.insert(scan.end);
        }
        let is_entry = place.is_entry && scan.pending_branch.is_none();
        let exit_site = exit_site.expect("a block has an instruction");
        let block = Arc::new(Block {
            function: place.function,
            is_entry,
            role: place.role,
            mark: self.mark(&place),
            opens_window: self.opens_window(&place),
            fixed_up: false,
            steps,
            operands,
            exit_site,
        });

        let words = 1 + block.operands.len() + branch.map_or(0, |branch| branch.transfer.words());
        let headers = exits(&block, branch).into_iter().map(|path| Header::new(self.add_path(path, branch), words));
        Ok(Plan { headers: headers.collect(), block, sources, trap, rendezvous, branch })
    }

    fn mark(&mut self, place: &Place) -> Option<Arc<Mark>> {
        if self.rules.is_empty() || place.role != Role::Body {
            return None;
        }
        let new = || Mark::of(self.catalog.function_name(place.function), &self.rules).map(Arc::new);
        self.marks.entry(place.function).or_insert_with(new).clone()
    }

    fn opens_window(&mut self, place: &Place) -> bool {
        let function = self.window_function.as_ref().filter(|_| place.role == Role::Body);
        let opens = function.is_some_and(|function| function.matches(&self.catalog.function_name(place.function)));
        self.has_met_window |= opens;
        opens
    }

    /// The block that a path goes through.
    pub fn block(&self, path: PathId) -> &Arc<Block> {
        &self.path(path).block
    }

    pub fn path(&self, id: PathId) -> &Path {
        &self.blocks[id.index()].path
    }

    /// Whether the block of a whole path ends with a call, taken or not.
    pub fn ends_with_call(&self, whole: PathId) -> bool {
        self.blocks[whole.index()].branch.is_some_and(|branch| branch.transfer.is_call())
    }

    /// A path without its first `count` instructions, and how many operands those have. A path's records have one length,
    /// so there is another path for those that `keep_length` than for those that lose these operands.
    pub fn suffix(&mut self, id: PathId, count: usize, keep_length: bool) -> (PathId, usize) {
        if count == 0 {
            return (id, 0);
        }
        let path = self.path(id).clone();
        let skipped = path.operands().partition_point(|operand| usize::from(operand.step) < count);
        let suffix = self.partial_path((id, Part::Suffix(count, keep_length)), || {
            let operands = path.operands()[skipped..].iter().map(|&it| Operand { step: it.step - count as u8, ..it });
            let (steps, operands) = (path.steps()[count..].to_vec(), operands.collect());
            let block = Arc::new(Block { is_entry: false, steps, operands, ..Block::clone(&path.block) });
            Path { block, step_count: path.step_count - count, operand_count: path.operand_count - skipped, ..path }
        });
        (suffix, skipped)
    }

    /// The path through the first `count` instructions of the block of `whole`, and the length of its record.
    pub fn prefix(&mut self, whole: PathId, count: usize) -> Header {
        let block = self.block(whole).clone();
        let operand_count = block.operands.partition_point(|operand| usize::from(operand.step) < count);
        let path = self.partial_path((whole, Part::Prefix(count)), || {
            let block = Arc::new(Block { exit_site: block.steps[count - 1], ..Block::clone(&block) });
            Path { block, step_count: count, operand_count, exit: Exit::default() }
        });
        Header::new(path, 1 + operand_count)
    }

    /// The path through instruction `index` alone, which the host has carried out. If that is a delay slot, the path
    /// ends with its branch, which was `taken` or not.
    pub fn single(
        &mut self,
        whole: PathId,
        index: usize,
        (operand, fixed_up): (Option<Operand>, bool),
        taken: bool,
    ) -> (PathId, Transfer) {
        let Described { path: Path { block, .. }, branch } = &self.blocks[whole.index()];
        let (block, step) = (block.clone(), block.steps[index]);
        let branch = branch.filter(|branch| branch.has_delay_slot && index + 1 == block.steps.len());
        let exit = branch.map_or(Exit::default(), |branch| exit(branch, taken));
        let path = self.partial_path((whole, Part::Single(index, operand, fixed_up, exit)), || {
            let block = Block {
                is_entry: block.is_entry && index == 0,
                steps: vec![step],
                fixed_up,
                operands: operand.into_iter().collect(),
                exit_site: if branch.is_some() { block.exit_site } else { step },
                mark: block.mark.clone(),
                ..*block
            };
            Path { block: Arc::new(block), step_count: 1, operand_count: operand.iter().len(), exit }
        });
        (path, exit.transfer)
    }

    fn partial_path(&mut self, key: (PathId, Part), make: impl FnOnce() -> Path) -> PathId {
        if let Some(&id) = self.partial_paths.get(&key) {
            return id;
        }
        let id = self.add_path(make(), None);
        self.partial_paths.insert(key, id);
        id
    }

    fn add_path(&mut self, path: Path, branch: Option<Branch>) -> PathId {
        self.blocks.push(Described { path: path.clone(), branch });
        self.new_paths.push(path);
        PathId::new(self.blocks.len() - 1)
    }

    fn instruction_id(
        &mut self,
        function: FunctionId,
        address: u64,
        bytes: Encoding,
        compressed: bool,
    ) -> InstructionId {
        let key_of = |id: &InstructionId| {
            let it = &self.instructions[id.index()];
            (it.function, it.address, it.bytes)
        };
        let (key, hash) = ((function, address, bytes), |key| FxBuildHasher.hash_one(key));
        let entry = self.instruction_ids.entry(hash(key), |id| key_of(id) == key, |id| hash(key_of(id)));
        let entry = entry.or_insert_with(|| {
            self.instructions.push(Instruction { function, address, bytes, compressed, line: None, inline: None });
            InstructionId::new(self.instructions.len() - 1)
        });
        *entry.get()
    }

    /// Whether a call has just led to the block, other than one that hops ahead to read the pc.
    fn is_call_target(&self, scan: &Scan) -> bool {
        const LONGEST_HOP: u64 = 64;
        let Some(from) = scan.came_from.filter(|_| scan.pending_branch.is_none()) else { return false };
        let Described { path: Path { block, .. }, branch } = &self.blocks[from.index()];
        let start = scan.instructions[0].0;
        let distance = start.wrapping_sub(block.steps.last().map_or(0, Step::end));
        match branch.map(|branch| branch.transfer) {
            Some(Transfer::IndirectCall) => true,
            Some(Transfer::Call) => distance > LONGEST_HOP || scan.compressed || block.exit_site.compressed,
            // MIPS32 stubs jump into MIPS16 code both to pass a call on and to return.
            Some(Transfer::IndirectJump) => {
                scan.compressed && !block.exit_site.compressed && !self.compressed_returns.contains(&start)
            }
            _ => false,
        }
    }

    /// The function at a run-time address.
    fn locate(&mut self, space: &Space, address: u64) -> Place {
        let (object, offset) = self.object_at(space, address);
        self.catalog.locate(object, offset)
    }

    pub fn object_at(&mut self, space: &Space, address: u64) -> (ObjectId, u64) {
        let region = space.region_at(address);
        match region.and_then(|region| Some((region.file()?, region.offset_of(address)))) {
            Some((file, offset)) => {
                // A file that cannot be read again only loses its symbols.
                let add =
                    || self.catalog.add_file(&file.guest_path, &file.host_path, file.contents().unwrap_or_default());
                (*file.object.get_or_init(add), offset)
            }
            None => (self.catalog.add_anonymous("[anonymous]"), address),
        }
    }

    /// Names the function at a run-time address, if code is mapped there.
    pub fn describe_address(&mut self, space: &Space, address: u64) -> Option<String> {
        space.region_at(address).filter(|region| region.protection.contains(Protection::EXECUTE))?;
        let (object, offset) = self.object_at(space, address);
        let (function, address) = self.catalog.peek(object, offset);
        Some(self.describe(&Frame { object, address, function }))
    }

    pub fn describe_instruction(&self, id: InstructionId) -> String {
        self.describe(&self.frame(id))
    }

    /// The object of an instruction, and its address there.
    pub fn linked(&self, id: InstructionId) -> (ObjectId, u64) {
        let instruction = &self.instructions[id.index()];
        (self.catalog.object_of(instruction.function), instruction.address)
    }

    pub fn frame(&self, id: InstructionId) -> Frame {
        let (object, address) = self.linked(id);
        Frame { object, address, function: self.catalog.function_name(self.instructions[id.index()].function) }
    }

    fn describe(&self, Frame { object, address, function }: &Frame) -> String {
        format!("{function} ({}+{address:#x})", self.catalog.object_path(*object))
    }

    /// All the code that was translated, with its source lines.
    pub fn into_code(self) -> (Code, Box<dyn Decoder>) {
        drop((self.instruction_ids, self.blocks));
        (self.catalog.describe(self.instructions), self.decoder)
    }
}

const MOST_EXIT_WORDS: usize = 2;

fn exit(branch: Branch, taken: bool) -> Exit {
    match (branch.condition, taken) {
        (Condition::Always, _) => Exit { transfer: branch.transfer, decisions: &[] },
        (_, true) => Exit { transfer: branch.transfer, decisions: &[true] },
        (_, false) => Exit { transfer: Transfer::Next, decisions: &[false] },
    }
}

/// The paths through a block: the one that takes no branch, then those that pass one test and two.
fn exits(block: &Arc<Block>, branch: Option<Branch>) -> Vec<Path> {
    let (steps, operands) = (block.steps.len(), block.operands.len());
    let earlier_operands = block.operands.partition_point(|operand| usize::from(operand.step) + 1 < steps);
    let path = |step_count, operand_count, exit| Path { block: block.clone(), step_count, operand_count, exit };
    let Some(branch) = branch else { return vec![path(steps, operands, Exit::default())] };
    let (not_taken, taken) = (exit(branch, false), path(steps, operands, exit(branch, true)));
    match branch.condition {
        Condition::Always => vec![taken],
        Condition::Tested => vec![path(steps, operands, not_taken), taken],
        Condition::Likely => vec![path(steps - 1, earlier_operands, not_taken), taken],
        Condition::Counted => vec![path(steps, earlier_operands, not_taken), taken],
        // The first test is taken when it leaves, and the second when it repeats, as Callgrind's predictor sees them.
        Condition::CountedAndTested => vec![
            path(steps, earlier_operands, Exit { decisions: &[true], ..not_taken }),
            path(steps, operands, Exit { decisions: &[false, false], ..not_taken }),
            path(steps, operands, Exit { decisions: &[false, true], ..taken.exit }),
        ],
    }
}
