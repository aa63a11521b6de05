-- The views that users query. docs/database.md describes them.
--
-- None has a GROUP BY: SQLite would work it out for every run before applying a join or a subquery that picks one.
-- None has a CROSS JOIN: it would keep SQLite from starting with a table that the user joins on the right.
-- The syntax is old on purpose, since a client that cannot parse one view cannot open the file.

-- One count from a list. CAST reads the digits after the event's letter; if the letter is missing it starts at the
-- list's first letter, and gives 0. There is no row for an event that the run does not have.
CREATE VIEW raw_cells AS
SELECT e.run_id, c.id, e.name AS event,
    CAST(substr(c.list, instr(c.list, char(unicode('A') + e.position)) + 1) AS INTEGER) AS count
FROM raw_events e JOIN raw_counts c ON c.run_id = e.run_id;

CREATE VIEW raw_named_functions AS
SELECT f.run_id, f.id, f.name, f.address, nullif(f.line, 0) AS line, f.calls, f.self_id, f.inclusive_id,
    (SELECT path FROM raw_objects WHERE (run_id, id) = (f.run_id, f.object_id)) AS object,
    (SELECT text FROM raw_strings WHERE (run_id, id) = (f.run_id, f.file_id)) AS file
FROM raw_functions f;

CREATE VIEW raw_named_calls AS
SELECT c.run_id, c.caller_id, caller.name AS caller, c.callee_id, callee.name AS callee, c.count, c.inclusive_id
FROM raw_calls c
JOIN raw_functions caller ON caller.run_id = c.run_id AND caller.id = c.caller_id
JOIN raw_functions callee ON callee.run_id = c.run_id AND callee.id = c.callee_id;

CREATE VIEW runs AS
SELECT id, name, program, args, args_json, arch, isa, status, exit_code, message,
    strftime('%Y-%m-%dT%H:%M:%fZ', started, 'unixepoch') AS started, wall_seconds, model_version, truncated,
    shares_sites, intervals_truncated
FROM raw_runs;

CREATE VIEW run_params AS
SELECT run_id, key, value FROM raw_params;

CREATE VIEW inputs AS
SELECT run_id, path, hash FROM raw_inputs;

CREATE VIEW outputs AS
SELECT run_id, name, size, kept, hash, content FROM raw_outputs;

CREATE VIEW experiment_runs AS
SELECT run AS run_id, experiment, position FROM raw_points;

CREATE VIEW objects AS
SELECT run_id, path AS object, hash FROM raw_objects;

CREATE VIEW events AS
SELECT run_id, name AS event, callgrind, accuracy, meaning FROM raw_events;

CREATE VIEW totals AS
SELECT run_id, name AS event, total AS count FROM raw_events;

CREATE VIEW profile AS
SELECT *,
    dcache_load_misses + dcache_store_misses AS dcache_misses,
    l2_fetch_misses + l2_load_misses + l2_store_misses AS l2_misses,
    1.0 * icache_misses / instructions AS icache_miss_rate,
    1.0 * (dcache_load_misses + dcache_store_misses) / (loads + stores) AS dcache_miss_rate,
    1.0 * branch_misses / branches AS branch_miss_rate,
    1.0 * cycles / instructions AS cycles_per_instruction
FROM (
    SELECT run_id, id AS function_id, name AS function, object, address, file, line, calls,
        (SELECT count FROM raw_cells WHERE (run_id, id, event) = (f.run_id, f.self_id, 'instructions')) AS instructions,
        (SELECT count FROM raw_cells WHERE (run_id, id, event) = (f.run_id, f.self_id, 'cycles')) AS cycles,
        (SELECT count FROM raw_cells WHERE (run_id, id, event) = (f.run_id, f.self_id, 'loads')) AS loads,
        (SELECT count FROM raw_cells WHERE (run_id, id, event) = (f.run_id, f.self_id, 'stores')) AS stores,
        (SELECT count FROM raw_cells WHERE (run_id, id, event) = (f.run_id, f.self_id, 'branches')) AS branches,
        (SELECT count FROM raw_cells WHERE (run_id, id, event) = (f.run_id, f.self_id, 'branch_misses')) AS branch_misses,
        (SELECT count FROM raw_cells WHERE (run_id, id, event) = (f.run_id, f.self_id, 'indirect_branches'))
            AS indirect_branches,
        (SELECT count FROM raw_cells WHERE (run_id, id, event) = (f.run_id, f.self_id, 'indirect_misses'))
            AS indirect_misses,
        (SELECT count FROM raw_cells WHERE (run_id, id, event) = (f.run_id, f.self_id, 'icache_misses')) AS icache_misses,
        (SELECT count FROM raw_cells WHERE (run_id, id, event) = (f.run_id, f.self_id, 'dcache_load_misses'))
            AS dcache_load_misses,
        (SELECT count FROM raw_cells WHERE (run_id, id, event) = (f.run_id, f.self_id, 'dcache_store_misses'))
            AS dcache_store_misses,
        (SELECT count FROM raw_cells WHERE (run_id, id, event) = (f.run_id, f.self_id, 'l2_fetch_misses'))
            AS l2_fetch_misses,
        (SELECT count FROM raw_cells WHERE (run_id, id, event) = (f.run_id, f.self_id, 'l2_load_misses'))
            AS l2_load_misses,
        (SELECT count FROM raw_cells WHERE (run_id, id, event) = (f.run_id, f.self_id, 'l2_store_misses'))
            AS l2_store_misses,
        (SELECT count FROM raw_cells WHERE (run_id, id, event) = (f.run_id, f.inclusive_id, 'instructions'))
            AS inclusive_instructions,
        (SELECT count FROM raw_cells WHERE (run_id, id, event) = (f.run_id, f.inclusive_id, 'cycles'))
            AS inclusive_cycles
    FROM raw_named_functions f
);

CREATE VIEW function_events AS
SELECT f.run_id, f.id AS function_id, f.name AS function, f.object, e.name AS event,
    (SELECT count FROM raw_cells WHERE (run_id, id, event) = (f.run_id, f.self_id, e.name)) AS self,
    (SELECT count FROM raw_cells WHERE (run_id, id, event) = (f.run_id, f.inclusive_id, e.name)) AS inclusive
FROM raw_named_functions f JOIN raw_events e ON e.run_id = f.run_id;

CREATE VIEW inlined_events AS
SELECT f.run_id, f.id AS function_id, f.name AS function, f.object,
    (SELECT text FROM raw_strings WHERE (run_id, id) = (i.run_id, i.name_id)) AS inlined, e.name AS event,
    (SELECT count FROM raw_cells WHERE (run_id, id, event) = (i.run_id, i.self_id, e.name)) AS self,
    (SELECT count FROM raw_cells WHERE (run_id, id, event) = (i.run_id, i.inclusive_id, e.name)) AS inclusive
FROM raw_named_functions f
JOIN raw_inlined i ON i.run_id = f.run_id AND i.function_id = f.id
JOIN raw_events e ON e.run_id = f.run_id;

-- The first instruction of each line stands for the line.
CREATE VIEW line_events AS
SELECT f.run_id, f.id AS function_id, f.name AS function, f.object,
    (SELECT text FROM raw_strings WHERE (run_id, id) = (i.run_id, i.file_id)) AS file,
    nullif(i.line, 0) AS line, e.name AS event,
    (
        SELECT sum((SELECT count FROM raw_cells WHERE (run_id, id, event) = (j.run_id, j.counts_id, e.name)))
        FROM raw_instructions j
        WHERE (j.run_id, j.function_id, j.file_id, j.line) = (i.run_id, i.function_id, i.file_id, i.line)
    ) AS count
FROM raw_named_functions f
JOIN raw_instructions i ON i.run_id = f.run_id AND i.function_id = f.id
JOIN raw_events e ON e.run_id = f.run_id
WHERE (i.id, i.scope_id) = (
    SELECT j.id, j.scope_id FROM raw_instructions j
    WHERE (j.run_id, j.function_id, j.file_id, j.line) = (i.run_id, i.function_id, i.file_id, i.line)
    ORDER BY j.id, j.scope_id LIMIT 1
);

CREATE VIEW instruction_events AS
SELECT f.run_id, s.part, s.pid, s.tid, f.id AS function_id, f.name AS function, f.object,
    i.address, lower(hex(i.bytes)) AS bytes,
    (SELECT text FROM raw_strings WHERE (run_id, id) = (i.run_id, i.file_id)) AS file, nullif(i.line, 0) AS line,
    (
        SELECT text FROM raw_inlines n JOIN raw_strings t ON t.run_id = n.run_id AND t.id = n.name_id
        WHERE (n.run_id, n.id) = (i.run_id, i.inline_id)
    ) AS inlined,
    i.taken, e.name AS event,
    (SELECT count FROM raw_cells WHERE (run_id, id, event) = (i.run_id, i.counts_id, e.name)) AS count
FROM raw_named_functions f
JOIN raw_instructions i ON i.run_id = f.run_id AND i.function_id = f.id
JOIN raw_scopes s ON s.run_id = f.run_id AND s.id = i.scope_id
JOIN raw_events e ON e.run_id = f.run_id;

CREATE VIEW context_events AS
SELECT c.run_id, s.part, s.pid, s.tid, c.id AS context_id, c.parent_id, c.function_id, f.name AS function, f.object,
    c.calls, e.name AS event,
    (SELECT count FROM raw_cells WHERE (run_id, id, event) = (c.run_id, c.self_id, e.name)) AS self,
    (SELECT count FROM raw_cells WHERE (run_id, id, event) = (c.run_id, c.inclusive_id, e.name)) AS inclusive
FROM raw_contexts c
JOIN raw_named_functions f ON f.run_id = c.run_id AND f.id = c.function_id
JOIN raw_scopes s ON s.run_id = c.run_id AND s.id = c.scope_id
JOIN raw_events e ON e.run_id = c.run_id;

CREATE VIEW calls AS
SELECT run_id, caller_id, caller, callee_id, callee, count,
    (SELECT count FROM raw_cells WHERE (run_id, id, event) = (c.run_id, c.inclusive_id, 'instructions'))
        AS instructions,
    (SELECT count FROM raw_cells WHERE (run_id, id, event) = (c.run_id, c.inclusive_id, 'cycles')) AS cycles
FROM raw_named_calls c;

CREATE VIEW call_events AS
SELECT c.run_id, c.caller_id, c.caller, c.callee_id, c.callee, e.name AS event,
    (SELECT count FROM raw_cells WHERE (run_id, id, event) = (c.run_id, c.inclusive_id, e.name)) AS inclusive
FROM raw_named_calls c JOIN raw_events e ON e.run_id = c.run_id;

CREATE VIEW call_sites AS
SELECT f.run_id, s.part, s.pid, s.tid, c.caller_id, f.name AS caller, c.callee_id, callee.name AS callee, c.address,
    (SELECT text FROM raw_strings WHERE (run_id, id) = (c.run_id, c.file_id)) AS file, nullif(c.line, 0) AS line,
    c.count,
    (SELECT count FROM raw_cells WHERE (run_id, id, event) = (c.run_id, c.inclusive_id, 'instructions'))
        AS instructions,
    (SELECT count FROM raw_cells WHERE (run_id, id, event) = (c.run_id, c.inclusive_id, 'cycles')) AS cycles
FROM raw_named_functions f
JOIN raw_call_sites c ON c.run_id = f.run_id AND c.caller_id = f.id
JOIN raw_functions callee ON callee.run_id = f.run_id AND callee.id = c.callee_id
JOIN raw_scopes s ON s.run_id = f.run_id AND s.id = c.scope_id;

CREATE VIEW jumps AS
SELECT f.run_id, s.part, s.pid, s.tid, f.id AS function_id, f.name AS function, f.object, j.address, j.target_address,
    nullif(j.target_line, 0) AS target_line, j.count
FROM raw_named_functions f
JOIN raw_jumps j ON j.run_id = f.run_id AND j.function_id = f.id
JOIN raw_scopes s ON s.run_id = f.run_id AND s.id = j.scope_id;

CREATE VIEW parts AS
SELECT p.run_id, p.part, p.label, e.name AS event,
    (SELECT count FROM raw_cells WHERE (run_id, id, event) = (p.run_id, p.counts_id, e.name)) AS count
FROM raw_parts p JOIN raw_events e ON e.run_id = p.run_id;

CREATE VIEW timeline AS
SELECT t.run_id, t.start_cycle, t.end_cycle, e.name AS event,
    (SELECT count FROM raw_cells WHERE (run_id, id, event) = (t.run_id, t.counts_id, e.name)) AS count
FROM raw_timeline t JOIN raw_events e ON e.run_id = t.run_id;

CREATE VIEW thread_events AS
SELECT t.run_id, t.pid, t.tid, e.name AS event,
    (SELECT count FROM raw_cells WHERE (run_id, id, event) = (t.run_id, t.counts_id, e.name)) AS count
FROM raw_threads t JOIN raw_events e ON e.run_id = t.run_id;

CREATE VIEW tc_events AS
SELECT t.run_id, t.tc, e.name AS event,
    (SELECT count FROM raw_cells WHERE (run_id, id, event) = (t.run_id, t.counts_id, e.name)) AS count
FROM raw_tcs t JOIN raw_events e ON e.run_id = t.run_id;

CREATE VIEW intervals AS
SELECT run_id, tc, pid, tid, start_cycle, end_cycle FROM raw_intervals;

CREATE VIEW pipeline AS
SELECT p.run_id, p.start_cycle, p.start_cycle + p.cycles AS end_cycle, p.cycles, p.tc, p.pid, p.tid, p.sequence, p.state,
    p.charged, (SELECT id FROM raw_functions WHERE (run_id, id) = (c.run_id, c.function_id)) AS function_id, c.function,
    c.address, c.instruction, nullif(p.misses, '') AS misses, c.file, c.line
FROM raw_pipeline p JOIN raw_pipeline_code c ON c.run_id = p.run_id AND c.id = p.code_id;

CREATE VIEW probes AS
SELECT run_id, id AS probe_id, name || CASE WHEN kind IN ('return', 'end') THEN '%' || kind ELSE '' END AS probe,
    kind, hits, kept
FROM raw_probes;

-- Each + keeps the hits as the outer loop, and so in order. CROSS JOIN would also keep them outside a query's own tables.
CREATE VIEW probe_events AS
SELECT h.run_id, h.id AS hit, h.probe_id, p.probe, p.kind, h.pid, h.tid, h.instructions, h.cycles,
    h.thread_instructions, h.thread_cycles, h.arg0, h.arg1, h.arg2, h.arg3, h.arg4, h.arg5
FROM raw_hits h JOIN probes p ON (p.run_id, p.probe_id) = (+h.run_id, +h.probe_id);

CREATE VIEW probe_spans AS
SELECT h.run_id, h.id AS hit, h.probe_id, p.name, h.pid, h.tid, h.cycles - h.span_elapsed AS start_cycle,
    h.cycles AS end_cycle, h.span_instructions AS instructions, h.span_cycles AS cycles
FROM raw_hits h JOIN raw_probes p ON (p.run_id, p.id) = (+h.run_id, +h.probe_id)
WHERE h.span_instructions IS NOT NULL;

CREATE VIEW monitors AS
SELECT run_id, mhz, interval_us, running_cycles, elapsed_cycles, turns, sampled_every FROM raw_monitors;

CREATE VIEW monitor_events AS
SELECT run_id, tc, pair, code, name AS event, equals, turns, cycles, counted, estimate, exact,
    1.0 * (estimate - exact) / exact AS error,
    (
        SELECT 1.0 * r.counted / other.counted FROM raw_readings other
        WHERE r.is_misses AND (other.run_id, other.id) = (r.run_id, r.id + 1 - 2 * (r.id % 2))
    ) AS miss_ratio
FROM raw_readings r;

CREATE VIEW monitor_samples AS
SELECT run_id, cycle, tc, pc,
    (SELECT id FROM raw_functions WHERE (run_id, id) = (s.run_id, s.function_id)) AS function_id,
    (SELECT name FROM raw_functions WHERE (run_id, id) = (s.run_id, s.function_id)) AS function,
    address, ra,
    (SELECT id FROM raw_functions WHERE (run_id, id) = (s.run_id, s.ra_function_id)) AS ra_function_id,
    (SELECT name FROM raw_functions WHERE (run_id, id) = (s.run_id, s.ra_function_id)) AS ra_function,
    ra_address
FROM raw_samples s;

CREATE VIEW states AS
SELECT run_id, step, pid, tid, function, hash, reason, instructions, cycles, pc, changes FROM raw_states;
