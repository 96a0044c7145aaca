#!/usr/bin/env bash
# Usage: environment.sh FOLDER REQUIREMENTS
# Makes FOLDER a Python virtual environment that holds the packages pinned in REQUIREMENTS.
set -euo pipefail
folder=$1
requirements=$2

# Tests may ask for one environment from several processes.
exec 9<"$requirements"
flock 9

# Written last, so that an interrupted installation is taken up again.
installed=$folder/installed-requirements.txt
if [[ -x $folder/bin/python ]] && cmp -s "$requirements" "$installed"; then
  exit 0
fi

echo "Installing the Python packages of $requirements into $folder" >&2
if ! "$folder/bin/python" -m pip --version &>/dev/null && ! python3 -m venv --clear "$folder" >&2; then
  echo "error: cannot create $folder; install Python 3.11 or later with venv (python3-venv)" >&2
  exit 1
fi
"$folder/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile -r "$requirements" >&2
cp --remove-destination "$requirements" "$installed"
