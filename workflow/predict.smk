"""Shards a FASTA file, predicts each shard, and merges the results in order. See docs/clusters.md."""

import shutil
import sys
from pathlib import Path

OUTPUT = config["output"]
WORK = config.get("work", f"{OUTPUT}.work")
FORMAT = config.get("format", "tsv")
HAS_HEADER = {"tsv": True, "netsurfp": True, "segments": True, "summary": True, "jsonl": False, "fasta": False}
if FORMAT not in HAS_HEADER:
    raise WorkflowError(f"format must be one of {', '.join(HAS_HEADER)}")
# A retry requests more of both, in case the scheduler killed the job.
MEMORY_MB = int(config.get("mem_mb", 8000))
RUNTIME_MINUTES = int(config.get("runtime", 240))


localrules:
    all,


rule all:
    input:
        OUTPUT,
        skipped=f"{WORK}/skipped.txt",
    run:
        if Path(input.skipped).stat().st_size:
            raise WorkflowError(f"{OUTPUT} is complete except for the records in {WORK}/skipped.txt")


checkpoint shard:
    input:
        fasta=config["input"],
        script=workflow.source_path("shard.py"),
    output:
        shards=directory(f"{WORK}/shards"),
        names=f"{WORK}/shards.txt",
    params:
        size=config.get("shard_bytes", 20_000_000),
    resources:
        mem_mb=1000,
        runtime=RUNTIME_MINUTES,
    shell:
        "{sys.executable:q} {input.script:q} {input.fasta:q} {output.shards:q} {params.size} > {output.names:q}"


rule predict:
    input:
        f"{WORK}/shards/{{shard}}.fasta",
    output:
        result=temp(f"{WORK}/results/{{shard}}.out"),
        skipped=temp(f"{WORK}/results/{{shard}}.skipped"),
    log:
        f"{WORK}/logs/{{shard}}.log",
    params:
        pleated=config.get("pleated", "pleated"),
        format=FORMAT,
        flags=config.get("flags", ""),
    threads: config.get("threads", 4)
    resources:
        mem_mb=lambda wildcards, attempt: MEMORY_MB * attempt,
        runtime=lambda wildcards, attempt: RUNTIME_MINUTES * attempt,
    retries: 2
    shell:
        # Bad records are not retried. They give exit code 3, or 1 if the shard has no other record.
        """
        status=0
        {params.pleated:q} predict {input:q} --format {params.format} --threads {threads} \
            {params.flags} -o {output.result:q} 2> {log:q} || status=$?
        if [ $status = 1 ] && grep -q '^error: .*no protein to predict' {log:q}; then
            : > {output.result:q}
            status=3
        fi
        case $status in
            0) : > {output.skipped:q} ;;
            3) cp {log:q} {output.skipped:q} ;;
            *) exit $status ;;
        esac
        """


def list_shard_files(extension):
    def list_paths(wildcards):
        # With no shared file system, only `open` makes Snakemake retrieve a checkpoint's output.
        with checkpoints.shard.get().output.names.open() as names:
            return [f"{WORK}/results/{name.strip()}.{extension}" for name in names]

    return list_paths


def read_header(result):
    return result.readline() if HAS_HEADER[FORMAT] else b""


def concatenate_results(paths, merged):
    """Write one header. Only shards with numbered residues have the last columns; others get NA."""
    header = b""
    for path in paths:
        with path.open("rb") as result:
            header = max(header, read_header(result), key=len)
    merged.write(header)
    for path in paths:
        with path.open("rb") as result:
            padding = b"\tNA" * (header.count(b"\t") - read_header(result).count(b"\t"))
            if padding:
                merged.writelines(line[:-1] + padding + b"\n" for line in result)
            else:
                shutil.copyfileobj(result, merged)


rule merge:
    input:
        results=list_shard_files("out"),
        skipped=list_shard_files("skipped"),
    output:
        merged=OUTPUT,
        skipped=f"{WORK}/skipped.txt",
    resources:
        mem_mb=1000,
        runtime=RUNTIME_MINUTES,
    run:
        paths = [Path(path) for path in input.results if Path(path).stat().st_size]
        if not paths:
            raise WorkflowError(f"{config['input']} has no valid record; see {WORK}/logs")
        partial = Path(f"{output.merged}.partial")
        with partial.open("wb") as merged:
            concatenate_results(paths, merged)
        partial.replace(output.merged)
        Path(output.skipped).write_bytes(b"".join(Path(path).read_bytes() for path in input.skipped))
