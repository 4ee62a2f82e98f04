//! Training curves and confusion matrices as SVG.

use std::error::Error as StdError;

use pleated_data::{Report, State, State3};
use plotters::{
    coord::Shift,
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use crate::{
    error::{Error, Result},
    model::EpochLog,
};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type DrawResult = Result<(), Box<dyn StdError + Send + Sync>>;
/// A name, a color, and a value at each epoch.
type Curve = (String, RGBColor, Vec<(f64, f64)>);

const FONT: &str = "sans-serif";
/// From Okabe and Ito's palette, which colour-blind readers can tell apart.
const COLORS: [RGBColor; 2] = [RGBColor(0, 114, 178), RGBColor(213, 94, 0)];
const GREY: RGBColor = RGBColor(90, 90, 90);

fn render_svg(size: (u32, u32), draw: impl FnOnce(&Area) -> DrawResult) -> Result<String> {
    let mut text = String::new();
    let result = (|| {
        let area = SVGBackend::with_string(&mut text, size).into_drawing_area();
        area.fill(&WHITE)?;
        draw(&area)?;
        Ok::<_, Box<dyn StdError + Send + Sync>>(area.present()?)
    })();
    result.map_err(Error::Chart)?;
    Ok(text)
}

/// The losses and the validation accuracy, by epoch.
pub fn training_curves(history: &[EpochLog]) -> Result<String> {
    let training = history.iter().map(|log| (log.epoch as f64, log.loss));
    let mut losses = vec![("training, all terms".to_owned(), GREY, training.collect())];
    let (mut accuracies, mut metric) = (vec![], "Q3");
    for (input, color) in ["sequence", "profile"].into_iter().zip(COLORS) {
        let (mut loss, mut accuracy) = (vec![], vec![]);
        for log in history {
            for (_, scores) in log.validation.modes().filter(|mode| mode.0 == input) {
                metric = scores.q8.map_or("Q3", |_| "Q8");
                loss.push((log.epoch as f64, scores.loss));
                accuracy.extend(
                    scores
                        .q8
                        .or(scores.q3)
                        .map(|score| (log.epoch as f64, score)),
                );
            }
        }
        if !loss.is_empty() {
            losses.push((format!("validation, {input}"), color, loss));
            accuracies.push((input.to_owned(), color, accuracy));
        }
    }
    render_svg((1000, 400), |area| {
        let (left, right) = area.split_horizontally(500);
        draw_panel(&left, "Loss", losses, SeriesLabelPosition::UpperRight)?;
        let title = format!("Validation {metric} (%)");
        draw_panel(&right, &title, accuracies, SeriesLabelPosition::LowerRight)
    })
}

fn draw_panel(
    area: &Area,
    title: &str,
    curves: Vec<Curve>,
    legend: SeriesLabelPosition,
) -> DrawResult {
    let points = || curves.iter().flat_map(|curve| &curve.2);
    let epochs = points().map(|point| point.0).fold(2.0, f64::max);
    let low = points()
        .map(|point| point.1)
        .reduce(f64::min)
        .unwrap_or(0.0);
    let high = points().map(|point| point.1).fold(low, f64::max);
    let margin = ((high - low) * 0.1).max(0.01);
    let mut chart = ChartBuilder::on(area)
        .caption(title, (FONT, 20))
        .margin(14)
        .x_label_area_size(40)
        .y_label_area_size(48)
        .build_cartesian_2d(1.0..epochs, low - margin..high + margin)?;
    chart
        .configure_mesh()
        .x_desc("epoch")
        .x_labels((epochs as usize).min(10))
        .x_label_formatter(&|epoch| format!("{epoch:.0}"))
        .label_style((FONT, 14))
        .light_line_style(TRANSPARENT)
        .bold_line_style(BLACK.mix(0.1))
        .draw()?;
    for (name, color, points) in curves {
        let style = color.stroke_width(2);
        chart
            .draw_series(LineSeries::new(points, style.filled()).point_size(2))?
            .label(name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    let mut labels = chart.configure_series_labels();
    labels.position(legend).label_font((FONT, 14));
    Ok(labels.background_style(WHITE.mix(0.8)).draw()?)
}

/// A confusion matrix with a row for each true state, shaded and labelled by the fraction of its row.
pub fn confusion_matrix(report: &Report) -> Result<String> {
    match report.confusion {
        Some(counts) => render_heat_map(State::ALL.map(State::letter), counts),
        None => render_heat_map(State3::ALL.map(State3::letter), report.confusion3),
    }
}

fn render_heat_map<const N: usize>(states: [char; N], counts: [[u64; N]; N]) -> Result<String> {
    const CELL_SIZE: i32 = 56;
    const MARGIN: i32 = 80;
    let side = MARGIN + CELL_SIZE * states.len() as i32 + 30;
    let get_center = |index: usize| MARGIN + CELL_SIZE * index as i32 + CELL_SIZE / 2;
    render_svg((side as u32, side as u32), |area| {
        let style = |size: i32| {
            TextStyle::from((FONT, size).into_font()).pos(Pos::new(HPos::Center, VPos::Center))
        };
        let middle = MARGIN + CELL_SIZE * states.len() as i32 / 2;
        area.draw_text("predicted (% of row)", &style(18), (middle, 24))?;
        area.draw_text(
            "observed",
            &style(18).transform(FontTransform::Rotate270),
            (24, middle),
        )?;
        for (row, (state, counts)) in states.iter().zip(counts).enumerate() {
            area.draw_text(
                &state.to_string(),
                &style(20),
                (get_center(row), MARGIN - 18),
            )?;
            area.draw_text(
                &state.to_string(),
                &style(20),
                (MARGIN - 18, get_center(row)),
            )?;
            let total = counts.iter().sum::<u64>();
            for (column, &count) in counts.iter().enumerate() {
                let (x, y, half) = (get_center(column), get_center(row), CELL_SIZE / 2 - 1);
                let fraction = count as f64 / total.max(1) as f64;
                let shade = COLORS[0].mix(0.04 + 0.96 * fraction).filled();
                area.draw(&Rectangle::new(
                    [(x - half, y - half), (x + half, y + half)],
                    shade,
                ))?;
                let label = if total == 0 {
                    "–".into()
                } else {
                    format!("{:.1}", 100.0 * fraction)
                };
                let text_color = if fraction > 0.6 { &WHITE } else { &BLACK };
                area.draw_text(&label, &style(16).color(text_color), (x, y))?;
            }
        }
        Ok(())
    })
}
