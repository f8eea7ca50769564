#!/usr/bin/env bash
# From a clean clone: installs the wheel, built through the sdist, and the git URL, each in a new
# environment, and runs the first command and the tutorial there.
set -euo pipefail
checkout="$(cd "$(dirname "$0")/.." && pwd)"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
git clone -q "$checkout" "$work/clone"
"$checkout/.venv/bin/python" -m build --outdir "$work/dist" "$work/clone" > /dev/null

for source in "$work"/dist/*.whl "git+file://$work/clone"; do
  user="$(mktemp -d -p "$work")"
  cd "$user"
  python3 -m venv env
  env/bin/pip install -q -c "$work/clone/constraints.txt" "$source"
  cp -r "$work/clone/examples" .
  sed -n '/^```sh/,/^```$/{/^```/d;p}' "$work/clone/docs/tutorial.md" > tutorial.sh
  PATH="$user/env/bin:$PATH" bash -e -c 'torchident train model=wiener algo=pso; . tutorial.sh' 2> errors
  test -s model.c
  if [ -s errors ]; then cat errors; exit 1; fi
  echo "ok: $source"
done
