// The types that the page's modules share.

/** The vendored build sets this global. */
declare const Chart: typeof import("chart.js").Chart & {
    Interaction: { modes: Record<string, import("chart.js").InteractionModeFunction> };
};
type ChartConfiguration = import("chart.js").ChartConfiguration<"line" | "bar", unknown[], string>;

type Run = import("pwb/run/run.js").Run;

type Content = Node | string | false | null | undefined | Content[];
type Attributes = Record<string, string | number | boolean | null | undefined | ((event: any) => void)>;
type Choices = Record<string, string | number | null>;
type Matcher = (...texts: (string | null | undefined)[]) => boolean;

interface View {
    id: string;
    title: string;
    /** Whether it shows one event, which the reader chooses. */
    hasEvent: boolean;
    render(metric: Metric): Content | Promise<Content>;
}

interface Column<Row> {
    id: string;
    title: string;
    hint?: string;
    class: string;
    cell(row: Row): Content;
    /** What it sorts by, if it does. */
    key?(row: Row): number | string | null;
}

/** A figure that is worked out from a list of counts. */
interface Measure {
    id: string;
    /** What follows the event's name. */
    words: string;
    exact: boolean;
    of(counts: Counts): number | null;
    spell(value: number): string;
}

type Change = [base: number | null, next: number | null];

interface FlameTree {
    parents: number[];
    widths: number[];
    /** The function of any node but the root. */
    functionAt(node: number): Named;
    colour(node: number): string;
    details(node: number): Content;
    /** What a zoom to the node also chooses. */
    choices(node: number): Choices;
}

/** A node's place in a flame graph, in fractions of its width. */
interface Frame {
    node: number;
    left: number;
    width: number;
    isCaller: boolean;
}

interface Span {
    start: number;
    end: number;
    series: number;
    words: string;
}

interface Lane {
    name: string;
    spans: Span[];
}

interface ListingRow {
    kind: "code" | "call" | "file" | "gap";
    text: Content;
    /** A line number or an address. */
    label?: string;
    /** Its line as `file:number`, or its address. */
    place?: string;
    /** The places of its rows in the other pane. */
    partners?: string[];
    counts?: Counts | null;
}
