# The part of bin/host-ctr that pulls an image from one of the lab's registries.

give_up() {
  echo "level=fatal msg=\"failed to pull image $1\"" >&2
  exit 1
}

# Bash handles a signal during `wait`, so stopping the unit also stops the command.
interruptibly() {
  "$@" &
  trap "kill $!; exit 143" TERM
  local code=0
  wait $! || code=$?
  trap - TERM
  return $code
}

# Like the real host-ctr, this pulls at every start, tries six times, and unpacks only after the whole download.
pull_image() {
  # /etc/lab/tools exists only in a lab with a registry.
  [ -e /etc/lab/tools ] || give_up "$1"
  local backoff
  for backoff in 1 2 4 8 16 none; do
    if interruptibly ctr images pull --hosts-dir /var/lib/lab/registries "$1" >/dev/null; then
      echo "level=info msg=\"pulled image successfully\" img=\"$1\"" >&2
      return
    fi
    [ $backoff != none ] || give_up "$1"
    local pause=$((backoff + 2 + RANDOM % 5))
    echo "level=warning msg=\"failed to pull image. waiting ${pause}s before retrying...\"" >&2
    interruptibly sleep $pause
  done
}

mount_image() {
  mkdir "$2"
  # ctr names the snapshot after the folder, and would reuse that of an earlier image.
  ctr snapshots delete "$2" 2>/dev/null || true
  ctr images mount "$1" "$2" >/dev/null
}

jq() {
  local tools=$(</etc/lab/tools)
  LD_LIBRARY_PATH=$tools/usr/lib/x86_64-linux-gnu "$tools/usr/bin/jq" "$@"
}

# Prints the runtime spec in file $2, with the command, environment and working folder of image $1.
spec_for_image() {
  local digest manifest config
  read -r _ _ digest _ < <(ctr images list "name==\"$1\"" | tail -n 1)
  manifest=$(ctr content get "$digest")
  digest=$(jq --raw-output 'first(.manifests[]? | select(.platform.architecture == "amd64")).digest' <<<"$manifest")
  [ -z "$digest" ] || manifest=$(ctr content get "$digest")
  config=$(ctr content get "$(jq --raw-output .config.digest <<<"$manifest")")
  jq --argjson image "$config" '
    $image.config as $config
    | .process.args = $config.Entrypoint + $config.Cmd
    | .process.env += $config.Env
    | .process.cwd = (($config.WorkingDir | select(length > 0)) // "/")' "$2"
}
