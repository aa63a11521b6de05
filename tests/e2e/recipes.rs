//! Follows docs/recipes.md, and checks what it concludes.

use serde_json::{Value, json};

use crate::page::Page;
use crate::support::{Bench, succeed};

#[test]
fn each_recipe_supports_its_conclusion() {
    let bench = Bench::new();
    let said = Page::read("docs/recipes.md").follow(&bench);
    let schema = succeed(&mut bench.pwb(["sql", "--schema", "caches", "--format=csv"]));
    assert!(schema.contains("caches,run of this experiment,dcache.size,The value of this variable"), "{schema}");
    assert!(!schema.contains(",\n"), "a column has no meaning:\n{schema}");

    let rows = |heading| said.results(heading).remove(0);
    let column = |rows: &[Value], name: &str| rows.iter().map(|row| row[name].clone()).collect::<Value>();

    let scaling = rows("Scaling with input size");
    assert_eq!(column(&scaling, "function"), json!(["fill", "sort", "sum"]));
    assert_eq!(column(&scaling, "exponent"), json!([1.0, 2.0, 1.0]));

    let caches = rows("Miss rate against cache size");
    assert_eq!(column(&caches, "kib"), json!([4, 8, 16, 32]));
    assert_eq!(column(&caches, "miss_percent"), json!([12.5, 12.5, 0.0, 0.0]));

    let sum = &rows("MIPS against x86")[2];
    assert_eq!([&sum["mips_loads"], &sum["x86_loads"]], [100 * 1600, 100 * 1601]);

    let bounds = rows("Amdahl's bound per function");
    let figure = |row: &Value, name: &str| row[name].as_f64().unwrap();
    let best = |size: u32| bounds.iter().find(|row| row["size"] == size).unwrap();
    assert!(best(100)["function"] == "sum" && figure(best(100), "at_best") < 1.2, "{bounds:?}");
    assert!(best(1600)["function"] == "sort" && figure(best(1600), "on_four") > 2.0, "{bounds:?}");
    let fill: Vec<_> = bounds.iter().filter(|row| row["function"] == "fill").collect();
    assert!(fill.len() == 3 && fill.iter().all(|row| figure(row, "at_best") < 1.02), "{bounds:?}");
}
