# shellcheck shell=bash
# Sourced by the other scripts: finds the project and installs what is missing.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
readonly root

readonly BUILD_PACKAGES=(
  gcc g++ libc6-dev cmake ninja-build pkg-config python3 libuv1-dev libisal-dev libdeflate-dev
  liblz4-dev libzstd-dev libsnappy-dev libmicrohttpd-dev libjansson-dev uthash-dev
  libcurl4-openssl-dev libre2-dev libpcre2-dev libpq-dev libssl-dev libexpat1-dev
)

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the named Debian packages that are missing.
need_packages() {
  local package missing=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed for you. Klamm needs the equivalents of: $*" >&2
    return
  fi
  for package; do
    dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
      grep -qx installed || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing ${missing[*]}" >&2
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends "${missing[@]}" >&2
}

# need_program PROGRAM PACKAGE: for programs that people often install by other means.
need_program() {
  command -v "$1" >/dev/null || need_packages "$2"
}

# Each voter of a cluster runs an etcd of its own. Debian's package also starts one for the whole
# machine, which nobody asked for.
need_etcd() {
  ! command -v etcd >/dev/null || return 0
  need_packages etcd-server
  if [[ -d /run/systemd/system ]] && command -v etcd >/dev/null; then
    as_root systemctl disable --now --quiet etcd
  fi
}

# It checks the metrics and the alert rules. Debian 12 has it only in the package of the server, which
# would then run for the whole machine.
need_promtool() {
  ! command -v promtool >/dev/null || return 0
  need_packages prometheus
  if [[ -d /run/systemd/system ]] && command -v prometheus >/dev/null; then
    as_root systemctl disable --now --quiet prometheus
  fi
}

# The tests start servers of their own. Debian's package would also create and start one for the
# whole machine, unless told not to while it installs.
need_postgresql() {
  local setting=/etc/postgresql-common/createcluster.d/klamm-tests.conf status=0
  ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || return 0
  ! command -v initdb >/dev/null || return 0
  echo 'create_main_cluster = false' | as_root install -D --mode=644 /dev/stdin "$setting"
  need_packages postgresql || status=$?
  as_root rm "$setting"
  return "$status"
}

# Debian has no MinIO, and no micromamba with which to get conda-forge's.
need_minio() {
  [[ ! -x $root/build/minio/bin/minio ]] && ! command -v minio >/dev/null || return 0
  local installer
  for installer in micromamba mamba conda; do
    command -v "$installer" >/dev/null || continue
    "$installer" create --quiet --yes --prefix "$root/build/minio" --override-channels \
      --channel conda-forge minio-server >&2
    return
  done
  echo "The S3 tests need MinIO. Put its program, minio, on the PATH; or install micromamba," \
    "mamba or conda, and this script will get conda-forge's minio-server." >&2
  return 1
}

# Current franz-go needs a newer Go than Debian 12 has. Go publishes its toolchains as modules, so
# any Go can fetch one.
need_go() {
  local version=1.26.8 toolchain=$root/build/go
  need_program go golang-go
  [[ $(printf '%s\n' "$(go env GOVERSION)" "go${version%.*}" | sort -V | head -1) != "go${version%.*}" ]] ||
    return 0
  if [[ ! -d $toolchain ]]; then
    local module
    module=golang.org/toolchain@v0.0.1-go$version.linux-$(go env GOARCH)
    (cd / && go mod download "$module")
    mkdir -p "$root/build"
    rm -rf "$toolchain.partial"
    cp -R --no-preserve=mode "$(go env GOMODCACHE)/$module" "$toolchain.partial"
    chmod -R +x "$toolchain.partial/bin" "$toolchain.partial/pkg/tool"
    # A module cannot hold another's go.mod, so the toolchain's own travel under another name.
    find "$toolchain.partial" -name _go.mod -execdir cp _go.mod go.mod ';'
    mv "$toolchain.partial" "$toolchain"
  fi
  unset GOROOT
  PATH=$toolchain/bin:$PATH
}

# For the console's style sheet. These are the last versions that run on Debian 12's Node.js.
need_stylelint() {
  local folder=$root/build/stylelint
  if [[ ! -x $folder/node_modules/.bin/stylelint ]]; then
    need_program npm npm
    npm install --prefix "$folder" --silent --no-audit --no-fund --ignore-scripts \
      stylelint@16.26.1 stylelint-config-recommended@17.0.0 >&2
  fi
  PATH=$folder/node_modules/.bin:$PATH
}

# Puts the Python tools of tests/requirements.txt on the PATH.
need_python_tools() {
  local venv=$root/build/venv stamp
  stamp=$venv/installed-$(sha256sum <"$root/tests/requirements.txt" | cut -c1-16)
  if [[ ! -f $stamp ]]; then
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check -r "$root/tests/requirements.txt" >&2
    touch "$stamp"
  fi
  PATH=$venv/bin:$PATH
}

# build PRESET [TARGET]...
build() {
  need_packages "${BUILD_PACKAGES[@]}"
  need_etcd
  [[ -f $root/build/$1/build.ninja ]] || cmake -S "$root" --preset "$1" --log-level=WARNING >&2
  cmake --build "$root/build/$1" --parallel "$(nproc)" -- "${@:2}" >&2
}
