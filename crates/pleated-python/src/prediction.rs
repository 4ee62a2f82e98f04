//! `pleated.Prediction`.

use std::sync::Arc;

use numpy::{PyArray1, PyArray2, PyArrayMethods};
use pleated::{
    Protein,
    data::{Annotations, Provenance, Reduction, State, State3, Track, render_svg},
};
use pyo3::{exceptions::PyValueError, prelude::*, types::PyDict};
use serde::{Deserialize, Serialize};

use crate::error::to_exception;

/// The names of the accessibility classes in the `tsv` format.
const ACCESSIBILITY_COLUMNS: [&str; 4] = ["p_buried", "p_absolute", "p_relative", "p_exposed"];

type Vector<'py> = Bound<'py, PyArray1<f32>>;
type Matrix<'py> = Bound<'py, PyArray2<f32>>;

/// What a model predicts for each residue of one protein.
///
/// Each array is a new ``float32`` copy. What the model does not predict is ``None``. In a
/// notebook, a prediction displays as a figure.
#[pyclass(module = "pleated", frozen, eq)]
#[derive(PartialEq)]
pub struct Prediction {
    inner: pleated::Prediction,
    provenance: Arc<Provenance>,
}

impl Prediction {
    pub fn new(inner: pleated::Prediction, provenance: &Arc<Provenance>) -> Self {
        let provenance = provenance.clone();
        Self { inner, provenance }
    }

    fn copy_track<'py>(&self, py: Python<'py>, track: Track) -> Option<Vector<'py>> {
        self.inner
            .track(track)
            .map(|values| PyArray1::from_slice(py, values))
    }
}

fn to_matrix<'py, const N: usize>(py: Python<'py>, rows: &[[f32; N]]) -> PyResult<Matrix<'py>> {
    PyArray1::from_slice(py, rows.as_flattened()).reshape([rows.len(), N])
}

fn insert_columns<const N: usize>(
    columns: &Bound<PyDict>,
    names: [String; N],
    rows: &[[f32; N]],
) -> PyResult<()> {
    for (index, name) in names.into_iter().enumerate() {
        columns.set_item(
            name,
            PyArray1::from_iter(columns.py(), rows.iter().map(|row| row[index])),
        )?;
    }
    Ok(())
}

#[pymethods]
impl Prediction {
    /// The protein's id.
    #[getter]
    fn id(&self) -> &str {
        self.inner.id()
    }

    /// The text after the id in the protein's header, if any.
    #[getter]
    fn description(&self) -> Option<&str> {
        self.inner.annotations().description.as_deref()
    }

    /// The residues, in upper case.
    #[getter]
    fn sequence(&self) -> &str {
        self.inner.sequence()
    }

    /// Each residue's most probable state of ``HGIEBTSC``; ``None`` for a three-state model.
    #[getter]
    fn q8(&self) -> Option<String> {
        self.inner.has_eight_states().then(|| self.inner.q8())
    }

    /// Each residue's most probable state of ``HEC``.
    #[getter]
    fn q3(&self) -> String {
        self.inner.q3()
    }

    /// The probabilities of ``HGIEBTSC``, of shape ``(length, 8)``; ``None`` for a three-state model.
    #[getter]
    fn probabilities<'py>(&self, py: Python<'py>) -> PyResult<Option<Matrix<'py>>> {
        let rows = self
            .inner
            .has_eight_states()
            .then(|| self.inner.probabilities());
        rows.map(|rows| to_matrix(py, rows)).transpose()
    }

    /// The probabilities of ``HEC``, of shape ``(length, 3)``.
    #[getter]
    fn probabilities3<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py>> {
        to_matrix(py, &self.inner.probabilities3().collect::<Vec<_>>())
    }

    /// The probabilities of Li & Yu's accessibility classes, of shape ``(length, 4)``: buried,
    /// exposed by the absolute threshold only, by the relative one only, and by both.
    #[getter]
    fn accessibility<'py>(&self, py: Python<'py>) -> PyResult<Option<Matrix<'py>>> {
        self.inner
            .accessibility()
            .map(|rows| to_matrix(py, rows))
            .transpose()
    }

    /// Each residue's relative solvent accessibility, from 0 to 1.
    #[getter]
    fn rsa<'py>(&self, py: Python<'py>) -> Option<Vector<'py>> {
        self.copy_track(py, Track::Rsa)
    }

    /// Each residue's probability of disorder.
    #[getter]
    fn disorder<'py>(&self, py: Python<'py>) -> Option<Vector<'py>> {
        self.copy_track(py, Track::Disorder)
    }

    /// Each residue's backbone angle phi, in degrees.
    #[getter]
    fn phi<'py>(&self, py: Python<'py>) -> Option<Vector<'py>> {
        self.copy_track(py, Track::Phi)
    }

    /// Each residue's backbone angle psi, in degrees.
    #[getter]
    fn psi<'py>(&self, py: Python<'py>) -> Option<Vector<'py>> {
        self.copy_track(py, Track::Psi)
    }

    /// Return the helices, strands and coils, which cover the protein and have possible lengths.
    ///
    /// Each is a dict of ``start`` and ``end`` (from 1, inclusive), ``state`` and ``conf``.
    fn segments<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let dicts = self.inner.segments().into_iter().map(|segment| {
            let dict = PyDict::new(py);
            dict.set_item("start", segment.start)?;
            dict.set_item("end", segment.end)?;
            dict.set_item("state", segment.state.letter())?;
            dict.set_item("conf", segment.conf)?;
            Ok(dict)
        });
        dicts.collect()
    }

    /// Return columns with a row for each residue, for ``pandas.DataFrame``.
    ///
    /// They have the names of the ``tsv`` format. A column that is not predicted is absent.
    fn to_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (inner, columns) = (&self.inner, PyDict::new(py));
        let (length, annotations) = (inner.len(), inner.annotations());
        columns.set_item("id", vec![inner.id(); length])?;
        columns.set_item("pos", PyArray1::from_iter(py, 1..=length as i64))?;
        columns.set_item("aa", inner.sequence().chars().collect::<Vec<_>>())?;
        if inner.has_eight_states() {
            columns.set_item("q8", inner.states().map(State::letter).collect::<Vec<_>>())?;
        }
        let states3 = inner.states3(Reduction::Usual).map(State3::letter);
        columns.set_item("q3", states3.collect::<Vec<_>>())?;
        columns.set_item("conf", PyArray1::from_vec(py, inner.conf()))?;
        if inner.has_eight_states() {
            let names = State::ALL.map(|state| format!("p8_{}", state.letter()));
            insert_columns(&columns, names, inner.probabilities())?;
        }
        let names = State3::ALL.map(|state| format!("p3_{}", state.letter()));
        insert_columns(&columns, names, &inner.probabilities3().collect::<Vec<_>>())?;
        if let Some(rows) = inner.accessibility() {
            columns.set_item("acc", to_matrix(py, rows)?.call_method1("argmax", (1,))?)?;
            insert_columns(&columns, ACCESSIBILITY_COLUMNS.map(String::from), rows)?;
        }
        for track in Track::ALL {
            if let Some(values) = self.copy_track(py, track) {
                columns.set_item(track.name(), values)?;
            }
        }
        if annotations.has_numbering() {
            let numbers =
                (0..length).map(|index| Some(annotations.residue_number(index)?.to_string()));
            columns.set_item("resnum", numbers.collect::<Vec<_>>())?;
            let observed = (0..length)
                .map(|index| annotations.observed_states.as_ref()?[index].map(State::letter));
            columns.set_item("observed", observed.collect::<Vec<_>>())?;
            let gaps = (0..length).map(|index| annotations.has_gap_before(index));
            columns.set_item("gap_before", PyArray1::from_iter(py, gaps))?;
        }
        Ok(columns)
    }

    /// Return the figure that ``pleated predict --format svg`` writes.
    fn to_svg(&self) -> String {
        render_svg(&self.inner, Some(&self.provenance))
    }

    fn _repr_svg_(&self) -> String {
        self.to_svg()
    }

    fn __len__(&self) -> usize {
        self.inner.len()
    }

    fn __repr__(&self) -> String {
        format!(
            "<Prediction {:?}: {} residues>",
            self.inner.id(),
            self.inner.len()
        )
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (String,))> {
        let inner = &self.inner;
        let state = PickleState {
            id: inner.id().into(),
            sequence: inner.sequence().into(),
            annotations: inner.annotations().clone(),
            has_eight_states: inner.has_eight_states(),
            is_profile_used: inner.is_profile_used(),
            probabilities: inner.probabilities().into(),
            accessibility: inner.accessibility().map(Into::into),
            tracks: Track::ALL
                .into_iter()
                .filter_map(|track| Some((track, inner.track(track)?.into())))
                .collect(),
            provenance: [
                self.provenance.model.clone(),
                self.provenance.checksum.clone(),
            ],
        };
        let json = serde_json::to_string(&state).expect("a prediction is plain data");
        Ok((py.get_type::<Self>().getattr("_from_json")?, (json,)))
    }

    #[staticmethod]
    fn _from_json(json: &str) -> PyResult<Self> {
        let state: PickleState =
            serde_json::from_str(json).map_err(|error| PyValueError::new_err(error.to_string()))?;
        let protein = Protein::new(state.id, &state.sequence)
            .and_then(|protein| protein.with_annotations(state.annotations));
        let protein = protein.map_err(to_exception)?;
        let mut inner = match state.has_eight_states {
            true => pleated::Prediction::new(&protein, state.probabilities, None),
            false => {
                let rows = state
                    .probabilities
                    .iter()
                    .map(|row| Reduction::Usual.sum(row));
                pleated::Prediction::three_state(&protein, rows.collect())
            }
        };
        for (track, values) in state.tracks {
            inner = inner.with_track(track, values);
        }
        let [model, checksum] = state.provenance;
        Ok(Self {
            inner: inner
                .with_accessibility(state.accessibility)
                .with_profile_used(state.is_profile_used),
            provenance: Arc::new(Provenance::new(model, checksum)),
        })
    }
}

/// A pickled [`Prediction`], as a `multiprocessing` worker returns it.
#[derive(Serialize, Deserialize)]
struct PickleState {
    id: String,
    sequence: String,
    annotations: Annotations,
    has_eight_states: bool,
    is_profile_used: bool,
    probabilities: Vec<[f32; 8]>,
    accessibility: Option<Vec<[f32; 4]>>,
    tracks: Vec<(Track, Vec<f32>)>,
    provenance: [String; 2],
}
