#!/bin/bash
# A private PostgreSQL for tests and benchmarks, as root or not. It listens only on a socket in DIR,
# a new empty directory: postgresql:///postgres?host=DIR&user=postgres
#
#   postgres.sh start DIR   makes the cluster if need be, and starts it
#   postgres.sh stop DIR    stops it as a crash would
#   postgres.sh hold DIR    waits for the end of stdin, then stops it and removes DIR
set -euo pipefail

dir=$2
bin=$(pg_config --bindir)
[ -x "$bin/initdb" ] || bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
template=$(cd "$(dirname "$0")/../.." && pwd)/build/postgres-$(pg_config --version | tr -dc 0-9.)

# PostgreSQL refuses to run as root.
postgres() {
    local as=()
    if [ "$(id -u)" = 0 ]; then
        as=(setpriv --reuid=postgres --regid=postgres --clear-groups)
    fi
    (cd "$dir" && "${as[@]}" "$bin/$1" "${@:2}" </dev/null >/dev/null)
}

own() {
    if [ "$(id -u)" = 0 ]; then
        chown -R postgres: "$dir"
    fi
}

# initdb takes seconds, so its work is kept and copied.
make_cluster() {
    mkdir -p "$(dirname "$template")"
    (
        flock 9
        if [ ! -d "$template" ]; then
            own
            postgres initdb -D "$dir/new" -U postgres -A trust -E UTF8 --no-locale --no-sync \
                --wal-segsize=1
            rm -rf "$template.new"
            mv "$dir/new" "$template.new"
            mv "$template.new" "$template"
        fi
    ) 9>"$template.lock"
    cp -R "$template" "$dir/data"
    chmod 700 "$dir/data"
    own
}

case $1 in
start)
    [ -d "$dir/data" ] || make_cluster
    postgres pg_ctl start -D "$dir/data" -l "$dir/log" \
        -o "-c listen_addresses= -k '$dir'" ||
        { cat "$dir/log" >&2 && exit 1; }
    ;;
stop)
    postgres pg_ctl stop -D "$dir/data" -m immediate
    ;;
hold)
    trap '' INT TERM HUP
    cat >/dev/null
    if [ -f "$dir/data/postmaster.pid" ]; then
        "$0" stop "$dir"
    fi
    rm -rf "$dir"
    ;;
esac
