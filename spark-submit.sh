#!/usr/bin/env bash
# Usage: spark-submit.sh [spark options] JOB [job options]
# Runs jobs/JOB.py with the jars and the package that it needs, from any folder.
set -euo pipefail

checkout=$(dirname "$(readlink -f "$0")")
python=${PYSPARK_DRIVER_PYTHON:-$checkout/.venv/bin/python}
command -v "$python" >/dev/null || python=${PYSPARK_PYTHON:-python3}

if ! "$python" -c 'import nextcart' 2>/dev/null; then
    echo "nextcart is not installed for $python. Run: make -C '$checkout' install" >&2
    exit 1
fi
exec "$python" -m nextcart.spark.submit "$checkout/jobs" "$@"
