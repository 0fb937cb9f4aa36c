# shellcheck shell=bash
# Reaches the packages of another Debian release or architecture, on the mirror that this machine
# uses, without changing anything that its own apt knows. Needs lib/setup.sh.

# use_debian_suite FOLDER SUITE ARCHITECTURE: from here on, apt-get and apt-cache in this shell see
# only that suite, and keep their state in FOLDER. It is for downloads, so call it in a subshell.
use_debian_suite() {
  local folder=$1 suite=$2 architecture=$3 mirror
  # shellcheck disable=SC2016 # apt expands this.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  [[ $mirror ]] || fail "apt knows no Debian mirror" "Add one to its sources, and run apt-get update."
  mkdir -p "$folder"/{lists/partial,cache/archives/partial,no-sources}
  touch "$folder/status"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" \
    >"$folder/sources.list"
  # Newer kernels are among the security updates, which may have a mirror of their own.
  # shellcheck disable=SC2016 # apt expands these.
  apt-get indextargets "Codename: $suite-security" \
    --format 'deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(REPO_URI) $(CODENAME) main' |
    sort -u >>"$folder/sources.list"
  cat >"$folder/apt.conf" <<END
APT::Architecture "$architecture";
APT::Architectures { "$architecture"; };
APT::Sandbox::User "root";
Dir::Cache "$folder/cache";
Dir::Etc::SourceList "$folder/sources.list";
Dir::Etc::SourceParts "$folder/no-sources";
Dir::State::Lists "$folder/lists";
Dir::State::status "$folder/status";
END
  export APT_CONFIG=$folder/apt.conf
  apt-get update -qq --error-on=any -o Acquire::Languages=none ||
    fail "the mirror has no $suite for $architecture" "An old release may have left the mirrors."
}
