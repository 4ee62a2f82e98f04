//! Converts Python arguments to proteins, paths and reader options.

use std::path::PathBuf;

use pleated::{
    Protein,
    data::{
        Annotations, ColumnMapping, InputFormat, ProfileSet, ReadOptions, Reader,
        cb6133::LabelledData,
    },
};
use pyo3::{
    exceptions::{PyTypeError, PyValueError},
    intern,
    prelude::*,
    types::{PyBool, PyList, PyMapping, PyString, PyTuple},
};

use crate::{
    error::{parse_name, to_exception},
    runtime::{Message, Messages},
};

/// The residues of a string or of a Biopython `Seq`.
fn extract_sequence<'py>(object: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyString>>> {
    let is_sequence = object.is_instance_of::<PyString>()
        || object.hasattr(intern!(object.py(), "defined_ranges"))?;
    is_sequence.then(|| object.str()).transpose()
}

fn is_record(object: &Bound<PyAny>) -> PyResult<bool> {
    Ok(object.hasattr(intern!(object.py(), "seq"))?
        && object.hasattr(intern!(object.py(), "id"))?)
}

fn create_protein(id: &str, sequence: &Bound<PyAny>) -> PyResult<Protein> {
    let Some(sequence) = extract_sequence(sequence)? else {
        let name = sequence.get_type().name()?;
        return Err(PyTypeError::new_err(format!(
            "the sequence of {id} has type {name}, not str"
        )));
    };
    Protein::new(id, sequence.to_str()?)
        .map_err(|error| PyValueError::new_err(format!("{id}: {error}")))
}

/// Converts a sequence, an `(id, sequence)` pair or a Biopython record. A bare sequence is named
/// after `number`, as by `--sequence`.
pub fn extract_protein(object: &Bound<PyAny>, number: usize) -> PyResult<Protein> {
    if extract_sequence(object)?.is_some() {
        return create_protein(&format!("sequence_{number}"), object);
    }
    if is_record(object)? {
        let id = object.getattr("id")?.str()?.to_string();
        let protein = create_protein(&id, &object.getattr("seq")?)?;
        // Biopython's description is the whole header, including the id.
        let header = object
            .getattr("description")
            .and_then(|header| header.extract::<String>());
        let header = header.unwrap_or_default();
        let description = header.strip_prefix(&id).map_or(&*header, str::trim);
        let mut annotations = Annotations::default();
        annotations.description =
            (!["", "<unknown description>"].contains(&description)).then(|| description.into());
        return protein.with_annotations(annotations).map_err(to_exception);
    }
    if (object.is_instance_of::<PyTuple>() || object.is_instance_of::<PyList>())
        && object.len()? == 2
    {
        let (id, value) = (object.get_item(0)?.str()?, object.get_item(1)?);
        let sequence = if is_record(&value)? {
            value.getattr("seq")?
        } else {
            value
        };
        return create_protein(id.to_str()?, &sequence);
    }
    Err(PyTypeError::new_err(format!(
        "protein {number} has type {}; expected a str, an (id, sequence) pair or a Biopython record",
        object.get_type().name()?
    )))
}

/// Converts an iterable of proteins, or a mapping from ids to sequences.
pub fn extract_proteins(object: &Bound<PyAny>) -> PyResult<Vec<Protein>> {
    // Iteration would yield letters, column names or lines, each of which can pass for a protein.
    let is_misleading = extract_sequence(object)?.is_some()
        || object.hasattr("letter_annotations")?
        || object.hasattr("columns")?
        || object.hasattr("readline")?;
    if is_misleading {
        return Err(PyTypeError::new_err(format!(
            "expected an iterable of proteins, not {}; put one protein in a list, pass zip(ids, sequences) \
             for a table, or use predict_file",
            object.get_type().name()?
        )));
    }
    let items = match object.cast::<PyMapping>() {
        Ok(mapping) => mapping.items()?.into_any(),
        Err(_) => object.clone(),
    };
    let convert = |(item, number): (PyResult<Bound<PyAny>>, usize)| {
        object.py().check_signals()?;
        extract_protein(&item?, number)
    };
    items.try_iter()?.zip(1..).map(convert).collect()
}

/// One path, or a list of paths.
#[derive(FromPyObject)]
pub enum Paths {
    #[pyo3(annotation = "path")]
    One(PathBuf),
    #[pyo3(annotation = "list of paths")]
    Many(Vec<PathBuf>),
}

impl Paths {
    pub fn into_vec(self) -> Vec<PathBuf> {
        match self {
            Self::One(path) => vec![path],
            Self::Many(paths) => paths,
        }
    }
}

/// The arguments that say how to read files.
pub struct InputArguments {
    options: ReadOptions,
    pub profile_path: Option<PathBuf>,
}

impl InputArguments {
    /// `profile` is a path, or `False` to discard the input's profiles.
    pub fn parse(
        input_format: Option<&str>,
        columns: Option<&Bound<PyMapping>>,
        profile: Option<&Bound<PyAny>>,
    ) -> PyResult<Self> {
        let format = input_format.map(parse_name::<InputFormat>).transpose()?;
        let mut options = ReadOptions::default().with_format(format);
        if let Some(columns) = columns {
            for (column, name) in columns.items()?.extract::<Vec<(String, String)>>()? {
                options = options
                    .with_columns([parse_name::<ColumnMapping>(&format!("{column}={name}"))?]);
            }
        }
        let mut profile_path = None;
        match profile {
            Some(flag) if flag.is_instance_of::<PyBool>() && !flag.is_truthy()? => {
                options = options.without_profiles()
            }
            Some(path) => profile_path = Some(path.extract::<PathBuf>()?),
            None => {}
        }
        Ok(Self {
            options,
            profile_path,
        })
    }

    /// Reads the profiles, if any are named.
    pub fn open(&self) -> pleated::Result<ReadOptions> {
        let options = self.options.clone();
        Ok(match &self.profile_path {
            Some(path) => options.with_profiles(ProfileSet::open(path, self.options.notices())?),
            None => options,
        })
    }
}

pub fn read_labelled(paths: &[PathBuf], options: &ReadOptions) -> pleated::Result<LabelledData> {
    let readers = paths
        .iter()
        .map(|path| Ok(Reader::open(path)?.with_options(options)));
    Ok(LabelledData::read(
        readers.collect::<pleated::Result<Vec<_>>>()?,
    )?)
}

/// Turns the readers' notices so far into warnings.
pub fn forward_notices(options: &ReadOptions, messages: &Messages) {
    for notice in options.notices().take() {
        messages.push(Message::Warning(notice.to_string()));
    }
}
