//! The type of an unquoted scalar, by YAML 1.1's rules as PyYAML applies them.

use serde_json::Number;

use super::Kind;

pub(super) fn resolve(text: &str) -> Kind {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Kind::Null,
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Kind::Bool(true),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Kind::Bool(false)
        }
        _ => match integer(text).map(Number::from).or_else(|| float(text)) {
            Some(value) => Kind::Number {
                value,
                source: text.to_owned(),
            },
            None => Kind::Text(text.to_owned()),
        },
    }
}

fn integer(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit()) || unsigned.contains(['-', '+']) {
        return None;
    }
    let digits = unsigned.replace('_', "");
    let magnitude = if let Some(hex) = digits.strip_prefix("0x") {
        i64::from_str_radix(hex, 16).ok()?
    } else if let Some(binary) = digits.strip_prefix("0b") {
        i64::from_str_radix(binary, 2).ok()?
    } else if digits.starts_with('0') {
        i64::from_str_radix(&digits, 8).ok()?
    } else {
        // Base 60, as in 1:30. A plain decimal is its one-part case.
        let mut parts = digits.split(':');
        let first = parts.next()?.parse::<i64>().ok()?;
        parts.try_fold(first, |sum, part| {
            let digit = part
                .parse::<i64>()
                .ok()
                .filter(|digit| *digit < 60 && part.len() <= 2)?;
            sum.checked_mul(60)?.checked_add(digit)
        })?
    };
    Some(if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    })
}

/// A float needs its dot, and its exponent needs a sign.
fn float(text: &str) -> Option<Number> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "+0"));
    let well_formed =
        mantissa.contains('.') && !mantissa.starts_with('_') && exponent.starts_with(['+', '-']);
    well_formed.then(|| Number::from_f64(text.replace('_', "").parse().ok()?))?
}
