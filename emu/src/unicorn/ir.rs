//! Reading and adding to the TCG ops of the block that is being translated.
#![allow(non_upper_case_globals, reason = "opcodes keep QEMU's names")]

use std::ffi::CStr;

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

/// What the code generator does itself. In the list of ops it is a call to one of these numbers.
#[derive(Clone, Copy, PartialEq)]
pub enum Intrinsic {
    /// Goes on with the block at the pc. Its inputs are the pc, the key for the jump cache, and the address of that.
    LookUp = 1,
    /// Machine code, which is in its other arguments.
    HostCode,
    /// Has the host fetch memory that is soon to be written: well past its first input, as many bytes as its second.
    WriteAhead,
}

/// Where [`Intrinsic::HostCode`] has its length, which its bytes follow.
const HOST_CODE: usize = 2;

impl Call {
    pub fn intrinsic(&self) -> Option<Intrinsic> {
        [Intrinsic::LookUp, Intrinsic::HostCode, Intrinsic::WriteAhead]
            .into_iter()
            .find(|&it| it as usize == self.function)
    }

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

/// What a helper does with the guest registers that are kept in host registers. The values are TCG's call flags.
#[derive(Clone, Copy)]
pub enum Globals {
    Changed = 0,
    Untouched = 1,
    /// It may also leave the block.
    Read = 2,
    /// It always leaves the block, so the ops after it are dropped.
    Abandoned = 8,
}

impl Globals {
    /// TCG's flag for a helper that need not be called unless its result is used.
    pub const NO_SIDE_EFFECTS: usize = 4;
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

    pub fn set_opcode(self, opcode: TCGOpcode) {
        self.get().set_opc(opcode);
    }

    /// The room for the bytes of [`Intrinsic::HostCode`].
    fn host_code_room<'a>(self) -> &'a mut [u8] {
        // SAFETY: arguments are plain numbers.
        unsafe { self.get().args[HOST_CODE + 1..].align_to_mut().1 }
    }

    pub fn host_code<'a>(self) -> &'a [u8] {
        &self.host_code_room()[..self.arg(HOST_CODE)]
    }

    /// The label that it sets or goes to.
    pub fn label<'a>(self) -> Option<&'a mut TCGLabel> {
        let own = [INDEX_op_set_label, INDEX_op_br].contains(&self.opcode()).then(|| self.arg(0));
        // SAFETY: a label lives as long as the ops.
        own.or(self.branch_label()).map(|label| unsafe { &mut *(label as *mut TCGLabel) })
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
    /// `context` must do nothing else while the result is in use.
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

    /// A new 64-bit global at this distance from the guest's registers. Only before the first translation.
    pub fn add_global(self, offset: isize, name: &'static CStr) -> Temp {
        // SAFETY: see `new`.
        Temp(
            unsafe { tcg_global_mem_new_internal(self.0, TCG_TYPE_I64, self.context().cpu_env, offset, name.as_ptr()) }
                as usize,
        )
    }

    /// The index of the temporary that an argument names.
    #[inline]
    pub fn index_of(self, argument: usize) -> usize {
        (argument - self.context().temps.as_ptr().addr()) / size_of::<TCGTemp>()
    }

    #[inline]
    pub fn is_global(self, index: usize) -> bool {
        index < self.context().nb_globals as usize
    }

    /// Whether it keeps its value across a branch, though it is no global.
    #[inline]
    pub fn is_local(self, index: usize) -> bool {
        self.context().temps[index].temp_local() != 0
    }

    pub fn is_quad(self, argument: usize) -> bool {
        self.context().temps[self.index_of(argument)].type_() == TCG_TYPE_I64
    }

    #[inline]
    pub fn definition<'a>(self, opcode: TCGOpcode) -> &'a TCGOpDef {
        // SAFETY: every opcode has one.
        unsafe { &*self.context().tcg_op_defs.add(opcode as usize) }
    }

    /// How many outputs and inputs an op has.
    #[inline]
    pub fn arity(self, op: Op) -> (u8, u8) {
        match op.opcode() {
            INDEX_op_call => (op.get().param2() as u8, op.get().param1() as u8),
            opcode => (self.definition(opcode).nb_oargs, self.definition(opcode).nb_iargs),
        }
    }

    /// A new 64-bit temporary, which loses its value at a label.
    pub fn temp(self) -> Temp {
        // SAFETY: see `new`. Blocks are short enough to leave room for the few that the pass takes.
        Temp(unsafe { tcg_temp_new_internal(self.0, TCG_TYPE_I64, false) } as usize)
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

    /// Stores a quad, which for a guest's word has zeros above.
    pub fn store(self, value: Temp, base: Temp, offset: isize) {
        self.emit(INDEX_op_st_i64, &[value.0, base.0, offset as usize]);
    }

    /// Calls `function` with constant arguments.
    pub fn call(self, function: *const (), arguments: &[u64], globals: Globals) {
        let inputs: Vec<_> = arguments.iter().map(|&value| self.constant(self.ir.temp(), value)).collect();
        self.call_with(function, &inputs, globals);
    }

    pub fn call_with(self, function: *const (), arguments: &[Temp], globals: Globals) -> Op {
        assert!(arguments.len() <= 6, "a helper's arguments are all passed in registers");
        let op = self.emit(INDEX_op_call, &[]);
        let values = arguments.iter().map(|temp| temp.0).chain([function as usize, globals as usize]);
        values.enumerate().for_each(|(index, value)| op.set_arg(index, value));
        op.get().set_param1(arguments.len() as u32);
        op.get().set_param2(0);
        op
    }

    /// Machine code. It finds the guest's registers at RBP, and may use RAX, RCX, RDX, the flags, the XMM registers and
    /// what lies beneath the stack pointer.
    pub fn host_code(self, mut code: &[u8]) {
        while !code.is_empty() {
            let op = self.call_with(Intrinsic::HostCode as usize as _, &[], Globals::Untouched);
            let piece = code.split_off(..code.len().min(op.host_code_room().len())).expect("it is no longer");
            op.set_arg(HOST_CODE, piece.len());
            op.host_code_room()[..piece.len()].copy_from_slice(piece);
        }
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
}
