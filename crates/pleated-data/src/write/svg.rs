//! The figure: each protein in lines of 80 residues, then a legend and the provenance.
//!
//! The HTML report shows these same drawings, and its script reads their `class` and `data-`
//! attributes. Styles are presentation attributes, which every editor imports.

mod rows;

use std::io;

use self::rows::{CELL_WIDTH, LEFT_MARGIN, MUTED_COLOR, Row, draw_cartoon_shape, draw_gap};
use super::provenance::{Provenance, describe_source};
use super::text::escape_markup;
use crate::prediction::Prediction;
use crate::state::State3;

const LINE_RESIDUES: usize = 80;
const WIDTH: usize = LEFT_MARGIN + LINE_RESIDUES * CELL_WIDTH + 20;
const LEGEND_HEIGHT: usize = 52;
const FONT_ATTRIBUTES: &str = "font-family='Helvetica, Arial, sans-serif' font-size='11'";

/// The most residues in one figure, which is held in memory until its height is known.
const MAX_FIGURE_RESIDUES: usize = 1_000_000;

/// One prediction as a standalone SVG document.
///
/// ```
/// use pleated_data::{Prediction, Protein, render_svg};
///
/// let protein = Protein::new("peptide", "MKVLA")?;
/// let prediction = Prediction::three_state(&protein, vec![[0.8, 0.1, 0.1]; 5]);
/// assert!(render_svg(&prediction, None).starts_with("<svg"));
/// # Ok::<(), pleated_data::ProteinError>(())
/// ```
pub fn render_svg(prediction: &Prediction, provenance: Option<&Provenance>) -> String {
    let mut figure = Figure::default();
    figure.add(prediction);
    figure.to_document(provenance)
}

pub(super) fn check_size(residue_count: usize) -> io::Result<()> {
    if residue_count <= MAX_FIGURE_RESIDUES {
        return Ok(());
    }
    let message = format!(
        "one SVG figure holds at most {MAX_FIGURE_RESIDUES} residues; \
         write html, or write to a directory for a figure for each protein"
    );
    Err(io::Error::new(io::ErrorKind::InvalidInput, message))
}

/// The optional entries of a legend.
#[derive(Clone, Copy, Default)]
struct Legend {
    has_unknown_states: bool,
    has_gaps: bool,
    has_eight_states: bool,
    has_angles: bool,
}

/// The drawings of one or more proteins, stacked.
#[derive(Clone, Default)]
pub(super) struct Figure {
    body: String,
    height: usize,
    legend: Legend,
}

impl Figure {
    pub fn add(&mut self, prediction: &Prediction) {
        let annotations = prediction.annotations();
        self.add_text(prediction.id(), 24, 85, "font-size='15' font-weight='bold'");
        if let Some(description) = get_description(prediction) {
            self.add_text(description, 16, 125, "");
        }
        self.add_text(
            &summarize(prediction),
            16,
            150,
            &format!("fill='{MUTED_COLOR}'"),
        );
        self.height += 6;

        let rows = Row::for_prediction(prediction);
        for start in (0..prediction.len()).step_by(LINE_RESIDUES) {
            let indices = start..prediction.len().min(start + LINE_RESIDUES);
            let (line, line_height) = rows::draw_line(&rows, prediction, indices.clone());
            let numbers = match &annotations.residue_numbers {
                Some(numbers) => {
                    let numbers = numbers[indices].iter();
                    let numbers =
                        numbers.map(|number| number.map_or("?".into(), |n| n.to_string()));
                    format!(
                        "numbers='{}'",
                        escape_markup(&numbers.collect::<Vec<_>>().join(" "))
                    )
                }
                None => format!("start='{}'", start + 1),
            };
            self.body += &format!(
                "<g class='line' transform='translate(0 {})' data-{numbers} data-height='{line_height}'>{line}</g>",
                self.height
            );
            self.height += line_height;
        }

        let legend = &mut self.legend;
        legend.has_unknown_states |= annotations
            .observed_states
            .iter()
            .flatten()
            .any(Option::is_none);
        legend.has_gaps |= !annotations.chain_breaks.is_empty();
        legend.has_eight_states |= prediction.has_eight_states();
        legend.has_angles |= prediction.phi().or(prediction.psi()).is_some();
    }

    /// Adds a row of text, truncated to `max_length` characters, with all of it as the tooltip.
    fn add_text(&mut self, text: &str, height: usize, max_length: usize, attributes: &str) {
        self.height += height;
        let content = match text.char_indices().nth(max_length) {
            Some((end, _)) => {
                format!(
                    "{}…<title>{}</title>",
                    escape_markup(&text[..end]),
                    escape_markup(text)
                )
            }
            None => escape_markup(text),
        };
        self.body += &format!(
            "<text x='8' y='{}' {attributes}>{content}</text>",
            self.height
        );
    }

    pub fn to_document(&self, provenance: Option<&Provenance>) -> String {
        let source_y = self.height + LEGEND_HEIGHT + 12;
        let height = source_y + 10;
        format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' \
             viewBox='0 0 {WIDTH} {height}' {FONT_ATTRIBUTES} color='#1c2128' fill='currentColor' \
             text-rendering='geometricPrecision' data-margin='{LEFT_MARGIN}' data-cell='{CELL_WIDTH}'>\
             <rect width='{WIDTH}' height='{height}' fill='#fff'/>{}\
             <g transform='translate(0 {})'>{}</g>\
             <text x='8' y='{source_y}' font-size='9' fill='{MUTED_COLOR}'>{}</text></svg>\n",
            self.body,
            self.height,
            self.legend.draw(),
            escape_markup(&describe_source(provenance)),
        )
    }
}

impl Legend {
    fn draw(self) -> String {
        let mut svg = String::new();
        let mut x = 8;
        let mut add_entry = |draw_symbol: &dyn Fn(usize) -> String, label: &str| {
            svg += &format!(
                "{}<text x='{}' y='18'>{label}</text>",
                draw_symbol(x),
                x + 34
            );
            x += 54 + 6 * label.len();
        };
        for (state, label) in State3::ALL.into_iter().zip(["helix", "strand", "coil"]) {
            add_entry(&|x| draw_cartoon_shape(Some(state), x, 14, 3, true), label);
        }
        if self.has_unknown_states {
            add_entry(
                &|x| draw_cartoon_shape(None, x, 14, 3, true),
                "not observed",
            );
        }
        if self.has_gaps {
            add_entry(&|x| draw_gap(x + 24, 5..23), "gap in the chain");
        }
        let mut notes = vec![match self.has_angles {
            true => "Bars span 0 to 1; φ and ψ span −180° to 180°.",
            false => "Bars span 0 to 1.",
        }];
        if self.has_eight_states {
            notes.push("Q8: H α-helix, G 3₁₀-helix, I π-helix, E strand, B bridge, T turn, S bend, C coil.");
        }
        svg + &format!(
            "<text x='8' y='42' fill='{MUTED_COLOR}'>{}</text>",
            notes.join(" ")
        )
    }
}

/// The legend with every entry, as an element for an HTML page.
pub(super) fn render_full_legend() -> String {
    let legend = Legend {
        has_unknown_states: true,
        has_gaps: true,
        has_eight_states: true,
        has_angles: true,
    };
    format!(
        "<svg viewBox='0 0 {WIDTH} {LEGEND_HEIGHT}' {FONT_ATTRIBUTES} fill='currentColor'>{}</svg>",
        legend.draw()
    )
}

/// The description, unless the id already ends with it.
fn get_description(prediction: &Prediction) -> Option<&str> {
    let description = prediction.annotations().description.as_deref();
    description.filter(|description| !prediction.id().ends_with(description))
}

/// One line with the length, the composition, and whether a profile was used.
pub(super) fn summarize(prediction: &Prediction) -> String {
    let fractions = prediction
        .state_fractions()
        .into_iter()
        .chain(prediction.disordered_fraction());
    let percentages = (fractions.zip(["helix", "strand", "coil", "disordered"]))
        .map(|(fraction, name)| format!("{:.0}% {name}", 100.0 * fraction));
    let length = match prediction.len() {
        1 => "1 residue".into(),
        length => format!("{length} residues"),
    };
    let input = match prediction.is_profile_used() {
        true => "predicted with a profile",
        false => "predicted from the sequence alone, with no profile",
    };
    format!(
        "{length} · {} · {input}",
        percentages.collect::<Vec<_>>().join(", ")
    )
}
