import io
import json
import os
import pickle
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from Bio import SeqIO
from Bio.Seq import Seq

import pleated
from pleated import Predictor

RunCommand = Callable[[str], str]


def read_records() -> list[Any]:
    return list(SeqIO.parse("proteins.fasta", "fasta"))  # type: ignore[no-untyped-call]


def test_table_equals_the_command_lines(predictor: Predictor, run_command: RunCommand) -> None:
    with open("proteins.fasta", "a") as file:
        file.write(">construct/94-103\nMQIFVKTLTG\n")
    *predictions, construct = predictor.predict_file("proteins.fasta")
    assert construct.to_dict()["resnum"][0] == "94"
    table = pd.concat(pd.DataFrame(each.to_dict()) for each in predictions)
    expected = pd.read_csv(io.StringIO(run_command("predict proteins.fasta")), sep="\t")
    expected = expected.iloc[:-10, : expected.columns.get_loc("psi") + 1].dropna(axis=1)
    assert list(table.columns) == list(expected.columns)
    for name in table.columns:
        if table[name].dtype == np.float32:
            tolerance = 0.051 if name in ("phi", "psi") else 1e-3
            np.testing.assert_allclose(table[name], expected[name], atol=tolerance)
        else:
            assert list(table[name]) == list(expected[name])


def test_arrays_equal_the_tables_columns(predictor: Predictor, sequences: dict[str, str]) -> None:
    prediction = predictor.predict(sequences["p0"].lower())
    table = pd.DataFrame(prediction.to_dict())
    assert prediction.sequence == sequences["p0"] and len(prediction) == len(table)
    assert (prediction.q8, prediction.q3) == ("".join(table.q8), "".join(table.q3))
    np.testing.assert_array_equal(prediction.probabilities, table.filter(like="p8_"))
    np.testing.assert_array_equal(prediction.probabilities3, table.filter(like="p3_"))
    np.testing.assert_array_equal(prediction.accessibility, table.filter(regex="^p_"))
    for track in ("rsa", "disorder", "phi", "psi"):
        np.testing.assert_array_equal(getattr(prediction, track), table.get(track))


def test_segments_and_figure_equal_the_command_lines(
    predictor: Predictor, sequences: dict[str, str], run_command: RunCommand
) -> None:
    prediction = predictor.predict(sequences["p1"])
    command = f"predict --sequence {sequences['p1']} --format"
    expected = pd.read_csv(io.StringIO(run_command(f"{command} segments")), sep="\t")
    expected = expected[expected.state.isin(["H", "E", "C"])][["start", "end", "state"]]
    assert pd.DataFrame(prediction.segments()).drop(columns="conf").equals(expected)
    assert prediction._repr_svg_() == run_command(f"{command} svg")


def test_every_input_form_gives_the_same_result(
    predictor: Predictor, sequences: dict[str, str]
) -> None:
    expected = list(predictor.predict_file(Path("proteins.fasta")))
    assert expected[0].description == "a note"
    assert predictor.predict_all(iter(read_records())) == expected
    pairs = predictor.predict_all(sequences.items())
    assert predictor.predict_all(sequences) == pairs
    assert predictor.predict_all({record.id: record for record in read_records()}) == pairs
    assert predictor.predict(("p3", Seq(sequences["p3"]))) == pairs[3]
    bare = predictor.predict_all(sequence for sequence in sequences.values())
    assert [each.id for each in bare[:2]] == ["sequence_1", "sequence_2"]
    for predictions in (pairs, bare):
        assert [each.q8 for each in predictions] == [each.q8 for each in expected]
    assert predictor.predict_all([]) == []


def test_iterables_of_letters_columns_or_lines_are_rejected(predictor: Predictor) -> None:
    table = pd.DataFrame({"id": ["a"], "seq": ["MKV"]})
    for value in ("MKVLA", Seq("MKVLA"), read_records()[0], table, io.StringIO("MKV\nLAW\n")):
        with pytest.raises(TypeError, match="iterable of proteins"):
            predictor.predict_all(value)
    items: list[Any] = [b"MKV", None, ("a", float("nan")), ("a", "MKV", "CCC")]
    for item in items:
        with pytest.raises(TypeError, match="has type"):
            predictor.predict_all(["MKV", item])


def test_errors_have_the_librarys_messages(predictor: Predictor) -> None:
    with pytest.raises(ValueError, match="second: a stop .* position 3"):
        predictor.predict_all([("first", "MKV"), ("second", "MK*V")])
    with pytest.raises(FileNotFoundError, match="absent.fasta"):
        list(predictor.predict_file("absent.fasta"))
    with pytest.raises(ValueError, match="dcrnn"):
        Predictor("absent")
    with pytest.raises(ValueError, match="unknown backend"):
        Predictor(backend="tpu")  # type: ignore[arg-type]
    with pytest.raises(ValueError):
        Predictor(threads=0)


def test_bad_record_raises_at_its_position_or_is_skipped(predictor: Predictor) -> None:
    Path("bad.fasta").write_text(">a\nMKVLA\n>b\nMK*V\n>c\nGSHMW\n")
    predictions = predictor.predict_file("bad.fasta")
    assert next(predictions).id == "a"
    with pytest.raises(ValueError, match="bad.fasta, line 3"):
        next(predictions)
    assert [each.id for each in predictions] == ["c"]
    with pytest.warns(UserWarning, match="line 3"):
        ids = [each.id for each in predictor.predict_file("bad.fasta", skip_invalid=True)]
    assert ids == ["a", "c"]


def test_reader_options_are_applied(predictor: Predictor, sequences: dict[str, str]) -> None:
    query = sequences["p0"]
    Path("table.txt").write_text(f"gene,chain\nquery,{query}\n")
    columns = {"id": "gene", "seq": "chain"}
    assert list(predictor.predict_file("table.txt", columns=columns)) == [
        predictor.predict(("query", query))
    ]
    homologs = (sequence[:20] + query[20:] for sequence in sequences.values())
    Path("query.a3m").write_text("".join(f">query\n{sequence}\n" for sequence in homologs))
    (with_profile,) = predictor.predict_file("query.a3m")
    assert list(predictor.predict_file("table.txt", columns=columns, profile="query.a3m")) == [
        with_profile
    ]
    (without_profile,) = predictor.predict_file("query.a3m", profile=False)
    assert without_profile == predictor.predict(("query", query)) != with_profile


def test_predict_file_yields_before_its_input_ends(sequences: dict[str, str]) -> None:
    os.mkfifo("stream.fasta")
    has_result = threading.Event()
    written_counts = []

    def write_until_result() -> None:
        with open("stream.fasta", "w") as stream:
            count = 0
            while not has_result.is_set() and count < 100_000:
                count += 1
                stream.write(f">p{count}\n{sequences['p0']}\n")
            written_counts.append(count)

    writer = threading.Thread(target=write_until_result)
    writer.start()
    predictions = Predictor(threads=1).predict_file("stream.fasta")
    assert next(predictions).id == "p1"
    has_result.set()
    assert 1 + sum(1 for _ in predictions) == written_counts[0] < 100_000
    writer.join()


def test_embeddings_equal_the_command_lines(
    predictor: Predictor, sequences: dict[str, str], run_command: RunCommand
) -> None:
    run_command("embed proteins.fasta -o features.safetensors")
    data = Path("features.safetensors").read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    entry = json.loads(data[8:start])["p2"]
    expected = np.frombuffer(data[start:][slice(*entry["data_offsets"])], np.float32)
    features = predictor.embed(sequences["p2"])
    np.testing.assert_array_equal(features, expected.reshape(entry["shape"]))
    np.testing.assert_array_equal(predictor.embed_all(sequences)[2], features)
    means = predictor.embed_all(sequences, pool="mean")
    np.testing.assert_array_equal(means[2], predictor.embed(sequences["p2"], pool="mean"))
    np.testing.assert_allclose(means[2], features.mean(axis=0), atol=1e-5)


def test_predictions_and_predictors_are_picklable() -> None:
    predictor = pleated.Predictor(precision="f32", threads=1)
    Path("construct.fasta").write_text(">p53/94-103 a domain\nMQIFVKTLTG\n")
    (prediction,) = predictor.predict_file("construct.fasta")
    assert pickle.loads(pickle.dumps(prediction)) == prediction
    copy = pickle.loads(pickle.dumps(predictor))
    assert copy.precision == "f32"
    assert list(copy.predict_file("construct.fasta")) == [prediction]
