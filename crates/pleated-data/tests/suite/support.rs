//! Small inputs and helpers that several tests share.

use std::io::{Cursor, Write};
use std::path::PathBuf;

use pleated_data::{
    Format, InputFormat, Prediction, Protein, ReadError, ReadOptions, Reader, State, Track, Writer,
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub const UBIQUITIN: &str =
    "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG";
pub const AMINO_ACIDS: &[u8] = b"ACDEFGHIKLMNPQRSTVWY";

/// A path in the directory of real files, which is not part of the project.
pub fn get_shared_path(path: &str) -> PathBuf {
    let directory = std::env::var_os("PLEATED_SHARED").expect("PLEATED_SHARED is not set");
    PathBuf::from(directory).join(path)
}

/// A temporary directory with these files.
pub fn create_directory(files: &[(&str, &str)]) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = directory.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    directory
}

pub fn create_named_reader(name: &str, bytes: impl AsRef<[u8]>) -> Reader {
    Reader::new(Cursor::new(bytes.as_ref().to_vec()), name)
}

/// Each record as `id:sequence`, or its error's message.
pub fn summarize_records(reader: Reader) -> Vec<String> {
    let summarize = |record: Result<Protein, ReadError>| match record {
        Ok(protein) => format!("{}:{}", protein.id(), protein.sequence()),
        Err(error) => error.to_string(),
    };
    reader.map(summarize).collect()
}

pub fn read_as(format: InputFormat, bytes: impl AsRef<[u8]>) -> Vec<Protein> {
    let options = ReadOptions::default().with_format(format);
    reader(bytes)
        .with_options(&options)
        .map(Result::unwrap)
        .collect()
}

/// The messages of the notices that reading all of `reader` gives.
pub fn collect_notices(reader: Reader) -> Vec<String> {
    let notices = reader.notices();
    reader.for_each(|record| drop(record.unwrap()));
    notices.take().iter().map(ToString::to_string).collect()
}

/// A protein's labels of `track`, with `None` where there is none.
pub fn list_labels(protein: &Protein, track: Track) -> Vec<Option<f32>> {
    (0..protein.len())
        .map(|index| protein.label(track, index))
        .collect()
}

/// A protein's disorder labels as digits, with `-` where there is none.
pub fn format_disorder(protein: &Protein) -> String {
    let labels = list_labels(protein, Track::Disorder).into_iter();
    labels
        .map(|label| label.map_or("-".into(), |value| value.to_string()))
        .collect()
}

/// A protein's residue numbers, with `?` where there is none.
pub fn format_numbers(protein: &Protein) -> String {
    let numbers = protein.annotations().residue_numbers.iter().flatten();
    let numbers = numbers.map(|number| number.map_or("?".into(), |number| number.to_string()));
    numbers.collect::<Vec<_>>().join(" ")
}

pub fn reader(bytes: impl AsRef<[u8]>) -> Reader {
    create_named_reader("input", bytes)
}

pub fn read(bytes: impl AsRef<[u8]>) -> Vec<Protein> {
    reader(bytes).map(Result::unwrap).collect()
}

pub fn sequences(bytes: impl AsRef<[u8]>) -> Vec<String> {
    read(bytes)
        .iter()
        .map(|p| p.sequence().to_owned())
        .collect()
}

pub fn error(bytes: impl AsRef<[u8]>) -> ReadError {
    reader(bytes).find_map(Result::err).expect("an error")
}

#[track_caller]
pub fn assert_rejected(bytes: impl AsRef<[u8]>, words: &str) {
    let message = error(bytes).to_string();
    assert!(message.contains(words), "{words:?} is not in {message:?}");
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn generator(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

pub fn random_text(rng: &mut ChaCha8Rng, alphabet: &[u8], length: usize) -> String {
    (0..length)
        .map(|_| char::from(alphabet[rng.random_range(0..alphabet.len())]))
        .collect()
}

/// A protein's labels as letters, with `?` where there is none.
pub fn letters(protein: &Protein) -> String {
    let states = protein.states().unwrap().iter();
    states
        .map(|state| state.map_or('?', State::letter))
        .collect()
}

pub fn labelled(id: &str, sequence: &str, letters: &str) -> Protein {
    let states = letters.chars().map(State::from_letter).collect();
    Protein::new(id, sequence)
        .unwrap()
        .with_states(states)
        .unwrap()
}

/// A prediction that gives each letter 0.65 and every other state 0.05.
pub fn predict(protein: &Protein, letters: &str) -> Prediction {
    let row = |letter| State::ALL.map(|state| if state.letter() == letter { 0.65 } else { 0.05 });
    Prediction::new(protein, letters.chars().map(row).collect(), None)
}

pub fn random_prediction(rng: &mut ChaCha8Rng, id: &str, length: usize) -> Prediction {
    fn row<const N: usize>(rng: &mut ChaCha8Rng) -> [f32; N] {
        let weights = [0; N].map(|_| rng.random::<f32>().powi(4));
        weights.map(|weight| weight / weights.iter().sum::<f32>())
    }
    let protein = Protein::new(id, &random_text(rng, AMINO_ACIDS, length)).unwrap();
    let states = (0..length).map(|_| row(rng)).collect();
    Prediction::new(
        &protein,
        states,
        Some((0..length).map(|_| row(rng)).collect()),
    )
}

pub fn write_to(path: impl AsRef<std::path::Path>, format: Format, predictions: &[Prediction]) {
    let mut writer = Writer::create(path, format).unwrap();
    predictions.iter().for_each(|p| writer.write(p).unwrap());
    writer.finish().unwrap();
}

pub fn written(format: Format, predictions: &[Prediction]) -> String {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("out");
    write_to(&path, format, predictions);
    std::fs::read_to_string(path).unwrap()
}

/// A profile's scores before the logistic.
pub fn pssm_scores(protein: &Protein) -> Vec<f64> {
    let values = protein.profile().unwrap().as_flattened().iter();
    values
        .map(|&p| f64::from(p / (1.0 - p)).ln().round())
        .collect()
}

/// The rows of a TSV file, by column name.
pub fn table(path: PathBuf) -> Vec<std::collections::HashMap<String, String>> {
    let text = std::fs::read_to_string(path).unwrap();
    let mut rows = text.lines().map(|line| line.split('\t').map(str::to_owned));
    let header = rows.next().unwrap();
    rows.map(|row| header.clone().zip(row).collect()).collect()
}
