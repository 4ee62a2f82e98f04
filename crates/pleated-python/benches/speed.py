"""Compare the Python package's speed with the Rust library's, on the same proteins.

python crates/pleated-python/benches/speed.py FASTA [--model NAME] [--repeats N]

Run it from the workspace's root, with the wheel installed. The Rust side is benches/calls.rs.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice

import pleated

BATCH_COUNT = 10_000
SINGLE_COUNT = 500


def measure_seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    del result
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fasta")
    parser.add_argument("--model", default="dcrnn")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    predictor = pleated.Predictor(arguments.model)
    with open(arguments.fasta) as fasta:
        records = fasta.read().split("\n>")
    unique = ["".join(record.splitlines()[1:]) for record in records]
    sequences = list(islice(cycle(unique), BATCH_COUNT))
    jobs: dict[str, Callable[[], object]] = {
        "single": lambda: [predictor.predict(sequence) for sequence in sequences[:SINGLE_COUNT]],
        "batch": lambda: predictor.predict_all(sequences),
    }
    rust_runs, python_runs = [], []
    with tempfile.NamedTemporaryFile("w") as file:
        print(*sequences, sep="\n", file=file, flush=True)
        command = ["cargo", "bench", "--quiet", "--bench", "calls", "--"]
        command += [arguments.model, file.name, str(SINGLE_COUNT)]
        for _ in range(arguments.repeats):
            rust_runs.append(json.loads(subprocess.check_output(command)))
            predictor.predict_all(sequences[:100])
            python_runs.append({name: measure_seconds(job) for name, job in jobs.items()})
    print("job\trust_seconds\tpython_seconds\tratio")
    for name in jobs:
        rust, python = (min(run[name] for run in runs) for runs in (rust_runs, python_runs))
        print(f"{name}\t{rust:.3f}\t{python:.3f}\t{python / rust:.3f}")


if __name__ == "__main__":
    main()
