"""Split a FASTA file into numbered shards at record boundaries, and print their names.

python shard.py INPUT DIRECTORY BYTES

INPUT is plain, or compressed with gzip, bzip2 or xz.
"""

import bz2
import gzip
import lzma
import sys
from collections.abc import Callable, Iterable
from io import BufferedReader
from itertools import groupby
from pathlib import Path


def read_lines(file: BufferedReader) -> Iterable[bytes]:
    """Decompress `file` according to its signature."""
    signature = file.peek(6)
    if signature.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file)
    if signature.startswith(b"BZh"):
        return bz2.BZ2File(file)
    if signature.startswith(b"\xfd7zXZ"):
        return lzma.LZMAFile(file)
    if signature.startswith(b"\x28\xb5\x2f\xfd"):
        sys.exit(f"{file.name} is compressed with zstd; decompress it first")
    return file


def create_shard_indexer(shard_bytes: int) -> Callable[[bytes], int]:
    """Return a function from each successive line to the index of its shard.

    Text above the first record stays with that record.
    """
    index, byte_count = 0, 0

    def get_index(line: bytes) -> int:
        nonlocal index, byte_count
        starts_record = line.startswith(b">")
        if starts_record and byte_count >= shard_bytes:
            index, byte_count = index + 1, 0
        if starts_record or byte_count:
            byte_count += len(line)
        return index

    return get_index


def write_shards(source: Path, directory: Path, shard_bytes: int) -> list[str]:
    """Write the shards of `source` to `directory`, and return their names without the extension."""
    directory.mkdir(parents=True, exist_ok=True)
    names = []
    with source.open("rb") as file:
        for index, lines in groupby(
            read_lines(file), create_shard_indexer(shard_bytes)
        ):
            names.append(f"{index:07}")
            with (directory / f"{names[-1]}.fasta").open("wb") as shard:
                shard.writelines(lines)
    if not names:
        sys.exit(f"{source} is empty")
    return names


if __name__ == "__main__":
    print(
        *write_shards(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])), sep="\n"
    )
