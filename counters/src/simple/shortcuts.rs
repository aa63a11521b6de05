//! Host code for the commonest cases of [`CallStack::arrive`](crate::call_stack::CallStack::arrive), which in Rust take
//! twice the instructions. It works on the [`Reins`], and is not for watchful books.
//!
//! Each routine is called between two records. It changes nothing if the path of the next is not compiled and listed,
//! and goes to the general routine with anything else that it cannot do.

use std::mem::offset_of;

use super::WORDS;
use super::routines::dispatch;
use super::running::{Prepared, State};
use crate::Role;
use crate::call_stack::{Frame, Link};
use crate::call_tree::{CallKey, Edge, RECENT_BITS};
use crate::machine_code::{Jump, Label, Section, snippet};
use crate::tally::Tally;

#[derive(Clone, Copy)]
pub(super) struct Shortcuts {
    /// Is given the site in `edi`, and the return address in `rsi`.
    pub call: Label,
    pub return_: Label,
    /// For the jump by which a stub passes a call on.
    pub stub: Label,
    /// In place of [`Routines::change`](super::routines::Routines::change), and quicker for a tail call.
    pub change: Label,
}

/// Writes the routines.
struct Writer<'a> {
    code: &'a mut Section,
    /// Only returns.
    done: Label,
    general: Label,
}

impl Shortcuts {
    pub fn new(code: &mut Section, general: Label) -> Self {
        let done = code.here();
        let mut writer = Writer { code: code.add(snippet!("ret"), &[]), done, general };
        Self { call: writer.call(), return_: writer.return_(), stub: writer.stub(), change: writer.change() }
    }
}

/// Notes that an indirect jump need not be followed if it stays in its function, unless it leaves its frame.
pub(super) fn stay(code: &mut Section, link: &Link) {
    let stay = snippet!(
        "mov rcx, [rbp + {top}]",
        "cmp rcx, [rbp + {bottom}]",
        "je 2f",
        "mov rax, [rbx - 8]",
        "cmp rax, [rcx + {stack_pointer} - {frame}]",
        "ja 3f",
        "2: mov eax, {hole}",
        "xor r10, rax",
        "3:";
        top = offset_of!(State, registers.reins.top),
        bottom = offset_of!(State, registers.reins.bottom),
        stack_pointer = offset_of!(Frame, stack_pointer),
        frame = size_of::<Frame>()
    );
    code.add(stay, &[link.stays_in().index() ^ link.function().index()]);
}

impl Writer<'_> {
    fn or_general(&mut self, snippet: &[u8], failure: Jump) -> &mut Self {
        self.code.add(snippet, &[]).jump(failure, self.general);
        self
    }

    /// Leaves the next path in `rax` and its function in `edx`, if that is or is not the function's entry.
    fn start(&mut self, failure_if_entry: Jump) -> Label {
        let label = self.code.here();
        let is_open = snippet!("movsxd rax, dword ptr [rbx + 1]", "mov rcx, [r8 + rax * 8]", "cmp rcx, [r8 - 8]");
        self.code.add(is_open, &[]).jump(Jump::IF_EQUAL, self.done);
        let path = snippet!(
            "shl rax, {size}",
            "add rax, r12",
            "mov edx, [rax + {function}]",
            "cmp byte ptr [rax + {is_entry}], 0";
            size = size_of::<Prepared>().ilog2(),
            function = offset_of!(Prepared, link.function),
            is_entry = offset_of!(Prepared, link.is_entry)
        );
        self.or_general(path, failure_if_entry);
        label
    }

    /// Adds what is pending to the current context, unless that fills a lane.
    fn flush(&mut self) -> &mut Self {
        let add = snippet!(
            "mov ecx, [rbp + {context}]",
            "and ecx, [rbp + {collecting}]",
            "shl rcx, {row}",
            "add rcx, [rbp + {rows}]",
            "movdqu xmm1, [rcx]",
            "paddq xmm1, xmm0",
            "pmovmskb r11d, xmm1",
            "test r11d, 0xaaaa";
            context = offset_of!(State, registers.reins.position.context),
            collecting = offset_of!(State, registers.reins.collecting),
            row = size_of::<Tally<WORDS>>().ilog2(),
            rows = offset_of!(State, registers.reins.rows)
        );
        self.or_general(add, Jump::IF_NOT_EQUAL);
        self.code.add(snippet!("movdqu [rcx], xmm1", "paddq xmm2, xmm0", "pxor xmm0, xmm0"), &[]);
        self
    }

    fn start_from_here(&mut self) -> &mut Self {
        let from =
            snippet!("mov ecx, [rbp + {context}]"; context = offset_of!(State, registers.reins.position.context));
        self.code.add(from, &[]);
        self
    }

    /// Finds the edge from the context in `ecx`, at the site in `edi`, to `edx`. Leaves its id in `eax` and it in `r11`.
    fn find_edge(&mut self) -> &mut Self {
        let look_up = snippet!(
            "lea eax, [rdi + rdx * 8]",
            "imul eax, eax, {mixer}",
            "shr eax, 32 - {bits}",
            "add eax, ecx",
            "and eax, (1 << {bits}) - 1",
            "mov r11, [rbp + {recent}]",
            "mov eax, [r11 + rax * 4]",
            "imul r11, rax, {edge}",
            "add r11, [rbp + {edges}]",
            "cmp ecx, [r11 + {from}]";
            mixer = CallKey::MIXER,
            bits = RECENT_BITS,
            recent = offset_of!(State, registers.reins.recent_edges),
            edge = size_of::<Edge>(),
            edges = offset_of!(State, registers.reins.edges),
            from = offset_of!(Edge, key.from)
        );
        self.or_general(look_up, Jump::IF_NOT_EQUAL)
            .or_general(snippet!("cmp edi, [r11 + {site}]"; site = offset_of!(Edge, key.site)), Jump::IF_NOT_EQUAL)
            .or_general(
                snippet!("cmp edx, [r11 + {callee}]"; callee = offset_of!(Edge, key.callee)),
                Jump::IF_NOT_EQUAL,
            )
    }

    /// Counts a call along that edge, moves to its context, and returns.
    fn follow_edge(&mut self) {
        let follow = snippet!(
            "mov rcx, [rbp + {call_count}]",
            "add [r11 + {count}], rcx",
            "mov ecx, [r11 + {to}]",
            "shl rcx, 32",
            "or rax, rcx",
            "mov [rbp + {position}], rax",
            "mov r10d, edx",
            "ret";
            call_count = offset_of!(State, registers.reins.call_count),
            count = offset_of!(Edge, count),
            to = offset_of!(Edge, to),
            position = offset_of!(State, registers.reins.position)
        );
        self.code.add(follow, &[]);
    }

    fn call(&mut self) -> Label {
        let label = self.start(Jump::IF_EQUAL);
        self.flush().start_from_here();
        let has_room = snippet!(
            "mov rcx, [rbp + {top}]",
            "cmp rcx, [rbp + {limit}]";
            top = offset_of!(State, registers.reins.top),
            limit = offset_of!(State, registers.reins.limit)
        );
        let push = snippet!(
            "mov [rcx + {return_address}], rsi",
            "mov [rcx + {site}], edi",
            "mov rsi, [rbx - 8]",
            "mov [rcx + {stack_pointer}], rsi",
            "mov rsi, [rbp + {position}]",
            "mov [rcx + {caller}], rsi",
            "add rcx, {frame}",
            "mov [rbp + {top}], rcx";
            return_address = offset_of!(Frame, return_address),
            site = offset_of!(Frame, site),
            stack_pointer = offset_of!(Frame, stack_pointer),
            caller = offset_of!(Frame, caller),
            frame = size_of::<Frame>(),
            position = offset_of!(State, registers.reins.position),
            top = offset_of!(State, registers.reins.top)
        );
        self.find_edge().or_general(has_room, Jump::IF_NOT_BELOW).code.add(push, &[]);
        self.follow_edge();
        label
    }

    fn return_(&mut self) -> Label {
        let label = self.start(Jump::IF_NOT_EQUAL);
        let has_frame = snippet!(
            "mov rsi, [rbp + {top}]",
            "cmp rsi, [rbp + {bottom}]";
            top = offset_of!(State, registers.reins.top),
            bottom = offset_of!(State, registers.reins.bottom)
        );
        let returns_there = snippet!(
            "sub rsi, {frame}",
            "mov rax, [rax + {address}]",
            "cmp rax, [rsi + {return_address}]";
            frame = size_of::<Frame>(),
            address = offset_of!(Prepared, link.address),
            return_address = offset_of!(Frame, return_address)
        );
        let pop = snippet!(
            "mov [rbp + {top}], rsi",
            "mov rax, [rsi + {caller}]",
            "mov [rbp + {position}], rax",
            "mov r10d, edx",
            "ret";
            top = offset_of!(State, registers.reins.top),
            caller = offset_of!(Frame, caller),
            position = offset_of!(State, registers.reins.position)
        );
        self.or_general(has_frame, Jump::IF_EQUAL).or_general(returns_there, Jump::IF_NOT_EQUAL).flush();
        self.code.add(pop, &[]);
        label
    }

    /// An edge from the last path's own site was made by such a jump, so nothing else has to be checked.
    fn change(&mut self) -> Label {
        let tail_call = self.start(Jump::IF_EQUAL);
        let site = snippet!(
            "mov rdi, r10",
            "shr rdi, 32",
            "shl rdi, {size}",
            "mov edi, [r12 + rdi + {site}]";
            size = size_of::<Prepared>().ilog2(),
            site = offset_of!(Prepared, link.site)
        );
        self.code.add(site, &[]);
        self.flush().start_from_here().find_edge().follow_edge();
        let label = self.code.here();
        dispatch(self.code.jump(Jump::CALL, tail_call));
        label
    }

    fn stub(&mut self) -> Label {
        let label = self.start(Jump::IF_EQUAL);
        let is_body = snippet!(
            "cmp byte ptr [rax + {role}], {body}";
            role = offset_of!(Prepared, link.role),
            body = Role::Body as u8
        );
        // What comes from the root is no call.
        let own_call = snippet!(
            "mov eax, [rbp + {position}]",
            "imul r11, rax, {edge}",
            "add r11, [rbp + {edges}]",
            "mov edi, [r11 + {site}]",
            "mov ecx, [r11 + {from}]",
            "cmp ecx, [rbp + {root}]";
            position = offset_of!(State, registers.reins.position.edge),
            edge = size_of::<Edge>(),
            edges = offset_of!(State, registers.reins.edges),
            site = offset_of!(Edge, key.site),
            from = offset_of!(Edge, key.from),
            root = offset_of!(State, registers.reins.root)
        );
        self.or_general(is_body, Jump::IF_NOT_EQUAL).flush().or_general(own_call, Jump::IF_EQUAL);
        self.find_edge().follow_edge();
        label
    }
}
