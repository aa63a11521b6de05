use proptest::prelude::*;

use super::*;

/// A name, the patterns that match it, and some that must not.
const CASES: &[(&str, &[&str], &[&str])] = &[
    ("fib", &["fib", "::fib", "f*", "*", "f?b", "fib'2", " fib "], &["fi", "ib", "Fib", "", "fib?", "ns::fib"]),
    ("fib@plt", &["fib@plt", "*@plt"], &["fib"]),
    ("pthread_create", &["pthread_create@@GLIBC_2.34", "pthread_create@GLIBC_2.0"], &["create"]),
    ("__libc_start_call_main", &["(below main)"], &["main"]),
    ("gzip+0x4a10", &["gzip+0x4a10", "0x0000000000004a10"], &["gzip", "0x4a1"]),
    ("main.main", &["main.main"], &["main"]),
    ("scale.constprop.0.isra.0", &["scale", "scale.constprop.0.isra.0", "scale.const*"], &["scale.part.0"]),
    (
        "a::ns::fib(int)",
        &["fib", "ns::fib", "a::ns::fib(int)", "fib(int)", "fib (int)", "::a::ns::fib", "ns::*", "*fib*", "fib(*)"],
        &["s::fib", "ns", "int", "fib(long)", "::fib", "a::fib", "fib()"],
    ),
    (
        "ns::f(int) [clone .constprop.0] [clone .isra.0]",
        &["f", "ns::f(int)", "f.constprop.0.isra.0", "ns::f(int) [clone .constprop.0] [clone .isra.0]"],
        &["clone", "ns::f(int) [clone .part.0]"],
    ),
    (
        "std::pair<int, char const*> ns::Box<std::vector<int>>::get<long>(ns::Key const&) const",
        &[
            "get",
            "get<long>",
            "Box::get",
            "ns::Box::get(ns::Key const &)",
            "Box<std::vector<int> >::get(ns::Key const&) const",
            "std::pair<int, char const*> ns::Box<std::vector<int> >::get<long>(ns::Key const&) const",
        ],
        &["pair", "std::pair", "Key", "vector", "Box", "get<int>", "const"],
    ),
    ("unsigned long const_sum<3>()", &["const_sum", "const_sum<3>"], &["long"]),
    ("ns::(anonymous namespace)::f()", &["f", "ns::f", "(anonymous namespace)::f()", "(anonymous namespace)::*"], &[]),
    ("ns::g()", &[], &["(anonymous namespace)::*"]),
    ("name[abi:cxx11](int)", &["name", "name(int)", "name[abi:cxx11](int)"], &["abi"]),
    ("Vec::operator()(int) const", &["operator()", "Vec::operator()(int)"], &["operator", "Vec"]),
    ("Vec::operator[](int)", &["operator[]", "Vec::operator []"], &["operator()"]),
    ("Vec::operator->() const", &["operator->"], &["operator-"]),
    ("Out& operator<< <char>(Out&, char)", &["operator<<", "operator<< <char>"], &["operator<", "Out"]),
    ("operator<(A const&, A const&)", &["operator<"], &["operator<<", "A"]),
    ("operator new[](unsigned long)", &["operator new[]", "operator new*"], &["operator new", "new[]"]),
    ("Text::operator std::string() const", &["Text::operator std::string"], &["string"]),
    ("non-virtual thunk to Box::area() const", &["non-virtual thunk to Box::area", "*::area"], &["Box::area"]),
    (
        "read(std::basic_istream<char, std::char_traits<char> >&, std::ostream&)",
        &["read(std::istream&, std::basic_ostream<char, std::char_traits<char> >&)", "*basic_istream*"],
        &["read(std::ostream&, std::ostream&)"],
    ),
    (
        "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >::clear()",
        &["std::string::clear", "std::basic_string::clear"],
        &["std::wstring::clear"],
    ),
    ("int sum<(unsigned long)19>(long)", &["int sum<19ul>(long)", "sum(long)"], &["sum<19l>", "sum<1ul>"]),
    ("auto f<int>(int)::Local::run()", &["run", "Local::run"], &["f"]),
    ("Box::~Box()", &["~Box", "Box::~Box"], &["Box", "Box::Box"]),
    ("A::run() const::{lambda(int)#1}::operator()(int) const", &["operator()", "A::run::*"], &["run", "A::run"]),
    ("demo::parse::{{closure}}", &["parse::{{closure}}"], &["parse"]),
    ("demo::parse", &["parse", "demo::parse::h0123456789abcdef"], &["demo"]),
    ("core::ptr::drop_in_place::<alloc::string::String>", &["drop_in_place", "ptr::drop_in_place"], &["String"]),
    (
        "<demo::List<T> as core::fmt::Display>::fmt",
        &["fmt", "List::fmt", "demo::List::fmt", "Display::fmt", "<List as Display>::fmt", "<* as *Display>::fmt"],
        &["List", "Debug::fmt", "<List as Debug>::fmt"],
    ),
    ("<demo::List<u32>>::push", &["push", "List::push"], &["u32::push"]),
    ("core::fmt::num::<impl core::fmt::Debug for u8>::fmt", &["u8::fmt", "Debug::fmt"], &["u16::fmt"]),
];

#[test]
fn a_name_can_be_written_in_many_ways() {
    for &(name, matching, others) in CASES {
        for pattern in matching.iter().chain([&name]) {
            assert!(Pattern::new(pattern).matches(name), "{pattern} should match {name}");
        }
        for pattern in others {
            assert!(!Pattern::new(pattern).matches(name), "{pattern} should not match {name}");
        }
    }
}

#[test]
fn advice_tells_of_inlining_or_else_of_near_names() {
    let functions = ["main", "ns::fibonacci(int)", "ns::fibonacci(long)", "parse", "parse@plt", "sparse"];
    let inlined = [("ns::square(int)", "main"), ("ns::square(int)", "ns::fibonacci(int)")];
    let advice = |text| Pattern::new(text).advice(functions, inlined);
    assert_eq!(advice("square").unwrap(), "it was only inlined, into main and ns::fibonacci");
    assert_eq!(advice("fib").unwrap(), "did you mean ns::fibonacci?");
    assert_eq!(advice("other::Prase").unwrap(), "did you mean parse or sparse?");
    assert_eq!(advice("zebra"), None);
}

/// The definition of a match, which takes exponential time.
fn slow_glob(pattern: &[char], text: &[char]) -> bool {
    match (pattern, text) {
        (['*', rest @ ..], _) => (0..=text.len()).any(|taken| slow_glob(rest, &text[taken..])),
        ([wanted, rest @ ..], [found, others @ ..]) => [*found, '?'].contains(wanted) && slow_glob(rest, others),
        _ => pattern.is_empty() && text.is_empty(),
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn wildcards_follow_their_definition(
        pattern in prop::collection::vec(prop::sample::select(&['a', 'é', '*', '?']), 0..6),
        text in prop::collection::vec(prop::sample::select(&['a', 'é']), 0..7),
    ) {
        prop_assert_eq!(glob(&String::from_iter(&pattern), &String::from_iter(&text)), slow_glob(&pattern, &text));
    }

    #[test]
    fn any_name_matches_itself(
        pieces in prop::collection::vec(
            prop::sample::select(&["é", "f", "::", "<", ">", "(", ")", " ", "[", "]", "operator", " as ", ".part"]),
            0..12,
        ),
    ) {
        let name = format!("f{}g", pieces.concat());
        prop_assert!(Pattern::new(&name).matches(&name));
    }
}
