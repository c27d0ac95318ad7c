#!/usr/bin/env bash
# Install a program that pip cannot, if it is missing: `java` for Spark, or `chromium` or `postgresql` for tests.
# It never asks for a password. Where it cannot install, it names the command that does.
set -euo pipefail

has() { command -v "$1" >/dev/null; }

has_java() {
  local major
  major=$("${JAVA_HOME:+$JAVA_HOME/bin/}java" -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p')
  [ "${major:-0}" -ge 17 ]
}

# shellcheck disable=SC2317,SC2329 # Called as "has_$program".
has_chromium() { has chromium || has chromium-browser || has google-chrome; }

# shellcheck disable=SC2317,SC2329
has_postgresql() {
  compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null && [ -e /usr/share/java/postgresql.jar ] &&
    [ -e /usr/share/java/h2.jar ]
}

program=${1:-}
case $program in
  java) apt=default-jre-headless dnf=java-21-openjdk-headless brew="--cask temurin@21" ;;
  chromium) apt=chromium dnf=chromium brew="--cask chromium" ;;
  postgresql) has apt-get || exit 0; apt="postgresql libpostgresql-jdbc-java libh2-java" ;; # Elsewhere its test is skipped.
  *) echo "usage: $0 java|chromium|postgresql" >&2; exit 2 ;;
esac
"has_$program" && exit 0

sudo=$([ "$(id -u)" = 0 ] || echo "sudo ")
if has apt-get; then install="${sudo}apt-get update -qq && ${sudo}apt-get install -qq -y --no-install-recommends $apt"
elif has dnf; then install="${sudo}dnf install -y $dnf"
elif has brew; then install="brew install $brew"
else install=""
fi

if [ -n "$install" ] && { [ -z "$sudo" ] || sudo -n true 2>/dev/null; }; then
  echo "Installing $program: $install" >&2
  DEBIAN_FRONTEND=noninteractive bash -c "$install" >&2 || true
  "has_$program" && exit 0
fi

if [ "$program" = java ]; then
  prefix=$(cd "$(dirname "$0")/.." && pwd)/.venv/java
  for conda in micromamba mamba conda; do
    has $conda || continue
    echo "Installing Java from conda-forge into $prefix" >&2
    $conda create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "openjdk=17" >&2 || continue
    PATH=$prefix/bin:$PATH has_java && exit 0
  done
  install=${install:-conda install --channel conda-forge openjdk=17}
  echo "Spark needs Java 17 or newer${JAVA_HOME:+ at JAVA_HOME ($JAVA_HOME)}. Install it with: $install" >&2
else
  echo "A test needs $program.${install:+ Install it with: $install}" >&2
fi
exit 1
