// The data that report/src/html writes into the page.

/** A count for each event of the core. A `Metric` says which to add up. */
type Counts = number[];

interface Sections {
    page: PageData;
    tree: Tree;
    calls: Call[];
    timeline: Stretch[];
    schedule: Schedule;
    pipeline: Pipeline;
    [code: `code-${number}`]: CodeSection;
    /** For each run of an experiment, its totals. A count is null where the run's core lacks the event. */
    counts: TrialCounts;
    /** The same for the inclusive costs of one of `ExperimentPage.functions`. */
    [counts: `counts-${number}`]: TrialCounts;
}

/** An event, or a sum of events. */
interface Metric {
    name: string;
    callgrind: string | null;
    meaning: string;
    exact: boolean;
    /** Its heading in the menu of events. */
    group: string;
    occurred: boolean;
    columns: number[];
    /** Its short name, if it is one of the causes that add up to `cycles`. */
    cause: string | null;
    /** If it counts misses, the occasions to miss. */
    rate: { columns: number[]; of: string } | null;
}

interface Page {
    title: string;
    subtitle: string;
    version: string;
    metrics: Metric[];
    /** The event to show first. */
    event: string;
    /** Reasons not to trust the figures. */
    cautions: string[];
    /** What was left out to keep the file small. */
    omissions: string[];
}

type PageData = RunPage | DiffPage | ExperimentPage;

interface Named {
    name: string;
    /** In place of a long name. */
    short: string | null;
    /** Without types and parameters, if it has any. */
    bare: string | null;
    note: string;
    object: string;
    file: string | null;
}

interface Costs {
    calls: number;
    own: Counts;
    inclusive: Counts;
}

/** Calling contexts. Node 0 is the root, which has no function, and parents come before their children. */
interface Tree {
    parents: number[];
    functions: number[];
    calls: number[];
    /** For each column of counts, the count of each node. */
    own: number[][];
    inclusive: number[][];
    omission: string | null;
}

interface RunPage extends Page {
    kind: "run";
    about: [string, string][];
    remarks: string[];
    settings: [string, string][];
    totals: Counts;
    /** Whether it is the whole run, and so has the sections that are about time. */
    isWhole: boolean;
    isMips: boolean;
    /** Why the cost of the calls from one place may not be exact. */
    sitesCaution: string | null;
    /** The program, then the libraries from the costliest down. */
    objects: string[];
    functions: RunFunction[];
}

interface RunFunction extends Named, Costs {
    id: number;
    /** The number of the section that has its code, unless that was left out. */
    code: number | null;
}

interface Call {
    caller: number;
    callee: number;
    count: number;
    inclusive: Counts;
}

/** By the id of the function. */
type CodeSection = Record<number, FunctionCode>;

interface FunctionCode {
    files: { path: string; caution: string | null; lines: SourceLine[] }[];
    instructions: Instruction[];
}

/** A line with no counts is there as the surroundings of others. */
interface SourceLine {
    number: number;
    text: string;
    own: Counts | null;
    calls: Site[];
    inlined: [name: string, counts: Counts][];
}

interface Instruction {
    /** In hex, as is `target`. */
    address: string;
    text: string;
    /** Where it jumps to, if that is within its function. */
    target: string | null;
    line: [file: number, number: number] | null;
    /** Code that never ran comes before it. */
    followsGap: boolean;
    taken: number | null;
    own: Counts;
    calls: Site[];
}

/** The calls from one place to one function. */
interface Site {
    callee: number;
    count: number;
    inclusive: Counts;
}

interface Stretch {
    start: number;
    end: number;
    counts: Counts;
}

interface Share {
    name: string;
    counts: Counts;
}

interface Schedule {
    threads: Share[];
    tcs: Share[];
    /** In order of time within each TC and each thread. */
    stays: [tc: number, thread: number, start: number, end: number][];
    omission: string | null;
}

interface Pipeline {
    /** In order of their starts. */
    spans: PipelineSpan[];
    code: Record<number, { function: number; name: string; address: string; text: string }>;
    /** A sentence for each state. */
    meanings: Record<string, string>;
    omission: string | null;
}

/** Some cycles in which one execution of an instruction was in one state: its issue, or a wait. */
interface PipelineSpan {
    start: number;
    end: number;
    tc: number;
    tid: number;
    /** The same for all spans of the execution. */
    sequence: number;
    instruction: number;
    state: string;
    /** Whether its cycles count under its state in the run's totals. */
    isCharged: boolean;
    misses: string;
}

/** The functions of its `Tree` are indices of `functions`. */
interface DiffPage extends Page {
    kind: "diff";
    sides: { about: [string, string][]; totals: Counts }[];
    differences: [what: string, base: string | null, next: string | null][];
    functions: Pair[];
    /** Null without `--limit`. */
    verdict: { words: string; hasFailed: boolean; checks: Check[]; reasons: string[] } | null;
}

/** One limit, applied to a function's inclusive count or else to the total. */
interface Check {
    result: "ok" | "EXCEEDED" | "UNCHECKED";
    limit: string;
    event: string;
    function: { name: string; note: string } | null;
    change: Change;
}

interface Pair extends Named {
    sides: [base: Costs | null, next: Costs | null];
}

interface ExperimentPage extends Page {
    kind: "experiment";
    variables: Variable[];
    runs: Trial[];
    functions: Named[];
}

interface Variable {
    name: string;
    values: { label: string; number: number | null }[];
}

/** One run of an experiment. */
interface Trial {
    id: number;
    /** For each variable, an index of its values. */
    values: number[];
    outcome: string;
    succeeded: boolean;
}

type TrialCounts = ((number | null)[] | null)[];
