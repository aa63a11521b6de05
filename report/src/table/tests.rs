use super::*;

fn sample() -> Table {
    let mut table = Table::new(["id", "name", "count", "rate", "share"]);
    table.push([Cell::Id(1000), "größe".into(), 1_234_567_u64.into(), 1.5.into(), Cell::Percent(0.125)]);
    table.push([Cell::Id(2), "計算".into(), (-5_i64).into(), 0.03125.into()]);
    table
}

fn one_text(text: &str, format: Format) -> String {
    let mut table = Table::new(["a"]);
    table.push([text.into()]);
    table.render(format, Style::default())
}

#[test]
fn columns_are_aligned_by_what_the_terminal_shows() {
    let expected = concat!(
        "  id  name       count    rate   share\n",
        "1000  größe  1,234,567  1.5000  12.50%\n",
        "   2  計算          -5  0.0312\n",
    );
    assert_eq!(sample().render(Format::Table, Style::default()), expected);
}

#[test]
fn other_formats_give_raw_values() {
    let render = |format| sample().render(format, Style { colour: true, width: Some(10) });
    assert_eq!(render(Format::Csv), "id,name,count,rate,share\n1000,größe,1234567,1.5,0.125\n2,計算,-5,0.03125,\n");
    let json = serde_json::json!([
        {"id": 1000, "name": "größe", "count": 1234567, "rate": 1.5, "share": 0.125},
        {"id": 2, "name": "計算", "count": -5, "rate": 0.03125, "share": null},
    ]);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&render(Format::Json)).unwrap(), json);
    let markdown = concat!(
        "| id | name | count | rate | share |\n",
        "| ---: | --- | ---: | ---: | ---: |\n",
        "| 1000 | größe | 1234567 | 1.5 | 0.125 |\n",
        "| 2 | 計算 | -5 | 0.03125 |  |\n",
    );
    assert_eq!(render(Format::Markdown), markdown);
}

#[test]
fn no_format_lets_a_control_character_through() {
    let name = "a\x1b[2J\r\n\u{9b}\x7f\u{202e}b";
    for (_, format) in Format::NAMES {
        let mut table = Table::new([name, "label"]);
        table.push([name.into(), Label { name: name.into(), note: name.into(), ..Label::default() }.into()]);
        let text = table.render(format, Style::default());
        assert!(!text.contains(['\x1b', '\r', '\u{9b}', '\x7f', '\u{202e}']), "{text:?}");
    }
    let json: serde_json::Value = serde_json::from_str(&one_text(name, Format::Json)).unwrap();
    assert_eq!(json[0]["a"], name);
}

#[test]
fn csv_text_is_never_a_formula() {
    for text in ["=1+1", "+1", "-O2", "@SUM(A1)", " =1"] {
        assert_eq!(one_text(text, Format::Csv), format!("a\n'{text}\n"));
    }
    assert_eq!(one_text("f(a, \"b\")", Format::Csv), "a\n\"f(a, \"\"b\"\")\"\n");
}

#[test]
fn markdown_text_is_never_markup() {
    let text = one_text("__x_y_ <b>|*[a](b)`&", Format::Markdown);
    assert_eq!(text.lines().last(), Some(r"| \_\_x_y\_ \<b\>\|\*\[a\](b)\`\& |"));
}

#[test]
fn json_keeps_columns_that_share_a_name() {
    let mut table = Table::new(["n", "n"]);
    assert_eq!(table.render(Format::Json, Style::default()), "[]\n");
    table.push([1_u64.into(), f64::NEG_INFINITY.into()]);
    assert_eq!(table.render(Format::Json, Style::default()), "[\n  {\"n\": 1, \"n:1\": -1e999}\n]\n");
}

#[test]
fn labels_fit_the_terminal_and_are_whole_elsewhere() {
    let name = "std::vector<int, std::allocator<int>>::push_back(int const&)";
    let mut table = Table::new(["n", "function"]);
    table.push([1_u64.into(), Label { name: name.into(), note: "[lib]".into(), ..Label::default() }.into()]);
    assert_eq!(table.render(Format::Table, Style::default()), format!("n  function\n1  {name} [lib]\n"));
    assert_eq!(
        table.render(Format::Table, Style { colour: true, width: Some(40) }),
        "\x1b[1mn  function\x1b[0m\n1  std::vector<…>::push_back(…)\x1b[2m [lib]\x1b[0m\n"
    );
}

#[test]
fn a_formula_cannot_start_after_a_semicolon_either() {
    let csv = |text| one_text(text, Format::Csv);
    assert_eq!(csv("a;=1+1; @b;c"), "a\na;'=1+1;' @b;c\n");
    assert_eq!(csv("a;\"=1\""), "a\n\"a;'\"\"=1\"\"\"\n");
    assert_eq!(csv("＝1"), "a\n'＝1\n");
}

#[test]
fn code_in_markdown_outlasts_its_own_backticks_and_bars() {
    let mut table = Table::new(["n", "name"]);
    table.push([Cell::Change(1234), Label { name: "a``|b".into(), note: "[c]".into(), ..Label::default() }.into()]);
    assert_eq!(table.markdown_for_people(), "| n | name |\n| ---: | --- |\n| +1,234 | ``` a``\\|b ``` \\[c\\] |\n");
}
