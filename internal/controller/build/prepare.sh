#!/usr/bin/env bash
# What a build does to an image, as root. Any image may have to run it, so it needs little but bash.
set -euo pipefail

# has FILE FIELD VALUE: whether an account or a group has this name (field 0) or number (field 2).
has() {
  local fields
  while IFS=: read -ra fields; do
    [[ ${fields[$2]-} == "$3" ]] && return
  done <"$1"
  return 1
}

# append FILE LINE: also to a file whose last line lacks its end.
append() {
  local content
  content=$(<"$1")
  printf '%s\n' ${content:+"$content"} "$2" >"$1"
}

# user NAME: makes an account unless there is one.
user() {
  local name=$1 id=1000
  mkdir -p /etc
  : >>/etc/passwd
  : >>/etc/group
  has /etc/passwd 2 0 || append /etc/passwd root:x:0:0:root:/root:/bin/bash
  if has /etc/passwd 0 "$name" || has /etc/passwd 2 "$name"; then
    return
  elif [[ ! $name =~ ^[a-z_][a-z0-9_.-]{0,31}$ ]]; then
    echo "there is no user '$name', and that cannot name a new one" >&2
    exit 1
  fi
  while has /etc/passwd 2 $id || has /etc/group 2 $id; do ((id++)); done
  append /etc/passwd "$name:x:$id:$id::/home/$name:/bin/bash"
  has /etc/group 0 "$name" || append /etc/group "$name:x:$id:"
  [[ ! -e /etc/shadow ]] || append /etc/shadow "$name:*:::::::"
  mkdir -p "/home/$name"
  chown "$id:$id" "/home/$name"
  if [[ $name == user ]]; then
    mkdir -p /etc/sudoers.d
    (umask 0337 && echo 'user ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/user)
  fi
}

# directory PATH OWNER: makes what is missing of an absolute path.
directory() {
  [[ -d ${1:-/} ]] && return
  directory "${1%/*}" "$2"
  mkdir "$1"
  chown "$2:" "$1"
}

# path VALUE: commands run in a login shell, and /etc/profile would reset the image's or the build's PATH.
path() {
  mkdir -p /etc/profile.d
  printf 'export PATH=%q\n' "$1" >/etc/profile.d/00-paddock-path.sh
}

"$@"
