#!/usr/bin/env bash
# Runs both workflows on this machine, and compares them with single runs.
# Usage: workflow/test.sh PATH_TO_PLEATED
# Needs rsync, xz, and Snakemake with its cluster-generic executor and fs storage plugins.
set -euo pipefail
pleated=$(realpath "$1")
workflows=$(dirname "$(realpath "$0")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cat > killed-once <<SCRIPT
#!/bin/sh
if mkdir "$scratch/killed" 2> /dev/null; then
    timeout --signal KILL 0.02 "$pleated" "\$@"
    exit 137
fi
exec "$pleated" "\$@"
SCRIPT
chmod +x killed-once

# Runs a workflow, and shows its log if it fails. The arguments end with the values of --config.
run_workflow() {
    snakemake --snakefile "$workflows/$1" --cores 2 "${@:2}" threads=1 > log 2>&1 || { cat log; return 1; }
}

run_workflow_with_kill() {
    rm -rf killed
    run_workflow "$@" pleated="$scratch/killed-once"
    grep -q 'Trying to restart job' log
}

passed_count=0
report_pass() {
    echo "ok: $1"
    passed_count=$((passed_count + 1))
}

awk 'BEGIN {
    srand(1)
    print "id\tseq\tq8" > "labelled.tsv"
    for (protein = 0; protein < 60; protein++) {
        sequence = states = ""
        for (left = 40 + int(rand() * 100); left > 0; left--) {
            residue = 1 + int(rand() * 20)
            sequence = sequence substr("ACDEFGHIKLMNPQRSTVWY", residue, 1)
            states = states substr("HEC", 1 + residue % 3, 1)
        }
        print ">p" protein "\n" sequence | "gzip > proteins.fasta.gz"
        print "p" protein "\t" sequence "\t" states > "labelled.tsv"
    }
}'

run_workflow_with_kill predict.smk --config input=proteins.fasta.gz output=merged.tsv shard_bytes=1500
test "$(find merged.tsv.work/shards -name '*.fasta' | wc -l)" -gt 2
"$pleated" predict proteins.fasta.gz | cmp - merged.tsv
report_pass "sharded prediction"

# Shards of one record each: the first and the last have no valid one.
{ printf '>first\nMKV*LA\n'; zcat proteins.fasta.gz | sed -n 1,4p; printf '>last\nMQIF*VKTL\n'; } > bad.fasta
xz --keep bad.fasta
if run_workflow predict.smk --config input=bad.fasta.xz output=partial.tsv shard_bytes=1 format=summary \
    pleated="$pleated" > /dev/null; then
    echo "bad records must fail the workflow"
    exit 1
fi
grep -q 'partial.tsv is complete except for' log
test "$(grep -c -E 'record "(first|last)"' partial.tsv.work/skipped.txt)" = 2
{ "$pleated" predict bad.fasta --format summary 2> /dev/null || test $? = 3; } | cmp - partial.tsv
report_pass "shards with only bad records"

printf '>plain\nMQIFVKTLTG\n>construct/94-103\nVLSEGEWQLV\n' > mixed.fasta
run_workflow predict.smk --config input=mixed.fasta output=mixed.tsv shard_bytes=1 pleated="$pleated"
head -n 1 mixed.tsv | grep resnum > /dev/null
test "$(awk -F '\t' '{ print NF }' mixed.tsv | uniq | wc -l)" = 1
report_pass "shards with different columns"

# Each job runs in an empty directory of its own, and exchanges files only through the storage.
mkdir storage
cp proteins.fasta.gz storage
cat > submit <<SCRIPT
#!/bin/sh
echo "\$1 \$2" >> "$scratch/requests"
cd "\$(mktemp -d "$scratch/node.XXXXXX")" && sh "\$3" >&2
echo \$\$
SCRIPT
printf '#!/bin/sh\necho success\n' > status
chmod +x submit status
run_workflow predict.smk --executor cluster-generic --jobs 2 --seconds-between-status-checks 1 \
    --cluster-generic-submit-cmd "$scratch/submit {resources.mem_mb} {resources.runtime}" \
    --cluster-generic-status-cmd "$scratch/status" \
    --default-storage-provider fs --default-storage-prefix "$scratch/storage" \
    --shared-fs-usage software-deployment sources source-cache persistence \
    --config input=proteins.fasta.gz output=remote.tsv shard_bytes=3500 mem_mb=1234 runtime=56 pleated="$pleated"
cmp merged.tsv storage/remote.tsv
test "$(grep -c '^1234 56$' requests)" = 2
report_pass "prediction with no shared file system"

flags=(--preset small --epochs 1 --set network.hidden=8 --set ensemble.validation_proteins=6)
for member_count in 2 3; do
    run_workflow_with_kill train.smk ensemble --config data=labelled.tsv out=spread members=$member_count flags="${flags[*]}"
    "$pleated" train labelled.tsv "${flags[@]}" --set ensemble.members=$member_count --out single-$member_count 2> /dev/null
    cmp single-$member_count/model.safetensors spread/model.safetensors
done
grep 'resources: ' log | grep 'mem_mb=16000' | grep 'runtime=1440' > /dev/null
report_pass "ensemble, then with another member count"

for fold_count in 3 2; do
    run_workflow_with_kill train.smk cross_validation --config data=labelled.tsv out=folds folds=$fold_count flags="${flags[*]}"
    "$pleated" cross-validate labelled.tsv "${flags[@]}" --folds $fold_count --out together-$fold_count 2> /dev/null |
        cmp - folds/folds.tsv
done
report_pass "cross-validation, then with another fold count"

if run_workflow train.smk cross_validation --retries 0 --config data=labelled.tsv out=folds folds=2 \
    flags="${flags[*]} --seed 1" pleated="$pleated" > /dev/null; then
    echo "another config must not mix with the saved folds"
    exit 1
fi
grep -q 'training.seed is 1' log
test -s folds/folds.tsv
report_pass "another config keeps the old table"

echo "workflows: $passed_count passed, 0 failed"
