#!/bin/sh
# man.sh PROGRAM VERSION: writes the manual page, with each command's own --help in it.
set -eu

cat <<END
.TH TICKRING 1 "" "tickring $2"
.SH NAME
tickring \\- authoritative multiplayer game server
.SH SYNOPSIS
.B tickring
.IR COMMAND " [" FLAGS ]
.SH DESCRIPTION
tickring runs a game whose rules are one C file, for native and browser clients that predict with
that same file. Long flags take one dash or two. Results go to standard output, and logs to standard
error.
.SH COMMANDS
END
for command in $("$1" --help | sed -n 's/^  \([a-z][a-z]*\)  .*/\1/p'); do
    printf '.SS %s\n.nf\n' "$command"
    "$1" "$command" --help | sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e 's/^/\\\&/'
    echo .fi
done
cat <<'END'
.SH SIGNALS
.TP
.BR SIGINT ", " SIGTERM
Tell the clients, save, and exit with status 0.
.TP
.B SIGUSR2
Execute the binary on disk again, and keep every match.
.SH EXIT STATUS
0 for success, 1 for a failure at run time, 2 for wrong usage.
.SH FILES
.TP
.I /etc/tickring/tickring.ini
The settings of tickring.service. An instance, tickring@NAME.service, reads NAME.ini.
.TP
.I /etc/tickring/key
The service's key, which it shares with the backend that makes tokens.
.TP
.I /var/lib/tickring
The service's database, recordings and admin token.
.SH SEE ALSO
The manual is in
.IR share/doc/tickring ,
under the prefix that tickring was installed to. Start with operations.md.
END
