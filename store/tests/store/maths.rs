//! The mathematical functions of a query, against those of the system's own client.

use pwb_store::{Database, Value};

use crate::{scratch, sqlite3};

const UNARY: &str = "acos acosh asin asinh atan atanh ceil ceiling cos cosh degrees exp floor ln log log10 log2 radians \
                     sin sinh sqrt tan tanh trunc";
const BINARY: &str = "atan2 log mod pow power";
const ARGUMENTS: &str =
    "(0), (1), (-1), (7), (0.3), (-2.5), (100.75), (NULL), (' 12 '), ('2.5e1'), ('inf'), ('3K'), (x'31')";

/// Text that is the same for results of one type that agree to ten digits.
fn shown(call: &str) -> String {
    format!("'{call} ' || typeof({call}) || printf(' %.10g', {call} + 0.0)")
}

#[test]
fn each_function_agrees_with_sqlites_own() {
    let (_folder, path) = scratch();
    std::fs::write(&path, "").unwrap();
    let unary = UNARY.split(' ').map(|name| format!("SELECT {}, x FROM xs", shown(&format!("{name}(x)"))));
    // In Debian 12's SQLite, log(b, x) refuses a base under 1, and takes any x for a number.
    let pairs = "FROM xs, (SELECT 2 AS b UNION SELECT 3.5 UNION SELECT -3 UNION SELECT 1 UNION SELECT NULL)
                 WHERE x IS NOT '3K' AND x IS NOT x'31' AND x IS NOT 'inf'";
    let binary = BINARY.split(' ').map(|name| format!("SELECT {}, x {pairs}", shown(&format!("{name}(b, x)"))));
    for query in unary.chain(binary).chain([format!("SELECT {}, 0", shown("pi()"))]) {
        let sql = format!(
            "WITH xs(x) AS (VALUES {ARGUMENTS}), results(result, x) AS ({query})
             SELECT result || ' of ' || quote(x) FROM results ORDER BY 1"
        );
        let expected: Vec<_> = sqlite3(&path, &sql).into_iter().map(|line| vec![Value::Text(line)]).collect();
        assert_eq!(Database::query(&path, &sql).unwrap()[0].rows, expected);
    }
}
