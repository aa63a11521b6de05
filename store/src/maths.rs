//! SQLite's mathematical functions, for users' queries.
//!
//! The bundled SQLite has its own only if the environment of the build asks, which `cargo install --git` cannot arrange.
//! As there, an argument that is no number or outside the domain gives NULL.

use std::f64::consts::PI;

use rusqlite::Connection;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

/// These leave an integer as it is.
const ROUNDING: &[(&str, Unary)] =
    &[("ceil", f64::ceil), ("ceiling", f64::ceil), ("floor", f64::floor), ("trunc", f64::trunc)];

const UNARY: &[(&str, Unary)] = &[
    ("acos", f64::acos),
    ("acosh", f64::acosh),
    ("asin", f64::asin),
    ("asinh", f64::asinh),
    ("atan", f64::atan),
    ("atanh", f64::atanh),
    ("cos", f64::cos),
    ("cosh", f64::cosh),
    ("degrees", f64::to_degrees),
    ("exp", f64::exp),
    ("ln", |x| positive(x).ln()),
    ("log", |x| positive(x).log10()),
    ("log10", |x| positive(x).log10()),
    ("log2", |x| positive(x).log2()),
    ("radians", f64::to_radians),
    ("sin", f64::sin),
    ("sinh", f64::sinh),
    ("sqrt", f64::sqrt),
    ("tan", f64::tan),
    ("tanh", f64::tanh),
];

const BINARY: &[(&str, Binary)] = &[
    ("atan2", f64::atan2),
    ("log", |base, x| if base == 1.0 { f64::NAN } else { positive(x).log(positive(base)) }),
    ("mod", |x, y| x % y),
    ("pow", f64::powf),
    ("power", f64::powf),
];

/// SQLite turns a NaN into NULL.
fn positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

pub(crate) fn define(connection: &Connection) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_INNOCUOUS;
    for &(name, round) in ROUNDING {
        connection.create_scalar_function(name, 1, flags, move |call| {
            Ok(match number(call, 0) {
                Value::Real(x) => Value::Real(round(x)),
                other => other,
            })
        })?;
    }
    for &(name, function) in UNARY {
        connection.create_scalar_function(name, 1, flags, move |call| Ok(real(call, 0).map(function)))?;
    }
    for &(name, function) in BINARY {
        connection.create_scalar_function(name, 2, flags, move |call| {
            Ok(real(call, 0).zip(real(call, 1)).map(|(x, y)| function(x, y)))
        })?;
    }
    connection.create_scalar_function("pi", 0, flags, |_| Ok(PI))
}

/// An argument as an integer or a real, or else NULL.
fn number(call: &Context, index: usize) -> Value {
    match call.get_raw(index) {
        ValueRef::Integer(integer) => Value::Integer(integer),
        ValueRef::Real(real) => Value::Real(real),
        // Rust would also take words such as "inf".
        ValueRef::Text(text) if text.iter().any(u8::is_ascii_digit) => {
            let text = String::from_utf8_lossy(text.trim_ascii());
            text.parse().map(Value::Integer).or_else(|_| text.parse().map(Value::Real)).unwrap_or(Value::Null)
        }
        _ => Value::Null,
    }
}

fn real(call: &Context, index: usize) -> Option<f64> {
    match number(call, index) {
        Value::Integer(integer) => Some(integer as f64),
        Value::Real(real) => Some(real),
        _ => None,
    }
}
