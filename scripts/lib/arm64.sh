# shellcheck shell=bash
# An arm64 Debian in a folder, to build against and to boot, and a compiler for it.
# Needs lib/setup.sh and lib/debian-suite.sh.

arm64_files=${XDG_CACHE_HOME:-$HOME/.cache}/tracelet/arm64-files
arm64_compiler=${XDG_CACHE_HOME:-$HOME/.cache}/tracelet/arm64-compiler
own_suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)

# unpack_packages FOLDER FILE...: with /usr merged, and links that also work from outside.
unpack_packages() {
  local tree=$1 name link
  shift
  for name in bin lib sbin; do mkdir -p "$tree/usr/$name" && ln -sfn "usr/$name" "$tree/$name"; done
  for name; do dpkg --fsys-tarfile "$name" | tar -x --keep-directory-symlink -C "$tree"; done
  find "$tree" -type l -lname '/*' | while read -r link; do
    ln -sfn "$(realpath -ms --relative-to="${link%/*}" "$tree$(readlink "$link")")" "$link"
  done
}

# The libraries of the build and of the tests, and the programs that the tests run.
fetch_arm64_files() (
  local tree=$arm64_files.part packages
  mapfile -t packages < <(listed_packages build | grep -- '-dev$'; listed_packages arm64-guest)
  echo "Fetching an arm64 system into $arm64_files"
  rm -rf "$tree"
  use_debian_suite "$tree/apt" "$own_suite" arm64
  apt-get install -qq --download-only --no-install-recommends "${packages[@]}"
  unpack_packages "$tree" "$tree"/apt/cache/archives/*.deb
  rm -rf "$tree/apt"
  mkdir -p "$tree"/{dev,proc,run,sys,tmp,var/tmp}
  for name in passwd group; do cp "$tree/usr/share/base-passwd/$name.master" "$tree/etc/$name"; done
  mv "$tree" "$arm64_files"
)

# Unpacked, not installed: apt would remove gcc-multilib, which the tests need, to make room.
fetch_arm64_compiler() (
  local tree=$arm64_compiler.part
  echo "Fetching a compiler for arm64 into $arm64_compiler"
  rm -rf "$tree"
  mkdir -p "$tree/debs"
  cd "$tree/debs" || exit
  apt-get download -qq -o APT::Sandbox::User=root {cpp,gcc,g++}-12-aarch64-linux-gnu \
    lib{gcc,stdc++}-12-dev-arm64-cross lib{gcc-s1,stdc++6}-arm64-cross
  unpack_packages "$tree" ./*.deb
  rm -rf "$tree/debs"
  ln -s /usr/aarch64-linux-gnu/bin "$tree/usr/aarch64-linux-gnu/bin" # the assembler and linkers
  mv "$tree" "$arm64_compiler"
)
