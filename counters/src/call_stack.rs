//! Follows one thread through the call tree, from the transfers in its trace.
//!
//! - A call pushes a frame, and a return to that frame's address pops it.
//! - A jump to another function is a tail call. It pushes nothing, so a chain of them takes no room.
//! - A computed jump or stray return into the middle of a function that has a frame at that stack pointer is a
//!   `longjmp` or an exception, and pops the frames above.
//! - A return with no frame, as after instrumentation has started, begins a new chain.
//! - A PLT stub and the lazy-binding resolver only pass a call on. Whatever they jump to is called by their caller.

use rustc_hash::FxHashMap;

use crate::call_tree::{CONTEXT_LIMIT, CallKey, CallTree, EdgeId, NO_FUNCTION};
use crate::trace::{Path, Transfer};
use crate::{ContextId, FunctionId, InstructionId, Role};

/// The deepest stack that is followed. Deeper calls are still counted, as tail calls.
pub const DEPTH_LIMIT: usize = 1 << 24;

/// On i386, `longjmp` lands with the arguments of `setjmp` still pushed, up to this many bytes beneath later calls.
const PUSHED_ARGUMENTS: u64 = 64;

/// What the call stack needs to know of a path.
#[derive(Clone, Debug)]
pub struct Link {
    /// Where the path starts.
    pub address: u64,
    /// The instruction there.
    pub start: InstructionId,
    /// The instruction that leads out of it.
    pub site: InstructionId,
    /// How control leaves it.
    pub transfer: Transfer,
    pub(crate) function: FunctionId,
    stays_in: FunctionId,
    size: u16,
    pub(crate) is_entry: bool,
    pub(crate) role: Role,
}

impl Link {
    /// Stands before the first path of a thread, or of a signal handler that interrupted `site`.
    fn start(site: InstructionId) -> Self {
        Self {
            address: 0,
            start: site,
            site,
            transfer: Transfer::Jump,
            function: NO_FUNCTION,
            stays_in: NO_FUNCTION,
            size: 0,
            is_entry: false,
            role: Role::Body,
        }
    }

    /// Sums up a path.
    pub(crate) fn new(path: &Path) -> Self {
        let block = &path.block;
        let address = block.steps[0].address;
        Self {
            address,
            start: block.steps[0].id,
            site: block.exit_site.id,
            transfer: path.exit.transfer,
            function: block.function,
            stays_in: if path.exit.transfer.records_stack_pointer() { NO_FUNCTION } else { block.function },
            size: path.steps().last().map_or(0, |step| (step.end() - address) as u16),
            is_entry: block.is_entry,
            role: block.role,
        }
    }

    /// The same, but the call stack hears of its jump too.
    pub(crate) fn reporting_jumps(self) -> Self {
        Self { stays_in: if self.transfer == Transfer::Jump { NO_FUNCTION } else { self.stays_in }, ..self }
    }

    pub(crate) fn jumps_within(&self, to: &Self) -> bool {
        matches!(self.transfer, Transfer::Jump | Transfer::IndirectJump) && self.function == to.function
    }

    /// Whether going on to `to` enters a function at its start.
    pub fn enters(&self, to: &Self) -> bool {
        to.is_entry && self.transfer != Transfer::Return
    }

    /// The function that the path belongs to.
    #[inline]
    pub fn function(&self) -> FunctionId {
        self.function
    }

    /// If the next path belongs to this function, the call stack need not hear of it.
    #[inline]
    pub fn stays_in(&self) -> FunctionId {
        self.stays_in
    }

    /// Where a call at the end of the path returns to.
    #[inline]
    pub fn return_address(&self) -> u64 {
        self.address + u64::from(self.size)
    }
}

/// Where a thread is in the tree: the call that it is inside of, and the context that this led to.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Position {
    pub edge: EdgeId,
    pub context: ContextId,
}

impl Position {
    fn after(edge: EdgeId, tree: &CallTree) -> Self {
        Self { edge, context: tree.edge(edge).to }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Frame {
    pub return_address: u64,
    pub stack_pointer: u64,
    pub caller: Position,
    pub site: InstructionId,
}

/// A transfer that has left its path and not yet arrived.
#[derive(Clone)]
pub struct Departure {
    /// The path that was left.
    pub link: Link,
    /// The last word of its record.
    pub stack_pointer: u64,
}

impl Departure {
    fn start(site: InstructionId) -> Self {
        Self { link: Link::start(site), stack_pointer: 0 }
    }
}

/// What a signal handler interrupted.
#[derive(Clone)]
struct Interruption {
    depth: usize,
    position: Position,
    departure: Departure,
}

#[derive(Clone)]
pub(crate) struct CallStack {
    pub position: Position,
    /// Up to date only while the model is not in its loop, which keeps its own copy.
    pub departure: Departure,
    pub root: Position,
    pub frames: Vec<Frame>,
    interruptions: Vec<Interruption>,
}

/// What all threads share.
#[derive(Clone)]
pub(crate) struct Calls {
    pub tree: CallTree,
    /// The functions that a PLT header has led to: one for each dynamic linker.
    resolvers: Vec<FunctionId>,
    /// All ones while the current thread is collected, and else zero.
    pub collecting: u32,
}

impl Calls {
    pub fn new() -> Self {
        Self { tree: CallTree::new(CONTEXT_LIMIT), resolvers: Vec::new(), collecting: u32::MAX }
    }

    pub fn collect(&mut self, is_on: bool) {
        self.collecting = if is_on { u32::MAX } else { 0 };
    }

    #[inline(always)]
    pub fn is_collecting(&self) -> bool {
        self.collecting != 0
    }

    /// Where a context's counts go. What is not collected goes to the first root, which nothing reads.
    #[inline(always)]
    pub fn row_of(&self, context: ContextId) -> usize {
        (context.0 & self.collecting) as usize
    }
}

impl CallStack {
    pub fn new(tree: &mut CallTree) -> Self {
        let root = Position::after(tree.add_root(), tree);
        Self {
            position: root,
            departure: Departure::start(InstructionId(0)),
            root,
            frames: Vec::new(),
            interruptions: Vec::new(),
        }
    }

    /// The same stack for the next thread, without counting its calls again.
    pub fn copy(&self, tree: &mut CallTree) -> Self {
        let mut copy = Self { departure: self.departure.clone(), ..Self::new(tree) };
        let root = copy.root;
        let mut moved = FxHashMap::from_iter([(self.root.context, root.context)]);
        let mut transplant = |position: Position| {
            let key = tree.edge(position.edge).key;
            if key.callee == NO_FUNCTION {
                return root;
            }
            let unmoved = |context: &ContextId| !moved.contains_key(context);
            let parent = |context: &ContextId| Some(tree.nodes[context.index()].parent);
            let chain: Vec<_> = std::iter::successors(Some(key.from), parent).take_while(unmoved).collect();
            for &context in chain.iter().rev() {
                let node = &tree.nodes[context.index()];
                let edge =
                    tree.find_edge(CallKey { from: moved[&node.parent], site: node.site, callee: node.function });
                moved.insert(context, tree.edge(edge).to);
            }
            Position::after(tree.find_edge(CallKey { from: moved[&key.from], ..key }), tree)
        };
        copy.frames = self.frames.iter().map(|frame| Frame { caller: transplant(frame.caller), ..*frame }).collect();
        let interruptions = self.interruptions.iter();
        copy.interruptions =
            interruptions.map(|old| Interruption { position: transplant(old.position), ..old.clone() }).collect();
        copy.position = transplant(self.position);
        copy
    }

    /// Forgets everything, as when a new program starts.
    pub fn restart(&mut self) {
        (self.position, self.departure) = (self.root, Departure::start(InstructionId(0)));
        self.frames.clear();
        self.interruptions.clear();
    }

    pub fn enter_handler(&mut self) {
        let start = Departure::start(self.departure.link.site);
        let departure = std::mem::replace(&mut self.departure, start);
        self.interruptions.push(Interruption { depth: self.frames.len(), position: self.position, departure });
    }

    pub fn leave_handler(&mut self) {
        if let Some(interruption) = self.interruptions.pop() {
            self.frames.truncate(interruption.depth);
            (self.position, self.departure) = (interruption.position, interruption.departure);
        }
    }

    /// Moves on from the path `from`, which ended with `stack_pointer`, to the path `to`.
    #[inline(always)]
    pub fn arrive(&mut self, calls: &mut Calls, from: &Link, stack_pointer: u64, to: &Link) {
        if from.transfer == Transfer::Return
            && let Some(site) = self.pop(to)
        {
            if to.is_entry {
                // The call ended its function, which now falls through into the next.
                let key = CallKey { from: self.position.context, site, callee: to.function };
                self.enter(calls, key, 1);
            }
        } else if from.transfer.is_call() && from.role != Role::Binder {
            // A call within a function only reads the pc.
            if to.is_entry || to.function != from.function {
                if self.frames.len() < DEPTH_LIMIT {
                    let (return_address, caller) = (from.return_address(), self.position);
                    self.frames.push(Frame { return_address, stack_pointer, caller, site: from.site });
                } else {
                    calls.tree.truncate(self.position.context);
                }
                self.enter(calls, self.key(from, to), 1);
            }
        } else if from.transfer != Transfer::IndirectJump || !self.stays(from, stack_pointer, to) {
            self.jump(calls, from, stack_pointer, to);
        }
    }

    /// Returns to `to` if the innermost call does, and gives the site of that call.
    #[inline(always)]
    fn pop(&mut self, to: &Link) -> Option<InstructionId> {
        let frame = self.frames.pop_if(|frame| frame.return_address == to.address)?;
        self.position = frame.caller;
        Some(frame.site)
    }

    /// Whether an indirect jump stays in its function's frame.
    #[inline(always)]
    fn stays(&self, from: &Link, stack_pointer: u64, to: &Link) -> bool {
        to.function == from.function && self.frames.last().is_none_or(|frame| stack_pointer <= frame.stack_pointer)
    }

    #[inline(always)]
    fn key(&self, from: &Link, to: &Link) -> CallKey {
        CallKey { from: self.position.context, site: from.site, callee: to.function }
    }

    #[inline(always)]
    fn enter(&mut self, calls: &mut Calls, key: CallKey, count: u32) {
        let edge = calls.tree.find_edge(key);
        *calls.tree.count_of(edge) += u64::from(count & calls.collecting);
        self.position = Position::after(edge, &calls.tree);
    }

    #[inline(never)]
    fn jump(&mut self, calls: &mut Calls, from: &Link, stack_pointer: u64, to: &Link) {
        let is_computed = matches!(from.transfer, Transfer::IndirectJump | Transfer::Return);
        if is_computed && !to.is_entry && self.unwind(&calls.tree, stack_pointer, to.function) {
            return;
        }
        if to.function == from.function {
            return;
        }
        if from.transfer == Transfer::Return && !to.is_entry && self.frames.is_empty() && self.interruptions.is_empty()
        {
            let key = CallKey { from: self.root.context, site: from.site, callee: to.function };
            return self.enter(calls, key, 0);
        }
        if from.role == Role::Binder && to.role == Role::Body && !calls.resolvers.contains(&to.function) {
            calls.resolvers.push(to.function);
        }
        let passes_on = from.role != Role::Body || calls.resolvers.contains(&from.function);
        let key = match passes_on {
            true => CallKey { callee: to.function, ..calls.tree.edge(self.position.edge).key },
            false => self.key(from, to),
        };
        // A thread's start is no call, and neither is resuming a coroutine.
        let is_call = !calls.tree.is_root(key.from) && (to.is_entry || from.transfer != Transfer::Return);
        self.enter(calls, key, is_call.into());
    }

    /// Returns to the innermost activation of `function` that is still alive at `stack_pointer`, if there is one.
    fn unwind(&mut self, tree: &CallTree, stack_pointer: u64, function: FunctionId) -> bool {
        // A handler may run on a stack of its own, so its frames say nothing about those beneath.
        let lowest_handler = self.interruptions.first().map_or(usize::MAX, |interruption| interruption.depth);
        let nearest = |highest: u64| {
            (self.frames.iter().enumerate().rev())
                .take_while(|&(depth, frame)| frame.stack_pointer <= highest || depth >= lowest_handler)
                .filter(|(_, frame)| frame.stack_pointer <= highest)
                .filter(|(_, frame)| tree.edge(frame.caller.edge).key.callee == function)
                .min_by_key(|(_, frame)| stack_pointer.abs_diff(frame.stack_pointer))
        };
        let landing = nearest(stack_pointer).or_else(|| nearest(stack_pointer.saturating_add(PUSHED_ARGUMENTS)));
        let interrupted = |interruption: &Interruption| tree.edge(interruption.position.edge).key.callee == function;
        let (depth, position, handlers) = match landing {
            Some((depth, frame)) => (depth, frame.caller, self.interruptions.partition_point(|i| i.depth <= depth)),
            None => match self.interruptions.iter().rposition(interrupted) {
                Some(index) => (self.interruptions[index].depth, self.interruptions[index].position, index),
                None => return false,
            },
        };
        self.position = position;
        self.frames.truncate(depth);
        self.interruptions.truncate(handlers);
        true
    }

    /// The calls that the thread is inside of, the innermost first.
    pub fn sites(&self, tree: &CallTree) -> Vec<InstructionId> {
        let link = &self.departure.link;
        let pending = (link.transfer.is_call() || link.transfer.is_indirect()).then_some(link.site);
        let positions = std::iter::once(&self.position).chain(self.frames.iter().rev().map(|frame| &frame.caller));
        let calls = self.frames.iter().rev().map(|frame| Some(frame.site)).chain([None]);
        // A transfer that has not arrived yet says where the thread is going; a return leaves the innermost call.
        let sites =
            positions.zip(calls).skip((link.transfer == Transfer::Return).into()).flat_map(|(position, call)| {
                let key = tree.edge(position.edge).key;
                // After a tail call, the way into the function is not the call that made the frame.
                let way_in = (!tree.is_root(key.from)).then_some(key.site);
                way_in.into_iter().chain(call.filter(|&call| Some(call) != way_in))
            });
        pending.into_iter().chain(sites).collect()
    }
}
