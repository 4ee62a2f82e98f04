"""Trains ensemble members or cross-validation folds as separate jobs. See docs/clusters.md."""

OUT = config["out"]
MEMBERS = config.get("members", 10)
FOLDS = config.get("folds", 5)
PLEATED = config.get("pleated", "pleated")
THREADS = config.get("threads", 4)
MEMORY_MB = int(config.get("mem_mb", 16000))
RUNTIME_MINUTES = int(config.get("runtime", 1440))
# A run directory holds one cross-validation, so each number of folds has its own.
FOLD_DIRECTORY = f"{OUT}/folds-{FOLDS}"
# Only a marker is declared as output, so that Snakemake keeps a killed job's checkpoint for its retry.
COMMON_ARGUMENTS = "{input.data:q} {params.flags} --threads {threads} --resume"


def get_memory_mb(wildcards, attempt):
    """A retry requests more, in case the scheduler killed the job."""
    return MEMORY_MB * attempt


rule ensemble:
    input:
        expand(f"{OUT}/done/member-{{number}}", number=range(1, MEMBERS + 1)),
    output:
        f"{OUT}/model.safetensors",
    params:
        members=[f"{OUT}/member-{number}" for number in range(1, MEMBERS + 1)],
    resources:
        mem_mb=4000,
        runtime=10,
    shell:
        "{PLEATED:q} join {params.members:q} --out {OUT:q}"


rule member:
    input:
        data=config["data"],
    output:
        touch(f"{OUT}/done/member-{{number}}"),
    params:
        flags=config.get("flags", ""),
        member_count=MEMBERS,
    threads: THREADS
    resources:
        mem_mb=get_memory_mb,
        runtime=RUNTIME_MINUTES,
    retries: 2
    shell:
        "{PLEATED:q} train " + COMMON_ARGUMENTS + " --set ensemble.members={params.member_count}"
        " --member {wildcards.number} --out {OUT:q}/member-{wildcards.number}"


rule fold:
    input:
        data=config["data"],
    output:
        touch(f"{OUT}/done/fold-{{number}}-of-{FOLDS}"),
    params:
        flags=config.get("flags", ""),
    threads: THREADS
    resources:
        mem_mb=get_memory_mb,
        runtime=RUNTIME_MINUTES,
    retries: 2
    shell:
        "{PLEATED:q} cross-validate " + COMMON_ARGUMENTS + " --folds {FOLDS} --fold {wildcards.number}"
        " --out {FOLD_DIRECTORY:q}"


rule cross_validation:
    input:
        expand(f"{OUT}/done/fold-{{number}}-of-{FOLDS}", number=range(1, FOLDS + 1)),
        data=config["data"],
    output:
        f"{OUT}/folds.tsv",
    params:
        flags=config.get("flags", ""),
        fold_count=FOLDS,
    threads: THREADS
    resources:
        mem_mb=get_memory_mb,
        runtime=RUNTIME_MINUTES,
    retries: 2
    shell:
        "{PLEATED:q} cross-validate " + COMMON_ARGUMENTS + " --folds {params.fold_count}"
        " --out {FOLD_DIRECTORY:q} > {output:q}"
