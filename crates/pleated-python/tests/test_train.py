import json
import logging
import pickle
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

import pleated

TINY = {
    "network": {"hidden": 8, "layers": 1, "dense": [16], "cell": "lstm", "local_features": True},
    "training.rate": np.float32(0.03125),
    "training.batch": {"residues": 300},
}
TINY_FLAGS = (
    "--set network.hidden=8 --set network.layers=1 --set network.dense=[16] "
    "--set network.cell=lstm --set training.rate=0.03125 --set training.batch.residues=300"
)


def test_model_and_scores_equal_the_command_lines(
    run_command: Callable[[str], str], caplog: pytest.LogCaptureFixture
) -> None:
    with caplog.at_level(logging.INFO, "pleated"):
        model = pleated.train("labelled.tsv", "run", preset="small", config=TINY, epochs=3, seed=4)
    assert "epoch 3: loss" in caplog.text
    run_command(f"train labelled.tsv --preset small {TINY_FLAGS} --epochs 3 --seed 4 -o expected")
    expected = Path("expected/model.safetensors").read_bytes()
    assert (model / "model.safetensors").read_bytes() == expected
    report = pleated.evaluate("labelled.tsv", model)
    assert report["q8"] > 90
    expected_report = json.loads(run_command("evaluate labelled.tsv --model run --json"))
    assert report == {key: expected_report[key] for key in report}


def test_run_directory_is_resumed_or_rejected() -> None:
    data = [Path("labelled.tsv")]
    pleated.train(data, "run", valid="labelled.tsv", preset="small", config=TINY, epochs=1)
    with pytest.raises(ValueError, match="resume it"):
        pleated.train(data, "run")
    with pytest.raises(ValueError, match="network.hidden is 9"):
        pleated.train(data, "run", config={"network.hidden": 9}, resume=True)
    with pytest.raises(ValueError, match="hiden"):
        pleated.train(data, "other", config={"network.hiden": 9})
    pleated.train(data, "run", epochs=2, resume=True)
    assert len(Path("run/log.tsv").read_text().splitlines()) == 3


def test_three_state_model_has_no_eight_state_fields() -> None:
    with open("labelled.tsv", "a") as file:
        file.write("blank\tMKVLAW\t\n")
    with pytest.warns(UserWarning, match="excluded 1 of 41"):
        model = pleated.train("labelled.tsv", "run", preset="ngram-cnn", epochs=1)
    prediction = pleated.Predictor(model).predict("MQIFVKTLTG")
    assert prediction.q8 is None and prediction.probabilities is None and prediction.rsa is None
    assert list(prediction.to_dict()) == ["id", "pos", "aa", "q3", "conf", "p3_H", "p3_E", "p3_C"]
    assert pickle.loads(pickle.dumps(prediction)) == prediction
