#!/usr/bin/env bash
# Write constraints.txt from the versions installed in .venv.
set -euo pipefail
cd "$(dirname "$0")/.."
{
    echo "# The versions that the tests run on. scripts/pin.sh writes this file."
    .venv/bin/python -m pip list --format freeze --exclude agentsim --exclude pip --exclude setuptools | sed 's/+.*//'
} > constraints.txt
