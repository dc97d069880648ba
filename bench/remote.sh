#!/bin/sh
# Runs arena-16's load on other machines over SSH, and prints each one's figures as a line of JSON.
set -eu

if [ $# -lt 5 ]; then
    echo "usage: $0 SERVER:PORT KEY_FILE BOTS_EACH SECONDS HOST..." >&2
    exit 2
fi
server=$1 key=$2 bots=$3 seconds=$4
shift 4

# These become part of a command for the remote shell.
case $server in *[!]A-Za-z0-9.:[-]*) echo "$0: $server is not HOST:PORT" >&2 && exit 2 ;; esac
for number in "$bots" "$seconds"; do
    case $number in '' | 0* | *[!0-9]*) echo "$0: $number is not a count" >&2 && exit 2 ;; esac
done
[ -r "$key" ] || { echo "$0: cannot read the key file $key" >&2 && exit 1; }

pids='' first=1
for host in "$@"; do
    ssh -o BatchMode=yes -- "$host" "tickring bots --server '$server' --key-file /dev/stdin \
        --game arena --behaviour bench --bots $bots --duration $seconds \
        --first-id $first --seed $first --json" <"$key" &
    pids="$pids $!"
    first=$((first + bots))
done
# shellcheck disable=SC2064,SC2086 # The list is complete, and is meant to be split.
trap "kill $pids" INT TERM

status=0
for pid in $pids; do
    wait "$pid" || status=1
done
exit $status
