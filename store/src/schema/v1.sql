-- Every key starts with the run, and every other id is local to its run. So a run is appended to each table,
-- is read without touching its neighbours, and can be copied to another database by changing run_id alone.

CREATE TABLE raw_runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    program TEXT NOT NULL,
    args TEXT NOT NULL,
    args_json TEXT NOT NULL,
    arch TEXT NOT NULL,
    isa TEXT,
    status TEXT NOT NULL,
    exit_code INTEGER NOT NULL,
    message TEXT,
    started REAL NOT NULL, -- seconds since 1970
    wall_seconds REAL NOT NULL,
    model_version INTEGER NOT NULL,
    truncated INTEGER NOT NULL,
    shares_sites INTEGER NOT NULL,
    intervals_truncated INTEGER NOT NULL,
    program_hash TEXT -- finds the program in raw_objects, whose paths have their links resolved
);
CREATE INDEX raw_runs_by_name ON raw_runs (name);

CREATE TABLE raw_params (
    run_id INTEGER NOT NULL,
    key TEXT NOT NULL,
    value NOT NULL, -- untyped, so that numbers stay numbers and text stays text
    PRIMARY KEY (run_id, key)
) WITHOUT ROWID;

CREATE TABLE raw_inputs (
    run_id INTEGER NOT NULL,
    path TEXT NOT NULL,
    hash TEXT NOT NULL,
    PRIMARY KEY (run_id, path, hash)
) WITHOUT ROWID;

CREATE TABLE raw_events (
    run_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    position INTEGER NOT NULL, -- in the core's own order
    total INTEGER NOT NULL,
    callgrind TEXT,
    accuracy TEXT NOT NULL,
    meaning TEXT NOT NULL,
    PRIMARY KEY (run_id, name)
) WITHOUT ROWID;

-- Each distinct row of counts, as lists.rs describes.
-- Columns named self_id, inclusive_id and counts_id refer to it.
CREATE TABLE raw_counts (
    run_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    list TEXT NOT NULL,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

-- Source paths (file_id) and names of inlined functions (name_id). An unknown place has file_id 0 and line 0.
CREATE TABLE raw_strings (
    run_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

-- The source files that could be read when the run ended.
CREATE TABLE raw_sources (
    run_id INTEGER NOT NULL,
    file_id INTEGER NOT NULL,
    hash TEXT NOT NULL,
    is_newer INTEGER NOT NULL, -- than its program or library
    PRIMARY KEY (run_id, file_id)
) WITHOUT ROWID;

CREATE TABLE raw_objects (
    run_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    path TEXT NOT NULL,
    hash TEXT,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

CREATE TABLE raw_functions (
    run_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    name TEXT NOT NULL,
    object_id INTEGER NOT NULL,
    address INTEGER NOT NULL,
    file_id INTEGER NOT NULL,
    line INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    self_id INTEGER NOT NULL,
    inclusive_id INTEGER NOT NULL,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;
CREATE INDEX raw_functions_by_name ON raw_functions (run_id, name);

-- One place where a function was inlined, with the line of the call that it replaced.
CREATE TABLE raw_inlines (
    run_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    parent_id INTEGER,
    name_id INTEGER NOT NULL,
    file_id INTEGER NOT NULL,
    line INTEGER NOT NULL,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

-- The counts between two dumps.
CREATE TABLE raw_parts (
    run_id INTEGER NOT NULL,
    part INTEGER NOT NULL,
    label TEXT NOT NULL,
    counts_id INTEGER NOT NULL,
    PRIMARY KEY (run_id, part)
) WITHOUT ROWID;

-- One thread in one part. Instructions, contexts and call sites are kept for each.
CREATE TABLE raw_scopes (
    run_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    part INTEGER NOT NULL,
    pid INTEGER NOT NULL,
    tid INTEGER NOT NULL,
    truncated INTEGER NOT NULL,
    counts_id INTEGER NOT NULL,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

-- The key keeps the instructions of a line together, so lines need no table of their own.
CREATE TABLE raw_instructions (
    run_id INTEGER NOT NULL,
    function_id INTEGER NOT NULL,
    file_id INTEGER NOT NULL,
    line INTEGER NOT NULL,
    id INTEGER NOT NULL,
    scope_id INTEGER NOT NULL,
    address INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    compressed INTEGER NOT NULL, -- MIPS16
    inline_id INTEGER,
    counts_id INTEGER NOT NULL,
    taken INTEGER NOT NULL,
    PRIMARY KEY (run_id, function_id, file_id, line, id, scope_id)
) WITHOUT ROWID;

-- A parent has a lower id than its children.
CREATE TABLE raw_contexts (
    run_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    parent_id INTEGER,
    scope_id INTEGER NOT NULL,
    function_id INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    self_id INTEGER NOT NULL,
    inclusive_id INTEGER NOT NULL,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

-- A site has its own address and line because it need not be in raw_instructions: a signal can arrive before it runs.
CREATE TABLE raw_call_sites (
    run_id INTEGER NOT NULL,
    caller_id INTEGER NOT NULL,
    instruction_id INTEGER NOT NULL,
    callee_id INTEGER NOT NULL,
    scope_id INTEGER NOT NULL,
    address INTEGER NOT NULL,
    file_id INTEGER NOT NULL,
    line INTEGER NOT NULL,
    count INTEGER NOT NULL,
    inclusive_id INTEGER NOT NULL,
    PRIMARY KEY (run_id, caller_id, instruction_id, callee_id, scope_id)
) WITHOUT ROWID;

-- Rows only for runs with --collect-jumps. A target has its own address and line, since it need not have been collected.
CREATE TABLE raw_jumps (
    run_id INTEGER NOT NULL,
    function_id INTEGER NOT NULL,
    instruction_id INTEGER NOT NULL,
    target_id INTEGER NOT NULL,
    scope_id INTEGER NOT NULL,
    address INTEGER NOT NULL,
    target_address INTEGER NOT NULL,
    target_file_id INTEGER NOT NULL,
    target_line INTEGER NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (run_id, function_id, instruction_id, target_id, scope_id)
) WITHOUT ROWID;

CREATE TABLE raw_timeline (
    run_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    start_cycle INTEGER NOT NULL,
    end_cycle INTEGER NOT NULL,
    counts_id INTEGER NOT NULL,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

CREATE TABLE raw_tcs (
    run_id INTEGER NOT NULL,
    tc INTEGER NOT NULL,
    counts_id INTEGER NOT NULL,
    PRIMARY KEY (run_id, tc)
) WITHOUT ROWID;

-- One stay of a thread on a TC.
CREATE TABLE raw_intervals (
    run_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    tc INTEGER NOT NULL,
    pid INTEGER NOT NULL,
    tid INTEGER NOT NULL,
    start_cycle INTEGER NOT NULL,
    end_cycle INTEGER NOT NULL,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

-- This table and the next two have rows only for runs with the counter monitor.
CREATE TABLE raw_monitors (
    run_id INTEGER PRIMARY KEY,
    mhz INTEGER NOT NULL,
    interval_us INTEGER NOT NULL,
    running_cycles INTEGER NOT NULL,
    elapsed_cycles INTEGER NOT NULL,
    turns INTEGER NOT NULL,
    sampled_every INTEGER NOT NULL
);

-- The two events of a pair have the ids 2n and 2n + 1.
CREATE TABLE raw_readings (
    run_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    tc INTEGER,
    pair INTEGER NOT NULL,
    code TEXT NOT NULL,
    name TEXT NOT NULL,
    equals TEXT,
    is_misses INTEGER NOT NULL,
    turns INTEGER NOT NULL,
    cycles INTEGER NOT NULL,
    counted INTEGER,
    estimate INTEGER,
    exact INTEGER,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

-- The window of --pipeline. It has its own names, since its code may not have been collected.
CREATE TABLE raw_pipeline_code (
    run_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    function_id INTEGER NOT NULL,
    function TEXT NOT NULL,
    address INTEGER NOT NULL,
    instruction TEXT NOT NULL,
    file TEXT,
    line INTEGER,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

CREATE TABLE raw_pipeline (
    run_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    start_cycle INTEGER NOT NULL,
    cycles INTEGER NOT NULL,
    tc INTEGER NOT NULL,
    pid INTEGER NOT NULL,
    tid INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    code_id INTEGER NOT NULL,
    state TEXT NOT NULL,
    charged INTEGER NOT NULL,
    misses TEXT NOT NULL,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

-- A function of which nothing ran is not in raw_functions.
CREATE TABLE raw_samples (
    run_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    cycle INTEGER NOT NULL,
    tc INTEGER NOT NULL,
    pc INTEGER NOT NULL,
    function_id INTEGER,
    address INTEGER,
    ra INTEGER NOT NULL,
    ra_function_id INTEGER,
    ra_address INTEGER,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

CREATE TABLE raw_probes (
    run_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    hits INTEGER NOT NULL,
    kept INTEGER NOT NULL,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

-- Only a hit that ends a call or a region has a span. A value is an integer or a real.
CREATE TABLE raw_hits (
    run_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    probe_id INTEGER NOT NULL,
    pid INTEGER NOT NULL,
    tid INTEGER NOT NULL,
    instructions INTEGER NOT NULL,
    cycles INTEGER NOT NULL,
    thread_instructions INTEGER NOT NULL,
    thread_cycles INTEGER NOT NULL,
    span_instructions INTEGER,
    span_cycles INTEGER,
    span_elapsed INTEGER,
    arg0, arg1, arg2, arg3, arg4, arg5,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;

-- The remaining tables, like the costs in raw_functions, are sums over all scopes, made when the run is stored.

CREATE TABLE raw_calls (
    run_id INTEGER NOT NULL,
    caller_id INTEGER NOT NULL,
    callee_id INTEGER NOT NULL,
    count INTEGER NOT NULL,
    inclusive_id INTEGER NOT NULL,
    PRIMARY KEY (run_id, caller_id, callee_id)
) WITHOUT ROWID;
CREATE INDEX raw_calls_by_callee ON raw_calls (run_id, callee_id);

CREATE TABLE raw_inlined (
    run_id INTEGER NOT NULL,
    function_id INTEGER NOT NULL,
    name_id INTEGER NOT NULL,
    self_id INTEGER NOT NULL,
    inclusive_id INTEGER NOT NULL,
    PRIMARY KEY (run_id, function_id, name_id)
) WITHOUT ROWID;

CREATE TABLE raw_threads (
    run_id INTEGER NOT NULL,
    pid INTEGER NOT NULL,
    tid INTEGER NOT NULL,
    counts_id INTEGER NOT NULL,
    PRIMARY KEY (run_id, pid, tid)
) WITHOUT ROWID;

-- A random id that a run keeps when it is merged into another database.
CREATE TABLE raw_origins (
    run_id INTEGER PRIMARY KEY,
    uid BLOB NOT NULL UNIQUE
);

-- This table and the next two have rows only for the runs of a batch.
CREATE TABLE raw_identities (
    run_id INTEGER PRIMARY KEY,
    experiment TEXT NOT NULL COLLATE NOCASE,
    key TEXT NOT NULL,
    dependencies BLOB -- NULL if the run must not be reused
);

CREATE TABLE raw_variables (
    run_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    value NOT NULL,
    is_param INTEGER NOT NULL, -- it was added to raw_params, where the run had nothing of that name
    PRIMARY KEY (run_id, name)
) WITHOUT ROWID;

CREATE TABLE raw_outputs (
    run_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    size INTEGER NOT NULL,
    kept INTEGER NOT NULL,
    hash TEXT NOT NULL,
    content NOT NULL,
    PRIMARY KEY (run_id, name)
);

-- The newest plan of each experiment, as experiments.rs describes. These two tables belong to no run.
CREATE TABLE raw_experiments (
    name TEXT PRIMARY KEY COLLATE NOCASE, -- as the name of its view is
    variables TEXT NOT NULL, -- a JSON array
    planned INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE raw_points (
    experiment TEXT NOT NULL COLLATE NOCASE,
    position INTEGER NOT NULL,
    run INTEGER NOT NULL UNIQUE,
    PRIMARY KEY (experiment, position)
) WITHOUT ROWID;

-- Typical sizes, for the query planner. Without them it expects ten rows a run in every table, and reads them all rather
-- than use an index. With them it also skips from run to run in an index when a query names no run.
-- Each gives the rows of a table, then how many of them share the first one, two or more columns of the index.
ANALYZE sqlite_master;
INSERT INTO sqlite_stat1 VALUES
    ('raw_runs', 'raw_runs_by_name', '10000 2'),
    ('raw_points', 'raw_points', '10000 1000 1'),
    ('raw_params', 'raw_params', '300000 30 1'),
    ('raw_events', 'raw_events', '300000 30 1'),
    ('raw_functions', 'raw_functions', '10000000 1000 1'),
    ('raw_functions', 'raw_functions_by_name', '10000000 1000 1'),
    ('raw_scopes', 'raw_scopes', '100000 10 1'),
    ('raw_instructions', 'raw_instructions', '500000000 50000 50 30 4 1 1'),
    ('raw_contexts', 'raw_contexts', '100000000 10000 1'),
    ('raw_call_sites', 'raw_call_sites', '50000000 5000 5 1 1 1'),
    ('raw_calls', 'raw_calls', '40000000 4000 4 1'),
    ('raw_calls', 'raw_calls_by_callee', '40000000 4000 4'),
    ('raw_inlined', 'raw_inlined', '40000000 4000 4 1');

-- The stops of pwb debug. The columns after changes let a replay find each again, as states.rs describes.
CREATE TABLE raw_states (
    run_id INTEGER NOT NULL,
    step INTEGER NOT NULL,
    pid INTEGER NOT NULL,
    tid INTEGER NOT NULL,
    function TEXT NOT NULL,
    hash TEXT NOT NULL,
    reason TEXT NOT NULL,
    instructions INTEGER NOT NULL,
    cycles INTEGER NOT NULL,
    pc INTEGER NOT NULL,
    changes TEXT NOT NULL,
    watches TEXT NOT NULL,
    thread INTEGER NOT NULL,
    is_fault INTEGER NOT NULL,
    is_end INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,
    PRIMARY KEY (run_id, step)
) WITHOUT ROWID;

-- What a guest of pwb debug made on the host, and so must not find there in a later replay.
CREATE TABLE raw_new_paths (
    run_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    path TEXT NOT NULL,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;
