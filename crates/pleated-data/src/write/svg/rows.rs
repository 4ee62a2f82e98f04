//! The rows of one line of the figure: a ruler, cartoons, letters and bar charts.

use std::ops::Range;

use crate::annotations::Annotations;
use crate::prediction::Prediction;
use crate::segments::expand_states;
use crate::state::{Accessibility, Reduction, State3};
use crate::track::Track;
use crate::write::text::escape_markup;

/// The width of a residue. It is the advance of the monospace fonts, 0.6 em, at a size of 15.
pub(super) const CELL_WIDTH: usize = 9;
pub(super) const LEFT_MARGIN: usize = 80;
pub(super) const MUTED_COLOR: &str = "#737c87";
const RULER_HEIGHT: usize = 22;

/// The steps of a bar from 0 to 1. A step is under half a pixel.
const FRACTION_STEP_COUNT: f32 = 50.0;
/// The degrees in one step of an angle's bar.
const ANGLE_STEP: f32 = 5.0;

/// One labelled row, with a value for each residue of the protein.
pub(super) struct Row {
    label: &'static str,
    content: Content,
}

enum Content {
    /// `None` is an unknown state.
    Cartoon(Vec<Option<State3>>),
    Letters {
        text: String,
        color: &'static str,
    },
    Bars {
        values: Vec<f32>,
        color: &'static str,
        is_angle: bool,
    },
}

impl Row {
    /// The rows that `prediction` has values for, from the top.
    pub fn for_prediction(prediction: &Prediction) -> Vec<Self> {
        let to_cartoon = |prediction: &Prediction| {
            Content::Cartoon(expand_states(&prediction.segments()).map(Some).collect())
        };
        let to_bars = |values, color| Content::Bars {
            values,
            color,
            is_angle: false,
        };
        let change = prediction.change();
        let change = change.filter(|change| change.wild_type.sequence() != prediction.sequence());
        let mut rows = Vec::new();
        let mut add = |label, content| rows.push(Self { label, content });

        add(
            "sequence",
            Content::Letters {
                text: prediction.sequence().into(),
                color: "currentColor",
            },
        );
        add("predicted", to_cartoon(prediction));
        if let Some(change) = change {
            add("wild type", to_cartoon(change.wild_type));
        }
        if let Some(states) = &prediction.annotations().observed_states {
            let states = states
                .iter()
                .map(|state| Some(Reduction::Usual.reduce((*state)?)));
            add("observed", Content::Cartoon(states.collect()));
        }
        if prediction.has_eight_states() {
            add(
                "Q8",
                Content::Letters {
                    text: prediction.q8(),
                    color: MUTED_COLOR,
                },
            );
        }
        if let Some(change) = change {
            let magnitudes = (0..prediction.len()).map(|index| change.magnitude(index));
            add("change", to_bars(magnitudes.collect(), "#d55e00"));
        }
        add("confidence", to_bars(prediction.conf3(), "#4a7fc1"));
        if let (None, Some(classes)) = (prediction.rsa(), prediction.accessibility()) {
            let [relative, exposed] =
                [Accessibility::Relative, Accessibility::Exposed].map(Accessibility::index);
            let probabilities = classes.iter().map(|row| row[relative] + row[exposed]);
            add("exposed", to_bars(probabilities.collect(), "#2fa58d"));
        }
        for track in Track::ALL {
            let (label, color, is_angle) = match track {
                Track::Rsa => ("RSA", "#2fa58d", false),
                Track::Disorder => ("disorder", "#8e63c7", false),
                Track::Phi => ("φ", "#8b949e", true),
                Track::Psi => ("ψ", "#8b949e", true),
            };
            if let Some(values) = prediction.track(track) {
                add(
                    label,
                    Content::Bars {
                        values: values.to_vec(),
                        color,
                        is_angle,
                    },
                );
            }
        }
        rows
    }

    /// Draws the residues at `indices` below `top`. Returns the markup and its height.
    fn draw(
        &self,
        annotations: &Annotations,
        indices: Range<usize>,
        top: usize,
    ) -> (String, usize) {
        let (label, width) = (self.label, indices.len() * CELL_WIDTH);
        let (svg, height) = match &self.content {
            Content::Cartoon(states) => (draw_cartoon(states, annotations, indices, top + 10), 20),
            Content::Letters { text, color } => {
                let svg = format!(
                    "<text data-name='{label}' x='{LEFT_MARGIN}' y='{}' textLength='{width}' fill='{color}' font-size='15' \
                     font-family='Menlo, Liberation Mono, DejaVu Sans Mono, Courier New, monospace'>{}</text>",
                    top + 14,
                    &text[indices]
                );
                (svg, 18)
            }
            Content::Bars {
                values,
                color,
                is_angle,
            } => {
                // The path's x is in residues and its y in steps, so a script can read the values.
                let (step, baseline, range) = match is_angle {
                    true => (ANGLE_STEP, top + 11, 360.0),
                    false => (1.0 / FRACTION_STEP_COUNT, top + 20, 1.0),
                };
                let mut bars = String::new();
                for value in &values[indices] {
                    let mut buffer = itoa::Buffer::new();
                    bars.extend(["V", buffer.format((value / step).round() as i32), "h1"]);
                }
                let svg = format!(
                    "<rect x='{LEFT_MARGIN}' y='{}' width='{width}' height='18' fill='{MUTED_COLOR}' opacity='.12'/>\
                     <path data-name='{label}' data-step='{step}' fill='{color}' \
                     transform='matrix({CELL_WIDTH} 0 0 -{:.2} {LEFT_MARGIN} {baseline})' d='M0 0{bars}V0z'/>",
                    top + 2,
                    18.0 * step / range,
                );
                (svg, 22)
            }
        };
        let label_y = top + height / 2 + 4;
        (
            format!("<text x='8' y='{label_y}' fill='{MUTED_COLOR}'>{label}</text>{svg}"),
            height,
        )
    }
}

/// Draws `rows` for the residues at `indices`. Returns the markup and its height.
pub(super) fn draw_line(
    rows: &[Row],
    prediction: &Prediction,
    indices: Range<usize>,
) -> (String, usize) {
    let annotations = prediction.annotations();
    let get_x = |index: usize| LEFT_MARGIN + (index - indices.start) * CELL_WIDTH;
    let mut svg = draw_ruler(annotations, indices.clone());
    let wild_type = prediction
        .change()
        .map_or(prediction, |change| change.wild_type);
    for index in indices.clone() {
        if wild_type.sequence().as_bytes()[index] != prediction.sequence().as_bytes()[index] {
            svg += &format!(
                "<rect x='{}' y='{RULER_HEIGHT}' width='{CELL_WIDTH}' height='18' fill='#d55e00' opacity='.4'/>",
                get_x(index)
            );
        }
    }
    let mut top = RULER_HEIGHT;
    for row in rows {
        let (markup, height) = row.draw(annotations, indices.clone(), top);
        svg += &markup;
        top += height;
    }
    for index in indices
        .clone()
        .filter(|&index| annotations.has_gap_before(index))
    {
        svg += &draw_gap(get_x(index), RULER_HEIGHT..top);
    }
    (svg, top + 8)
}

/// Numbers every tenth residue, and the first of the line if there is room.
fn draw_ruler(annotations: &Annotations, indices: Range<usize>) -> String {
    let numbers = indices
        .enumerate()
        .filter_map(|(column, index)| Some((column, annotations.residue_number(index)?)));
    let (mut svg, mut ticks) = (String::new(), String::new());
    let mut next_free_column = 0;
    for (column, number) in numbers {
        let is_tenth = number.number % 10 == 0 && number.insertion_code.is_none();
        let is_first = column == 0 && number.number.rem_euclid(10) <= 6;
        if (is_tenth || is_first) && column >= next_free_column {
            let x = (LEFT_MARGIN + column * CELL_WIDTH) as f32 + CELL_WIDTH as f32 / 2.0;
            svg += &format!(
                "<text x='{x}' y='15'>{}</text>",
                escape_markup(&number.to_string())
            );
            ticks += &format!("M{x} 18v4");
            next_free_column = column + 3;
        }
    }
    format!(
        "<g fill='{MUTED_COLOR}' text-anchor='middle'>{svg}</g><path stroke='{MUTED_COLOR}' d='{ticks}'/>"
    )
}

fn draw_cartoon(
    states: &[Option<State3>],
    annotations: &Annotations,
    indices: Range<usize>,
    y: usize,
) -> String {
    let mut svg = String::new();
    let mut start = indices.start;
    for end in indices.start + 1..=indices.end {
        let is_segment_end =
            states.get(end) != Some(&states[start]) || annotations.has_gap_before(end);
        if is_segment_end || end == indices.end {
            let x = LEFT_MARGIN + (start - indices.start) * CELL_WIDTH;
            svg += &draw_cartoon_shape(states[start], x, y, end - start, is_segment_end);
            start = end;
        }
    }
    svg
}

/// Draws `length` residues of one state from `x`, centred on `y`. A strand gets its arrowhead only
/// where its segment ends.
pub(super) fn draw_cartoon_shape(
    state: Option<State3>,
    x: usize,
    y: usize,
    length: usize,
    is_segment_end: bool,
) -> String {
    let width = length * CELL_WIDTH;
    let (style, path) = match state {
        Some(State3::H) => (
            "fill='none' stroke='#d1457b' stroke-width='3.5' stroke-linecap='round'",
            format!("q4.5-12 9 0{}", "t9 0".repeat(length - 1)),
        ),
        Some(State3::E) if is_segment_end => (
            "fill='#e0a010'",
            format!("v-4h{0}v-4l8 8-8 8v-4h-{0}z", width - 8),
        ),
        Some(State3::E) => ("fill='#e0a010'", format!("v-4h{width}v8h-{width}z")),
        Some(State3::C) => ("stroke='#8b949e' stroke-width='2'", format!("h{width}")),
        None => (
            "stroke='#8b949e' stroke-dasharray='1 3'",
            format!("h{width}"),
        ),
    };
    format!("<path {style} d='M{x} {y}{path}'/>")
}

pub(super) fn draw_gap(x: usize, y: Range<usize>) -> String {
    format!(
        "<path class='gap' stroke='currentColor' stroke-width='1.5' stroke-dasharray='4 2' d='M{x} {}V{}'/>",
        y.start, y.end
    )
}
