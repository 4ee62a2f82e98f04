import os
import random
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

import pleated

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"


@pytest.fixture(scope="session")
def predictor() -> pleated.Predictor:
    return pleated.Predictor("dcrnn")


@pytest.fixture(scope="session")
def sequences() -> dict[str, str]:
    rng = random.Random(0)
    return {
        f"p{index}": "".join(rng.choices(AMINO_ACIDS, k=rng.randint(40, 160)))
        for index in range(40)
    }


@pytest.fixture(autouse=True)
def working_directory(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, sequences: dict[str, str]
) -> None:
    """Change to a directory with proteins.fasta, and labelled.tsv, whose states follow a rule."""
    monkeypatch.chdir(tmp_path)
    states = str.maketrans(AMINO_ACIDS, "HETC" * 5)
    items = sequences.items()
    Path("proteins.fasta").write_text("".join(f">{name} a note\n{seq}\n" for name, seq in items))
    rows = "".join(f"{name}\t{seq}\t{seq.translate(states)}\n" for name, seq in items)
    Path("labelled.tsv").write_text(f"id\tseq\tq8\n{rows}")


@pytest.fixture(scope="session")
def run_command() -> Callable[[str], str]:
    """Run the `pleated` binary at PLEATED_BINARY or in target/release, and return its output."""
    default = Path(__file__).parents[3] / "target" / "release" / "pleated"
    binary = os.environ.get("PLEATED_BINARY", default)
    return lambda arguments: subprocess.check_output([binary, *arguments.split()], text=True)
