//! Reading and adding to the TCG ops of the block that is being translated.

use super::sys::*;

/// A TCG temporary or global.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Temp(pub usize);

/// An op in the list. It stays valid until the next translation starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Op(*mut TCGOp);

/// A call to a helper.
pub struct Call {
    pub function: usize,
    op: Op,
}

impl Call {
    pub fn input_count(&self) -> usize {
        self.op.get().param1() as usize
    }

    pub fn input(&self, index: usize) -> Temp {
        Temp(self.op.arg(self.op.get().param2() as usize + index))
    }

    /// Makes it call another function with the same arguments.
    pub fn redirect(&self, function: *const (), globals: Globals) {
        let op = self.op.get();
        let at = (op.param1() + op.param2()) as usize;
        (op.args[at], op.args[at + 1]) = (function as u64, globals as u64);
    }
}

/// What a helper does with the guest registers that TCG keeps in host registers. The values are TCG's call flags.
#[derive(Clone, Copy)]
pub enum Globals {
    Changed = 0,
    Untouched = 1,
    /// It may also leave the block.
    Read = 2,
    /// It always leaves the block, and TCG drops the ops after it.
    Abandoned = 8,
}

impl Op {
    fn get<'a>(self) -> &'a mut TCGOp {
        // SAFETY: an `Op` is made only from the list of the current translation, and no reference is kept.
        unsafe { &mut *self.0 }
    }

    pub fn opcode(self) -> TCGOpcode {
        self.get().opc()
    }

    pub fn arg(self, index: usize) -> usize {
        self.get().args[index] as usize
    }

    pub fn set_arg(self, index: usize, value: usize) {
        self.get().args[index] = value as u64;
    }

    pub fn next(self) -> Option<Self> {
        // SAFETY: both members of the union start with the pointer to the next op.
        let next = unsafe { self.get().link.tqe_next };
        (!next.is_null()).then_some(Self(next))
    }

    pub fn as_call(self) -> Option<Call> {
        let function = || self.arg((self.get().param1() + self.get().param2()) as usize);
        (self.opcode() == INDEX_op_call).then(|| Call { function: function(), op: self })
    }

    /// The label that a conditional branch goes to.
    pub fn branch_label(self) -> Option<usize> {
        [INDEX_op_brcond_i32, INDEX_op_brcond_i64].contains(&self.opcode()).then(|| self.arg(3))
    }
}

/// The ops of one translation.
#[derive(Clone, Copy)]
pub struct Ir(*mut TCGContext);

impl Ir {
    /// # Safety
    /// `context` must have just translated a block, and must do nothing else while the result is in use.
    pub unsafe fn new(context: *mut TCGContext) -> Self {
        let ir = Self(context);
        // Temporaries that the translator has freed still occur in its ops, so they must not be handed out again.
        ir.context().free_temps.iter_mut().for_each(|set| set.l.fill(0));
        ir
    }

    pub fn context<'a>(self) -> &'a mut TCGContext {
        // SAFETY: see `new`; no reference is kept.
        unsafe { &mut *self.0 }
    }

    pub fn ops(self) -> impl Iterator<Item = Op> {
        // SAFETY: both members of the union start with the pointer to the first op.
        std::iter::successors(Some(Op(unsafe { self.context().ops.tqh_first })), |op| op.next())
    }

    /// The temporary behind one of the translator's handles, which are offsets from the context.
    pub fn global<T>(self, handle: *mut T) -> Temp {
        Temp(self.0 as usize + handle as usize)
    }

    pub fn env(self) -> Temp {
        self.global(self.context().cpu_env)
    }

    /// A new 64-bit temporary. Only a `local` one keeps its value across a branch.
    pub fn temp(self, local: bool) -> Temp {
        // SAFETY: see `new`. Blocks are short enough to leave room for the few that the pass takes.
        Temp(unsafe { tcg_temp_new_internal(self.0, TCG_TYPE_I64, local) } as usize)
    }

    pub fn remove(self, op: Op) {
        // SAFETY: the op is in this list.
        unsafe { tcg_op_remove(self.0, op.0) }
    }

    /// Adds ops in front of `op`.
    pub fn before(self, op: Op) -> Emitter {
        Emitter { ir: self, before: op }
    }

    /// Adds ops after `op`, which is never the last: a block ends with an exit that nothing reaches.
    pub fn after(self, op: Op) -> Emitter {
        self.before(op.next().expect("the list ends with an exit"))
    }
}

/// Adds 64-bit ops at one place.
#[derive(Clone, Copy)]
pub struct Emitter {
    ir: Ir,
    before: Op,
}

impl Emitter {
    pub fn emit(self, opcode: TCGOpcode, args: &[usize]) -> Op {
        // SAFETY: the place is in this list, and each caller gives its opcode the arguments that `tcg-opc.h` lists.
        let op = Op(unsafe { tcg_op_insert_before(self.ir.0, self.before.0, opcode) });
        op.get().args.iter_mut().zip(args).for_each(|(to, &from)| *to = from as u64);
        op
    }

    pub fn constant(self, to: Temp, value: u64) -> Temp {
        self.emit(INDEX_op_movi_i64, &[to.0, value as usize]);
        to
    }

    /// Zero-extends a guest word, which on a 64-bit target is the word itself.
    pub fn widen(self, to: Temp, word: Temp) -> Temp {
        if size_of::<target_ulong>() == size_of::<u64>() {
            return word;
        }
        self.emit(INDEX_op_extu_i32_i64, &[to.0, word.0]);
        to
    }

    /// `to = left OPCODE right`.
    pub fn compute(self, opcode: TCGOpcode, to: Temp, left: Temp, right: Temp) -> Temp {
        self.emit(opcode, &[to.0, left.0, right.0]);
        to
    }

    pub fn load(self, to: Temp, base: Temp, offset: isize) -> Temp {
        self.emit(INDEX_op_ld_i64, &[to.0, base.0, offset as usize]);
        to
    }

    pub fn store(self, value: Temp, base: Temp, offset: isize) {
        self.emit(INDEX_op_st_i64, &[value.0, base.0, offset as usize]);
    }

    /// Calls `function` with constant arguments, and puts its result in `result`, if there is one.
    pub fn call(self, result: Option<Temp>, function: *const (), arguments: &[u64]) {
        let inputs: Vec<_> = arguments.iter().map(|&value| self.constant(self.ir.temp(false), value)).collect();
        self.call_with(result, function, &inputs, Globals::Changed);
    }

    pub fn call_with(self, result: Option<Temp>, function: *const (), arguments: &[Temp], globals: Globals) {
        let temps = result.iter().chain(arguments).map(|temp| temp.0);
        let op = self.emit(INDEX_op_call, &temps.chain([function as usize, globals as usize]).collect::<Vec<_>>());
        op.get().set_param1(arguments.len() as u32);
        op.get().set_param2(result.is_some().into());
    }

    /// Branches if `left CONDITION right`, to a label that must then be given to [`Self::label`].
    pub fn branch(self, condition: TCGCond, left: Temp, right: Temp) -> usize {
        // SAFETY: the label lives in the context's pool, like the ops.
        let label = unsafe { &mut *gen_new_label(self.ir.0) };
        label.set_refs(1);
        label.set_present(1);
        let label = std::ptr::from_mut(label) as usize;
        self.emit(INDEX_op_brcond_i64, &[left.0, right.0, condition as usize, label]);
        label
    }

    pub fn label(self, label: usize) {
        self.emit(INDEX_op_set_label, &[label]);
    }

    /// Jumps to host code.
    pub fn jump(self, code: Temp) {
        self.emit(INDEX_op_goto_ptr, &[code.0]);
    }
}
