//! Prints what the reader finds in a file or directory: `cargo run --example inspect -- PATH`.

use std::io::{self, Write};
use std::process::ExitCode;

use pleated_data::{Protein, Reader, State, Track};

fn print_protein(protein: &Protein, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, ">{}\n{}", protein.id(), protein.sequence())?;
    if let Some(states) = protein.states() {
        let to_letter = |state: &Option<State>| state.map_or('?', State::letter);
        writeln!(out, "{}", states.iter().map(to_letter).collect::<String>())?;
    }
    for track in Track::ALL.into_iter().filter(|_| protein.has_labels()) {
        let labels = (0..protein.len()).filter_map(|index| protein.label(track, index));
        let (count, sum) = labels.fold((0, 0.0), |(count, sum), label| (count + 1, sum + label));
        if count > 0 {
            writeln!(
                out,
                "{count} {track} labels with mean {:.3}",
                sum / count as f32
            )?;
        }
    }
    if let Some(profile) = protein.profile() {
        let values = profile.as_flattened();
        let mean = values.iter().sum::<f32>() / values.len() as f32;
        writeln!(out, "profile with mean {mean:.5}")?;
    }
    if let Some(numbers) = &protein.annotations().residue_numbers {
        let mut numbers = numbers.iter().flatten();
        if let (Some(first), Some(last)) = (numbers.next(), numbers.next_back()) {
            let breaks = &protein.annotations().chain_breaks;
            writeln!(out, "numbered {first} to {last}, with breaks at {breaks:?}")?;
        }
    }
    if let Some(cluster) = protein.cluster() {
        writeln!(out, "cluster {cluster}")?;
    }
    Ok(())
}

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: inspect PATH")?;
    let mut out = io::BufWriter::new(io::stdout());
    let mut exit_code = ExitCode::SUCCESS;
    let reader = Reader::open(path)?;
    let notices = reader.notices();
    for record in reader {
        match record {
            Ok(protein) => print_protein(&protein, &mut out)?,
            Err(error) => {
                eprintln!("error: {error}");
                exit_code = ExitCode::FAILURE;
            }
        }
    }
    for notice in notices.take() {
        eprintln!("note: {notice}");
    }
    out.flush()?;
    Ok(exit_code)
}
