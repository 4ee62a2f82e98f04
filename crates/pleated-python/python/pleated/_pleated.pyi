from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Protocol, Self, TypeAlias, TypedDict, final, type_check_only

import numpy as np
from numpy.typing import NDArray

__all__ = ["Prediction", "PredictionIterator", "Predictor", "__version__", "train"]
__version__: str

@type_check_only
class _Record(Protocol):
    @property
    def id(self) -> Any: ...
    @property
    def seq(self) -> Any: ...

@type_check_only
class _Seq(Protocol):
    @property
    def defined(self) -> bool: ...

@type_check_only
class _Segment(TypedDict):
    start: int
    end: int
    state: Literal["H", "E", "C"]
    conf: float

_Path: TypeAlias = str | PathLike[str]
_Paths: TypeAlias = _Path | Sequence[_Path]
_Protein: TypeAlias = str | _Seq | tuple[str, str | _Seq] | _Record
_Proteins: TypeAlias = Iterable[_Protein] | Mapping[str, str | _Seq | _Record]
_Floats: TypeAlias = NDArray[np.float32]
_Backend: TypeAlias = Literal["cpu", "cuda", "wgpu"]
_Precision: TypeAlias = Literal["auto", "f32", "bf16", "int16", "int8"]

@final
class Prediction:
    @property
    def id(self) -> str: ...
    @property
    def description(self) -> str | None: ...
    @property
    def sequence(self) -> str: ...
    @property
    def q8(self) -> str | None: ...
    @property
    def q3(self) -> str: ...
    @property
    def probabilities(self) -> _Floats | None: ...
    @property
    def probabilities3(self) -> _Floats: ...
    @property
    def accessibility(self) -> _Floats | None: ...
    @property
    def rsa(self) -> _Floats | None: ...
    @property
    def disorder(self) -> _Floats | None: ...
    @property
    def phi(self) -> _Floats | None: ...
    @property
    def psi(self) -> _Floats | None: ...
    def segments(self) -> list[_Segment]: ...
    def to_dict(self) -> dict[str, Any]: ...
    def to_svg(self) -> str: ...
    def _repr_svg_(self) -> str: ...
    def __len__(self) -> int: ...
    def __eq__(self, other: object, /) -> bool: ...

@final
class PredictionIterator:
    def __iter__(self) -> Self: ...
    def __next__(self) -> Prediction: ...

@final
class Predictor:
    def __new__(
        cls,
        model: _Path = "dcrnn",
        *,
        backend: _Backend = "cpu",
        device: int | None = None,
        precision: _Precision = "auto",
        threads: int | None = None,
        encoder: _Path | None = None,
    ) -> Self: ...
    @property
    def precision(self) -> str: ...
    def __getnewargs_ex__(self) -> tuple[tuple[Path], dict[str, Any]]: ...
    def predict(self, protein: _Protein) -> Prediction: ...
    def predict_all(self, proteins: _Proteins) -> list[Prediction]: ...
    def predict_file(
        self,
        path: _Path,
        *,
        input_format: str | None = None,
        columns: Mapping[str, str] | None = None,
        profile: _Path | Literal[False] | None = None,
        skip_invalid: bool = False,
    ) -> PredictionIterator: ...
    def embed(self, protein: _Protein, *, pool: Literal["mean"] | None = None) -> _Floats: ...
    def embed_all(
        self, proteins: _Proteins, *, pool: Literal["mean"] | None = None
    ) -> list[_Floats]: ...
    def evaluate(
        self,
        data: _Paths,
        *,
        reduction: Literal["usual", "li-yu"] = "usual",
        split: Literal["train", "validation", "test"] | None = None,
        input_format: str | None = None,
        columns: Mapping[str, str] | None = None,
        profile: _Path | Literal[False] | None = None,
    ) -> dict[str, Any]: ...

def train(
    data: _Paths,
    out: _Path,
    *,
    valid: _Paths | None = None,
    preset: str | None = None,
    config: _Path | Mapping[str, Any] | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    resume: bool = False,
    start: _Path | None = None,
    teacher: _Path | None = None,
    unlabelled: _Paths | None = None,
    cache: _Path | None = None,
    input_format: str | None = None,
    columns: Mapping[str, str] | None = None,
    profile: _Path | Literal[False] | None = None,
    backend: _Backend = "cpu",
    device: int | None = None,
    precision: _Precision = "auto",
    threads: int | None = None,
    encoder: _Path | None = None,
) -> Path: ...
