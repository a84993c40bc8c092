#!/usr/bin/env bash
# Runs each libFuzzer target in tests/fuzz, or the named ones, under AddressSanitizer and UBSan.
# Usage: scripts/fuzz.sh [SECONDS [NAME...]]. A finding is left in build-fuzz/, and ends the run.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:-600}
names=("${@:2}")
if ((${#names[@]} == 0)); then
  for source in tests/fuzz/*_fuzzer.cpp; do names+=("$(basename "$source" _fuzzer.cpp)"); done
fi

scripts/install-packages.sh clang-22 libclang-rt-22-dev libomp-22-dev
cmake -S . -B build-fuzz -G Ninja --log-level=WARNING -DVERSO_CUDA=OFF -DVERSO_MPI=OFF -DVERSO_FUZZ=ON \
  -DCMAKE_BUILD_TYPE=Fuzz -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 \
  -DCMAKE_CXX_FLAGS="-O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all -Wno-pass-failed"
cmake --build build-fuzz --parallel "$(nproc)" --target "${names[@]/%/_fuzzer}"

cd build-fuzz
# Most targets write each input to a file. On a disk, they would wait for it four fifths of the time.
scratch=$(mktemp -d -p /dev/shm)
trap 'rm -rf "$scratch"' EXIT
for name in "${names[@]}"; do
  mkdir -p "corpus/$name"
  if ! TMPDIR=$scratch "tests/fuzz/${name}_fuzzer" -max_total_time="$seconds" -timeout=10 -malloc_limit_mb=1024 \
    -artifact_prefix="$name-" "corpus/$name" 2>"$name.log"; then
    tail -n 40 "$name.log"
    exit 1
  fi
  echo "$name: $(tail -n 1 "$name.log")"
done
