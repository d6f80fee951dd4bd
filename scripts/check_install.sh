#!/usr/bin/env bash
# Installs the committed project three ways, each in a new environment outside the checkout, and runs its main job.
# usage: check_install.sh PYTHON      (one that has the `build` package)
set -euo pipefail
python=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

git clone --quiet "$checkout" source
"$python" -m build --outdir dist source > build.log 2>&1 || { cat build.log; exit 1; }
rm -rf source

for package in dist/*.whl dist/*.tar.gz "git+file://$checkout"; do
    "$python" -m venv env
    env/bin/pip install --quiet --no-cache-dir "$package"
    ls env/lib/*/site-packages/wikiflow/py.typed > /dev/null
    env -i env/bin/wikiflow init home > /dev/null
    (
        cd home
        env -i ../env/bin/wikiflow run intertime --dim user -q > gaps.tsv
        "$python" -m wikiflow run intertime --dim user -q | cmp - gaps.tsv
        env -i ../env/bin/wikiflow batch -q conf/nightly.yaml
        if ../env/bin/wikiflow plot gaps.tsv -o gaps.png 2> missing-extra; then exit 1; fi
        grep -qF '[plot]' missing-extra
        echo "${package##*/}: $(../env/bin/wikiflow --version), $(($(wc -l < gaps.tsv) - 1)) intertimes"
    )
    rm -rf env home
done
