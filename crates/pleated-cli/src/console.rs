//! Results on standard output; messages and progress on standard error.

use std::{
    fmt::Display,
    io::{self, Write},
    time::Duration,
};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

/// Unlike `println!`, does not panic on a closed pipe.
pub fn print_result(text: impl Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", text.to_string().trim_end())?)
}

/// Prints a report as JSON or as text.
pub fn print_report(report: &(impl Display + Serialize), json: bool) -> Result<()> {
    match json {
        true => print_result(serde_json::to_string_pretty(report)?),
        false => print_result(report),
    }
}

pub fn print_message(text: impl Display) {
    // With standard error closed, there is nowhere to report that.
    writeln!(io::stderr(), "{text}").ok();
}

/// A bar that is drawn on a terminal only, and is cleared when it is dropped. With no total it is a spinner.
pub fn create_progress_bar(total: Option<u64>) -> ProgressBar {
    let template = match total {
        Some(_) => "{prefix} {wide_bar} {percent:>3}%  {msg}  {eta} left",
        None => "{prefix} {spinner} {msg}",
    };
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new);
    let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(250));
    }
    bar
}

/// `count` and `noun`, with a plural `s` unless `count` is 1.
pub fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
