import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import pleated
from pleated import Prediction, Predictor

# Only a hang reaches it.
TIMEOUT_SECONDS = 120
inherited: list[Predictor] = []


@contextmanager
def interrupt_when(condition: Callable[[], bool]) -> Iterator[None]:
    """Send Ctrl-C from a Python thread, which runs only if the main thread releases the GIL."""

    def send_interrupt() -> None:
        while not condition():
            time.sleep(0.001)
        os.kill(os.getpid(), signal.SIGINT)

    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=send_interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        yield
    signal.signal(signal.SIGINT, previous_handler)


def predict_in_worker(sequence: str) -> list[Prediction]:
    predictors = [*inherited, Predictor()]
    return [predictor.predict_all([sequence] * 40)[-1] for predictor in predictors]


def test_threads_share_a_predictor(predictor: Predictor, sequences: dict[str, str]) -> None:
    with ThreadPoolExecutor(4) as executor:
        predictions = list(executor.map(predictor.predict, sequences.items()))
    assert predictions == predictor.predict_all(sequences)


@pytest.mark.parametrize("is_parent_busy", [False, True])
def test_forked_worker_gives_the_parents_results(
    sequences: dict[str, str], is_parent_busy: bool
) -> None:
    inherited[:] = [Predictor(), Predictor(threads=2)]
    inputs = list(sequences.values())[:3]
    expected = [predict_in_worker(sequence) for sequence in inputs]
    is_done = threading.Event()

    def keep_busy(predictor: Predictor) -> None:
        while is_parent_busy and not is_done.is_set():
            predictor.predict_all(sequences)

    with ThreadPoolExecutor(2) as executor:
        executor.map(keep_busy, inherited)
        try:
            with multiprocessing.get_context("fork").Pool(2) as pool:
                results = pool.map_async(predict_in_worker, inputs).get(TIMEOUT_SECONDS)
        finally:
            is_done.set()
    assert results == expected


def test_spawned_worker_unpickles_a_predictor(predictor: Predictor) -> None:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        result = pool.apply_async(predictor.predict, ["MQIFVKTLTG"]).get(TIMEOUT_SECONDS)
    assert result == predictor.predict("MQIFVKTLTG")


def test_ctrl_c_stops_prediction_and_leaves_the_predictor_usable(sequences: dict[str, str]) -> None:
    predictor = Predictor(threads=1)
    expected = predictor.predict(sequences["p0"])
    sent_times = []

    def generate_proteins() -> Iterator[str]:
        # Minutes of work for one thread.
        yield from [sequences["p0"] * 10] * 20_000
        sent_times.append(time.process_time())

    def is_computing() -> bool:
        return bool(sent_times) and time.process_time() > sent_times[0] + 0.2

    with interrupt_when(is_computing):
        predictor.predict_all(generate_proteins())
    assert time.process_time() < sent_times[0] + 20, "the work ran to its end"
    assert predictor.predict(sequences["p0"]) == expected


def test_ctrl_c_stops_training_at_a_checkpoint() -> None:
    with interrupt_when(Path("run/checkpoint.safetensors").exists):
        pleated.train("labelled.tsv", "run", preset="small", epochs=1_000_000)
    assert not Path("run/model.safetensors").exists()
    pleated.train("labelled.tsv", "run", epochs=1, resume=True)
    assert Path("run/model.safetensors").exists()
