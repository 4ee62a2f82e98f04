//! Numbers and names as text. Writers spend their time here, so numbers do not go through `fmt`.

use crate::annotations::Annotations;
use crate::track::Track;

/// `0.000` to `1.000`, each after a zero byte for a separator, as little-endian words.
static FRACTIONS: [u64; 1024] = {
    let mut table = [0; 1024];
    let mut value = 0;
    while value <= 1000 {
        let mut text = *b"\x000.000  ";
        text[1] += (value / 1000) as u8;
        text[3] += (value / 100 % 10) as u8;
        text[4] += (value / 10 % 10) as u8;
        text[5] += (value % 10) as u8;
        table[value] = u64::from_le_bytes(text);
        value += 1;
    }
    table
};

/// The bytes of one separator and one probability.
const CELL_BYTES: usize = 6;

/// Adding 2²³ leaves a rounded integer in a float's low bits. Unlike a cast, it vectorizes.
#[inline]
fn to_thousandths(value: f32) -> usize {
    let value = if value > 0.0 { value } else { 0.0 };
    let value = if value < 1.0 { value } else { 1.0 };
    (value * 1000.0 + 8_388_608.0).to_bits() as usize % 1024
}

/// Appends probabilities to three decimals, each after `separator`.
#[inline]
pub(super) fn append_probabilities<const N: usize>(
    out: &mut Vec<u8>,
    separator: u8,
    values: &[f32; N],
) {
    let start = out.len();
    out.extend_from_slice([[0; 8]; N].as_flattened());
    let text = &mut out[start..][..8 * N];
    for (index, value) in values.map(to_thousandths).into_iter().enumerate() {
        let word = FRACTIONS[value] | u64::from(separator);
        text[index * CELL_BYTES..][..8].copy_from_slice(&word.to_le_bytes());
    }
    out.truncate(start + N * CELL_BYTES);
}

/// Appends a number, right-aligned in at least `width` columns.
#[inline]
pub(super) fn append_integer(out: &mut Vec<u8>, value: usize, width: usize) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value).as_bytes();
    out.extend(std::iter::repeat_n(
        b' ',
        width.saturating_sub(digits.len()),
    ));
    out.extend_from_slice(digits);
}

/// Appends `separator`, then a signed number with `decimal_count` decimals, from 1 to 4.
#[inline]
pub(super) fn append_decimal(out: &mut Vec<u8>, separator: u8, value: f32, decimal_count: u32) {
    let scale = 10_u64.pow(decimal_count);
    let magnitude = (f64::from(value.abs()) * scale as f64 + 0.5) as u64;
    out.push(separator);
    if value < 0.0 && magnitude > 0 {
        out.push(b'-');
    }
    append_integer(out, (magnitude / scale) as usize, 0);
    // The leading 1 of this number keeps the fraction's zeros, and becomes the decimal point.
    let point_index = out.len();
    append_integer(out, (scale + magnitude % scale) as usize, 0);
    out[point_index] = b'.';
}

/// Appends `separator`, then a value of `track` or a difference of two: an angle to one decimal,
/// and a fraction to three.
#[inline]
pub(super) fn append_track_value(out: &mut Vec<u8>, separator: u8, track: Track, value: f32) {
    match track {
        Track::Phi | Track::Psi => append_decimal(out, separator, value, 1),
        Track::Rsa | Track::Disorder => append_decimal(out, separator, value, 3),
    }
}

/// Appends formatted text. For what is written once a protein or segment, not once a residue.
macro_rules! append {
    ($out:expr, $($arguments:tt)+) => {
        std::io::Write::write_fmt($out, format_args!($($arguments)+)).expect("a Vec accepts every write")
    };
}
pub(super) use append;

/// `text` with a space for each character that could end a cell or a line, or is invalid in XML.
pub(super) fn to_single_line(text: &str) -> String {
    let is_unsafe = |character: char| {
        character.is_control()
            || matches!(character, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}')
    };
    text.replace(is_unsafe, " ")
}

/// `text` as XML or HTML character data, or as an attribute value.
pub(super) fn escape_markup(text: &str) -> String {
    let entities = [
        ('&', "&amp;"),
        ('<', "&lt;"),
        ('>', "&gt;"),
        ('"', "&quot;"),
        ('\'', "&#39;"),
    ];
    (entities.into_iter()).fold(to_single_line(text), |text, (character, entity)| {
        text.replace(character, entity)
    })
}

/// Appends a JSON string that is also safe inside a `<script>` element.
pub(super) fn append_json_string(out: &mut Vec<u8>, text: &str) {
    let json = serde_json::Value::from(text).to_string();
    out.extend_from_slice(json.replace('<', "\\u003c").as_bytes());
}

/// The 1-based positions of the residues that follow a gap, separated by commas.
pub(super) fn list_gap_positions(annotations: &Annotations) -> String {
    let positions = annotations
        .chain_breaks
        .iter()
        .map(|index| (index + 1).to_string());
    positions.collect::<Vec<_>>().join(",")
}
