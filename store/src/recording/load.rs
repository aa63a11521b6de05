//! Undoes what `write.rs` does. Every id is checked, so that a damaged file gives an error and readers can index freely.

use pwb_counters::profile::{
    Call, Code, Context, Counts, Encoding, Function, Inline, Instruction, Jump, Line, Object, Scope, Source,
};
use pwb_counters::{ContextId, FileId, FunctionId, InlineId, InstructionId, ObjectId};
use rusqlite::types::FromSqlError;
use rusqlite::{Connection, Result, Row};
use rustc_hash::FxHashMap;

use super::Recording;
use crate::read::unsigned;
use crate::{Database, Error, RunId, Selection, lists};

/// No run has this many functions, and the table is allocated up to the highest id.
const FUNCTION_LIMIT: usize = 1 << 24;

pub fn load(db: &Database, run: RunId, selection: &Selection, only: Option<&[FunctionId]>) -> Result<Recording, Error> {
    let totals = db.selected_totals(run, selection)?;
    let selected = db.scopes(run, selection)?;
    let scopes = selected.iter().map(|it| Scope {
        part: it.part,
        pid: it.pid,
        tid: it.tid,
        truncated: it.truncated,
        ..Scope::default()
    });
    db.attempt(|connection| {
        let tables = Tables { connection, run, only };
        let (lists, list_count) = tables.lists(totals.len())?;
        let mut loader = Loader {
            tables,
            lists,
            list_count,
            code: tables.code()?,
            scopes: scopes.collect(),
            scope_indexes: selected.iter().enumerate().map(|(index, scope)| (scope.id, index)).collect(),
            instruction_ids: FxHashMap::default(),
        };
        loader.instructions()?;
        if only.is_none() {
            loader.contexts()?;
        }
        Ok(Recording { totals, code: loader.code, scopes: loader.scopes })
    })
}

fn damaged() -> rusqlite::Error {
    FromSqlError::Other("a stored run is damaged".into()).into()
}

/// The id in a column, which must be below `count`.
fn id(row: &Row<'_>, column: usize, count: usize) -> Result<u32> {
    optional_id(row, column, count)?.ok_or_else(damaged)
}

fn optional_id(row: &Row<'_>, column: usize, count: usize) -> Result<Option<u32>> {
    let id: Option<u32> = row.get(column)?;
    if id.is_some_and(|id| id as usize >= count) { Err(damaged()) } else { Ok(id) }
}

/// The place in the source whose `file_id` is in a column, and whose `line` is in the next.
fn place(row: &Row<'_>, column: usize, code: &Code) -> Result<Option<Line>> {
    let (file, number) = (id(row, column, code.files.len() + 1)?, row.get(column + 1)?);
    Ok(file.checked_sub(1).map(|file| Line { file: FileId(file), number }))
}

/// The rows of one run.
#[derive(Clone, Copy)]
struct Tables<'a> {
    connection: &'a Connection,
    run: RunId,
    only: Option<&'a [FunctionId]>,
}

impl Tables<'_> {
    /// Visits the run's rows of a `SELECT ... FROM table`, with `rest` after the `WHERE` that picks them.
    fn each(self, select: &str, rest: &str, mut visit: impl FnMut(&Row<'_>) -> Result<()>) -> Result<()> {
        let mut statement = self.connection.prepare(&format!("{select} WHERE run_id = ? {rest}"))?;
        statement.query_map([self.run.0], &mut visit)?.collect()
    }

    /// The condition that keeps to the wanted functions.
    fn narrowed(self, column: &str) -> String {
        let list = |ids: &[FunctionId]| ids.iter().map(|id| id.0.to_string()).collect::<Vec<_>>().join(",");
        self.only.map(|ids| format!("AND {column} IN ({})", list(ids))).unwrap_or_default()
    }

    /// A row for each list, and how many there are.
    fn lists(self, events: usize) -> Result<(Counts, usize)> {
        let (mut counts, mut cells, mut count) = (Counts::default(), Vec::new(), 0);
        self.each("SELECT list FROM raw_counts", "ORDER BY id", |row| {
            for cell in lists::cells(row.get_ref(0)?.as_str()?) {
                cells.push(cell.filter(|&(event, _)| event < events).ok_or_else(damaged)?);
            }
            counts.push(cells.drain(..));
            count += 1;
            Ok(())
        })?;
        Ok((counts, count))
    }

    /// All but the instructions.
    fn code(self) -> Result<Code> {
        let mut code = Code::default();
        self.each("SELECT text FROM raw_strings", "ORDER BY id", |row| row.get(0).map(|it| code.files.push(it)))?;
        // The names of inlined functions follow the files.
        let sql = "SELECT min(name_id) - 1 FROM raw_inlines WHERE run_id = ?";
        let files = self.connection.query_row(sql, [self.run.0], |row| optional_id(row, 0, code.files.len()))?;
        let names = code.files.split_off(files.map_or(code.files.len(), |files| files as usize));

        self.each("SELECT file_id - 1, hash, is_newer FROM raw_sources", "ORDER BY file_id", |row| {
            let file = FileId(id(row, 0, code.files.len())?);
            code.sources.push(Source { file, hash: row.get(1)?, is_newer: row.get(2)? });
            Ok(())
        })?;
        self.each("SELECT path, hash FROM raw_objects", "ORDER BY id", |row| {
            code.objects.push(Object { path: row.get(0)?, hash: row.get(1)? });
            Ok(())
        })?;
        self.each("SELECT id, name, object_id, address, file_id, line FROM raw_functions", "ORDER BY id", |row| {
            let (object, line) = (ObjectId(id(row, 2, code.objects.len())?), place(row, 4, &code)?);
            code.functions.resize_with(id(row, 0, FUNCTION_LIMIT)? as usize, Function::default);
            code.functions.push(Function { name: row.get(1)?, object, address: unsigned(row, 3)?, line });
            Ok(())
        })?;
        self.each("SELECT parent_id, name_id, file_id, line FROM raw_inlines", "ORDER BY id", |row| {
            let name =
                names.get(row.get::<_, usize>(1)?.wrapping_sub(code.files.len() + 1)).ok_or_else(damaged)?.clone();
            let (parent, call) = (optional_id(row, 0, code.inlines.len())?.map(InlineId), place(row, 2, &code)?);
            code.inlines.push(Inline { name, parent, call });
            Ok(())
        })?;
        Ok(code)
    }
}

struct Loader<'a> {
    tables: Tables<'a>,
    lists: Counts,
    list_count: usize,
    code: Code,
    scopes: Vec<Scope>,
    /// By stored id.
    scope_indexes: FxHashMap<u32, usize>,
    /// By stored id, in the order in which they were met.
    instruction_ids: FxHashMap<u32, InstructionId>,
}

impl Loader<'_> {
    /// Visits the rows of the selected scopes. Each query starts with `scope_id`.
    fn each(
        &mut self,
        select: &str,
        rest: &str,
        mut visit: impl FnMut(&mut Self, usize, &Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let tables = self.tables;
        tables.each(select, rest, |row| match self.scope_indexes.get(&row.get(0)?) {
            Some(&scope) => visit(self, scope, row),
            None => Ok(()),
        })
    }

    /// The instruction whose stored id is in a column. If it is new, its function and address are in the next two, and
    /// `complete` adds the rest.
    fn instruction(
        &mut self,
        row: &Row<'_>,
        column: usize,
        complete: impl FnOnce(&mut Instruction, &Code) -> Result<()>,
    ) -> Result<InstructionId> {
        let next = InstructionId::new(self.code.instructions.len());
        let known = *self.instruction_ids.entry(row.get(column)?).or_insert(next);
        if known == next {
            let function = FunctionId(id(row, column + 1, self.code.functions.len())?);
            let mut instruction = Instruction { function, address: unsigned(row, column + 2)?, ..Default::default() };
            complete(&mut instruction, &self.code)?;
            self.code.instructions.push(instruction);
        }
        Ok(known)
    }

    /// Reads the instructions, with the calls and jumps that they made.
    fn instructions(&mut self) -> Result<()> {
        let (mut counted, mut calls, mut jumps) = (Vec::new(), Vec::new(), Vec::new());
        let select =
            "SELECT scope_id, id, function_id, address, file_id, line, bytes, compressed, inline_id, counts_id,
            taken FROM raw_instructions";
        self.each(select, &self.tables.narrowed("function_id"), |this, scope, row| {
            let instruction = this.instruction(row, 1, |it, code| {
                (it.line, it.bytes) = (place(row, 4, code)?, Encoding::new(row.get_ref(6)?.as_blob()?));
                (it.compressed, it.inline) = (row.get(7)?, optional_id(row, 8, code.inlines.len())?.map(InlineId));
                Ok(())
            })?;
            counted.push((instruction, scope, id(row, 9, this.list_count)?, row.get::<_, u64>(10)?));
            Ok(())
        })?;
        let select =
            "SELECT scope_id, instruction_id, caller_id, address, file_id, line, callee_id, count, inclusive_id
            FROM raw_call_sites";
        self.each(select, &self.tables.narrowed("caller_id"), |this, scope, row| {
            let site = this.instruction(row, 1, |it, code| place(row, 4, code).map(|line| it.line = line))?;
            let callee = FunctionId(id(row, 6, this.code.functions.len())?);
            calls.push((site, callee, scope, row.get::<_, u64>(7)?, id(row, 8, this.list_count)?));
            Ok(())
        })?;
        let select = "SELECT scope_id, instruction_id, function_id, address, target_id, function_id, target_address,
            target_file_id, target_line, count FROM raw_jumps";
        self.each(select, &self.tables.narrowed("function_id"), |this, scope, row| {
            let site = this.instruction(row, 1, |_, _| Ok(()))?;
            let target = this.instruction(row, 4, |it, code| place(row, 7, code).map(|line| it.line = line))?;
            jumps.push((site, target, scope, row.get::<_, u64>(9)?));
            Ok(())
        })?;

        let final_ids = sort_instructions(&mut self.code.instructions);
        let renumber = |id: &mut InstructionId| *id = final_ids[id.index()];
        counted.iter_mut().for_each(|row| renumber(&mut row.0));
        counted.sort_unstable();
        for (instruction, scope, list, taken) in counted {
            let scope = &mut self.scopes[scope];
            scope.instructions.push(instruction);
            scope.instruction_counts.push(self.lists.row(list as usize));
            scope.taken.push(taken);
        }
        calls.iter_mut().for_each(|row| renumber(&mut row.0));
        calls.sort_unstable();
        for (site, callee, scope, count, list) in calls {
            self.scopes[scope].calls.push(Call { site, callee, count });
            self.scopes[scope].call_counts.push(self.lists.row(list as usize));
        }
        jumps.iter_mut().flat_map(|row| [&mut row.0, &mut row.1]).for_each(renumber);
        jumps.sort_unstable();
        for (site, target, scope, count) in jumps {
            self.scopes[scope].jumps.push(Jump { site, target, count });
        }
        Ok(())
    }

    fn contexts(&mut self) -> Result<()> {
        let select = "SELECT scope_id, id, parent_id, function_id, calls, self_id FROM raw_contexts";
        self.each(select, "ORDER BY id", |this, scope, row| {
            let scope = &mut this.scopes[scope];
            // The contexts of a scope have consecutive ids.
            let own = row.get::<_, u32>(1)? as usize;
            let local = |parent: u32| scope.contexts.len().checked_sub(own - parent as usize).ok_or_else(damaged);
            let parent = optional_id(row, 2, own)?.map(local).transpose()?.map(ContextId::new);
            let function = FunctionId(id(row, 3, this.code.functions.len())?);
            scope.contexts.push(Context { parent, function, calls: row.get(4)? });
            scope.context_counts.push(this.lists.row(id(row, 5, this.list_count)? as usize));
            Ok(())
        })
    }
}

/// Sorts by function and address, and gives the new id for each old one.
fn sort_instructions(instructions: &mut Vec<Instruction>) -> Vec<InstructionId> {
    let mut order: Vec<usize> = (0..instructions.len()).collect();
    order.sort_by_key(|&old| (instructions[old].function, instructions[old].address));
    let mut new_ids = vec![InstructionId::default(); order.len()];
    order.iter().enumerate().for_each(|(new, &old)| new_ids[old] = InstructionId::new(new));
    *instructions = order.into_iter().map(|old| instructions[old].clone()).collect();
    new_ids
}
