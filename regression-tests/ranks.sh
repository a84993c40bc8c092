# shellcheck shell=bash
# For the cases that run under MPI: real processes, talking over the loopback interface.
# shellcheck source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# Open MPI does not free all that it allocates.
export ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0

launch() {
  mpirun --allow-run-as-root --oversubscribe --bind-to none --quiet --mca pml ob1 --mca btl self,tcp --mca mtl '^ofi' \
    --mca osc '^ucx' --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo --mca odls_base_sigkill_timeout 0 "$@" 2>&1 |
    sed "s/ on $(uname -n)/ on HOST/g"
}

# train_on RANKS [OPTIONS]
train_on() { launch -n "$1" "$VERSO" train -c small.yml "${@:2}"; }

# The costs of progress lines, and then the validation results.
curve() { sed -n -E 's/.* Up\. ([0-9]+) : (Sen.* : Cost|[a-z-]+ :) ([^ ]+) .*/\1 \3/p'; }
