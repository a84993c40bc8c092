#!/usr/bin/env bash
# Builds a .deb and a relocatable archive in build/packages. Arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-packages.sh dpkg-dev file patchelf
scripts/build.sh "$@"
cpack --config build/CPackConfig.cmake
rm -r build/packages/_CPack_Packages
