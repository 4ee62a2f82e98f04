import doctest
import re
from pathlib import Path

import pleated


def test_manual_examples_run() -> None:
    page = Path(__file__).parents[3] / "docs" / "python.md"
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    assert len(blocks) >= 4
    namespace = {"__name__": "manual"}
    for block in blocks:
        exec(compile(block, page, "exec"), namespace)  # noqa: S102
    assert Path("my-model/model.safetensors").exists()


def test_docstring_examples_pass() -> None:
    results = doctest.testmod(pleated)
    assert results.attempted > 0 and results.failed == 0


def test_every_public_name_has_a_docstring() -> None:
    for owner in (pleated, pleated.Predictor, pleated.Prediction):
        for name, member in vars(owner).items():
            assert name.startswith("_") or member.__doc__, name
