"""Predicts each residue's secondary structure (Q8, Q3), accessibility, disorder and angles.

>>> import pleated
>>> len(pleated.Predictor("dcrnn").predict("MQIFVKTLTGKTITLEVEPS").q3)
20

Progress is logged to the ``pleated`` logger, and notes on the input are warnings.
"""

from os import PathLike
from typing import Any

from ._pleated import Prediction, PredictionIterator, Predictor, __version__, train

__all__ = ["Prediction", "PredictionIterator", "Predictor", "__version__", "evaluate", "train"]


def evaluate(
    data: str | PathLike[str],
    model: str | PathLike[str] | Predictor = "dcrnn",
    **options: Any,
) -> dict[str, Any]:
    """Score ``model`` on the labelled proteins in ``data``, as ``pleated evaluate --json`` does.

    ``model`` is a name, a directory or a `Predictor`. ``options`` are `Predictor.evaluate`'s.
    """
    predictor = model if isinstance(model, Predictor) else Predictor(model)
    return predictor.evaluate(data, **options)
